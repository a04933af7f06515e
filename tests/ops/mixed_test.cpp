// Operands that their result's type cannot hold. tests/python holds the results to exact fractions.
#include "support/devices.hpp"

namespace isobit::test {
namespace {

Device without_float64() {
  static const Device device = new_device_without_float64("single", "");
  return device;
}

/// Values of every size, and the special ones.
Array of_every_size(DType dtype, std::uint64_t seed) {
  Generator generator(seed);
  const Array bits = generator.integers(INT64_MIN, INT64_MAX, {3000}, {.device = "interp"});
  const Array wholes = bits >> generator.integers(0, 64, {3000}, {.device = "interp"});
  if (!is_floating(dtype)) return astype(wholes, dtype);
  const Array sizes = exp2(generator.uniform({3000}, {.low = -200, .high = 70, .dtype = float64, .device = "interp"}));
  const Array special = asarray({-0.0F, 0.0F, infinity, not_a_number}, {.device = "interp"});
  return astype(concat({special, (astype(wholes, float64) * sizes).at(slice(4, none))}), dtype);
}

TEST(MixedOperands, HaveTheSameBitsOnADeviceWithoutFloat64) {
  for (const auto operation : {add, subtract, multiply, divide}) {
    for (const DType dtype : {int32, int64, uint64, float16, bfloat16, float32}) {
      const Array x = of_every_size(dtype, 1);
      const Array moved = x.to(without_float64());
      for (const double number : {0.1, -3.0, 1.7e18, 1e-50, -1e45, 5e-324, -0.0, HUGE_VAL}) {
        EXPECT_TRUE(identical(operation(moved, number), operation(x, number))) << dtype << ' ' << number;
        EXPECT_TRUE(identical(operation(number, moved), operation(number, x))) << number << ' ' << dtype;
      }
      const Array other = of_every_size(int32, 2);
      if (dtype == uint64) continue;
      EXPECT_TRUE(identical(operation(moved, other.to(without_float64())), operation(x, other))) << dtype;
    }
  }
}

TEST(MixedOperands, SayToCastWhereADeviceWithoutFloat64WouldRound) {
  const Array t = asarray<std::int64_t>({1700000001, 1700000002, 1700000003}, {.device = without_float64()});
  EXPECT_ERROR(TypeError, mean(t), "mean: it needs float64 so as not to round int64");
  EXPECT_ERROR(TypeError, median(t), "cast to float32 first");
  EXPECT_ERROR(TypeError, fft::fft(t), "cast to float32 first");
  EXPECT_ERROR(TypeError, linalg::det(reshape(t, {3, 1, 1})), "cast to float32 first");
  EXPECT_ERROR(TypeError, t % 2.0, "cast to float32 first");
  EXPECT_TRUE(holds(mean(t - 1700000000, {.dtype = float32}), {2}));
  EXPECT_TRUE(holds(t > 1700000001.5, {0, 1, 1}));
  EXPECT_TRUE(holds(searchsorted(t, 1700000002.5), {2}));
  EXPECT_TRUE(holds(histogram(t, {.bins = 1, .range = std::pair(1.7e9 - 128, 1.7e9)}).counts, {0}));
  const auto since = [&](const lanes::Lane& lane) { return lane.load(t, {lane.position(0)}) - 1.7e9; };
  EXPECT_TRUE(holds(lanes::compute({3}, since), {1, 2, 3}));
}

}  // namespace
}  // namespace isobit::test
