// Finds the libraries of NVIDIA's toolkit. The functions that isobit calls are the same in CUDA 11, 12 and 13, so any
// version that the driver can run will do.
#pragma once

#include <cstdint>
#include <functional>

#include "backend/shared_library.hpp"

namespace isobit::backend::cuda {

enum class Component : std::uint8_t { nvrtc, cublas, cusolver, cufft, cudnn, nccl, cusparse, nvjitlink };

/// Loads copies of `component` from CUDA `newest` or an older one, the best first, until `suits` takes one. It returns
/// whether any was taken, and throws a DeviceError that says what to install if there are none.
///
/// The component's environment variable names the only copy. Otherwise the best is one that the process has loaded, and
/// then come those of `library_folders`.
bool offer_copies(Component component, int newest, const std::function<bool(const SharedLibrary&)>& suits);

/// The best of those copies.
SharedLibrary best_copy(Component component, int newest);

}  // namespace isobit::backend::cuda
