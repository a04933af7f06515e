// GPUs, drivers and NVRTCs of different ages, and which device is then the default.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "mocked.hpp"

namespace isobit::test {
namespace {

/// What choosing the default device and using it twice writes to standard error.
std::string said_on_first_use() {
  testing::internal::CaptureStderr();
  default_device();
  device_statuses();
  default_device();
  return testing::internal::GetCapturedStderr();
}

DeviceStatus status_of(const std::string& name) {
  const std::vector<DeviceStatus> all = device_statuses();
  const auto found = std::ranges::find(all, name, &DeviceStatus::name);
  return found == all.end() ? DeviceStatus{} : *found;
}

TEST(Targets, AreMachineCodeWhereItRunsAndElsePtx) {
  const std::vector<std::pair<Installed, std::string>> cases{
      {{"90", 12000}, "CUDA 12.0, NVRTC 12.1"},
      {{"61", 13000}, "CUDA 13.0, NVRTC 12.1"},
      {{"120", 12080}, "CUDA 12.8, NVRTC 12.1 for compute_90"},
      {{"88", 12000}, "CUDA 12.0, NVRTC 12.1 for sm_80"},
  };
  for (const auto& machine : cases) {
    with(machine.first, [&] {
      EXPECT_EQ(said_on_first_use(), "");
      EXPECT_EQ(launched().device().name(), "cuda:0");
      EXPECT_EQ(default_device().info().driver, machine.second);
    });
  }
}

TEST(UnusableGpus, ArePassedOverWithTheReasonSaidOnce) {
  const std::vector<std::pair<Installed, std::string>> cases{
      {{"61", 13000, "libnvrtc.so.13"}, "NVRTC 13.0 cannot compile for a GPU as old as this sm_61; install NVRTC 12"},
      {{"90 90", 12040, "libnvrtc.so.13"}, "of CUDA 12.4, cannot run the code of NVRTC 13.0; update the driver"},
      {{"120", 12000}, "NVRTC 12.1 has no machine code for this GPU's sm_120"},
      {{"90", 12080, "absent"}, "ISOBIT_NVRTC names a library that does not load"},
  };
  for (const auto& machine : cases) {
    with(machine.first, [&] {
      const std::string& reason = machine.second;
      const std::string said = said_on_first_use();
      EXPECT_TRUE(contains(said, R"(the default device is "cpu", not "cuda:0")"));
      EXPECT_TRUE(contains(said, reason));
      EXPECT_EQ(std::ranges::count(said, '\n'), 1);
      EXPECT_TRUE(contains(complaint_of([] { Device("cuda").name(); }), reason));
      EXPECT_TRUE(contains(status_of("cuda:0").reason, reason));
      EXPECT_FALSE(status_of("cuda:0").is_usable);
      EXPECT_TRUE(contains(absent_backends().front().reason, reason));
      EXPECT_TRUE(status_of("cpu").is_default);
      EXPECT_TRUE(contains(status_of("cpu").reason, "no GPU is usable"));
    });
  }
}

TEST(UnusableGpus, HideNoOthers) {
  with({"61 86 90", 13000, "libnvrtc.so.13"}, [] {
    EXPECT_TRUE(contains(said_on_first_use(), R"(is "cuda:1", not "cuda:0")"));
    EXPECT_EQ(launched().device().name(), "cuda:1");
    EXPECT_EQ(devices(), (std::vector<Device>{"cpu", "cuda:1", "cuda:2", "interp"}));
    EXPECT_EQ(absent_backends().front().name, "opencl");
    EXPECT_TRUE(contains(status_of("cuda:1").reason, "the first usable GPU"));
    EXPECT_EQ(status_of("cuda:2").reason, "cuda:1 comes before it");
    set_default_device("cuda:2");
    EXPECT_TRUE(status_of("cuda:2").is_default);
    EXPECT_EQ(status_of("cuda:1").reason, "set_default_device names cuda:2");
  });
}

TEST(UnusableGpus, AreNotMentionedWhereThereAreNoneOrTheUserHasChosen) {
  with({"", 12080, "absent"}, [] {
    EXPECT_EQ(said_on_first_use(), "");
    EXPECT_EQ(status_of("cpu").reason, "no driver offers a GPU");
  });
  with({"90", 12080, "absent"}, [] {
    setenv("ISOBIT_DEVICE", "interp", 1);
    EXPECT_EQ(said_on_first_use(), "");
    EXPECT_EQ(status_of("interp").reason, "ISOBIT_DEVICE names it");
  });
}

TEST(UnusableGpus, LeaveTheOthersListedWhenOneIsAskedFor) {
  with({"", 12080, "absent"}, [] {
    setenv("ISOBIT_DEVICE", "cuda", 1);
    EXPECT_TRUE(status_of("cpu").is_usable);
    EXPECT_FALSE(status_of("cpu").is_default);
    EXPECT_TRUE(status_of("cpu").reason.starts_with("ISOBIT_DEVICE: ")) << status_of("cpu").reason;
  });
}

TEST(OldDrivers, ReplayACaptureWithoutGraphs) {
  with({}, [] {
    const auto centred = capture([](const Array& x) { return x - sum(x); });
    for (int i = 0; i < 3; ++i) eval(centred(asarray(std::vector<float>(9000))));
    EXPECT_GE(stats(Device("cuda")).launches, 6);
    EXPECT_EQ(stats().graph_launches, 0);
  });
}

// The last two tests use the real NVRTC.
TEST(OldDrivers, HaveARawKernelsArgumentsChecked) {
  with({"90", CUDA_VERSION, nullptr}, [] {
    const std::string source = R"(struct Triple { double x[3]; };
                                  extern "C" __global__ void scale_none() {}
                                  extern "C" __global__ void scale(float* y, bool b, short s, Triple t) {})";
    const auto complaint = [&](const char* name, const std::vector<KernelArgument>& arguments) {
      return complaint_of([&] { launch({.name = name, .cuda = source}, arguments, {.global = {1}}); });
    };
    const KernelArgument y = KernelArgument::output({1}, float32);
    const std::array<double, 3> numbers{};
    const KernelArgument triple = KernelArgument::bytes(&numbers, sizeof numbers);
    EXPECT_EQ(complaint("scale_none", {}), "");
    EXPECT_EQ(complaint("scale", {y, true, short{1}, triple}), "");
    EXPECT_TRUE(contains(complaint("scale", {y}), "takes 4 arguments, not 1"));
    EXPECT_TRUE(contains(complaint("scale", {y, true, short{1}, 1.0}), "takes 24 bytes, not 8"));
  });
}

TEST(OldGpus, GetOnlyInstructionsThatTheyHave) {
  with({"75", CUDA_VERSION, nullptr}, [] {
    const Array x = asarray(std::vector<float>(9000));
    eval(image::erode(reshape(x, {90, 100}), {3, 3}));
    eval(max(astype(astype(x, float16), bfloat16)));
    EXPECT_GT(stats(Device("cuda")).launches, 1);
  });
}

}  // namespace
}  // namespace isobit::test
