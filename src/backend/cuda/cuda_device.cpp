// CUDA through the driver API, in each GPU's primary context, which it shares with the runtime API and other libraries.
#include <numeric>

#include "backend/cuda/graph.hpp"
#include "backend/cuda/libraries.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "backend/registry.hpp"
#include "core/small_vector.hpp"

namespace isobit::backend::cuda {
namespace {

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, which, device), "describing the device");
  return value;
}

int architecture_of(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

DeviceInfo describe(CUdevice device) {
  std::array<char, 256> name{};
  int version = 0;
  std::size_t memory = 0;
  check(api().cuDeviceGetName(name.data(), name.size(), device), "describing the device");
  check(api().cuDeviceTotalMem(&memory, device), "describing the device");
  check(api().cuDriverGetVersion(&version), "describing the device");
  return {.backend = "cuda",
          .hardware = name.data(),
          .driver = fmt::format("CUDA {}.{}, {}", version / 1000, version % 1000 / 10, nvrtc_version()),
          .is_gpu = true,
          .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .memory_bytes = memory,
          .inexact = {}};
}

class CudaDevice final : public gpu::GpuDevice {
 public:
  CudaDevice(std::string name, CUdevice device, const DeviceInfo& info, CUcontext context, CUstream stream)
      : GpuDevice(
            std::move(name), info, gpu::gpu_traits(info, architecture_of(device) / 10),
            {gpu::cuda_dialect(), exact_options(), fmt::format("{} sm_{}", nvrtc_version(), architecture_of(device)),
             api().generation, &RawKernel::cuda, &RawKernel::cuda_options}),
        architecture_(architecture_of(device)),
        context_(context),
        stream_(stream) {}

  void* allocate_block(std::size_t bytes) override {
    check_usable();
    const InContext scope(context_);
    CUdeviceptr block = 0;
    const CUresult result = api().cuMemAlloc(&block, bytes);
    if (result != CUDA_ERROR_OUT_OF_MEMORY) check(result, "allocating");
    return reinterpret_cast<void*>(block);  // NOLINT(performance-no-int-to-ptr)
  }

  void free_block(void* block, std::size_t /*bytes*/) noexcept override {
    if (is_forked()) return;
    const InContext scope(context_);
    // Not the stream alone: another may be reading a block that was lent.
    api().cuCtxSynchronize();
    api().cuMemFree(address(block));
  }

  void upload(Buffer& buffer, const void* source, std::size_t bytes) override {
    Graph::refuse("an upload");
    const InContext scope(context_);
    check(api().cuMemcpyHtoDAsync(address(buffer.block()), source, bytes, stream_), "copying to the device");
    synchronize();
  }

  void download(const Buffer& buffer, std::size_t offset, void* destination, std::size_t bytes) override {
    const InContext scope(context_);
    check(api().cuMemcpyDtoHAsync(destination, address(buffer.block()) + offset, bytes, stream_),
          "copying from the device");
    synchronize();
  }

  void clear(Buffer& buffer) override {
    if (Graph* graph = Graph::being_written()) return graph->clear(buffer);
    const InContext scope(context_);
    check(api().cuMemsetD8Async(address(buffer.block()), 0, buffer.bytes(), stream_), "clearing memory");
  }

  void synchronize() override {
    const InContext scope(context_);
    check(api().cuStreamSynchronize(stream_), "running kernels");
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    const InContext scope(context_);
    void* memory = nullptr;
    check(api().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE), "pinning host memory");
    return {memory, [this](void* pinned) {
              if (is_forked()) return;
              const InContext freeing(context_);
              api().cuMemFreeHost(pinned);
            }};
  }

  void* native_queue() override { return stream_; }

  std::unique_ptr<Bundle> new_bundle() override { return std::make_unique<Graph>(context_, stream_); }

  void make_wait(void* queue) override {
    const InContext scope(context_);
    CUevent made = nullptr;
    check(api().cuEventCreate(&made, CU_EVENT_DISABLE_TIMING), "handing over to a stream");
    const std::unique_ptr<CUevent_st, decltype(Driver::cuEventDestroy)> event(made, api().cuEventDestroy);
    check(api().cuEventRecord(made, stream_), "handing over to a stream");
    check(api().cuStreamWaitEvent(static_cast<CUstream>(queue), made, 0), "handing over to a stream");
  }

  // A kernel that reads what is not mapped would take the whole context down.
  ForeignBlock locate(const void* memory, std::int64_t begin, std::int64_t end) override {
    const InContext scope(context_);
    for (const std::int64_t byte : {begin, end - 1}) {
      CUdeviceptr mapped = 0;
      if (api().cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address(memory) + byte) !=
          CUDA_SUCCESS)
        fail<ValueError>(R"(device "{}" cannot reach byte {} of the memory at {}; pass a device pointer)", name(), byte,
                         memory);
    }
    return GpuDevice::locate(memory, begin, end);
  }

 private:
  struct CudaKernel final : GpuKernel {
    CUfunction function = nullptr;
  };

  Place place() {
    check_usable();
    return {context_, stream_, pool(), architecture_};
  }

#ifdef ISOBIT_WITH_CUDA_LIBRARIES
  Multiplier* load_multiplier() override { return load_cublas(place()); }
  Solver* load_solver() override { return multiplier() == nullptr ? nullptr : load_cusolver(place(), *multiplier()); }
  Transformer* load_transformer() override { return load_cufft(place()); }
#endif
#ifdef ISOBIT_WITH_CUDNN
  Convolver* load_convolver() override { return load_cudnn(place()); }
#endif

  std::string compile(const std::string& text, const std::vector<std::string>& options) override {
    return compile_cubin(text, architecture_, options);
  }

  std::unique_ptr<GpuKernel> load(std::string_view code, const std::string& entry) override {
    const InContext scope(context_);
    CUmodule module = nullptr;
    // The copy aligns the image.
    check(api().cuModuleLoadData(&module, std::string(code).c_str()), "loading a kernel");
    auto kernel = std::make_unique<CudaKernel>();
    if (api().cuModuleGetFunction(&kernel->function, module, entry.c_str()) != CUDA_SUCCESS) {
      api().cuModuleUnload(module);
      fail<ValueError>(R"(launch: the source has no kernel "{}"; declare it extern "C" __global__)", entry);
    }
    return kernel;
  }

  std::vector<std::size_t> parameter_sizes([[maybe_unused]] const GpuKernel& kernel,
                                           [[maybe_unused]] std::span<const Argument> arguments) override {
    std::vector<std::size_t> sizes;
#if CUDA_VERSION >= 12040
    const InContext scope(context_);
    std::size_t offset = 0;
    std::size_t size = 0;
    while (api().cuFuncGetParamInfo(static_cast<const CudaKernel&>(kernel).function, sizes.size(), &offset, &size) ==
           CUDA_SUCCESS)
      sizes.push_back(size);
#else
    for (const Argument& argument : arguments) sizes.push_back(argument.size);
#endif
    return sizes;
  }

  void enqueue(const GpuKernel& kernel, std::span<const Argument> arguments, const Threads& threads) override {
    SmallVector<void*, 64> pointers;
    for (const Argument& argument : arguments) pointers.push_back(const_cast<void*>(argument.data));
    std::array<unsigned, 3> block{};
    std::array<unsigned, 3> grid{};
    for (std::size_t axis = 0, room = gpu::block_threads; axis < 3; room /= block[axis++]) {
      block[axis] = static_cast<unsigned>(threads.local[0] != 0 ? threads.local[axis]
                                                                : std::gcd(threads.global[axis], axis == 2 ? 1 : room));
      grid[axis] = static_cast<unsigned>(std::min<std::size_t>(threads.global[axis] / block[axis], ~0U));
    }
    CUfunction function = static_cast<const CudaKernel&>(kernel).function;
    if (Graph* graph = Graph::being_written()) return graph->launch(function, grid, block, pointers.data());
    const InContext scope(context_);
    check(api().cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], 0, stream_,
                               pointers.data(), nullptr),
          "launching a kernel");
  }

  int architecture_;
  CUcontext context_;
  CUstream stream_;
};

int count_devices() {
  int count = 0;
  check(api().cuInit(0), "starting the driver");
  check(api().cuDeviceGetCount(&count), "counting devices");
  return count;
}

Device& open(int ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(api().cuDeviceGet(&device, ordinal), "opening the device");
  const DeviceInfo info = describe(device);
  check(api().cuDevicePrimaryCtxRetain(&context, device), "opening the device");
  const InContext scope(context);
  check(api().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "opening the device");
  return *new CudaDevice(fmt::format("cuda:{}", ordinal), device, info, context, stream);
}

Device& adopt(void* queue, const std::string& suffix) {
  auto* const stream = static_cast<CUstream>(queue);
  // That handle means another stream on each thread, and isobit's work must stay in order whichever thread enqueues it.
  if (stream == CU_STREAM_PER_THREAD)
    fail<ValueError>("adopt_cuda_stream: it takes one stream, not cudaStreamPerThread");
  CUcontext context = nullptr;
  CUdevice device = 0;
  check(api().cuStreamGetCtx(stream, &context), "adopting a stream");
  const InContext scope(context);
  check(api().cuCtxGetDevice(&device), "adopting a stream");
  return *new CudaDevice(fmt::format("cuda:{}{}", device, suffix), device, describe(device), context, stream);
}

}  // namespace
}  // namespace isobit::backend::cuda

namespace isobit::backend {

const Backend cuda_backend{"cuda", cuda::count_devices, cuda::open, cuda::adopt};

}  // namespace isobit::backend
