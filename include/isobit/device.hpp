#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <isobit/dtype.hpp>

namespace isobit::detail {
struct Access;
}

#pragma GCC visibility push(default)
namespace isobit {

/// What a device is and what it can do.
struct DeviceInfo {
  std::string backend;           ///< "cpu", "cuda", "opencl" or "interp".
  std::string hardware;          ///< The processor's own name.
  std::string driver;            ///< The driver and the compiler, with their versions.
  bool is_gpu = false;           ///< Whether the processor is a GPU.
  int compute_units = 0;         ///< Cores, or a GPU's multiprocessors.
  std::size_t memory_bytes = 0;  ///< The device's main memory.
  bool has_float64 = true;       ///< Whether float64 and complex128 arrays can live here.
  std::string inexact;           ///< Why the device cannot give the same bits as the others; empty if it can.
  /// Whose arithmetic its 16-bit products have under the standard numerics: "Hopper", "Ampere", or empty for none.
  std::string tensor_cores = {};
};

/// A processor with its memory and one in-order queue. Handles are cheap to copy, and devices stay open until exit.
class Device {
 public:
  /// Opens "cpu", "cuda:N", "opencl:N" or "interp"; "cuda" means "cuda:0". A DeviceError says what is missing.
  Device(std::string_view name);
  /// As above.
  Device(const char* name) : Device(std::string_view(name)) {}
  /// As above.
  Device(const std::string& name) : Device(std::string_view(name)) {}
  /// 0 is no name.
  Device(std::nullptr_t) = delete;

  /// The full name, such as "cuda:0".
  const std::string& name() const;

  /// What the device is and what it can do.
  const DeviceInfo& info() const;

  /// Whether arrays of this type can live here.
  bool supports(DType dtype) const;

  /// Loads the vendor's libraries that products, factorisations, FFTs and convolutions use here. Each line describes
  /// one, or says why it is missing.
  std::vector<std::string> libraries() const;

  /// Waits until all work that was enqueued here is done.
  void synchronize() const;

  /// Caps the bytes that arrays and the pool hold together; an allocation past it is a MemoryError. 0 lifts the cap.
  void set_memory_limit(std::size_t bytes) const;

  /// Caps the bytes of unused memory that the pool keeps for reuse. The default is a quarter of the device's memory.
  void set_pool_limit(std::size_t bytes) const;

  /// Hands the pool's unused memory back to the system.
  void trim_pool() const;

  /// The device's `CUstream` or `cl_command_queue`; null for "cpu" and "interp".
  void* native_queue() const;

  /// Whether two handles name one device.
  bool operator==(const Device& other) const = default;

  /// Whether `text` names this device. It opens none, so `device == "cuda"` is false where there is no CUDA.
  template <std::convertible_to<std::string_view> Text>
  bool operator==(const Text& text) const {
    return is_called(text);
  }

 private:
  friend struct detail::Access;
  Device() = default;
  bool is_called(std::string_view text) const;
  void* state_ = nullptr;
};

/// Writes the device's name.
std::ostream& operator<<(std::ostream& out, const Device& device);

/// Opens every usable device of this machine: "cpu", CUDA's, OpenCL's, then "interp".
std::vector<Device> devices();

/// A back end that offers no device here.
struct AbsentBackend {
  std::string name;    ///< "cuda" or "opencl".
  std::string reason;  ///< What is missing, and what to install.
};

/// The back ends that offer no device here, each with the reason.
std::vector<AbsentBackend> absent_backends();

/// Whether a device can be used and is the default, and why.
struct DeviceStatus {
  std::string name;         ///< The full name, such as "cuda:0".
  bool is_usable = false;   ///< Whether it opens. `devices` lists only those that do.
  bool is_default = false;  ///< Whether new arrays go there.
  std::string reason;       ///< Why it is the default, why it is not, or why it cannot be used.
};

/// The status of every device that a driver offers, usable or not, in the order of `devices`.
std::vector<DeviceStatus> device_statuses();

/// Has NVRTC, cuBLAS, cuSOLVER, cuFFT and cuDNN looked for in `folder` before the system's copies. It may hold the
/// libraries, or be a toolkit's root or Python's `site-packages`. Libraries that are loaded already stay in use.
void add_library_folder(std::string_view folder);

/// Where new arrays go: `ISOBIT_DEVICE`, else the first usable CUDA GPU, else an exact OpenCL GPU, else the CPU. A GPU
/// that is passed over is named once on standard error, with the reason. Each rank of a machine takes its own GPU.
Device default_device();

/// Changes the default device for the whole process.
void set_default_device(const Device& device);

/// Page-locked host memory, which a GPU copies from and to at the full speed of its bus.
class PinnedMemory {
 public:
  /// Allocates `bytes` for transfers with `device`. The contents are unspecified.
  PinnedMemory(std::size_t bytes, const Device& device);

  /// The first byte; null once the memory was moved to another object.
  void* data() const { return memory_.get(); }

  /// The size in bytes.
  std::size_t size() const { return memory_ ? size_ : 0; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_;
};

}  // namespace isobit
#pragma GCC visibility pop
