// NVRTC, loaded at first use. It needs no driver and no GPU.
#pragma once

#include <string>
#include <vector>

namespace isobit::backend::cuda {

/// Such as "NVRTC 13.0". Throws a DeviceError if the library is missing.
std::string nvrtc_version();

/// The options that keep generated kernels to IEEE arithmetic.
std::vector<std::string> exact_options();

/// Machine code for the architecture sm_`architecture`, or a DeviceError with the compiler's log.
std::string compile_cubin(const std::string& source, int architecture, const std::vector<std::string>& options);

}  // namespace isobit::backend::cuda
