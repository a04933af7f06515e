#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

#include "backend/exit.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "backend/opencl/api.hpp"
#include "backend/registry.hpp"
#include "core/check.hpp"
#include "core/room.hpp"

namespace isobit::backend::opencl {
namespace {

using Program = std::unique_ptr<_cl_program, decltype(Api::clReleaseProgram)>;

bool has_extension(cl_device_id device, const char* extension) {
  return device_text(device, CL_DEVICE_EXTENSIONS).find(extension) != std::string::npos;
}

bool has_float32(cl_device_id device, cl_device_fp_config feature) {
  return (device_value<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & feature) != 0;
}

DeviceInfo describe(cl_device_id device) {
  const char* inexact = !has_float32(device, CL_FP_DENORM) ? "it flushes float32 subnormals to zero"
                        : !has_float32(device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
                            ? "its float32 division and square root are not correctly rounded"
                            : "";
  return {.backend = "opencl",
          .hardware = device_text(device, CL_DEVICE_NAME),
          .driver = fmt::format("{}, driver {}", device_text(device, CL_DEVICE_VERSION),
                                device_text(device, CL_DRIVER_VERSION)),
          .is_gpu = (device_value<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          .compute_units = static_cast<int>(device_value<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
          .memory_bytes = device_value<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
          .has_float64 = has_extension(device, "cl_khr_fp64"),
          .inexact = inexact};
}

std::vector<std::string> exact_options(cl_device_id device) {
  // The option fails the build on a device that cannot honour it.
  if (has_float32(device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)) return {"-w", "-cl-fp32-correctly-rounded-divide-sqrt"};
  return {"-w"};
}

cl_mem memory_of(const Buffer& buffer) { return static_cast<cl_mem>(buffer.block()); }

/// Of a block, which isobit lays along the first axis.
int most_threads(cl_device_id device) {
  std::vector<std::size_t> along(
      std::max<cl_uint>(device_value<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS), 3), SIZE_MAX);
  api().clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, along.size() * sizeof along[0], along.data(), nullptr);
  const auto in_all = device_value<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  return static_cast<int>(std::clamp<std::size_t>(std::min(in_all, along[0]), 1, gpu::largest_block_threads));
}

// The kernels that use warps need their whole blocks.
int nvidia_major(cl_device_id device) {
  return has_extension(device, "cl_nv_device_attribute_query") && most_threads(device) >= gpu::block_threads
             ? static_cast<int>(device_value<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV))
             : 0;
}

Traits opencl_traits(cl_device_id device, const DeviceInfo& info) {
  Traits traits = gpu::gpu_traits(info, nvidia_major(device));
  traits.machine.most_threads = most_threads(device);
  // Every device with images has RGBA ones of half and of float, for reading and for writing.
  if (device_value<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) == CL_TRUE) {
    traits.machine.texture_side =
        static_cast<int>(std::min({device_value<std::size_t>(device, CL_DEVICE_IMAGE2D_MAX_WIDTH),
                                   device_value<std::size_t>(device, CL_DEVICE_IMAGE2D_MAX_HEIGHT),
                                   std::size_t{1} << (ir::texture_row_bits - 2)}));
  }
  return traits;
}

class OpenClDevice final : public gpu::GpuDevice {
 public:
  OpenClDevice(std::string name, cl_device_id device, const DeviceInfo& info, cl_context context,
               cl_command_queue queue)
      : GpuDevice(std::move(name), info, opencl_traits(device, info),
                  {gpu::opencl_dialect(info.has_float64, nvidia_major(device) != 0,
                                       device_value<std::size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE)),
                   exact_options(device), info.hardware + info.driver, api().generation, &RawKernel::opencl,
                   &RawKernel::opencl_options}),
        largest_block_(device_value<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
        device_(device),
        context_(context),
        queue_(queue) {}

  Ceiling largest_block() const override { return {largest_block_, "CL_DEVICE_MAX_MEM_ALLOC_SIZE"}; }

  void* allocate_block(std::size_t bytes) override {
    check_usable();
    cl_int status = CL_SUCCESS;
    return api().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
  }

  void* allocate_texture(const Block& form) override {
    check_usable();
    const bool is_half = form.bytes == static_cast<std::size_t>(8 * form.width * form.height);
    const cl_image_format format{CL_RGBA, static_cast<cl_channel_type>(is_half ? CL_HALF_FLOAT : CL_FLOAT)};
    cl_image_desc description{};
    description.image_type = CL_MEM_OBJECT_IMAGE2D;
    description.image_width = form.width;
    description.image_height = form.height;
    cl_int status = CL_SUCCESS;
    return api().clCreateImage(context_, CL_MEM_READ_WRITE, &format, &description, nullptr, &status);
  }

  void free_block(void* block, std::size_t /*bytes*/) noexcept override {
    if (!is_forked()) api().clReleaseMemObject(static_cast<cl_mem>(block));
  }

  void upload(Buffer& buffer, const void* source, std::size_t bytes) override {
    const ExitHold hold;
    check(api().clEnqueueWriteBuffer(queue_, memory_of(buffer), CL_TRUE, 0, bytes, source, 0, nullptr, nullptr),
          "copying to the device");
  }

  void download(const Buffer& buffer, std::size_t offset, void* destination, std::size_t bytes) override {
    const ExitHold hold;
    check(
        api().clEnqueueReadBuffer(queue_, memory_of(buffer), CL_TRUE, offset, bytes, destination, 0, nullptr, nullptr),
        "copying from the device");
  }

  void clear(Buffer& buffer) override {
    const ExitHold hold;
    const cl_uchar zero = 0;
    check(api().clEnqueueFillBuffer(queue_, memory_of(buffer), &zero, 1, 0, buffer.bytes(), 0, nullptr, nullptr),
          "clearing memory");
  }

  void synchronize() override {
    const ExitHold hold;
    check(api().clFinish(queue_), "running kernels");
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    cl_int status = CL_INVALID_BUFFER_SIZE;
    cl_mem buffer = nullptr;
    if (bytes <= std::max(largest_block_, info().memory_bytes))
      buffer = api().clCreateBuffer(context_, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status);
    if (status != CL_SUCCESS && bytes > largest_block_) {
      fail<MemoryError>(
          R"(PinnedMemory: {} bytes are more than the largest allocation ({}) of device "{}", which is {}; use smaller pieces)",
          bytes, largest_block().name, name(), largest_block_);
    }
    check(status, "pinning host memory");
    void* memory = api().clEnqueueMapBuffer(queue_, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr,
                                            nullptr, &status);
    if (status != CL_SUCCESS) api().clReleaseMemObject(buffer);
    check(status, "pinning host memory");
    return {memory, [this, buffer](void* mapped) {
              if (is_forked()) return;
              api().clEnqueueUnmapMemObject(queue_, buffer, mapped, 0, nullptr, nullptr);
              api().clReleaseMemObject(buffer);
            }};
  }

  void* native_queue() override { return queue_; }

  ForeignBlock locate(const void* memory, std::int64_t begin, std::int64_t end) override {
    auto* const buffer = static_cast<cl_mem>(const_cast<void*>(memory));
    void* owner = nullptr;
    std::size_t size = 0;
    check(api().clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof owner, &owner, nullptr), "describing a cl_mem");
    check(api().clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, nullptr), "describing a cl_mem");
    if (owner != context_)
      fail<ValueError>(R"(the cl_mem is of another context than device "{}"; use adopt_opencl_queue)", name());
    if (begin < 0 || static_cast<std::size_t>(end) > size)
      fail<ValueError>("bytes {} to {} are outside a cl_mem of {} bytes", begin, end, size);
    return {buffer, 0};
  }

  // PoCL compiles a kernel again on its own threads, when it is first launched.
  void finish_for_exit() noexcept override {
    if (is_forked()) return;
    // `exit` has destroyed this thread's thread-local objects, and Oclgrind would write to one of its own.
    try {
      std::thread(api().clFinish, queue_).join();
    } catch (const std::system_error&) {
      api().clFinish(queue_);
    }
  }

 private:
  struct OpenClKernel final : GpuKernel {
    // Only a kernel that is turned down when it is loaded is ever destroyed.
    ~OpenClKernel() override {
      if (kernel != nullptr && api().clReleaseKernel != nullptr) api().clReleaseKernel(kernel);
    }
    cl_kernel kernel = nullptr;
  };

  void build(const Program& program, const std::string& options) const {
    // A driver's compiler that runs out of addresses may hang or abort, as PoCL's does.
    if (constexpr std::size_t compiler_bytes = std::size_t{256} << 20; !has_room(compiler_bytes)) {
      fail<MemoryError>("OpenCL's compiler needs {} MiB of address space, which this process's limits do not leave",
                        compiler_bytes >> 20);
    }
    const cl_int status = api().clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
    if (status != CL_BUILD_PROGRAM_FAILURE) return check(status, "building a kernel");
    std::size_t size = 0;
    api().clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size, '\0');
    api().clGetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    fail<DeviceError>("the OpenCL kernel does not compile:\n{}", log.c_str());
  }

  // A binary is built again when it is loaded, and the options must then be the same, so they are stored before it.
  std::string compile(const std::string& text, const std::vector<std::string>& options) override {
    std::string code;
    for (const std::string& option : options) code += option + " ";
    cl_int status = CL_SUCCESS;
    const char* start = text.c_str();
    const Program program(api().clCreateProgramWithSource(context_, 1, &start, nullptr, &status),
                          api().clReleaseProgram);
    check(status, "reading a kernel's source");
    build(program, code);

    std::size_t size = 0;
    check(api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
          "fetching a binary");
    code.resize(code.size() + 1 + size);
    char* binary = code.data() + code.size() - size;
    check(api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof binary, &binary, nullptr),
          "fetching a binary");
    return code;
  }

  std::unique_ptr<GpuKernel> load(std::string_view code, const std::string& entry) override {
    const std::string options(code.substr(0, code.find('\0')));
    const auto* binary = reinterpret_cast<const unsigned char*>(code.data()) + options.size() + 1;
    const std::size_t size = code.size() - options.size() - 1;
    cl_int status = CL_SUCCESS;
    const Program program(api().clCreateProgramWithBinary(context_, 1, &device_, &size, &binary, nullptr, &status),
                          api().clReleaseProgram);
    check(status, "loading a kernel");
    build(program, options);

    auto kernel = std::make_unique<OpenClKernel>();
    kernel->kernel = api().clCreateKernel(program.get(), entry.c_str(), &status);
    if (status == CL_INVALID_KERNEL_NAME) fail<ValueError>(R"(launch: the source has no __kernel "{}")", entry);
    check(status, "loading a kernel");
    // NVIDIA's driver gives 256 for every kernel, and runs any block that the kernel's source asks for.
    if (api().clGetKernelWorkGroupInfo != nullptr && !traits().machine.has_warps()) {
      std::size_t most = 0;
      api().clGetKernelWorkGroupInfo(kernel->kernel, device_, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, nullptr);
      if (most != 0) kernel->most_threads = static_cast<int>(std::min<std::size_t>(most, gpu::largest_block_threads));
    }
    return kernel;
  }

  std::vector<std::size_t> parameter_sizes(const GpuKernel& kernel, std::span<const Argument> arguments) override {
    cl_uint count = 0;
    check(api().clGetKernelInfo(static_cast<const OpenClKernel&>(kernel).kernel, CL_KERNEL_NUM_ARGS, sizeof count,
                                &count, nullptr),
          "describing a kernel");
    std::vector<std::size_t> sizes;
    for (const Argument& argument : arguments) sizes.push_back(argument.size);
    sizes.resize(count);
    return sizes;
  }

  // The queue's mutex is what makes setting the arguments safe.
  void enqueue(const GpuKernel& kernel, std::span<const Argument> arguments, const Threads& threads) override {
    cl_kernel handle = static_cast<const OpenClKernel&>(kernel).kernel;
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      if (api().clSetKernelArg(handle, i, arguments[i].size, arguments[i].data) != CL_SUCCESS) {
        fail<ValueError>(R"(launch: argument {} of the kernel "{}" does not take {})", i, kernel.name,
                         arguments[i].is_buffer ? "an array" : fmt::format("a value of {} bytes", arguments[i].size));
      }
    }
    check(
        api().clEnqueueNDRangeKernel(queue_, handle, static_cast<cl_uint>(threads.axes), nullptr, threads.global.data(),
                                     threads.local[0] == 0 ? nullptr : threads.local.data(), 0, nullptr, nullptr),
        "launching a kernel");
    // Nothing else stops a fast host from queueing commands until its memory runs out.
    constexpr int deepest_queue = 1024;
    check(++enqueued_ % deepest_queue == 0 ? api().clFinish(queue_) : api().clFlush(queue_), "launching a kernel");
  }

  std::size_t largest_block_;
  cl_device_id device_;
  cl_context context_;
  cl_command_queue queue_;
  std::int64_t enqueued_ = 0;
};

Device& open(int ordinal) {
  if (api().generation != fork_generation())
    fail<DeviceError>(R"(the OpenCL driver does not survive a fork; use "cpu" in the child)");
  cl_device_id device = all_devices()[ordinal];
  const DeviceInfo info = describe(device);
  cl_int status = CL_SUCCESS;
  cl_context context = api().clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "opening the device");
  cl_command_queue queue = api().clCreateCommandQueue(context, device, 0, &status);
  check(status, "opening the device");
  return *new OpenClDevice(fmt::format("opencl:{}", ordinal), device, info, context, queue);
}

Device& adopt(void* handle, const std::string& suffix) {
  auto* const queue = static_cast<cl_command_queue>(handle);
  if (queue == nullptr) fail<ValueError>("adopt_opencl_queue: the queue is null");
  const auto property = [&]<class T>(cl_command_queue_info which, T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer.
    check(api().clGetCommandQueueInfo(queue, which, sizeof(T), &value, nullptr), "adopting a queue");
    return value;
  };
  if ((property(CL_QUEUE_PROPERTIES, cl_command_queue_properties{}) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    fail<ValueError>("adopt_opencl_queue: the queue runs out of order; pass an in-order one");
  cl_device_id device = property(CL_QUEUE_DEVICE, cl_device_id{});
  const auto ordinal = std::ranges::find(all_devices(), device) - all_devices().begin();
  check(api().clRetainCommandQueue(queue), "adopting a queue");
  return *new OpenClDevice(fmt::format("opencl:{}{}", ordinal, suffix), device, describe(device),
                           property(CL_QUEUE_CONTEXT, cl_context{}), queue);
}

int count_gpus() try {
  return static_cast<int>(std::ranges::count_if(all_devices(), [](cl_device_id device) {
    return (device_value<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  }));
} catch (const Error&) {
  return 0;
}

}  // namespace
}  // namespace isobit::backend::opencl

namespace isobit::backend {

const Backend opencl_backend{"opencl", [] { return static_cast<int>(opencl::all_devices().size()); }, opencl::open,
                             opencl::adopt, opencl::count_gpus};

}  // namespace isobit::backend
