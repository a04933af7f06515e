// How convolutions are run. tests/python/test_nn.py has their values.
#include <isobit/isobit.hpp>

#include "ops/base/primitives.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

/// Makes seeded inputs that are values of one type: in that type on a device, or in float64 on the CPU.
struct Source {
  DType values;
  DType dtype;
  Device device;

  Array operator()(const Shape& shape) const {
    const Array drawn =
        Generator(static_cast<std::uint64_t>(element_count(shape))).uniform(shape, {-1, 1, float32, "cpu"});
    return stored(astype(astype(drawn, values), dtype)).to(device);
  }
  Source exact() const { return {values, float64, "cpu"}; }
};

/// Within so many epsilons of the greatest magnitude.
::testing::AssertionResult is_near(const Array& result, const Array& exact, double epsilons) {
  const auto error = (max(abs(astype(result.to("cpu"), float64) - exact)) / max(abs(exact))).item<double>() /
                     finfo(result.dtype()).eps;
  return ::testing::AssertionResult(result.shape() == exact.shape() && error <= epsilons) << error << " epsilons";
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// The block of TVM's tests, with real biases.
Array residual_block(const Source& source, const tune::Choice& choice) {
  const Array a = nn::relu(nn::conv2d(source({1, 32, 40, 40}), source({32, 32, 2, 2}),
                                      {.bias = source({32}), .stride = 2, .choice = choice}));
  const Array b = nn::relu(0.15 * (nn::conv2d(a, source({32, 32, 1, 1}), {.choice = choice}) + a));
  return nn::relu(nn::conv2d(b, source({32, 32, 2, 2}), {.stride = 2, .choice = choice}));
}

ISOBIT_ON_EVERY_DEVICE(Conv2d);

TEST_P(Conv2d, TheResidualBlockIsRightUnderEachAlgorithm) {
  const DeviceInfo& info = device().info();
  if (info.backend == "interp") GTEST_SKIP() << "the interpreter is too slow for it";
  if (info.backend == "opencl" && !info.is_gpu && std::getenv("ISOBIT_TEST_ALL") == nullptr)
    GTEST_SKIP() << "OpenCL on a CPU compiles slowly; set ISOBIT_TEST_ALL=1 to run this there";
  const char* own = info.backend == "cpu" ? "panels" : info.backend == "cuda" ? "cudnn" : "direct texture";
  for (const DType dtype : {float32, float16}) {
    const Source source{dtype, dtype, device()};
    for (const char* choice : {"direct", "product", own})
      EXPECT_TRUE(is_near(residual_block(source, tune::parse_choice(choice)), residual_block(source.exact(), {}),
                          dtype == float16 ? 2 : 8))
          << choice;
  }
}

TEST_P(Conv2d, BiasResidualAndActivationAreOneKernelAndWeightsArePreparedOnce) {
  const Source source{float32, float32, device()};
  const Array x = source({1, 4, 5, 6});
  const Array weights = source({4, 4, 1, 1});
  const nn::Conv2dOptions options{.bias = source({4}), .choice = {"direct"}};
  const auto layer = [&] { return nn::relu(nn::conv2d(x, weights, options) + x); };
  eval(layer());
  const Counter counter;
  const Array again = layer();
  EXPECT_EQ(occurrences(explain(again), "choice: direct buffer"), 1U);
  eval(again);
  EXPECT_EQ(counter.launches(), 1);
}

TEST(Conv2dWeights, TheirPreparedFormsGoWithThemAndNeverOutliveAChange) {
  const std::int64_t before = stats("interp").bytes_in_use;
  {
    const Array x = ones({1, 1, 1, 1}, {.device = "interp"});
    Array weights = stored(x);
    EXPECT_TRUE(holds(nn::conv2d(x, weights), {1}));
    weights.set(0, 3);
    EXPECT_TRUE(holds(nn::conv2d(x, weights), {3}));
  }
  EXPECT_EQ(stats("interp").bytes_in_use, before);
}

class Textures : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      if (Access::state(Device("opencl")).traits().machine.texture_side == 0)
        GTEST_SKIP() << "the device has no images";
    } catch (const DeviceError& absence) {
      GTEST_SKIP() << absence.what();
    }
  }
};

/// Winograd, depthwise and direct, on channels that do not fill their last texel.
std::array<Array, 2> chain(const Source& source, const char* winograd, const char* direct) {
  const Array first = nn::relu(nn::conv2d(source({2, 3, 6, 5}), source({7, 3, 3, 3}),
                                          {.bias = source({7}), .padding = 1, .choice = tune::parse_choice(winograd)}));
  const Array second = nn::conv2d(first, source({7, 1, 2, 2}),
                                  {.padding = {1, 0, 0, 1}, .groups = 7, .choice = tune::parse_choice(direct)}) +
                       first;
  return {second, nn::conv2d(second, source({5, 7, 2, 2}),
                             {.padding = 1, .dilation = 2, .choice = tune::parse_choice(direct)})};
}

TEST_F(Textures, AChainStaysPackedAndWhatIsPackedReadsLikeAnyArray) {
  const Source source{float16, float16, "opencl"};
  auto [middle, last] = chain(source, "winograd2 texture group_x=3 group_y=2", "direct texture");
  const auto [exact_middle, exact_last] = chain(source.exact(), "direct", "direct");
  const std::string plan = explain(last);
  EXPECT_EQ(occurrences(plan, "pack_texels"), 1U) << plan;
  EXPECT_TRUE(is_near(last, exact_last, 2));
  EXPECT_EQ(node_of(middle).storage.texture_axis, 1);
  EXPECT_TRUE(is_near(middle.at(1, slice(2, none)), exact_middle.at(1, slice(2, none)), 2));
}

TEST_F(Textures, WhatExceedsTheLimitsUsesABuffer) {
  const Source source{float32, float32, "opencl"};
  const Shape shape{1, 1, Access::state(source.device).traits().machine.texture_side + 1, 1};
  const Array result =
      nn::conv2d(source(shape), source({1, 1, 1, 1}), {.layout = nn::Layout::nhwc, .choice = {"direct", "texture"}});
  EXPECT_EQ(occurrences(explain(result), ":texture"), 1U) << explain(result);
  EXPECT_TRUE(is_near(result, source.exact()(shape) * source.exact()({1}), 1));
}

}  // namespace
}  // namespace isobit::test
