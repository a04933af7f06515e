#include <algorithm>

#include <isobit/manipulation.hpp>

#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {

void check_threads(const LaunchOptions& options) {
  const auto& [global, local, device] = options;
  if (global.empty() || global.size() > 3) fail<ValueError>("launch: global lists {} axes; give 1 to 3", global.size());
  check_shape("launch", global);
  const auto divides = [](std::int64_t block, std::int64_t all) {
    return block > 0 && block <= INT32_MAX && all % block == 0;
  };
  if (!local.empty() && !std::equal(local.begin(), local.end(), global.begin(), global.end(), divides)) {
    fail<ValueError>("launch: the block {} does not divide the threads {}; round them up and test in the kernel",
                     describe(local), describe(global));
  }
}

/// The same values at the start of a buffer: with `own`, one that nothing else refers to.
Array at_buffer_start(const Array& x, bool own) {
  if (!own) eval(x);
  const graph::Node& node = node_of(x);
  return ops::packed(!own && node.storage.offset == 0 ? x : copy(x));
}

}  // namespace

KernelArgument KernelArgument::output(const Shape& shape, DType dtype) {
  check_shape("KernelArgument::output", shape);
  KernelArgument argument;
  argument.output_ = {shape, dtype};
  return argument;
}

KernelArgument KernelArgument::inout(Array initial) {
  KernelArgument argument = output(initial.shape(), initial.dtype());
  argument.array_ = std::move(initial);
  return argument;
}

KernelArgument KernelArgument::bytes(const void* data, std::size_t size) {
  if (data == nullptr || size == 0) fail<ValueError>("KernelArgument::bytes: there are no bytes");
  KernelArgument argument;
  argument.bytes_.assign(static_cast<const std::byte*>(data), static_cast<const std::byte*>(data) + size);
  return argument;
}

std::vector<Array> launch(const RawKernel& kernel, const std::vector<KernelArgument>& arguments,
                          const LaunchOptions& options) {
  check_threads(options);
  std::optional<Device> place = options.device;
  for (const KernelArgument& argument : arguments) {
    const auto& [array, output, bytes] = Access::fields(argument);
    if (array && !place) place = array->device();
    if (array && place && array->device() != *place) {
      fail<ValueError>(
          R"(launch: an array is on "{}", but the kernel runs on "{}"; move it with to(), in Python to_device())",
          array->device().name(), place->name());
    }
  }
  backend::Device& device = ops::device_or_default(place);
  device.check_usable();
  const backend::Kernel& compiled = device.prepare_raw(kernel);

  backend::RawLaunch call{.arguments = {}, .global = options.global, .local = options.local};
  std::vector<backend::BufferRef> buffers;
  std::vector<Array> inputs;
  std::vector<Array> results;
  graph::Faults faults;
  for (const KernelArgument& argument : arguments) {
    const auto& [array, output, bytes] = Access::fields(argument);
    if (!array && !output) {
      call.arguments.push_back({nullptr, bytes});
      continue;
    }
    const Array value = array ? at_buffer_start(*array, output.has_value())
                              : ops::uninitialized("launch", output->first, output->second, device);
    const graph::Storage& storage = node_of(value).storage;
    merge_faults(faults, storage.faults);
    // An empty array has no buffer, but the kernel still takes a pointer.
    buffers.push_back(storage.buffer ? storage.buffer : device.pool().allocate(1));
    call.arguments.push_back({buffers.back().get(), {}});
    if (array) inputs.push_back(*array);
    if (output) results.push_back(value);
  }
  ops::Tape::add({"a raw kernel", inputs, results, {}, {}});
  settle_if_long(faults);
  for (const Array& result : results) node_of(result).storage.faults = faults;
  const std::lock_guard lock(device.queue_mutex());
  if (element_count(options.global) != 0) device.launch_raw(compiled, call);
  return results;
}

}  // namespace isobit
