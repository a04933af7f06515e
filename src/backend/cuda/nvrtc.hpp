// NVRTC, loaded at first use. It needs no driver and no GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace isobit::backend::cuda {

/// The options that keep generated kernels to IEEE arithmetic.
std::vector<std::string> exact_options();

/// A copy of NVRTC, and the kind of code that it makes for one GPU under one driver.
class Compiler {
 public:
  struct Output {
    std::string image;  ///< What the driver loads: machine code, or PTX.
    std::string ptx;
  };

  /// For a GPU of the architecture sm_`architecture`, and a driver whose version is given as CUDA does: 12040 for 12.4.
  /// It throws a DeviceError that gives the reason if no copy of NVRTC makes code that they can run.
  Compiler(int architecture, int driver_version);

  /// Such as "NVRTC 13.0".
  std::string version() const;
  /// What it compiles for, which may be older than the GPU.
  int architecture() const { return architecture_; }
  /// Such as "sm_90", or "compute_90" for PTX.
  std::string target() const;
  /// Whether it makes machine code for Hopper, with the instructions that no other GPU has.
  bool has_warpgroups() const { return architecture_ == 90 && !makes_ptx_ && version_ >= 12000; }

  /// Throws a DeviceError with the compiler's log.
  Output compile(const std::string& source, const std::vector<std::string>& options) const;

 private:
  struct Api;

  void aim(int architecture, int driver_version);
  std::vector<int> known_architectures(int architecture);

  std::shared_ptr<const Api> api_;
  int version_ = 0;  // As the driver's.
  int architecture_ = 0;
  bool makes_ptx_ = false;
};

/// Machine code for the architecture sm_`architecture`, or a DeviceError with the compiler's log.
std::string compile_cubin(const std::string& source, int architecture, const std::vector<std::string>& options);

}  // namespace isobit::backend::cuda
