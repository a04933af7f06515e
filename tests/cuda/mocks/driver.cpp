// A CUDA driver whose kernels do nothing, and which has only the functions of CUDA 11.0 that are not for graphs. It
// keeps the real one's rules on which code a GPU runs, and on what invalidates a stream capture.
//
// MOCK_GPUS lists the GPUs' architectures, as in "61 90", and MOCK_DRIVER is the version, as in 12040.
#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>
#include <vector>

namespace {

std::vector<int> gpus() {
  std::istringstream list(std::getenv("MOCK_GPUS"));
  std::vector<int> architectures;
  for (int architecture = 0; list >> architecture;) architectures.push_back(architecture);
  return architectures;
}

int driver_version() { return std::atoi(std::getenv("MOCK_DRIVER")); }

/// Handles are small numbers, and a context's is its GPU's ordinal plus 1.
template <class Handle>
Handle handle(std::uintptr_t number) {
  return reinterpret_cast<Handle>(number);  // NOLINT(performance-no-int-to-ptr)
}

thread_local CUcontext current = nullptr;
thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
std::atomic<CUstream> captured = nullptr;  // The stream that is being captured, in the global mode.
std::atomic<bool> is_invalidated = false;
std::atomic<int> looks_at_capture = 0;
std::atomic<int> live_blocks = 0;

CUresult invalidate_if(bool conflicts) {
  if (captured == nullptr || !conflicts) return CUDA_SUCCESS;
  is_invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/// What the manual calls a potentially unsafe call.
CUresult unsafe_call() { return invalidate_if(mode == CU_STREAM_CAPTURE_MODE_GLOBAL); }

template <class T, class Value>
CUresult give(T* out, Value value) {
  *out = value;
  return CUDA_SUCCESS;
}

bool runs(const char* image) {
  if (std::strncmp(image, "\177ELF", 4) == 0) return true;
  const int gpu = gpus().at(reinterpret_cast<std::uintptr_t>(current) - 1);
  int target = 0;
  int version = 0;
  if (std::sscanf(image, "sm_%da %d", &target, &version) == 2)
    return target == gpu && version / 1000 <= driver_version() / 1000;
  if (std::sscanf(image, "sm_%d %d", &target, &version) == 2)
    return target / 10 == gpu / 10 && target <= gpu && version / 1000 <= driver_version() / 1000;
  return std::sscanf(image, "compute_%d %d", &target, &version) == 2 && target <= gpu && version <= driver_version();
}

}  // namespace

extern "C" {

void mock_begin_capture(void* stream) { captured = static_cast<CUstream>(stream); }
/// Whether the capture is still valid, and this thread still in the mode that it had.
bool mock_end_capture() {
  captured = nullptr;
  return !is_invalidated.exchange(false) && mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}
/// How often a thread has waited for the captured stream or asked about it.
int mock_looks_at_capture() { return looks_at_capture; }
int mock_live_blocks() { return live_blocks; }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's names are NVIDIA's.
CUresult cuInit(unsigned) { return gpus().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "the mock refused"); }
CUresult cuDriverGetVersion(int* version) { return give(version, driver_version()); }
CUresult cuDeviceGetCount(int* count) { return give(count, static_cast<int>(gpus().size())); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return give(device, ordinal); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give(bytes, size_t{1} << 30); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Mock GPU");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  const int architecture = gpus().at(device);
  return give(value, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? architecture / 10
                     : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? architecture % 10
                     : which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
                         ? (architecture == 90 ? 227 : 99) << 10
                     : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 132
                                                                         : 1);
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return give(context, handle<CUcontext>(device + 1));
}
CUresult cuCtxPushCurrent(CUcontext context) { return give(&current, context); }
CUresult cuCtxPopCurrent(CUcontext* context) { return give(context, current); }
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, 0); }
CUresult cuCtxSynchronize() { return invalidate_if(true); }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* other) {
  return give(other, std::exchange(mode, *other));
}

CUresult cuStreamCreate(CUstream* stream, unsigned) { return give(stream, handle<CUstream>(16)); }
CUresult cuStreamGetCtx(CUstream, CUcontext* context) { return give(context, handle<CUcontext>(1)); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  if (stream == nullptr || stream != captured) return give(status, CU_STREAM_CAPTURE_STATUS_NONE);
  ++looks_at_capture;
  return give(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}
CUresult cuStreamSynchronize(CUstream stream) {
  if (stream != captured) return unsafe_call();
  const CUresult result = invalidate_if(true);
  ++looks_at_capture;
  return result;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent, unsigned) { return invalidate_if(stream == captured); }
CUresult cuEventCreate(CUevent* event, unsigned) { return give(event, handle<CUevent>(1)); }
CUresult cuEventRecord(CUevent, CUstream stream) { return invalidate_if(stream == captured); }
CUresult cuEventSynchronize(CUevent) { return unsafe_call(); }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  if (const CUresult refusal = unsafe_call()) return refusal;
  ++live_blocks;
  return give(memory, std::calloc(bytes, 1));
}
CUresult cuMemFreeHost(void* memory) {
  if (const CUresult refusal = unsafe_call()) return refusal;
  --live_blocks;
  std::free(memory);
  return CUDA_SUCCESS;
}
CUresult cuMemAlloc(CUdeviceptr* block, size_t bytes) {
  void* memory = nullptr;
  const CUresult result = cuMemHostAlloc(&memory, bytes, 0);
  *block = reinterpret_cast<CUdeviceptr>(memory);
  return result;
}
CUresult cuMemFree(CUdeviceptr block) { return cuMemFreeHost(handle<void*>(block)); }
CUresult cuPointerGetAttribute(void*, CUpointer_attribute, CUdeviceptr) { return CUDA_SUCCESS; }
CUresult cuMemsetD8Async(CUdeviceptr, unsigned char, size_t, CUstream) { return CUDA_SUCCESS; }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  std::memcpy(handle<void*>(to), from, bytes);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  std::memcpy(to, handle<void*>(from), bytes);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule*, const void* image) {
  return runs(static_cast<const char*>(image)) ? unsafe_call() : CUDA_ERROR_NO_BINARY_FOR_GPU;
}
CUresult cuModuleUnload(CUmodule) { return unsafe_call(); }
CUresult cuModuleGetFunction(CUfunction*, CUmodule, const char*) { return CUDA_SUCCESS; }
CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream,
                        void**, void**) {
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
