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
  ISOBIT_IMPORT(cuCtxSynchronize);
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
  ISOBIT_IMPORT(cuLaunchKernel);
  ISOBIT_IMPORT(cuStreamDestroy);
  ISOBIT_IMPORT(cuStreamBeginCapture);
  ISOBIT_IMPORT(cuStreamEndCapture);
  ISOBIT_IMPORT(cuGraphCreate);
  ISOBIT_IMPORT(cuGraphDestroy);
  ISOBIT_IMPORT(cuGraphAddKernelNode);
  ISOBIT_IMPORT(cuGraphAddMemsetNode);
  ISOBIT_IMPORT(cuGraphAddChildGraphNode);
  ISOBIT_IMPORT(cuGraphInstantiateWithFlags);
  ISOBIT_IMPORT(cuGraphExecKernelNodeSetParams);
  ISOBIT_IMPORT(cuGraphExecMemsetNodeSetParams);
  ISOBIT_IMPORT(cuGraphExecChildGraphNodeSetParams);
  ISOBIT_IMPORT(cuGraphExecDestroy);
  ISOBIT_IMPORT(cuGraphLaunch);
#if CUDA_VERSION >= 12040
  ISOBIT_IMPORT(cuFuncGetParamInfo);
#endif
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
class InContext {
 public:
  explicit InContext(CUcontext context) : entered_(api().cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  ~InContext() {
    CUcontext left = nullptr;
    if (entered_) api().cuCtxPopCurrent(&left);
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  bool entered_;
};

inline CUdeviceptr address(const void* block) { return reinterpret_cast<CUdeviceptr>(block); }

}  // namespace isobit::backend::cuda
