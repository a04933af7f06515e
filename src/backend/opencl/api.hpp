// OpenCL 1.2 through the ICD loader, which is loaded at first use.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <string>
#include <vector>

#include "backend/fork.hpp"
#include "backend/shared_library.hpp"

// A member that points to the function `name`, in a struct with a SharedLibrary called `library`.
#define ISOBIT_IMPORT(name) decltype(&::name) name = library[#name]  // NOLINT(bugprone-macro-parentheses)
// The same for a function that an old version lacks, whose pointer is then null.
#define ISOBIT_IMPORT_OPTIONAL(name) \
  decltype(&::name) name = library.if_present(#name)  // NOLINT(bugprone-macro-parentheses)

namespace isobit::backend::opencl {

struct Api {
  SharedLibrary library{
      "ISOBIT_OPENCL", {"libOpenCL.so.1"}, "install an OpenCL loader (the package ocl-icd-libopencl1)"};
  int generation = fork_generation();
  ISOBIT_IMPORT(clGetPlatformIDs);
  ISOBIT_IMPORT(clGetDeviceIDs);
  ISOBIT_IMPORT(clGetDeviceInfo);
  ISOBIT_IMPORT(clCreateContext);
  ISOBIT_IMPORT(clCreateCommandQueue);
  ISOBIT_IMPORT(clGetCommandQueueInfo);
  ISOBIT_IMPORT(clRetainCommandQueue);
  ISOBIT_IMPORT(clCreateBuffer);
  ISOBIT_IMPORT(clCreateImage);
  ISOBIT_IMPORT(clGetMemObjectInfo);
  ISOBIT_IMPORT(clReleaseMemObject);
  ISOBIT_IMPORT(clEnqueueWriteBuffer);
  ISOBIT_IMPORT(clEnqueueReadBuffer);
  ISOBIT_IMPORT(clEnqueueFillBuffer);
  ISOBIT_IMPORT(clEnqueueMapBuffer);
  ISOBIT_IMPORT(clEnqueueUnmapMemObject);
  ISOBIT_IMPORT(clFlush);
  ISOBIT_IMPORT(clFinish);
  ISOBIT_IMPORT(clCreateProgramWithSource);
  ISOBIT_IMPORT(clCreateProgramWithBinary);
  ISOBIT_IMPORT(clBuildProgram);
  ISOBIT_IMPORT(clGetProgramBuildInfo);
  ISOBIT_IMPORT(clGetProgramInfo);
  ISOBIT_IMPORT(clReleaseProgram);
  ISOBIT_IMPORT(clCreateKernel);
  ISOBIT_IMPORT_OPTIONAL(clReleaseKernel);
  ISOBIT_IMPORT(clGetKernelInfo);
  ISOBIT_IMPORT_OPTIONAL(clGetKernelWorkGroupInfo);
  ISOBIT_IMPORT(clSetKernelArg);
  ISOBIT_IMPORT(clEnqueueNDRangeKernel);
};

const Api& api();

/// Throws a MemoryError or a DeviceError unless `status` is success.
void check(cl_int status, const char* doing);

/// The devices of all platforms that have OpenCL 1.2 and a compiler, GPUs first. None is a DeviceError.
const std::vector<cl_device_id>& all_devices();

std::string device_text(cl_device_id device, cl_device_info which);

template <class T>
T device_value(cl_device_id device, cl_device_info which) {
  T value{};
  check(api().clGetDeviceInfo(device, which, sizeof value, &value, nullptr), "describing the device");
  return value;
}

}  // namespace isobit::backend::opencl
