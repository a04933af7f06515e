// Oclgrind's OpenCL, but each kernel takes at most MOCK_KERNEL_THREADS threads in a block, as on a GPU that is short
// of registers. All other functions come from the library that this one links.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdlib>

namespace {

std::size_t kernel_threads() { return std::strtoul(std::getenv("MOCK_KERNEL_THREADS"), nullptr, 10); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's names are Khronos's.
cl_int clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, cl_kernel_work_group_info which, size_t, void* value,
                                size_t*) {
  if (which != CL_KERNEL_WORK_GROUP_SIZE) return CL_INVALID_VALUE;
  *static_cast<std::size_t*>(value) = kernel_threads();
  return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint waits, const cl_event* after,
                              cl_event* event) {
  if (local != nullptr && local[0] > kernel_threads()) return CL_INVALID_WORK_GROUP_SIZE;
  static auto* const real =
      reinterpret_cast<decltype(&clEnqueueNDRangeKernel)>(dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel"));
  return real(queue, kernel, axes, offset, global, local, waits, after, event);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
