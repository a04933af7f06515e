#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// One argument of a raw kernel. Arrays arrive as pointers to packed, row-major elements.
class KernelArgument {
 public:
  /// An array that the kernel reads and must not write.
  KernelArgument(Array input) : array_(std::move(input)) {}

  /// A number, passed by value in its own C++ type.
  template <HostType T>
  KernelArgument(T value) : KernelArgument(bytes(&value, sizeof value)) {}

  /// A new array, all of which the kernel must write.
  static KernelArgument output(const Shape& shape, DType dtype);

  /// A new array that starts as a copy of `initial`, for the kernel to read and write.
  static KernelArgument inout(Array initial);

  /// A vector or struct, passed by value.
  static KernelArgument bytes(const void* data, std::size_t size);

 private:
  friend struct detail::Access;
  KernelArgument() = default;
  std::optional<Array> array_;
  std::optional<std::pair<Shape, DType>> output_;
  std::vector<std::byte> bytes_;
};

/// A kernel in the devices' own languages. Give the source for each back end that it should run on.
struct RawKernel {
  std::string name = {};                         ///< The entry point. In CUDA, declare it `extern "C" __global__`.
  std::string cuda = {};                         ///< CUDA C++ source.
  std::string opencl = {};                       ///< OpenCL C source.
  std::vector<std::string> cuda_options = {};    ///< NVRTC's options. isobit adds only the architecture.
  std::vector<std::string> opencl_options = {};  ///< `clBuildProgram`'s options.
};

/// The threads that a raw kernel runs on.
struct LaunchOptions {
  std::vector<std::int64_t> global = {};  ///< The threads along 1 to 3 axes, the fastest first.
  std::vector<std::int64_t> local = {};   ///< The threads of one block, which must divide `global`; by default chosen.
  std::optional<Device> device = {};      ///< By default that of the arrays, else `default_device()`.
};

/// Compiles `kernel` through the kernel cache and enqueues it. Returns its `output` and `inout` arrays, in order.
/// Source that does not compile is a DeviceError with the compiler's log.
std::vector<Array> launch(const RawKernel& kernel, const std::vector<KernelArgument>& arguments,
                          const LaunchOptions& options);

}  // namespace isobit
#pragma GCC visibility pop
