#include "backend/gpu/gpu_device.hpp"

#include <algorithm>
#include <cstring>
#include <exception>

#include "backend/exit.hpp"
#include "backend/fork.hpp"
#include "core/check.hpp"
#include "core/small_vector.hpp"

namespace isobit::backend::gpu {
namespace {

/// Each text is given with its length, so that no two lists read alike.
std::string joined(const std::vector<std::string>& texts) {
  std::string all;
  for (const std::string& text : texts) all += fmt::format("{}:{}", text.size(), text);
  return all;
}

struct BlockTooLarge : std::exception {};

}  // namespace

Traits gpu_traits(const DeviceInfo& info, int nvidia_major) {
  // A multiprocessor hides the latency of memory with about 512 threads of four lanes each.
  return {.vector_alignment = 16,
          .lanes_to_fill = std::int64_t{info.compute_units} * (info.is_gpu ? 2048 : 256),
          .heavy_team = 128,
          .has_builtins = true,
          .may_have_convolver = info.backend == "cuda",
          .holds_rows = nvidia_major != 0,
          .has_command_graphs = info.backend == "cuda",
          .machine = {nvidia_major != 0 ? kernels::Machine::Kind::warps : kernels::Machine::Kind::threads, 16,
                      info.compute_units, nvidia_major >= 8, 0, largest_block_threads,
                      (nvidia_major != 0 ? 48 : 32) << 10}};
}

GpuDevice::GpuDevice(std::string name, DeviceInfo info, Traits traits, Toolchain toolchain)
    : Device(std::move(name), std::move(info), traits), toolchain_(std::move(toolchain)) {
  toolchain_.target += joined(toolchain_.options) + std::to_string(traits.machine.most_threads);
}

bool GpuDevice::is_forked() const { return fork_generation() != toolchain_.fork_generation; }

void GpuDevice::check_usable() const {
  if (is_forked()) {
    fail<DeviceError>(
        R"(device "{}": its driver does not survive a fork; use "cpu" in the child, or fork before opening it)",
        name());
  }
}

std::string GpuDevice::source(const ir::Program& program) const {
  return print_c(program, toolchain_.dialect, traits().machine.most_threads).text;
}

// The layout is stored before the machine code, so that a disk hit generates nothing.
void GpuDevice::prepare(const Hash& key, std::int64_t /*work*/, const std::function<ir::Program()>& generate) {
  int most_threads = traits().machine.most_threads;
  const auto build = [&] {
    const Source source = print_c(generate(), toolchain_.dialect, most_threads);
    return std::string(reinterpret_cast<const char*>(&source.layout), sizeof(ThreadLayout)) +
           compile(source.text, toolchain_.options);
  };
  const auto open = [&](std::string_view stored) {
    std::unique_ptr<GpuKernel> kernel = load(stored.substr(sizeof(ThreadLayout)), entry_name);
    std::memcpy(static_cast<void*>(&kernel->layout), stored.data(), sizeof(ThreadLayout));
    if (kernel->layout.threads > kernel->most_threads) {
      most_threads = std::min(most_threads, kernel->most_threads);
      throw BlockTooLarge();
    }
    if (kernel->layout.local_bytes != 0) allow_local_memory(*kernel);
    return kernel;
  };
  // Only compiling tells how many threads a kernel can have. Each attempt has fewer, and only the last is stored.
  for (;;) {
    try {
      kernels_.get(key, {toolchain_.target, build, open});
      return;
    } catch (const BlockTooLarge&) {
      // `open` has lowered the limit.
    }
  }
}

void GpuDevice::launch(const Kernel& kernel, const Launch& arguments) {
  const ExitHold hold;
  const auto& compiled = static_cast<const GpuKernel&>(kernel);
  const Geometry geometry = cover(arguments.grid, compiled.layout);
  SmallVector<std::uint64_t, 48> words(arguments.words);
  for (const std::int64_t word : {arguments.grid.x, arguments.grid.y, std::int64_t{geometry.row_bits}})
    words.push_back(static_cast<std::uint64_t>(word));

  SmallVector<void*, 16> blocks;
  for (const Buffer* buffer : arguments.buffers) blocks.push_back(buffer->block());
  BufferRef spill;
  if (compiled.layout.spilled) {
    spill = pool().allocate(words.size() * sizeof(std::uint64_t));
    upload(*spill, words.data(), spill->bytes());
    blocks.push_back(spill->block());
    words.clear();
  }
  SmallVector<Argument, 64> list;
  for (void* const& block : blocks) list.push_back({&block, sizeof block, true});
  for (const std::uint64_t& word : words) list.push_back({&word, sizeof word, false});
  enqueue(compiled, list,
          {.global = {geometry.blocks[0] * compiled.layout.threads, geometry.blocks[1], geometry.blocks[2]},
           .local = {compiled.layout.threads, 1, 1},
           .work = arguments.work});
  ++launches_;
}

const Kernel& GpuDevice::prepare_raw(const RawKernel& kernel) {
  const std::string& text = kernel.*toolchain_.raw_source;
  const std::vector<std::string>& options = kernel.*toolchain_.raw_options;
  if (text.empty())
    fail<ValueError>(R"(launch: the kernel "{}" has no source for "{}"; fill in RawKernel::{})", kernel.name, name(),
                     info().backend);
  const auto open = [&](std::string_view code) {
    std::unique_ptr<GpuKernel> loaded = load(code, kernel.name);
    loaded->name = kernel.name;
    return loaded;
  };
  return *kernels_.get(hash_text(joined({kernel.name, text, joined(options)})),
                       {toolchain_.target, [&] { return compile(text, options); }, open});
}

void GpuDevice::launch_raw(const Kernel& kernel, const RawLaunch& arguments) {
  const ExitHold hold;
  std::vector<void*> blocks(arguments.arguments.size());
  std::vector<Argument> list;
  for (const RawLaunch::Argument& argument : arguments.arguments) {
    void*& block = blocks[list.size()];
    if (argument.buffer != nullptr) block = argument.buffer->block();
    list.push_back(argument.buffer != nullptr ? Argument{&block, sizeof block, true}
                                              : Argument{argument.bytes.data(), argument.bytes.size(), false});
  }
  Threads threads{.axes = arguments.global.size()};
  std::copy(arguments.global.begin(), arguments.global.end(), threads.global.begin());
  if (!arguments.local.empty()) threads.local.fill(1);
  std::copy(arguments.local.begin(), arguments.local.end(), threads.local.begin());

  const auto& compiled = static_cast<const GpuKernel&>(kernel);
  const std::vector<std::size_t> sizes = parameter_sizes(compiled, list);
  if (sizes.size() != list.size())
    fail<ValueError>(R"(launch: the kernel "{}" takes {} arguments, not {})", compiled.name, sizes.size(), list.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != list[i].size) {
      fail<ValueError>(R"(launch: argument {} of the kernel "{}" takes {} bytes, not {})", i, compiled.name, sizes[i],
                       list[i].size);
    }
  }
  enqueue(compiled, list, threads);
  ++launches_;
}

}  // namespace isobit::backend::gpu
