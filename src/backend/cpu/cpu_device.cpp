// The device "cpu": a kernel is interpreted until that has cost about as much as compiling it. Then a background thread
// compiles it. A launch that would take longer to interpret than to compile waits for the compiler.
#include "backend/cpu/background.hpp"
#include "backend/cpu/host_device.hpp"
#include "backend/cpu/host_memory.hpp"
#include "backend/cpu/llvm.hpp"
#include "backend/cpu/llvm_printer.hpp"
#include "backend/cpu/sort_rows.hpp"
#include "backend/cpu/target.hpp"
#include "backend/exit.hpp"
#include "backend/fork.hpp"
#include "backend/registry.hpp"
#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::backend::cpu {
namespace {

// The interpreter takes about a nanosecond an instruction, and the compiler a few milliseconds.
constexpr std::int64_t work_of_compiling = 1 << 21;
constexpr std::int64_t work_of_starting = 1 << 14;
/// After so much, the background thread is waited for.
constexpr std::int64_t most_interpreted_work = 64 * work_of_compiling;

/// Only the interpreter has the matrix instruction.
struct OnlyInterpreted : std::exception {};

struct Compiler {
  std::unique_ptr<Llvm> llvm;
  std::string absence;
};

Compiler load_compiler() {
  if (jit_policy() == JitPolicy::never) return {nullptr, "ISOBIT_JIT is \"never\""};
  if (!host_target().missing.empty()) return {nullptr, fmt::format("the processor lacks {}", host_target().missing)};
  try {
    return {std::make_unique<Llvm>(), {}};
  } catch (const DeviceError& failure) {
    return {nullptr, failure.what()};
  }
}

/// The interpreted form of a kernel is cached beside the compiled one.
Hash interpreted_key(const Hash& key) { return {key.low + 1, ~key.high}; }

class CpuDevice final : public HostDevice {
 public:
  explicit CpuDevice(Compiler compiler)
      : HostDevice("cpu",
                   host_info("cpu", compiler.llvm ? compiler.llvm->version() : "interpreted: " + compiler.absence),
                   {.lanes_to_fill = 1024,
                    .reads_in_streams = true,
                    .walks_short_rows = true,
                    .tile_bytes = 64,
                    .heavy_team = host_target().vector_bytes,
                    .sorts = true,
                    .compiles_late = compiler.llvm && jit_policy() == JitPolicy::automatic,
                    .machine = {.vector_bytes = host_target().vector_bytes}}),
        compiler_(std::move(compiler)) {}

  KernelRef find(const Hash& key, std::int64_t work) override {
    if (KernelRef compiled = kernels_.find(key)) return compiled;
    const auto interpreted = find_interpreted(key);
    if (!interpreted || must_compile(interpreted.get(), work)) return nullptr;
    const bool is_hot = (interpreted->heat += work_of_starting) + work >= work_of_compiling;
    if (is_hot && can_compile() && interpreted->queued_in.exchange(fork_generation()) != fork_generation()) {
      const auto task = [this, key, interpreted] {
        try {
          compile_kernel(key, [&] { return interpreted->program; });
        } catch (const std::exception&) {
          // A launch will meet the same failure, once it has been interpreted for too long.
        }
      };
      if (!run_in_background(task)) interpreted->heat += most_interpreted_work;
    }
    return interpreted;
  }

  void prepare(const Hash& key, std::int64_t work, const std::function<ir::Program()>& generate) override {
    if (must_compile(find_interpreted(key).get(), work)) return compile_kernel(key, generate);
    if (!compiler_.llvm && policy_ != JitPolicy::never)
      warn_once("device \"cpu\" interprets its kernels, which is slow: " + compiler_.absence);
    HostDevice::prepare(interpreted_key(key), work, generate);
  }

  void sort(const SortRequest& request, const void* source, void* destination) override {
    sort_rows(request, source, destination, pool());
  }

  std::string source(const ir::Program& program) const override {
    return compiler_.llvm ? print_llvm(program) : HostDevice::source(program);
  }

 private:
  Blas* load_blas() override { return &host_blas(); }
  Solver* load_solver() override { return &host_solver(); }

  std::shared_ptr<const HostKernel> find_interpreted(const Hash& key) {
    return std::static_pointer_cast<const HostKernel>(kernels_.find(interpreted_key(key)));
  }

  // A static object's destructor may compute after LLVM's have run. The interpreter gives the same bits.
  bool can_compile() const { return compiler_.llvm && !is_exiting(); }

  bool must_compile(const HostKernel* interpreted, std::int64_t work) const {
    return can_compile() && (policy_ == JitPolicy::always || work >= work_of_compiling ||
                             (interpreted != nullptr && interpreted->heat >= most_interpreted_work));
  }

  void compile_kernel(const Hash& key, const std::function<ir::Program()>& generate) try {
    // The first byte of the stored code is the width of its strips, so that a disk hit generates nothing.
    const auto compile = [&] {
      const ir::Program program = generate();
      if (!program.matrices.empty()) throw OnlyInterpreted();
      return static_cast<char>(program.transposes ? std::max(32, choose_width(program)) : program.strip) +
             compiler_.llvm->compile(print_llvm(program));
    };
    const auto load = [](std::string_view stored) {
      auto kernel = std::make_unique<HostKernel>();
      kernel->strip = static_cast<std::uint8_t>(stored.front());
      kernel->code.emplace(stored.substr(1));
      kernel->bytes = stored.size() + whole_pages(1);
      return kernel;
    };
    kernels_.get(key, {compiler_.llvm->target(), compile, load});
  } catch (const OnlyInterpreted&) {
    HostDevice::prepare(key, 0, generate);
  }

  const JitPolicy policy_ = jit_policy();
  Compiler compiler_;
};

}  // namespace
}  // namespace isobit::backend::cpu

namespace isobit::backend {

const Backend cpu_backend{"cpu", [] { return 1; },
                          [](int) -> Device& { return *new cpu::CpuDevice(cpu::load_compiler()); }};

}  // namespace isobit::backend
