#include "backend/device.hpp"

#include <utility>

#include "backend/fork.hpp"
#include "core/check.hpp"

namespace isobit::backend {

Device::Device(std::string name, DeviceInfo info, Traits traits)
    : name_(std::move(name)), info_(std::move(info)), traits_(traits), pool_(*this, name_, info_.memory_bytes) {
  hold_across_fork(queue_mutex_, LockOrder::queue);
}

Stats Device::stats() const {
  const Pool::Usage usage = pool_.usage();
  return {kernels_.compiles(), kernels_.disk_hits(), launches_,    interpreted_,
          usage.in_use,        usage.peak,           usage.pooled, graph_launches_};
}

void Device::warn_once(std::string_view message) {
  if (!warned_.exchange(true)) warn(message);
}

std::vector<std::string> Device::libraries() {
  std::vector<std::string> lines;
  const auto add = [&](const Library* library, const std::string& absence) {
    const std::string line = library != nullptr ? library->description() : absence;
    if (!line.empty() && (lines.empty() || lines.back() != line)) lines.push_back(line);
  };
  add(blas(), blas_.absence());
  add(solver(), solver_.absence());
  add(fft_library(), fft_library_.absence());
  add(convolver(), convolver_.absence());
  return lines;
}

void Device::sort(const SortRequest& /*request*/, const void* /*source*/, void* /*destination*/) {
  internal_error("a device that sorts");
}

const Kernel& Device::prepare_raw(const RawKernel& kernel) {
  fail<DeviceError>(R"(launch: device "{}" cannot run the raw kernel "{}"; use a CUDA or OpenCL device)", name_,
                    kernel.name);
}

void Device::launch_raw(const Kernel& /*kernel*/, const RawLaunch& /*arguments*/) {
  internal_error("a device with raw kernels");
}

// Kernels take a block to be aligned. One that starts earlier in the same cache line is in the same page.
ForeignBlock Device::locate(const void* memory, std::int64_t begin, std::int64_t /*end*/) {
  const auto address = reinterpret_cast<std::intptr_t>(memory);
  const std::intptr_t block = (address + begin) & ~std::intptr_t{63};
  return {reinterpret_cast<void*>(block), address - block};  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace isobit::backend
