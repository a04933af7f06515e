// What `isobit ulp` leaves out: that audit holds the functions to MPFR, in tests/tool.
#include "support/devices.hpp"

namespace isobit::test {
namespace {

using Unary = Array (*)(const Array&);
using Binary = Array (*)(const Operand&, const Operand&);
using Z = std::complex<float>;

/// Every elementary function of special values, of all sizes, and of ordinary ones.
std::vector<Array> every_elementary_function(DType dtype, const Device& device) {
  const bool is_complex = kind(dtype) == DTypeKind::complex_floating;
  const DType part = dtype == float64 || dtype == complex128 ? float64 : float32;
  Generator generator(5);
  const Array specials =
      asarray<double>({0, -0.0, 1, -1, 2, -3, 0.5, 1e-40, 1e-310, infinity, -infinity, not_a_number}, {part, "interp"});
  const Array grid = broadcast_to(specials, {specials.size(), specials.size()});
  const auto values = [&](const Array& first) {
    const auto uniform = [&](double limit) { return generator.uniform({1000}, {-limit, limit, part, "interp"}); };
    const Array sizes = exp2(uniform(part == float64 ? 1100 : 150));
    const Array wide = copysign(sizes, uniform(1));
    const Array near = uniform(1.5);
    return concat({reshape(first, {-1}), wide, near, uniform(50)});
  };
  const Array x = values(grid);
  const Array y = values(transpose(grid));
  const Array a = stored(is_complex ? complex(x, y) : x).to(device);
  const Array b = stored(is_complex ? complex(y, flip(x)) : y).to(device);

  std::vector<Array> results{pow(a, b)};
  for (const Unary function : std::initializer_list<Unary>{exp, expm1, log, log2, log10, log1p, sin, cos, tan, asin,
                                                           acos, atan, sinh, cosh, tanh, asinh, acosh, atanh})
    results.push_back(function(a));
  if (!is_complex) {
    for (const Unary function : std::initializer_list<Unary>{exp2, sigmoid, rsqrt, cbrt, erf, erfc, lgamma, tgamma})
      results.push_back(function(a));
    for (const Binary function : std::initializer_list<Binary>{logaddexp, hypot, atan2})
      results.push_back(function(a, b));
  }
  eval(results);
  return results;
}

ISOBIT_ON_EVERY_DEVICE(ElementaryFunctions);

TEST_P(ElementaryFunctions, GiveTheInterpretersBitsWhenFused) {
  for (const DType dtype : {float32, float64, complex64}) {
    const std::vector<Array> expected = every_elementary_function(dtype, device() == "interp" ? "cpu" : "interp");
    const std::vector<Array> actual = every_elementary_function(dtype, device());
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(identical(actual[i], expected[i])) << dtype << ", function " << i;
  }
}

TEST(Elementary, KeepsTheSignOfAResultThatUnderflows) {
  EXPECT_TRUE(holds(tgamma(asarray({-60.5F, -61.5F, -1e6F - 0.5F})), {-0.0, 0, -0.0}));
  EXPECT_TRUE(holds(pow(asarray({-1e-30F, -1e-30F}), asarray({3.0F, 4.0F})), {-0.0, 0}));
  EXPECT_TRUE(holds(atan2(asarray({-1e-30F}), 1e30), {-0.0}));
  EXPECT_TRUE(identical(logaddexp(0, asarray({-90.0F})), exp(asarray({-90.0F}))));
}

TEST(Elementary, NoNumberDependsOnTheSignOfANaN) {
  const Array others = asarray({0.0F, -0.0F, 1.0F, infinity, -infinity});
  for (const Unary function : std::initializer_list<Unary>{sqrt, exp, expm1, log, sin, cos, tan, asin, acos, atan, sinh,
                                                           cosh, tanh, asinh, acosh, atanh}) {
    const auto with = [&](float nan) { return function(concat({complex(others, nan), complex(nan, others)})); };
    EXPECT_TRUE(identical(with(not_a_number), with(-not_a_number)));
  }
}

TEST(Elementary, KeepsASubnormalSineBesideAHugeExponential) {
  const Array z = asarray({Z(183, 0x1p-145F)});
  const auto exact = static_cast<float>(std::exp(183.0) * 0x1p-145);
  EXPECT_FLOAT_EQ(imag(exp(z)).item<float>(), exact);
  EXPECT_FLOAT_EQ(imag(sinh(z)).item<float>(), exact / 2);
  EXPECT_FLOAT_EQ(imag(cosh(z)).item<float>(), exact / 2);
  EXPECT_DOUBLE_EQ(imag(exp(asarray({std::complex<double>(1454, 0x1p-1074)}))).item<double>(), 0x1.99bf3916a0bf4p+1023);
}

TEST(Elementary, IsExactWhereTheResultIsAFloat) {
  const Array k = arange(23, {float64});
  const Array tens = pow(10, k);
  EXPECT_EQ(tens.at(-1).item<double>(), 1e22);
  EXPECT_TRUE(identical(log10(tens), k));
  EXPECT_TRUE(identical(log2(exp2(k * 45)), k * 45));
  EXPECT_TRUE(identical(cbrt(k * k * k), k));
  EXPECT_TRUE(holds(tgamma(asarray({1.0, 5.0, 8.0, 19.0})), {1, 24, 5040, 6402373705728000}));
}

TEST(Pow, OfIntegersWrapsAndTruncates) {
  const Array a = asarray({3, -2, 0, 0, 1, -1, -1, 2, 3});
  const Array b = asarray({4, 31, 0, -1, -5, -5, -4, -1, 21});
  EXPECT_TRUE(holds(pow(a, b), {81, INT32_MIN, 1, 0, 1, -1, 1, 0, 1870418611}));
  EXPECT_TRUE(holds(pow(asarray<std::uint8_t>({255, 3}), 255), {255, 171}));
  EXPECT_EQ(pow(a, 2).dtype(), int32);
  EXPECT_EQ(pow(a, 2.0).dtype(), float32);
  EXPECT_ERROR(TypeError, pow(a > 0, a > 0), "pow: it takes numbers, not bool");
}

TEST(Pow, HasTheSameSpecialCasesForAPlainExponent) {
  const Array x = asarray({0.0F, -0.0F, 4.0F, -4.0F, infinity, -infinity, not_a_number});
  for (const float exponent : {-1.0F, 0.5F, 1.0F, 2.0F})
    EXPECT_TRUE(identical(pow(x, exponent), pow(x, full({7}, exponent)))) << exponent;
}

TEST(Pow, MultipliesForSmallPlainPowersOfComplexNumbers) {
  EXPECT_TRUE(holds(stack({pow(asarray({Z(-2, 0)}), 3), pow(asarray({Z(1, 1)}), -4)}), {-8, 0, -0.25, -0.0}));
}

TEST(Pow, OfComplexZeroIsAsInNumPy) {
  EXPECT_TRUE(holds(pow(asarray({Z(0, 0), Z(0, 0), Z(not_a_number, 1)}), asarray({Z(0, 0), Z(2, 1), Z(0, 0)})),
                    {1, 0, 0, 0, 1, 0}));
}

TEST(Elementary, TakesIntegersAsFloatsAndSaysWhatHasNoComplexForm) {
  EXPECT_EQ(atan2(asarray({1}), 2).dtype(), float32);
  EXPECT_ERROR(TypeError, erf(ones({1}, {complex64})), "erf: it takes real numbers, not complex64");
}

}  // namespace
}  // namespace isobit::test
