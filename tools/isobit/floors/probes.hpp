// Each probe returns the seconds that its fastest method takes over one buffer.
#pragma once

#include <cstddef>
#include <functional>

#include <isobit/device.hpp>

namespace tool {

inline constexpr std::size_t probe_bytes = std::size_t{256} << 20;

/// The median duration of `run`, after a warm-up.
double typical_seconds(const std::function<void()>& run);

/// Host code, on as many threads as "cpu" has.
double host_copy_seconds();
double host_fill_seconds();

/// Raw kernels, and the library's own, on a CUDA or OpenCL device.
double kernel_copy_seconds(const isobit::Device& device);
double kernel_fill_seconds(const isobit::Device& device);

/// The driver's own transfer from memory that it pinned.
double cuda_upload_seconds(const isobit::Device& device);
double opencl_upload_seconds(const isobit::Device& device);

}  // namespace tool
