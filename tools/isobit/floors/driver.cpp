// The drivers' own transfers, with none of isobit between. The few functions are looked up by name and typed by their
// arguments, so the tool needs no vendor's headers or libraries to build.
#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "floors/probes.hpp"

namespace tool {
namespace {

using Handle = void*;
constexpr Handle null = nullptr;

/// A driver that isobit has loaded already, and keeps loaded.
class Driver {
 public:
  /// Opens the file that the library did, which `variable` may name.
  Driver(const char* variable, const char* usual) {
    const char* given = std::getenv(variable);
    library_ = dlopen(given != nullptr && *given != 0 ? given : usual, RTLD_NOW | RTLD_NODELETE);
    if (library_ == nullptr) throw std::runtime_error(dlerror());
  }
  ~Driver() { dlclose(library_); }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  /// Calls a function that returns a status.
  template <class... Args>
  void call(const char* name, Args... args) const {
    check(name, find<std::int32_t, Args...>(name)(args...));
  }

  /// Calls a function that returns a handle, and a status through a last argument.
  template <class... Args>
  Handle create(const char* name, Args... args) const {
    std::int32_t status = 0;
    Handle handle = find<Handle, Args..., std::int32_t*>(name)(args..., &status);
    check(name, status);
    return handle;
  }

 private:
  template <class Result, class... Args>
  auto find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr) throw std::runtime_error(fmt::format("the driver lacks {}", name));
    return reinterpret_cast<Result (*)(Args...)>(function);
  }

  static void check(const char* name, std::int32_t status) {
    if (status != 0) throw std::runtime_error(fmt::format("{} failed with status {}", name, status));
  }

  void* library_;
};

}  // namespace

// Nothing below is released after a failure, because a failure ends the worker.

double cuda_upload_seconds(const isobit::Device& device) {
  const Driver cuda("ISOBIT_CUDA", "libcuda.so.1");
  int gpu = 0;
  Handle context = null;
  cuda.call("cuDeviceGet", &gpu, std::stoi(device.name().substr(device.name().find(':') + 1)));
  cuda.call("cuDevicePrimaryCtxRetain", &context, gpu);
  cuda.call("cuCtxPushCurrent_v2", context);

  void* host = nullptr;
  std::uint64_t buffer = 0;
  cuda.call("cuMemAllocHost_v2", &host, probe_bytes);
  cuda.call("cuMemAlloc_v2", &buffer, probe_bytes);
  std::memset(host, 1, probe_bytes);
  const double seconds = typical_seconds([&] {
    cuda.call("cuMemcpyHtoDAsync_v2", buffer, host, probe_bytes, device.native_queue());
    cuda.call("cuStreamSynchronize", device.native_queue());
  });

  cuda.call("cuMemFree_v2", buffer);
  cuda.call("cuMemFreeHost", host);
  cuda.call("cuCtxPopCurrent_v2", &context);
  cuda.call("cuDevicePrimaryCtxRelease_v2", gpu);
  return seconds;
}

double opencl_upload_seconds(const isobit::Device& device) {
  constexpr std::uint32_t queue_context = 0x1090;    // CL_QUEUE_CONTEXT
  constexpr std::uint64_t read_write = 1U << 0;      // CL_MEM_READ_WRITE
  constexpr std::uint64_t in_host_memory = 1U << 4;  // CL_MEM_ALLOC_HOST_PTR
  constexpr std::uint64_t for_writing = 1U << 1;     // CL_MAP_WRITE
  constexpr std::uint32_t blocking = 1;
  constexpr std::uint32_t no_events = 0;
  constexpr std::size_t offset = 0;

  const Driver opencl("ISOBIT_OPENCL", "libOpenCL.so.1");
  Handle queue = device.native_queue();
  Handle context = null;
  opencl.call("clGetCommandQueueInfo", queue, queue_context, sizeof context, &context, null);

  Handle pinned = opencl.create("clCreateBuffer", context, read_write | in_host_memory, probe_bytes, null);
  Handle buffer = opencl.create("clCreateBuffer", context, read_write, probe_bytes, null);
  void* host = opencl.create("clEnqueueMapBuffer", queue, pinned, blocking, for_writing, offset, probe_bytes, no_events,
                             null, null);
  std::memset(host, 1, probe_bytes);
  const double seconds = typical_seconds([&] {
    opencl.call("clEnqueueWriteBuffer", queue, buffer, blocking, offset, probe_bytes, host, no_events, null, null);
    opencl.call("clFinish", queue);
  });

  opencl.call("clEnqueueUnmapMemObject", queue, pinned, host, no_events, null, null);
  opencl.call("clFinish", queue);
  opencl.call("clReleaseMemObject", buffer);
  opencl.call("clReleaseMemObject", pinned);
  return seconds;
}

}  // namespace tool
