#include <atomic>
#include <fstream>

#include "backend/cpu/host_device.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "backend/kernel_cache.hpp"
#include "core/host_memory_limit.hpp"
#include "ops/base/access.hpp"
#include "support/children.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(Memory);

TEST_P(Memory, IsPooledTrimmedAndCapped) {
  device().trim_pool();
  const std::int64_t in_use = stats(device()).bytes_in_use;
  for (int i = 0; i < 5; ++i) stored(ones({1 << 20}));
  EXPECT_EQ(stats(device()).bytes_in_use, in_use);
  EXPECT_EQ(stats(device()).pooled_bytes, 4 << 20);
  device().set_pool_limit(1 << 20);
  stored(ones({1 << 20}));
  EXPECT_EQ(stats(device()).pooled_bytes, 0);
  device().set_pool_limit(device().info().memory_bytes / 4);
}

TEST_P(Memory, RunsOutWithAnErrorAndThenGoesOn) {
  EXPECT_ERROR(MemoryError, eval(ones({std::int64_t{1} << 45})), "out of memory for 140737488355328 bytes");
  const Array big = ones({4 << 20}) + 1;
  device().set_memory_limit(8 << 20);
  EXPECT_ERROR(MemoryError, eval(big), "raise the memory limit");
  EXPECT_TRUE(holds(asarray({1}) + 1, {2}));
  device().set_memory_limit(0);
  eval(big);
  EXPECT_TRUE(holds(big.at(-1), {2}));
}

TEST_P(Memory, ThatRunsOutNamesTheLimitThatWasMet) {
  const bool is_opencl = device().info().backend == "opencl";
  EXPECT_ERROR(MemoryError, eval(ones({std::int64_t{1} << 45})),
               is_opencl ? "its largest allocation (CL_DEVICE_MAX_MEM_ALLOC_SIZE) is" : "it has only");
  if (is_opencl) {
    EXPECT_ERROR(MemoryError, PinnedMemory(std::size_t{1} << 45, device()).data(), "CL_DEVICE_MAX_MEM_ALLOC_SIZE");
  }
}

/// A driver whose blocks have at most 9000 bytes, and which has `room` for them.
struct SmallAllocator final : backend::Allocator {
  Ceiling largest_block() const override { return {9000, "THE_CEILING"}; }
  void* allocate_block(std::size_t bytes) override {
    return bytes <= std::min<std::size_t>(room, 9000) ? this : nullptr;
  }
  void free_block(void* /*block*/, std::size_t /*bytes*/) noexcept override {}
  bool is_synchronous() const override { return true; }

  std::size_t room = SIZE_MAX;
};

TEST(Pool, RefusesNothingForItsRoundingAndAdvisesWhatWouldHelp) {
  // A pool registers its mutex for the life of the process.
  static SmallAllocator allocator;
  static backend::Pool& pool = *new backend::Pool(allocator, "small", 1 << 20);
  EXPECT_EQ(pool.allocate(8999)->bytes(), 8999U);
  EXPECT_ERROR(MemoryError, pool.allocate(9001), "its largest allocation (THE_CEILING) is 9000 bytes; use smaller");

  // The usual block for 4352 bytes has 4608.
  pool.set_memory_limit(4352);
  backend::BufferRef held = pool.allocate(4352);
  EXPECT_ERROR(MemoryError, pool.allocate(1), "with 4352 in use and a limit of 4352; free some arrays or raise");
  held.reset();
  EXPECT_ERROR(MemoryError, pool.allocate(5000), "its memory limit is 4352; use smaller arrays or raise");

  pool.set_memory_limit(0);
  allocator.room = 0;
  EXPECT_ERROR(MemoryError, pool.allocate(300), "hold the rest, or this process has a limit; make room there");
  EXPECT_EQ(pool.usage().pooled, 0);
}

TEST(Devices, AreNamedOrRefusedWithTheReason) {
  EXPECT_EQ(Device("cpu"), devices().front());
  EXPECT_EQ(devices().back().name(), "interp");
  EXPECT_ERROR(DeviceError, Device("gpu"), "use cpu, cuda:N, opencl:N or interp");
  EXPECT_ERROR(DeviceError, Device("cuda:x"), "is not a device");
  EXPECT_ERROR(DeviceError, Device("cuda:99"), "device \"cuda:99\": ");
  for (const AbsentBackend& absent : absent_backends())
    EXPECT_ERROR(DeviceError, Device(absent.name).name(), absent.reason);
}

TEST(Devices, SayWhatTheyCannotDo) {
  static const Device limited = new_device_without_float64("limited", "it flushes");
  EXPECT_ERROR(TypeError, ones({1}, {complex128, limited}), R"(ones: device "limited" has no complex128)");
  testing::internal::CaptureStderr();
  const Array x = asarray({0.5}, {float32, limited}) + 1 + 1;
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "isobit: warning: device \"limited\" cannot give the same bits as other devices: it flushes\n");
  EXPECT_NE(explain(x).find("depend on the device, as it flushes"), std::string::npos);
  EXPECT_EQ(x.item<double>(), 2.5);
  const NumericsScope scope(Numerics::reproducible);
  EXPECT_ERROR(DeviceError, x * x, "multiply: device \"limited\" cannot give the same bits");
}

TEST(ThreadPool, ThrowsAWorkersErrorInTheCallerAndGoesOn) {
  std::atomic<int> runs = 0;
  EXPECT_ERROR(
      ValueError,
      backend::cpu::parallel_for(1000, [](std::int64_t i) { i == 999 ? throw ValueError("the last task") : void(); }),
      "the last task");
  backend::cpu::parallel_for(1000, [&](std::int64_t) { ++runs; });
  EXPECT_EQ(runs, 1000);
}

TEST(ThreadPool, ChangesNoBitWithItsSize) {
  const Array x = stored(Generator(4).normal({700, 9001}));
  const auto totals = [&] { return digest(concat({sum(x, {.axis = 0}), sum(x, {.axis = 1}), reshape(sum(x), {1})})); };
  const int usual = thread_count();
  const std::string expected = totals();
  for (const int threads : {1, 3, 7}) {
    set_thread_count(threads);
    EXPECT_EQ(totals(), expected) << threads << " threads";
  }
  set_thread_count(usual);
  EXPECT_ERROR(ValueError, set_thread_count(0), "0 is not from 1");
}

TEST(KernelCache, UnloadsWhatWasUsedLongestAgo) {
  static auto* const cache = new backend::KernelCache;
  const auto load = [](std::string_view) {
    auto kernel = std::make_unique<backend::Kernel>();
    kernel->bytes = 1 << 20;
    return kernel;
  };
  for (std::uint64_t key = 0; key < 100; ++key) {
    cache->get({key, 0}, {{}, {}, load});
    EXPECT_TRUE(cache->find({0, 0}));
  }
  EXPECT_FALSE(cache->find({1, 0}));
}

TEST(Devices, ReadAContainersMemoryLimit) {
  const Scratch root;
  const auto write = [&](const std::filesystem::path& path, const char* text) {
    std::filesystem::create_directories((root.folder / path).parent_path());
    std::ofstream(root.folder / path) << text;
  };
  EXPECT_GT(host_memory_limit(root.folder), 1U << 28);
  write("proc/self/cgroup", "4:memory:/old\n0::/pod/box\n");
  write("sys/fs/cgroup/pod/box/memory.max", "max\n");
  write("sys/fs/cgroup/pod/memory.max", "5000\n");
  EXPECT_EQ(host_memory_limit(root.folder), 5000U);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(host_memory_limit(root.folder), 4000U);
}

TEST(KernelCache, MissesWhatAnotherCompilerOrProcessorStored) {
  const auto compiles_for = [](std::string_view target) {
    // A cache registers its mutex for the life of the process.
    static std::vector<backend::KernelCache*>& caches = *new std::vector<backend::KernelCache*>;
    backend::KernelCache& cache = *caches.emplace_back(new backend::KernelCache);
    cache.get({static_cast<std::uint64_t>(getpid()), 2},
              {target, [] { return "code"; }, [](std::string_view) { return std::make_unique<backend::Kernel>(); }});
    return cache.compiles();
  };
  EXPECT_EQ(compiles_for("LLVM 16 znver3"), 1);
  EXPECT_EQ(compiles_for("LLVM 16 znver3"), 0);
  EXPECT_EQ(compiles_for("LLVM 17 znver3"), 1);
  EXPECT_EQ(compiles_for("LLVM 16 skylake"), 1);
}

RawKernel scaling(const std::string& formula) {
  return {.name = "scale",
          .cuda = R"(extern "C" __global__ void scale(const float* x, float* y, int* runs, float a) {
                       const int i = blockIdx.x * blockDim.x + threadIdx.x; ++runs[i]; y[i] = )" +
                  formula + "; }",
          .opencl = R"(__kernel void scale(__global const float* x, __global float* y, __global int* runs, float a) {
                         const int i = get_global_id(0); ++runs[i]; y[i] = )" +
                    formula + "; }"};
}

class RawKernels : public EveryDevice {};
INSTANTIATE_TEST_SUITE_P(, RawKernels, testing::Values("cuda", "opencl"),
                         [](const auto& named) { return std::string(named.param); });

TEST_P(RawKernels, RunTheirOwnCodeUnderOneName) {
  const Array runs = stored(ones({3}, {int32}));
  const std::vector<KernelArgument> arguments{counted({7}, float32).at(slice(1, none, 2)),
                                              KernelArgument::output({3}, float32), KernelArgument::inout(runs), 2.0F};
  const std::vector<Array> first = launch(scaling("a * x[i]"), arguments, {.global = {3}});
  const Counter counter;
  const std::vector<Array> second = launch(scaling("a + x[i]"), arguments, {.global = {3}, .local = {1}});
  launch(scaling("a * x[i]"), arguments, {.global = {3}});
  EXPECT_EQ(counter.kernels(), 1);
  EXPECT_TRUE(holds(first[0], {2, 6, 10}));
  EXPECT_TRUE(holds(second[0], {3, 5, 7}));
  EXPECT_TRUE(holds(second[1], {2, 2, 2}));
  EXPECT_TRUE(holds(runs, {1, 1, 1}));

  EXPECT_ERROR(DeviceError, launch(scaling("missing"), arguments, {.global = {3}}), "missing");
  EXPECT_ERROR(ValueError, launch(scaling("a * x[i]"), {runs}, {.global = {3}}), "takes 4 arguments, not 1");
  EXPECT_ERROR(ValueError, launch(scaling("a * x[i]"), {runs, runs, runs, 2.0}, {.global = {3}}), "argument 3");
  EXPECT_ERROR(ValueError, launch(scaling("a * x[i]"), arguments, {.global = {3}, .local = {2}}), "does not divide");
  EXPECT_ERROR(ValueError, launch({.name = "none"}, {}, {.global = {1}}), "has no source");
  EXPECT_ERROR(DeviceError, launch(scaling("a"), {}, {.global = {1}, .device = "cpu"}), "use a CUDA or OpenCL device");
}

}  // namespace
}  // namespace isobit::test
