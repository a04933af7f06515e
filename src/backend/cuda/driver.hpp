// The functions of CUDA's driver, loaded at first use.
#pragma once

#include <cuda.h>

#include "backend/fork.hpp"
#include "backend/shared_library.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {

struct Driver {
  SharedLibrary library{"ISOBIT_CUDA", {"libcuda.so.1"}, "install NVIDIA's driver"};
  int generation = fork_generation();
  ISOBIT_IMPORT(cuInit);
  ISOBIT_IMPORT(cuGetErrorString);
  ISOBIT_IMPORT(cuDriverGetVersion);
  ISOBIT_IMPORT(cuDeviceGetCount);
  ISOBIT_IMPORT(cuDeviceGet);
  ISOBIT_IMPORT(cuDeviceGetName);
  ISOBIT_IMPORT(cuDeviceGetAttribute);
  ISOBIT_IMPORT(cuDeviceTotalMem);
  ISOBIT_IMPORT(cuDevicePrimaryCtxRetain);
  ISOBIT_IMPORT(cuCtxPushCurrent);
  ISOBIT_IMPORT(cuCtxPopCurrent);
  ISOBIT_IMPORT(cuCtxGetDevice);
  ISOBIT_IMPORT(cuStreamCreate);
  ISOBIT_IMPORT(cuStreamGetCtx);
  ISOBIT_IMPORT(cuStreamWaitEvent);
  ISOBIT_IMPORT(cuEventCreate);
  ISOBIT_IMPORT(cuEventRecord);
  ISOBIT_IMPORT(cuEventDestroy);
  ISOBIT_IMPORT(cuPointerGetAttribute);
  ISOBIT_IMPORT(cuStreamSynchronize);
  ISOBIT_IMPORT(cuMemAlloc);
  ISOBIT_IMPORT(cuMemFree);
  ISOBIT_IMPORT(cuMemHostAlloc);
  ISOBIT_IMPORT(cuMemFreeHost);
  ISOBIT_IMPORT(cuMemcpyHtoDAsync);
  ISOBIT_IMPORT(cuMemcpyDtoHAsync);
  ISOBIT_IMPORT(cuMemsetD8Async);
  ISOBIT_IMPORT(cuModuleLoadData);
  ISOBIT_IMPORT(cuModuleUnload);
  ISOBIT_IMPORT(cuModuleGetFunction);
  ISOBIT_IMPORT(cuFuncSetAttribute);
  ISOBIT_IMPORT(cuLaunchKernel);
  // For living beside another library's stream capture.
  ISOBIT_IMPORT_OPTIONAL(cuThreadExchangeStreamCaptureMode);
  ISOBIT_IMPORT_OPTIONAL(cuStreamIsCapturing);
  ISOBIT_IMPORT_OPTIONAL(cuEventSynchronize);
  // For watching NCCL.
  ISOBIT_IMPORT_OPTIONAL(cuEventQuery);
  // For graphs, some of whose functions came with CUDA 12. Without them a graph's steps are launched one by one.
  ISOBIT_IMPORT_OPTIONAL(cuStreamDestroy);
  ISOBIT_IMPORT_OPTIONAL(cuStreamBeginCapture);
  ISOBIT_IMPORT_OPTIONAL(cuStreamEndCapture);
  ISOBIT_IMPORT_OPTIONAL(cuGraphCreate);
  ISOBIT_IMPORT_OPTIONAL(cuGraphDestroy);
  ISOBIT_IMPORT_OPTIONAL(cuGraphAddKernelNode);
  ISOBIT_IMPORT_OPTIONAL(cuGraphAddMemsetNode);
  ISOBIT_IMPORT_OPTIONAL(cuGraphAddChildGraphNode);
  ISOBIT_IMPORT_OPTIONAL(cuGraphInstantiateWithFlags);
  ISOBIT_IMPORT_OPTIONAL(cuGraphExecKernelNodeSetParams);
  ISOBIT_IMPORT_OPTIONAL(cuGraphExecMemsetNodeSetParams);
  ISOBIT_IMPORT_OPTIONAL(cuGraphExecChildGraphNodeSetParams);
  ISOBIT_IMPORT_OPTIONAL(cuGraphExecDestroy);
  ISOBIT_IMPORT_OPTIONAL(cuGraphLaunch);
#if CUDA_VERSION >= 12030
  ISOBIT_IMPORT_OPTIONAL(cuGraphAddDependencies_v2);
  ISOBIT_IMPORT_OPTIONAL(cuLaunchKernelEx);

  /// CUDA's programmatic dependent launch, in streams and in graphs.
  bool starts_kernels_early() const { return cuGraphAddDependencies_v2 != nullptr && cuLaunchKernelEx != nullptr; }
#else
  bool starts_kernels_early() const { return false; }
#endif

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

  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool entered_;
  bool relaxed_;
};

/// Whether work that is enqueued in `stream` now would go into a capture, or spoil one. A context must be current.
inline bool is_capturing(CUstream stream) {
  if (api().cuStreamIsCapturing == nullptr) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = api().cuStreamIsCapturing(stream, &status);
  return result == CUDA_SUCCESS ? status != CU_STREAM_CAPTURE_STATUS_NONE
                                : result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

inline CUdeviceptr address(const void* block) { return reinterpret_cast<CUdeviceptr>(block); }

}  // namespace isobit::backend::cuda
