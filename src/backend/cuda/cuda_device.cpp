// CUDA through the driver API, in each GPU's primary context, which it shares with the runtime API and other libraries.
#include <chrono>
#include <climits>
#include <numeric>
#include <optional>
#include <thread>

#include "backend/cuda/graph.hpp"
#include "backend/cuda/libraries.hpp"
#include "backend/cuda/nvrtc.hpp"
#include "backend/cuda/ptx.hpp"
#include "backend/gpu/gpu_device.hpp"
#include "backend/registry.hpp"
#include "core/small_vector.hpp"

namespace isobit::backend::cuda {
namespace {

int attribute(CUdevice device, int which) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, which, device), "describing the device");
  return value;
}

int architecture_of(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

int driver_version() {
  int version = 0;
  check(api().cuDriverGetVersion(&version), "describing the device");
  return version;
}

DeviceInfo describe(CUdevice device, const Compiler& compiler) {
  std::array<char, 256> name{};
  std::size_t memory = 0;
  check(api().cuDeviceGetName(name.data(), name.size(), device), "describing the device");
  check(api().cuDeviceTotalMem(&memory, device), "describing the device");
  const bool is_exact_target = compiler.architecture() == architecture_of(device);
  return {.backend = "cuda",
          .hardware = name.data(),
          .driver = fmt::format("CUDA {}.{}, {}{}", driver_version() / 1000, driver_version() % 1000 / 10,
                                compiler.version(), is_exact_target ? "" : " for " + compiler.target()),
          .is_gpu = true,
          .compute_units = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .memory_bytes = memory,
          .inexact = {},
          .tensor_cores = compiler.architecture() < 80    ? ""
                          : architecture_of(device) >= 90 ? "Hopper"
                                                          : "Ampere"};
}

Traits cuda_traits(CUdevice device, const Compiler& compiler, const DeviceInfo& info) {
  using Tensors = kernels::Machine::Tensors;
  Traits traits = gpu::gpu_traits(info, compiler.architecture() / 10);
  kernels::Machine& machine = traits.machine;
  machine.local_bytes =
      std::max(machine.local_bytes, attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  if (!info.tensor_cores.empty()) machine.tensors = info.tensor_cores == "Hopper" ? Tensors::hopper : Tensors::ampere;
  // Only there are they known to give a chain's bits.
  machine.has_float64_tensors = compiler.has_warpgroups();
  return traits;
}

using Event = std::unique_ptr<NativeEvent, decltype(Driver::cuEventDestroy)>;

/// An event that comes after all that `stream` holds now.
Event recorded(CUstream stream, const char* doing) {
  CUevent made = nullptr;
  check(api().cuEventCreate(&made, CU_EVENT_DISABLE_TIMING), doing);
  Event event(made, api().cuEventDestroy);
  check(api().cuEventRecord(made, stream), doing);
  return event;
}

class CudaDevice final : public gpu::GpuDevice {
 public:
  CudaDevice(std::string name, CUdevice device, const Compiler& compiler, const DeviceInfo& info, CUcontext context,
             CUstream stream)
      : GpuDevice(std::move(name), info, cuda_traits(device, compiler, info),
                  {gpu::cuda_dialect(compiler.has_warpgroups()), exact_options(),
                   compiler.version() + " " + compiler.target(), api().generation, &RawKernel::cuda,
                   &RawKernel::cuda_options}),
        compiler_(compiler),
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
    // This waits for the kernels of every stream, so also for those that read a block that was lent. An explicit wait
    // for the context would invalidate every capture that is open in it, in any mode.
    api().cuMemFree(address(block));
  }

  bool blocks_to_free() const override { return true; }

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

  // The application may be capturing this very stream, and waiting for it would then invalidate the capture. So would
  // waiting for an event that the capture took, hence the second look.
  void synchronize_in_background() override {
    if (api().cuEventSynchronize == nullptr) return synchronize();
    const InContext scope(context_);
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      if (is_capturing(stream_)) continue;
      const Event event = recorded(stream_, "running kernels");
      if (!is_capturing(stream_)) return check(api().cuEventSynchronize(event.get()), "running kernels");
    }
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

  std::unique_ptr<CommandGraph> new_command_graph() override {
    return api().has_graphs() ? std::make_unique<Graph>(context_, stream_) : nullptr;
  }

  void make_wait(void* queue) override {
    const InContext scope(context_);
    auto* const reader = static_cast<CUstream>(queue);
    // A stream that is being captured may not wait for an event from outside its capture.
    if (is_capturing(reader) && !is_capturing(stream_)) return synchronize();
    const Event event = recorded(stream_, "handing over to a stream");
    check(api().cuStreamWaitEvent(reader, event.get(), 0), "handing over to a stream");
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
    std::optional<std::vector<std::size_t>> parameters;
  };

  /// Calls `make` with where a library is to work. Even loading one may call the driver.
  template <class Make>
  auto loaded(Make make) {
    check_usable();
    const InContext scope(context_);
    // CUDA 13's libraries have no code for GPUs before sm_75.
    const int toolkit = std::min(driver_version() / 1000, architecture_ < 75 ? 12 : INT_MAX);
    return make(Place{context_, stream_, pool(), architecture_, toolkit});
  }

  Blas* load_blas() override { return loaded(load_cublas); }
  Solver* load_solver() override {
    if (blas() == nullptr) return nullptr;
    return loaded([&](const Place& place) { return load_cusolver(place, *blas()); });
  }
  FftLibrary* load_fft_library() override { return loaded(load_cufft); }
  Convolver* load_convolver() override { return loaded(load_cudnn); }
  Interconnect* load_interconnect() override { return loaded(load_nccl); }

  // The kernels' declarations are stored before their code, with a zero byte between.
  std::string compile(const std::string& text, const std::vector<std::string>& options) override {
    const Compiler::Output output = compiler_.compile(text, options);
    return entries_in(output.ptx) + '\0' + output.image;
  }

  std::unique_ptr<GpuKernel> load(std::string_view code, const std::string& entry) override {
    const std::string_view entries = code.substr(0, code.find('\0'));
    const InContext scope(context_);
    CUmodule module = nullptr;
    // The copy aligns the image.
    check(api().cuModuleLoadData(&module, std::string(code.substr(entries.size() + 1)).c_str()), "loading a kernel");
    auto kernel = std::make_unique<CudaKernel>();
    if (api().cuModuleGetFunction(&kernel->function, module, entry.c_str()) != CUDA_SUCCESS) {
      api().cuModuleUnload(module);
      fail<ValueError>(R"(launch: the source has no kernel "{}"; declare it extern "C" __global__)", entry);
    }
    kernel->parameters = parameters_of(entries, entry);
    return kernel;
  }

  void allow_local_memory(const GpuKernel& kernel) override {
    const InContext scope(context_);
    check(api().cuFuncSetAttribute(static_cast<const CudaKernel&>(kernel).function,
                                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   static_cast<int>(kernel.layout.local_bytes)),
          "loading a kernel");
  }

  std::vector<std::size_t> parameter_sizes(const GpuKernel& kernel, std::span<const Argument> arguments) override {
    if (const auto& declared = static_cast<const CudaKernel&>(kernel).parameters) return *declared;
    std::vector<std::size_t> sizes;
    for (const Argument& argument : arguments) sizes.push_back(argument.size);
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
    Graph* const graph = Graph::being_written();
    // A brief kernel starts while the one before it runs. A long one's blocks would crowd onto the processors that come
    // free first. Outside a graph the host sets the pace, so there is less to gain.
    const std::int64_t brief_work = std::int64_t{1} << (graph != nullptr ? 27 : 22);
    const bool starts_early = threads.work.value_or(brief_work) < brief_work && compiler_.architecture() >= 90 &&
                              api().starts_kernels_early();
    const unsigned local_bytes = kernel.layout.local_bytes;
    if (graph != nullptr) return graph->launch({function, grid, block, local_bytes, pointers.data()}, starts_early);
    const InContext scope(context_);
    if (starts_early) {
      const LaunchAttribute early{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
      const LaunchConfig config{grid, block, local_bytes, stream_, &early, 1};
      return check(api().cuLaunchKernelEx(&config, function, pointers.data(), nullptr), "launching a kernel");
    }
    check(api().cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], local_bytes, stream_,
                               pointers.data(), nullptr),
          "launching a kernel");
  }

  Compiler compiler_;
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

int count_gpus() {
  try {
    // These two failures mean that there is a GPU, but that its kernel module does not match this library.
    const CUresult started = api().cuInit(0);
    if (started == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH || started == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) return 1;
    return started == CUDA_ERROR_NO_DEVICE ? 0 : count_devices();
  } catch (const Error&) {
    return has_nvidia_gpu() ? 1 : 0;
  }
}

Device& open(int ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(api().cuDeviceGet(&device, ordinal), "opening the device");
  // Before the context, which takes memory of a GPU that may be of no use.
  const Compiler compiler(architecture_of(device), driver_version());
  const DeviceInfo info = describe(device, compiler);
  check(api().cuDevicePrimaryCtxRetain(&context, device), "opening the device");
  const InContext scope(context);
  check(api().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "opening the device");
  return *new CudaDevice(fmt::format("cuda:{}", ordinal), device, compiler, info, context, stream);
}

Device& adopt(void* queue, const std::string& suffix) {
  auto* const stream = static_cast<CUstream>(queue);
  // That handle means another stream on each thread, and isobit's work must stay in order whichever thread enqueues it.
  if (reinterpret_cast<std::uintptr_t>(stream) == per_thread_stream)
    fail<ValueError>("adopt_cuda_stream: it takes one stream, not cudaStreamPerThread");
  CUcontext context = nullptr;
  CUdevice device = 0;
  check(api().cuStreamGetCtx(stream, &context), "adopting a stream");
  const InContext scope(context);
  check(api().cuCtxGetDevice(&device), "adopting a stream");
  const Compiler compiler(architecture_of(device), driver_version());
  return *new CudaDevice(fmt::format("cuda:{}{}", device, suffix), device, compiler, describe(device, compiler),
                         context, stream);
}

}  // namespace
}  // namespace isobit::backend::cuda

namespace isobit::backend {

const Backend cuda_backend{"cuda", cuda::count_devices, cuda::open, cuda::adopt, cuda::count_gpus};

}  // namespace isobit::backend
