#include "backend/cpu/host_device.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "backend/cpu/host_memory.hpp"
#include "backend/cpu/llvm_printer.hpp"
#include "backend/cpu/target.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "backend/registry.hpp"
#include "core/check.hpp"
#include "core/host_memory_limit.hpp"
#include "core/shape.hpp"
#include "ir/interpreter.hpp"
#include "ir/text.hpp"

namespace isobit::backend::cpu {
namespace {

/// The size of the blocks that threads take. No result depends on it.
ir::Grid block_size(const HostKernel& kernel, const Launch& launch) {
  constexpr std::int64_t least_work = 1 << 17;
  constexpr std::int64_t blocks_a_thread = 16;
  const ir::Grid grid = launch.grid;
  const std::int64_t threads = thread_count();
  const std::int64_t blocks =
      std::clamp<std::int64_t>(launch.work / (kernel.code ? least_work : least_work / 8), 1, threads * blocks_a_thread);
  // A transposing kernel reads a stream for each x, so it takes few of them and follows those far.
  if (kernel.strip != 0 && blocks > 1) return {kernel.strip, ceil_div(grid.y, ceil_div(blocks * kernel.strip, grid.x))};
  if (grid.y >= blocks || kernel.program.team > 1) return {grid.x, ceil_div(grid.y, blocks)};
  return {ceil_div(ceil_div(grid.x, ceil_div(blocks, grid.y)), max_width) * max_width, 1};
}

/// Results are written past the caches if the kernel's data would not stay in them anyway, unless the
/// processor is quicker with prefetched lines.
bool streams(const HostKernel& kernel, const Launch& launch) {
  if (kernel.strip == 0 && thread_count() <= host_target().most_threads_to_prefetch_stores) return false;
  static const auto cache_bytes =
      static_cast<std::size_t>(std::clamp(sysconf(_SC_LEVEL3_CACHE_SIZE), 4L << 20, 32L << 20));
  return launch.bytes_written >= cache_bytes / 4 && launch.bytes_written + launch.bytes_read >= cache_bytes;
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  std::string implementer;
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    std::string value = line.substr(colon + 2);
    if (line.starts_with("model name")) return value;
    // Arm's processors have only numbers, which are enough to keep their tuning records apart.
    if (line.starts_with("CPU implementer")) implementer = value;
    if (line.starts_with("CPU part")) return fmt::format("Arm processor {} of implementer {}", value, implementer);
  }
  return "unknown processor";
}

class InterpDevice final : public HostDevice {
 public:
  InterpDevice()
      : HostDevice("interp", host_info("interp", "the reference interpreter"),
                   {.heavy_team = 128, .holds_rows = true, .is_reference = true}) {}
};

}  // namespace

DeviceInfo host_info(std::string backend, std::string driver) {
  return {.backend = std::move(backend),
          .hardware = processor_name(),
          .driver = std::move(driver),
          .compute_units = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
          .memory_bytes = host_memory_limit(),
          .inexact = {}};
}

void* HostDevice::allocate_block(std::size_t bytes) { return allocate_host(bytes); }

void HostDevice::free_block(void* block, std::size_t bytes) noexcept { free_host(block, bytes); }

void HostDevice::upload(Buffer& buffer, const void* source, std::size_t bytes) {
  copy_host(buffer.block(), source, bytes);
}

void HostDevice::download(const Buffer& buffer, std::size_t offset, void* destination, std::size_t bytes) {
  copy_host(destination, static_cast<const char*>(buffer.block()) + offset, bytes);
}

void HostDevice::clear(Buffer& buffer) { std::memset(buffer.block(), 0, buffer.bytes()); }

std::shared_ptr<void> HostDevice::allocate_pinned(std::size_t bytes) {
  void* block = bytes <= info().memory_bytes ? allocate_host(bytes) : nullptr;
  if (block == nullptr) fail<MemoryError>("PinnedMemory: out of host memory for {} bytes", bytes);
  return {block, [bytes](void* memory) { free_host(memory, bytes); }};
}

void HostDevice::prepare(const Hash& key, std::int64_t /*work*/, const std::function<ir::Program()>& generate) {
  kernels_.get(key, {.target = {}, .compile = {}, .load = [&](std::string_view) {
                       auto kernel = std::make_unique<HostKernel>();
                       kernel->program = generate();
                       kernel->is_compiled = false;
                       kernel->bytes = sizeof(HostKernel) + kernel->program.code.capacity() * sizeof(ir::Instruction);
                       return kernel;
                     }});
}

void HostDevice::launch(const Kernel& kernel, const Launch& arguments) {
  const auto& host = static_cast<const HostKernel&>(kernel);
  ++launches_;
  if (!host.code) {
    ++interpreted_;
    // Few lanes at once leave the interpreter's own steps as most of its time.
    host.heat += arguments.work * (host.program.group != 0 || host.program.team > 1 ? 8 : 1);
  }
  SmallVector<void*, 16> pointers;
  for (const Buffer* buffer : arguments.buffers) pointers.push_back(buffer->block());

  const ir::Grid grid = arguments.grid;
  const ir::Grid size = block_size(host, arguments);
  const std::int64_t across = ceil_div(grid.x, size.x);
  const bool stream = streams(host, arguments);
  const auto run = [&](std::int64_t i) {
    const std::int64_t x = i % across * size.x;
    const std::int64_t y = i / across * size.y;
    const ir::LaneRange block{x, std::min(x + size.x, grid.x), y, std::min(y + size.y, grid.y)};
    if (!host.code) return ir::interpret(host.program, pointers.data(), arguments.words.data(), block);
    reinterpret_cast<EntryPoint>(host.code->entry())(pointers.data(), arguments.words.data(), &block, stream);
  };
  parallel_for(across * ceil_div(grid.y, size.y), std::cref(run));
}

std::string HostDevice::source(const ir::Program& program) const { return ir::to_text(program); }

}  // namespace isobit::backend::cpu

namespace isobit::backend {

const Backend interp_backend{"interp", [] { return 1; }, [](int) -> Device& { return *new cpu::InterpDevice; }};

}  // namespace isobit::backend
