#include <bit>
#include <cfenv>

#include "support/devices.hpp"
#include "support/float_modes.hpp"

namespace isobit::test {
namespace {

using Unary = Array (*)(const Array&);
using Binary = Array (*)(const Operand&, const Operand&);

ISOBIT_ON_EVERY_DEVICE(Elementwise);

TEST_P(Elementwise, KeepsAScalarsExactBits) {
  const Array x = asarray({3.0F, -7.0F});
  for (const float scalar : {1.0F / 3, not_a_number, infinity, -0.0F, 1e-42F})
    EXPECT_TRUE(holds(x * scalar, {3.0F * scalar, -7.0F * scalar})) << scalar;
  const auto payload = std::bit_cast<float>(0x7FC01234);
  EXPECT_EQ(std::bit_cast<int>(full({1}, payload).item<float>()), 0x7FC01234);
  EXPECT_TRUE(holds(asarray({3.0}) * (1.0 / 3), {1}));
}

TEST_P(Elementwise, ContractsOnlyUnderFast) {
  const auto difference = [] {
    return asarray({4097.0F}) * asarray({4097.0F}) - asarray({4097.0F}) * asarray({4097.0F});
  };
  EXPECT_TRUE(holds(difference(), {0}));
  Array built_fast;
  {
    const NumericsScope scope(Numerics::fast);
    built_fast = difference();
  }
  EXPECT_EQ(current_numerics(), Numerics::standard);
  EXPECT_NE(explain(built_fast).find("may depend on the device"), std::string::npos);
  EXPECT_TRUE(holds(built_fast, {1}));
  EXPECT_TRUE(holds(fma(asarray({4097.0F}), 4097, -16785408), {1}));
}

TEST_P(Elementwise, DoesNotSimplifyAProductWithZero) {
  EXPECT_TRUE(holds(asarray({infinity, not_a_number, 3.0F}) * 0, {not_a_number, not_a_number, 0}));
}

TEST_P(Elementwise, RoundsAndWrapsInsideAFusedKernel) {
  EXPECT_TRUE(holds(astype(astype(asarray({2049.0F}), float16), float32), {2048}));
  EXPECT_TRUE(holds(astype(asarray<std::uint8_t>({200}) + asarray<std::uint8_t>({100}), int32), {44}));
  EXPECT_TRUE(holds(asarray({256.0F}, {bfloat16}) + 1 + 1, {256}));
}

TEST_P(Elementwise, CastsRoundOnceAndSaturate) {
  EXPECT_TRUE(holds(astype(asarray({2049.0000001, 2049.0, 65520.0, -3e-8, 1e300}), float16),
                    {2050, 2048, infinity, -0x1p-24, infinity}));
  EXPECT_TRUE(holds(astype(asarray<std::int64_t>({(1L << 40) + (1L << 32) + 1, -257, INT64_MAX}), bfloat16),
                    {0x1.02p40, -256, 0x1p63}));
  const Array x = asarray({not_a_number, infinity, -infinity, 300.7F, -1.9F, 3e9F});
  EXPECT_TRUE(holds(stack({astype(x, int8), astype(x, uint8), astype(x, int32), astype(x, uint32)}),
                    {0, 127,       -128,      127, -1, 127,       0, 255,        0, 255, 0, 255,
                     0, INT32_MAX, INT32_MIN, 300, -1, INT32_MAX, 0, UINT32_MAX, 0, 300, 0, 3e9}));
  EXPECT_EQ(astype(x, uint64).to_vector<std::uint64_t>(),
            (std::vector<std::uint64_t>{0, UINT64_MAX, 0, 300, 0, 3'000'000'000}));
}

// In float64 each of these would become a tie, which float32 would then round the wrong way.
TEST_P(Elementwise, RoundsLongIntegersOnceToFloat32) {
  std::vector<std::int64_t> integers;
  std::vector<double> nearest;
  for (int shift = 31; shift < 40; ++shift) {
    for (const std::int64_t sign : {1, -1}) {
      const std::int64_t odd = (1 << 23) + 1;
      for (const std::int64_t offset : {(1L << (shift - 1)) - 1, 1 - (1L << (shift - 1))}) {
        integers.push_back(sign * ((odd << shift) + offset));
        nearest.push_back(static_cast<double>(sign * (odd << shift)));
      }
    }
  }
  const Array x = asarray(integers);
  EXPECT_TRUE(holds(astype(x, float32), nearest));
  for (double& each : nearest) each = 2 * std::abs(each);
  EXPECT_TRUE(holds(astype(astype(abs(x), uint64) * 2, float32), nearest));
}

// Arm's instructions for a minimum or maximum are not the same as these selections.
TEST_P(Elementwise, SelectsByComparisonWhateverTheNaNOrZero) {
  constexpr float signalling = std::numeric_limits<float>::signaling_NaN();
  const Array x = asarray({signalling, not_a_number, -0.0F, 0.0F, 2.0F});
  EXPECT_TRUE(holds(astype(x, uint8), {0, 0, 0, 0, 2}));
  EXPECT_TRUE(holds(astype(x, uint16), {0, 0, 0, 0, 2}));
  EXPECT_TRUE(holds(where(x < 1, x, 1), {1, 1, -0.0, 0, 1}));
  EXPECT_TRUE(holds(where(x > 0, x, 0), {0, 0, 0, 0, 2}));
  EXPECT_TRUE(holds(where(x < 0, 0, x), {not_a_number, not_a_number, -0.0, 0, 2}));
}

TEST_P(Elementwise, DefinesEveryIntegerOperation) {
  const Array a = asarray({9, -9, INT32_MIN, -7, 7});
  const Array b = asarray({0, 0, -1, 2, -2});
  EXPECT_TRUE(holds(stack({floor_divide(a, b), a % b, fmod(a, b), abs(a)}),
                    {0, 0, INT32_MIN, -4, -4, 0, 0, 0, 1, -1, 0, 0, 0, -1, 1, 9, 9, INT32_MIN, 7, 7}));
  const Array counts = asarray({32, 40, -1, 1, 31});
  EXPECT_TRUE(holds(stack({a << counts, a >> counts}), {0, 0, 0, -14, INT32_MIN, 0, -1, -1, -4, 0}));
}

TEST_P(Elementwise, OrdersZerosAndPassesNaNOn) {
  const Array a = asarray({0.0F, -0.0F, not_a_number, 1.0F, -2.5F, 3.5F});
  const Array b = asarray({-0.0F, 0.0F, 1.0F, not_a_number, 7.0F, -1.0F});
  EXPECT_TRUE(holds(stack({minimum(a, b), maximum(a, b), clip(a, -1, 2), round(a), sign(a)}), {-0.0,
                                                                                               -0.0,
                                                                                               not_a_number,
                                                                                               not_a_number,
                                                                                               -2.5,
                                                                                               -1,
                                                                                               0,
                                                                                               0,
                                                                                               not_a_number,
                                                                                               not_a_number,
                                                                                               7,
                                                                                               3.5,
                                                                                               0,
                                                                                               -0.0,
                                                                                               not_a_number,
                                                                                               1,
                                                                                               -1,
                                                                                               2,
                                                                                               0,
                                                                                               -0.0,
                                                                                               not_a_number,
                                                                                               1,
                                                                                               -2,
                                                                                               4,
                                                                                               0,
                                                                                               0,
                                                                                               not_a_number,
                                                                                               1,
                                                                                               -1,
                                                                                               1}));
}

TEST_P(Elementwise, DoesComplexArithmetic) {
  const Array z = asarray({std::complex<double>(3, 4)});
  EXPECT_TRUE(
      holds(stack({z * z, z / complex(imag(z), -real(z)), conj(z) + 1, sqrt(z), abs(z) * std::complex<float>(1, 2)}),
            {-7, 24, 0, 1, 4, -4, 2, 1, 5, 10}));
}

TEST_P(Elementwise, IgnoresAndKeepsTheHostsFloatingPointMode) {
  const Array x = asarray(std::vector<float>(300'000, 0x1p-140F));
  femode_t before;
  fegetmode(&before);
  const femode_t mode = flushing(before);
  fesetmode(&mode);
  std::fesetround(FE_UPWARD);
  const unsigned chosen = float_controls();
  const Array y = x * 0.75 + 0x1p-149F + x / 3;
  synchronize(y);
  const unsigned after = float_controls();
  fesetmode(&before);
  EXPECT_EQ(after, chosen);
  EXPECT_TRUE(holds(y, std::vector<double>(300'000, (384 + 1 + 171) * 0x1p-149)));
}

/// Every function of every type, on awkward values. One evaluation a type keeps the kernels few.
std::vector<Array> every_function(DType dtype, const Device& device) {
  std::vector<double> values{0,    -0.0, 1,     -1,  2,     0.5,      -2.5,      3,           7,   63,
                             64,   127,  -128,  255, 65504, 1e-7,     1e-40,     1e-310,      3e9, -3e9,
                             1e19, 1e38, 1e300, -90, 22,    infinity, -infinity, not_a_number};
  const Array line = asarray(values, {.device = "interp"});
  const Array grid = broadcast_to(line, {line.size(), line.size()});
  const auto typed = [&](const Array& re, const Array& im) {
    return astype(kind(dtype) == DTypeKind::complex_floating ? complex(re, im) : re, dtype).to(device);
  };
  const Array a = typed(grid, flip(transpose(grid)));
  const Array b = typed(transpose(grid), roll(grid, 3));

  std::vector<Array> results;
  const auto add_if_defined = [&](const auto& make) {
    try {
      results.push_back(make());
    } catch (const TypeError&) {
      // The function does not take this type.
    }
  };
  for (const Unary function :
       std::initializer_list<Unary>{negative, abs, sign, square, reciprocal, sqrt, floor, ceil, trunc, round, isnan,
                                    isinf, isfinite, signbit, logical_not, bitwise_invert, conj}) {
    add_if_defined([&] { return function(a); });
  }
  if (kind(dtype) != DTypeKind::complex_floating && itemsize(dtype) == 2) add_if_defined([&] { return pow(a, b); });
  if (kind(dtype) == DTypeKind::real_floating) results.insert(results.end(), {nextafter(a, b), ieee_remainder(a, b)});
  for (const Binary function : std::initializer_list<Binary>{
           add, subtract, multiply, divide, floor_divide, remainder, fmod, copysign, minimum, maximum, equal, not_equal,
           less, less_equal, logical_xor, bitwise_and, bitwise_or, bitwise_left_shift, bitwise_right_shift}) {
    add_if_defined([&] { return function(a, b); });
  }
  for (int target = 0; target < 15; ++target) add_if_defined([&] { return astype(a, static_cast<DType>(target)); });
  eval(results);
  return results;
}

TEST_P(Elementwise, GivesTheInterpretersBitsForEveryFunctionAndType) {
  for (int type = 0; type < 15; ++type) {
    const std::vector<Array> expected = every_function(static_cast<DType>(type), "interp");
    const std::vector<Array> actual = every_function(static_cast<DType>(type), device());
    ASSERT_GT(expected.size(), 15U);
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(identical(actual[i], expected[i])) << static_cast<DType>(type) << ", function " << i;
  }
}

TEST(Promotion, FollowsTheStandard) {
  EXPECT_EQ(result_type(int8, uint8), int16);
  EXPECT_EQ(result_type(uint32, int16), int64);
  EXPECT_EQ(result_type(int64, float16), float16);
  EXPECT_EQ(result_type(float16, bfloat16), float32);
  EXPECT_EQ(result_type(float64, complex64), complex128);
  EXPECT_EQ((ones({1}) * 0.5).dtype(), float32);
  EXPECT_EQ((ones({1}, {uint8}) + 1).dtype(), uint8);
  EXPECT_EQ((ones({1}, {int64}) * 0.5).dtype(), float32);
  EXPECT_EQ((ones({1}, {bool_}) + 1).dtype(), int64);
  EXPECT_EQ((ones({1}, {float64}) * std::complex<float>(0, 1)).dtype(), complex128);
  EXPECT_EQ(where(ones({1}, {bool_}), 1, 0.5).dtype(), float32);
}

TEST(ElementwiseErrors, NameTheFunctionAndTheCause) {
  Array x = ones({2, 3}, {uint8});
  EXPECT_ERROR(ValueError, x + ones({4}), "add: the shapes (2, 3) and (4,) do not broadcast");
  EXPECT_ERROR(ValueError, x * 256, "multiply: 256 does not fit in uint8");
  EXPECT_ERROR(ValueError, x + ones({1}, {.device = "interp"}), R"("cpu" and "interp")");
  EXPECT_ERROR(TypeError, ones({1}, {uint64}) + ones({1}, {int8}), "no type holds both");
  EXPECT_ERROR(TypeError, ones({1}) & x, "bitwise_and: it takes integers or bools, not float32");
  EXPECT_ERROR(TypeError, astype(ones({1}, {complex64}), float32), "imaginary part");
  EXPECT_ERROR(TypeError, x /= 2, "write a = a / b");
  EXPECT_ERROR(TypeError, add(1, 2), "at least one argument must be an array");
  EXPECT_ERROR(ValueError, x += ones({5, 2, 3}, {uint8}), "cannot be stored in (2, 3)");
  EXPECT_ERROR(ValueError, Array().shape(), "holds nothing");
}

TEST_P(Elementwise, ClipToBoundsThatTheTypeCannotHold) {
  const Array x = asarray<std::uint8_t>({1, 2, 200});
  EXPECT_TRUE(identical(clip(x, asarray({-1}), asarray({300})), x));
  EXPECT_TRUE(identical(clip(x, -5, 300), x));
  EXPECT_TRUE(holds(clip(astype(x, int8), -300, asarray<std::uint64_t>({UINT64_MAX})), {1, 2, -56}));
}

}  // namespace
}  // namespace isobit::test
