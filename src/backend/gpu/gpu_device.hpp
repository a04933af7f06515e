#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/device.hpp"
#include "backend/gpu/c_printer.hpp"

namespace isobit::backend::gpu {

/// The traits of a device that runs the kernels of `print_c`. `nvidia_major` is its compute capability, or else 0.
Traits gpu_traits(const DeviceInfo& info, int nvidia_major);

/// What CUDA and OpenCL devices share: everything between a lane program and the driver's compile and launch calls.
class GpuDevice : public Device {
 public:
  void check_usable() const final;
  void prepare(const Hash& key, std::int64_t work, const std::function<ir::Program()>& generate) final;
  void launch(const Kernel& kernel, const Launch& arguments) final;
  std::string source(const ir::Program& program) const final;
  const Kernel& prepare_raw(const RawKernel& kernel) final;
  void launch_raw(const Kernel& kernel, const RawLaunch& arguments) final;

 protected:
  struct GpuKernel : Kernel {
    ThreadLayout layout;
    std::string name;
    int most_threads = largest_block_threads;  ///< Of a block, as the registers that it was compiled to allow.
  };

  /// One argument of a launch: a buffer's block, or plain bytes.
  struct Argument {
    const void* data;
    std::size_t size;
    bool is_buffer;
  };

  /// A launch's threads along each axis. A `local` of zeros leaves the block to the driver.
  struct Threads {
    std::size_t axes = 3;
    std::array<std::size_t, 3> global{1, 1, 1};
    std::array<std::size_t, 3> local{};
    /// Of a generated kernel, which itself waits for the one before it. A raw one does not.
    std::optional<std::int64_t> work = {};
  };

  struct Toolchain {
    Dialect dialect;
    std::vector<std::string> options;  ///< For generated kernels.
    std::string target;                ///< The compiler and the hardware, for the disk cache.
    int fork_generation;               ///< Of the process that loaded the driver.
    std::string RawKernel::*raw_source;
    std::vector<std::string> RawKernel::*raw_options;
  };

  GpuDevice(std::string name, DeviceInfo info, Traits traits, Toolchain toolchain);
  ~GpuDevice() = default;

  /// Returns what `load` takes, or throws a DeviceError with the compiler's log.
  virtual std::string compile(const std::string& text, const std::vector<std::string>& options) = 0;
  virtual std::unique_ptr<GpuKernel> load(std::string_view code, const std::string& entry) = 0;
  /// Lets launches give the kernel the local memory that its layout asks for.
  virtual void allow_local_memory(const GpuKernel& /*kernel*/) {}
  /// The size of each of the kernel's parameters. Where the driver does not tell, it is that of the argument.
  virtual std::vector<std::size_t> parameter_sizes(const GpuKernel& kernel, std::span<const Argument> arguments) = 0;
  virtual void enqueue(const GpuKernel& kernel, std::span<const Argument> arguments, const Threads& threads) = 0;

  /// Whether this is a child of the process that loaded the driver, where no call to it is safe.
  bool is_forked() const;

 private:
  Toolchain toolchain_;
};

}  // namespace isobit::backend::gpu
