// The functions of CUDA's driver, loaded at first use.
#pragma once

#include "backend/cuda/api/driver.hpp"
#include "backend/fork.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {

struct Driver : DriverApi {
  Driver() : DriverApi{{"ISOBIT_CUDA", {"libcuda.so.1"}, "install NVIDIA's driver"}} {}

  int generation = fork_generation();

  bool starts_kernels_early() const { return cuGraphAddDependencies != nullptr && cuLaunchKernelEx != nullptr; }

  bool has_graphs() const {
    const auto all_present = [](auto... functions) { return ((functions != nullptr) && ...); };
    return all_present(cuStreamDestroy, cuStreamBeginCapture, cuStreamEndCapture, cuGraphCreate, cuGraphDestroy,
                       cuGraphAddKernelNode, cuGraphAddMemsetNode, cuGraphAddChildGraphNode,
                       cuGraphInstantiateWithFlags, cuGraphExecKernelNodeSetParams, cuGraphExecMemsetNodeSetParams,
                       cuGraphExecChildGraphNodeSetParams, cuGraphExecDestroy, cuGraphLaunch);
  }
};

inline const Driver& api() {
  static const auto* const loaded = new Driver;
  return *loaded;
}

inline void check(CUresult result, const char* doing) {
  if (result == CUDA_SUCCESS) return;
  const char* text = "unknown error";
  api().cuGetErrorString(result, &text);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) fail<MemoryError>("CUDA ran out of memory while {}", doing);
  fail<DeviceError>("CUDA failed while {}: {}", doing, text == nullptr ? "unknown error" : text);
}

/// Makes a context current, and then gives the thread back the one that it had.
///
/// Meanwhile the thread's capture mode is relaxed. In the usual mode, allocating, freeing or waiting for any stream
/// invalidates a capture that another library has open, on this thread or on any other.
class InContext {
 public:
  explicit InContext(CUcontext context)
      : entered_(api().cuCtxPushCurrent(context) == CUDA_SUCCESS), relaxed_(exchange_mode()) {}
  ~InContext() {
    if (relaxed_) exchange_mode();
    CUcontext left = nullptr;
    if (entered_) api().cuCtxPopCurrent(&left);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  bool exchange_mode() {
    const auto exchange = api().cuThreadExchangeStreamCaptureMode;
    return exchange != nullptr && exchange(&other_mode_) == CUDA_SUCCESS;
  }

  int other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool entered_;
  bool relaxed_;
};

/// Whether work that is enqueued in `stream` now would go into a capture, or spoil one. A context must be current.
inline bool is_capturing(CUstream stream) {
  if (api().cuStreamIsCapturing == nullptr) return false;
  int status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = api().cuStreamIsCapturing(stream, &status);
  return result == CUDA_SUCCESS ? status != CU_STREAM_CAPTURE_STATUS_NONE
                                : result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

inline CUdeviceptr address(const void* block) { return reinterpret_cast<CUdeviceptr>(block); }

}  // namespace isobit::backend::cuda
