// CUDA's driver.
#pragma once

#include <array>

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

using CUresult = int;
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct NativeContext*;
using CUstream = struct NativeStream*;
using CUevent = struct NativeEvent*;
using CUmodule = struct NativeModule*;
using CUfunction = struct NativeFunction*;
using CUgraph = struct NativeGraph*;
using CUgraphExec = struct NativeExecutable*;
using CUgraphNode = struct NativeNode*;

ISOBIT_CONSTANT(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804);
ISOBIT_CONSTANT(CUDA_ERROR_NOT_READY, 600);
ISOBIT_CONSTANT(CUDA_ERROR_NO_DEVICE, 100);
ISOBIT_CONSTANT(CUDA_ERROR_OUT_OF_MEMORY, 2);
ISOBIT_CONSTANT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906);
ISOBIT_CONSTANT(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803);
ISOBIT_CONSTANT(CUDA_SUCCESS, 0);
ISOBIT_CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75);
ISOBIT_CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76);
ISOBIT_CONSTANT(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97);
ISOBIT_CONSTANT(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16);
ISOBIT_CONSTANT(CU_EVENT_DISABLE_TIMING, 2);
ISOBIT_CONSTANT(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8);
ISOBIT_CONSTANT(CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1);
ISOBIT_CONSTANT(CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1);
ISOBIT_CONSTANT(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6);
ISOBIT_CONSTANT(CU_MEMHOSTALLOC_PORTABLE, 1);
ISOBIT_CONSTANT(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3);
ISOBIT_CONSTANT(CU_STREAM_CAPTURE_MODE_RELAXED, 2);
ISOBIT_CONSTANT(CU_STREAM_CAPTURE_STATUS_NONE, 0);
ISOBIT_CONSTANT(CU_STREAM_NON_BLOCKING, 1);

/// The handle that means each thread's own stream.
inline constexpr std::uintptr_t per_thread_stream = 2;

struct KernelNode {
  CUfunction function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned local_bytes;
  void** arguments;
  std::array<void*, 3> unused = {};
};

struct MemsetNode {
  CUdeviceptr destination;
  std::size_t pitch;
  unsigned value;
  unsigned element_bytes;
  std::size_t width;
  std::size_t height;
};

struct GraphEdge {
  std::uint8_t from_port;
  std::uint8_t to_port;
  std::uint8_t type;
  std::array<std::uint8_t, 5> unused = {};
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned local_bytes;
  CUstream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct DriverApi {
  SharedLibrary library;
  ISOBIT_FUNCTION(cuInit, "", int(unsigned));
  ISOBIT_FUNCTION(cuGetErrorString, "", int(CUresult, const char**));
  ISOBIT_FUNCTION(cuDriverGetVersion, "", int(int*));
  ISOBIT_FUNCTION(cuDeviceGetCount, "", int(int*));
  ISOBIT_FUNCTION(cuDeviceGet, "", int(CUdevice*, int));
  ISOBIT_FUNCTION(cuDeviceGetName, "", int(char*, int, CUdevice));
  ISOBIT_FUNCTION(cuDeviceGetAttribute, "", int(int*, int, CUdevice));
  ISOBIT_FUNCTION(cuDeviceTotalMem, "_v2", int(std::size_t*, CUdevice));
  ISOBIT_FUNCTION(cuDevicePrimaryCtxRetain, "", int(CUcontext*, CUdevice));
  ISOBIT_FUNCTION(cuCtxPushCurrent, "_v2", int(CUcontext));
  ISOBIT_FUNCTION(cuCtxPopCurrent, "_v2", int(CUcontext*));
  ISOBIT_FUNCTION(cuCtxGetDevice, "", int(CUdevice*));
  ISOBIT_FUNCTION(cuStreamCreate, "", int(CUstream*, unsigned));
  ISOBIT_FUNCTION(cuStreamGetCtx, "", int(CUstream, CUcontext*));
  ISOBIT_FUNCTION(cuStreamWaitEvent, "", int(CUstream, CUevent, unsigned));
  ISOBIT_FUNCTION(cuStreamSynchronize, "", int(CUstream));
  ISOBIT_FUNCTION(cuEventCreate, "", int(CUevent*, unsigned));
  ISOBIT_FUNCTION(cuEventRecord, "", int(CUevent, CUstream));
  ISOBIT_FUNCTION(cuEventDestroy, "_v2", int(CUevent));
  ISOBIT_FUNCTION(cuPointerGetAttribute, "", int(void*, int, CUdeviceptr));
  ISOBIT_FUNCTION(cuMemAlloc, "_v2", int(CUdeviceptr*, std::size_t));
  ISOBIT_FUNCTION(cuMemFree, "_v2", int(CUdeviceptr));
  ISOBIT_FUNCTION(cuMemHostAlloc, "", int(void**, std::size_t, unsigned));
  ISOBIT_FUNCTION(cuMemFreeHost, "", int(void*));
  ISOBIT_FUNCTION(cuMemcpyHtoDAsync, "_v2", int(CUdeviceptr, const void*, std::size_t, CUstream));
  ISOBIT_FUNCTION(cuMemcpyDtoHAsync, "_v2", int(void*, CUdeviceptr, std::size_t, CUstream));
  ISOBIT_FUNCTION(cuMemsetD8Async, "", int(CUdeviceptr, unsigned char, std::size_t, CUstream));
  ISOBIT_FUNCTION(cuModuleLoadData, "", int(CUmodule*, const void*));
  ISOBIT_FUNCTION(cuModuleUnload, "", int(CUmodule));
  ISOBIT_FUNCTION(cuModuleGetFunction, "", int(CUfunction*, CUmodule, const char*));
  ISOBIT_FUNCTION(cuFuncSetAttribute, "", int(CUfunction, int, int));
  ISOBIT_FUNCTION(cuLaunchKernel, "",
                  int(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream,
                      void**, void**));
  // For living beside another library's stream capture.
  ISOBIT_OPTIONAL_FUNCTION(cuThreadExchangeStreamCaptureMode, "", int(int*));
  ISOBIT_OPTIONAL_FUNCTION(cuStreamIsCapturing, "", int(CUstream, int*));
  ISOBIT_OPTIONAL_FUNCTION(cuEventSynchronize, "", int(CUevent));
  // For watching NCCL.
  ISOBIT_OPTIONAL_FUNCTION(cuEventQuery, "", int(CUevent));
  // For graphs, some of whose functions came with CUDA 12. Without them a graph's steps are launched one by one.
  ISOBIT_OPTIONAL_FUNCTION(cuStreamDestroy, "_v2", int(CUstream));
  ISOBIT_OPTIONAL_FUNCTION(cuStreamBeginCapture, "_v2", int(CUstream, int));
  ISOBIT_OPTIONAL_FUNCTION(cuStreamEndCapture, "", int(CUstream, CUgraph*));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphCreate, "", int(CUgraph*, unsigned));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphDestroy, "", int(CUgraph));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphAddKernelNode, "_v2",
                           int(CUgraphNode*, CUgraph, const CUgraphNode*, std::size_t, const KernelNode*));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphAddMemsetNode, "",
                           int(CUgraphNode*, CUgraph, const CUgraphNode*, std::size_t, const MemsetNode*, CUcontext));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphAddChildGraphNode, "",
                           int(CUgraphNode*, CUgraph, const CUgraphNode*, std::size_t, CUgraph));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphInstantiateWithFlags, "", int(CUgraphExec*, CUgraph, unsigned long long));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphExecKernelNodeSetParams, "_v2", int(CUgraphExec, CUgraphNode, const KernelNode*));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphExecMemsetNodeSetParams, "",
                           int(CUgraphExec, CUgraphNode, const MemsetNode*, CUcontext));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphExecChildGraphNodeSetParams, "", int(CUgraphExec, CUgraphNode, CUgraph));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphExecDestroy, "", int(CUgraphExec));
  ISOBIT_OPTIONAL_FUNCTION(cuGraphLaunch, "", int(CUgraphExec, CUstream));
  // For programmatic dependent launches, in graphs and in streams, from CUDA 12.3 on.
  ISOBIT_OPTIONAL_FUNCTION(cuGraphAddDependencies, "_v2",
                           int(CUgraph, const CUgraphNode*, const CUgraphNode*, const GraphEdge*, std::size_t));
  ISOBIT_OPTIONAL_FUNCTION(cuLaunchKernelEx, "", int(const LaunchConfig*, CUfunction, void**, void**));
};

}  // namespace isobit::backend::cuda
