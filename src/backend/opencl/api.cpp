#include "backend/opencl/api.hpp"

#include <algorithm>

#include "core/check.hpp"

namespace isobit::backend::opencl {
namespace {

const char* meaning(cl_int status) {
  switch (status) {
    case CL_OUT_OF_RESOURCES: return "the device is out of resources, or a kernel faulted";
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE: return "the device does not take this block size";
    case CL_INVALID_BUILD_OPTIONS: return "the build options are not valid";
    case CL_INVALID_BINARY: return "the driver does not take this binary";
    default: return "see CL/cl.h for the code";
  }
}

bool is_usable(cl_device_id device) try {
  const std::string version = device_text(device, CL_DEVICE_VERSION);
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1") &&
         device_value<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != 0;
} catch (const Error&) {
  // A device that cannot even describe itself must not hide the others.
  return false;
}

std::vector<cl_device_id> find_devices() {
  cl_uint count = 0;
  if (api().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS) count = 0;
  std::vector<cl_platform_id> platforms(count);
  if (count != 0) check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "listing platforms");

  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    devices.resize(devices.size() + count);
    check(api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data() + devices.size() - count, nullptr),
          "listing devices");
  }
  std::erase_if(devices, [](cl_device_id device) { return !is_usable(device); });
  if (devices.empty())
    fail<DeviceError>("no driver offers OpenCL 1.2; install your GPU's, or pocl-opencl-icd for the CPU");
  std::stable_partition(devices.begin(), devices.end(), [](cl_device_id device) {
    return (device_value<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

}  // namespace

const Api& api() {
  static const auto* const loaded = new Api;
  return *loaded;
}

void check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE) {
    fail<MemoryError>("OpenCL ran out of memory while {}", doing);
  }
  fail<DeviceError>("OpenCL failed with {} while {}: {}", status, doing, meaning(status));
}

const std::vector<cl_device_id>& all_devices() {
  static const auto* const devices = new std::vector(find_devices());
  return *devices;
}

std::string device_text(cl_device_id device, cl_device_info which) {
  std::size_t size = 0;
  check(api().clGetDeviceInfo(device, which, 0, nullptr, &size), "describing the device");
  std::string text(size, '\0');
  check(api().clGetDeviceInfo(device, which, size, text.data(), nullptr), "describing the device");
  return text.substr(0, text.find('\0'));
}

}  // namespace isobit::backend::opencl
