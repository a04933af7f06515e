#include "support/devices.hpp"

namespace isobit::test {
namespace {

ISOBIT_ON_EVERY_DEVICE(Generators);

TEST_P(Generators, GiveTheSameStreamsOnEveryDevice) {
  const auto draw = [](const Device& device) {
    Generator random(7);
    std::vector<Array> arrays;
    for (const DType dtype : {bfloat16, float32, float64}) {
      arrays.push_back(random.uniform({1003}, {-2, 5, dtype, device}));
      arrays.push_back(random.normal({1003}, {1, 2, dtype, device}));
    }
    arrays.push_back(random.integers(-5, 5, {1003}, {int8, device}));
    eval(arrays);
    arrays.push_back(random.uniform({40, 50}, {.device = device}).at(slice(1, none), slice(3, none)));
    arrays.push_back(mean(random.normal({100'000}, {.device = device})));
    return arrays;
  };
  const std::vector<Array> expected = draw(device().name() == "interp" ? "cpu" : "interp");
  const std::vector<Array> actual = draw(device());
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(identical(actual[i], expected[i])) << "draw " << i;
}

TEST_P(Generators, StayInTheirRanges) {
  Generator random(1);
  EXPECT_LT(max(random.uniform({100'000'000})).item<float>(), 1);
  const Array halves = random.uniform({1'000'000}, {0.1, 0.3, float16});
  EXPECT_GE(min(halves).item<double>(), 0.1);
  EXPECT_LT(max(halves).item<double>(), 0.3);
  EXPECT_TRUE(all(isfinite(random.normal({1'000'000}, {.dtype = float16}))).item<bool>());
  const Array dice = stored(random.integers(1, 6, {10'000}, {.endpoint = true}));
  EXPECT_TRUE(holds(stack({min(dice), max(dice)}), {1, 6}));
}

TEST_P(Generators, UseTheWholeCounterAndPosition) {
  Generator random(3);
  const Array first = random.uniform({4});
  random.set_state({3, std::uint64_t{1} << 32});
  EXPECT_FALSE(identical(random.uniform({4}), first));
  random.set_state({3, 0});
  const Array endless = random.uniform({std::int64_t{1} << 36});
  EXPECT_TRUE(identical(endless.at(slice(0, 4)), first));
  EXPECT_FALSE(identical(endless.at(slice(std::int64_t{1} << 34, (std::int64_t{1} << 34) + 4)), first));
}

TEST(Generator, SplitsIntoStreamsSeededByItsOwnDraw) {
  Generator random(5);
  const std::vector<Generator> children = random.split(3);
  const auto seeds =
      Generator(5).integers(0, UINT64_MAX, {3}, {.dtype = uint64, .endpoint = true}).to_vector<std::uint64_t>();
  for (std::size_t i = 0; i < children.size(); ++i) EXPECT_EQ(children[i].state().seed, seeds[i]);
  EXPECT_EQ(random.state().counter, 1U);
}

TEST(Generator, RefusesBadRangesWithoutAdvancing) {
  Generator random(5);
  EXPECT_ERROR(ValueError, random.uniform({1}, {2, 1}), "is empty or not finite");
  EXPECT_ERROR(ValueError, random.normal({1}, {0, -1}), "not negative");
  EXPECT_ERROR(ValueError, random.integers(3, 3, {1}), "empty");
  EXPECT_ERROR(ValueError, random.integers(0, 257, {1}, {uint8}), "256 does not fit in uint8");
  EXPECT_ERROR(TypeError, random.normal({1}, {.dtype = int32}), "real floats");
  EXPECT_EQ(random.state().counter, 0U);
}

}  // namespace
}  // namespace isobit::test
