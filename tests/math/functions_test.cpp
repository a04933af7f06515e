#include <gtest/gtest.h>
#include <mpfr.h>

#include <algorithm>
#include <complex>
#include <utility>

#include "math/complex.hpp"
#include "math/division.hpp"
#include "math/elementary.hpp"
#include "math/lanes.hpp"
#include "math/toolkit.hpp"

namespace isobit::math {
namespace {

using namespace lanes;

class Real {
 public:
  explicit Real(double x = 0, int precision = 100) {
    mpfr_init2(value_, precision);
    mpfr_set_d(value_, x, MPFR_RNDN);
  }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }
  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

/// `|result - exact|` in units of the gap between the floats around `exact`. Special values are right, or infinitely
/// off.
template <class F>
double ulp_error(F result, Real& exact) {
  using Limits = std::numeric_limits<F>;
  const F rounded = sizeof(F) == 4 ? mpfr_get_flt(exact.get(), MPFR_RNDN) : mpfr_get_d(exact.get(), MPFR_RNDN);
  if (!mpfr_regular_p(exact.get()) || !std::isfinite(rounded) || !std::isfinite(result) ||
      std::signbit(result) != std::signbit(rounded)) {
    return same(result, rounded) ? 0 : Limits::infinity();
  }
  const bool power_of_two = mpfr_min_prec(exact.get()) == 1;
  const long binade = std::max<long>(mpfr_get_exp(exact.get()) - (power_of_two ? 1 : 0), Limits::min_exponent);
  Real error;
  mpfr_sub_d(error.get(), exact.get(), result, MPFR_RNDN);
  mpfr_mul_2si(error.get(), error.get(), Limits::digits - binade, MPFR_RNDN);
  return std::abs(mpfr_get_d(error.get(), MPFR_RNDN));
}

/// Adds `x`, `-x` and their neighbours.
template <class F>
void add_around(std::vector<F>& arguments, F x) {
  for (const F near : {std::nextafter(x, F{0}), x, std::nextafter(x, std::numeric_limits<F>::infinity())}) {
    arguments.insert(arguments.end(), {near, -near});
  }
}

/// Special values, the edges of every binade, and samples of all floats and of each of `ranges`.
template <class F>
std::vector<F> arguments(std::initializer_list<double> ranges) {
  std::vector<F> result = special_values<F>();
  for (F x = std::numeric_limits<F>::denorm_min(); std::isfinite(x); x *= 2) add_around(result, x);
  Sampler<F> sampler;
  for (int i = 0; i < 2000; ++i) result.push_back(sampler.any());
  for (const double range : ranges) {
    for (int i = 0; i < 2000; ++i) result.push_back(sampler.within(range));
  }
  return result;
}

/// For each exponent, the float that is nearest to a multiple of pi/2. Its mantissa is the last denominator that fits
/// among the convergents of `2^exponent * 2/pi`.
template <class F>
std::vector<F> near_quarter_turns() {
  using Limits = std::numeric_limits<F>;
  std::vector<F> result;
  for (int exponent = 1 - Limits::digits; exponent <= Limits::max_exponent - Limits::digits; ++exponent) {
    Real rest(0, 1400);
    mpfr_const_pi(rest.get(), MPFR_RNDN);
    mpfr_ui_div(rest.get(), 2, rest.get(), MPFR_RNDN);
    mpfr_mul_2si(rest.get(), rest.get(), exponent, MPFR_RNDN);
    double mantissa = 0;
    for (double next = 1; next < std::ldexp(1.0, Limits::digits);) {
      mpfr_frac(rest.get(), rest.get(), MPFR_RNDN);
      mpfr_ui_div(rest.get(), 1, rest.get(), MPFR_RNDN);
      const double previous = std::exchange(mantissa, next);
      next = std::floor(mpfr_get_d(rest.get(), MPFR_RNDZ)) * mantissa + previous;
    }
    result.push_back(static_cast<F>(std::ldexp(mantissa, exponent)));
  }
  return result;
}

template <class F>
void expect_within_one_ulp(Value (*function)(Value), int (*reference)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t),
                           const std::vector<F>& x) {
  const std::vector<F> y = run(function, x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    Real exact(x[i]);
    reference(exact.get(), exact.get(), MPFR_RNDN);
    ASSERT_LE(ulp_error(y[i], exact), 1) << std::hexfloat << x[i] << " gave " << y[i];
  }
}

/// Pairs of special values, and of samples that are unrelated, alike in size, or up to `spread` times apart.
template <class F>
Columns<F> argument_pairs(double spread) {
  Columns<F> pairs = all_pairs(special_values<F>());
  Sampler<F> sampler;
  for (int i = 0; i < 2000; ++i) {
    const F a = sampler.any();
    for (const F b : {sampler.any(), a * sampler.within(1), a / sampler.within(spread)}) {
      pairs[0].push_back(a);
      pairs[1].push_back(b);
    }
  }
  return pairs;
}

using Floats = testing::Types<float, double>;

template <class F>
class Elementary : public testing::Test {};
TYPED_TEST_SUITE(Elementary, Floats);

TYPED_TEST(Elementary, TheMeasureNoticesASpoiledResult) {
  const TypeParam top = 2 / std::numeric_limits<TypeParam>::epsilon();
  Real exact(top);
  mpfr_sub_d(exact.get(), exact.get(), 0.25, MPFR_RNDN);
  EXPECT_EQ(ulp_error(top, exact), 0.25);
  EXPECT_EQ(ulp_error(top + 2, exact), 2.25);
  Real zero;
  EXPECT_GT(ulp_error(-TypeParam{0}, zero), 1);
}

TYPED_TEST(Elementary, ExpIsWithinOneUlp) {
  using Limits = std::numeric_limits<TypeParam>;
  auto x = arguments<TypeParam>({1, 20, -1.1 * std::log(Limits::denorm_min())});
  for (const TypeParam edge : {Limits::max(), Limits::min(), Limits::denorm_min()}) add_around(x, std::log(edge));
  expect_within_one_ulp(exp, mpfr_exp, x);
}

TYPED_TEST(Elementary, LogIsWithinOneUlp) {
  auto x = arguments<TypeParam>({1.5, 4, std::numeric_limits<TypeParam>::min()});
  for (const TypeParam square : {0.5, 2.0}) add_around(x, std::sqrt(square));
  expect_within_one_ulp(log, mpfr_log, x);
}

TYPED_TEST(Elementary, SinAndCosAreWithinOneUlp) {
  const auto x = arguments<TypeParam>({1, 10, 0x1p18, 0x1p33});
  expect_within_one_ulp(sin, mpfr_sin, x);
  expect_within_one_ulp(cos, mpfr_cos, x);
}

TYPED_TEST(Elementary, SinAndCosAreWithinOneUlpNextToTheirZeros) {
  const auto x = near_quarter_turns<TypeParam>();
  expect_within_one_ulp(sin, mpfr_sin, x);
  expect_within_one_ulp(cos, mpfr_cos, x);
}

TYPED_TEST(Elementary, ErfIsWithinOneUlp) {
  auto x = arguments<TypeParam>({1, 6.5});
  add_around<TypeParam>(x, 0.875);
  expect_within_one_ulp(erf, mpfr_erf, x);
}

TYPED_TEST(Elementary, ErfcIsWithinOneUlp) {
  expect_within_one_ulp(erfc, mpfr_erfc, arguments<TypeParam>({1, 4, sizeof(TypeParam) == 4 ? 10.5 : 27.5}));
}

TYPED_TEST(Elementary, HypotIsWithinOneUlp) {
  const auto pairs = argument_pairs<TypeParam>(1e4);
  const auto lengths = run(hypot, pairs);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    Real exact(pairs[0][i]);
    mpfr_hypot(exact.get(), exact.get(), Real(pairs[1][i]).get(), MPFR_RNDN);
    ASSERT_LE(ulp_error(lengths[i], exact), 1) << std::hexfloat << pairs[0][i] << ", " << pairs[1][i];
  }
}

// Back ends group lanes differently, so a branch that a neighbour takes must not change a bit.
TYPED_TEST(Elementary, AResultDoesNotDependOnItsNeighbours) {
  Sampler<TypeParam> sampler;
  std::vector<TypeParam> plain(1000);
  for (TypeParam& x : plain) x = std::abs(sampler.within(80));
  std::vector<TypeParam> mixed = plain;
  for (std::size_t i = 0; i < mixed.size(); i += 10) mixed[i] = -std::numeric_limits<TypeParam>::max();
  for (const auto function : {exp, log, sin, cos}) {
    const auto alone = run(function, plain);
    const auto together = run(function, mixed);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      if (mixed[i] != plain[i]) continue;
      ASSERT_EQ(together[i], alone[i]) << std::hexfloat << plain[i];
    }
  }
}

TEST(Toolkit, TwoSumIsExactInEitherOrder) {
  Sampler<float> sampler;
  std::vector<float> values(40);
  for (float& x : values) x = std::exp2(sampler.within(10)) * (sampler.within(1) < 0 ? -1.0F : 1.0F);
  const Columns<float> pairs = all_pairs(values);
  const auto add = [](const Values& in) {
    const toolkit::Pair sum = toolkit::two_sum(in[0], in[1]);
    return Values{sum.high, sum.low};
  };
  const Columns<float> sums = run<float, float>(add, pairs);
  for (std::size_t i = 0; i < sums[0].size(); ++i) {
    ASSERT_EQ(double{sums[0][i]} + sums[1][i], double{pairs[0][i]} + pairs[1][i]);
  }
}

template <class F>
class FloatDivision : public testing::Test {};
TYPED_TEST_SUITE(FloatDivision, Floats);

TYPED_TEST(FloatDivision, FmodIsExact) {
  // Quotients on both sides of the limit of the short path.
  const auto pairs = argument_pairs<TypeParam>(8 / std::numeric_limits<TypeParam>::epsilon());
  const auto rests = run(fmod, pairs);
  for (std::size_t i = 0; i < rests.size(); ++i) {
    Real exact(pairs[0][i]);
    mpfr_fmod(exact.get(), exact.get(), Real(pairs[1][i]).get(), MPFR_RNDN);
    ASSERT_EQ(ulp_error(rests[i], exact), 0) << std::hexfloat << pairs[0][i] << ", " << pairs[1][i];
  }
}

TYPED_TEST(FloatDivision, FlooredDivisionHasNumPysSpecialCases) {
  using F = TypeParam;
  constexpr F inf = std::numeric_limits<F>::infinity();
  constexpr F nan = std::numeric_limits<F>::quiet_NaN();
  struct Case {
    F a, b, quotient, rest;
  };
  const std::vector<Case> cases{{7, 2, 3, 1},         {-7, 2, -4, 1},
                                {7, -2, -4, -1},      {-7, -2, 3, -1},
                                {-6, 3, -2, 0},       {6, -3, -2, -0.0},
                                {0, -3, -0.0, -0.0},  {-0.0, 3, -0.0, 0},
                                {-1, -3, 0, -1},      {1, 0, inf, nan},
                                {1, -0.0, -inf, nan}, {0, 0, nan, nan},
                                {1, inf, 0, 1},       {-1, inf, -1, inf},
                                {1, -inf, -1, -inf},  {inf, 2, nan, nan},
                                {inf, 0, inf, nan},   {inf, inf, nan, nan},
                                {nan, 1, nan, nan},   {1, nan, nan, nan},
                                {-0x1p-80, 1, -1, 1}, {1, F{1} / 10, 9, std::fma(F{-9}, F{1} / 10, F{1})}};
  for (const Case& each : cases) {
    const Columns<F> pair{{each.a}, {each.b}};
    EXPECT_PRED2(same<F>, run(floor_divide, pair)[0], each.quotient) << each.a << " // " << each.b;
    EXPECT_PRED2(same<F>, run(remainder, pair)[0], each.rest) << each.a << " % " << each.b;
  }
}

TYPED_TEST(FloatDivision, FlooredDivisionRoundsTheExactQuotientDown) {
  Sampler<TypeParam> sampler;
  Columns<TypeParam> pairs(2);
  for (int i = 0; i < 2000; ++i) {
    // Nearly whole quotients, where the floor of a rounded one would be wrong half of the time.
    pairs[1].push_back(sampler.within(10));
    pairs[0].push_back(pairs[1].back() * std::ceil(sampler.within(1e5)));
  }
  const auto quotients = run(floor_divide, pairs);
  const auto rests = run(remainder, pairs);
  for (std::size_t i = 0; i < rests.size(); ++i) {
    const TypeParam a = pairs[0][i];
    const TypeParam b = pairs[1][i];
    Real exact(a);
    mpfr_div_d(exact.get(), exact.get(), b, MPFR_RNDD);
    ASSERT_EQ(quotients[i], std::floor(mpfr_get_d(exact.get(), MPFR_RNDD))) << std::hexfloat << a << ", " << b;
    ASSERT_EQ(rests[i], std::fma(-quotients[i], b, a)) << std::hexfloat << a << ", " << b;
  }
}

template <class T>
void expect_integer_division() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::min(), Limits::min() + 1, Limits::max() / 2, Limits::max() - 1, Limits::max()};
  for (int x = -9; x <= 9; ++x) values.push_back(static_cast<T>(x));
  const Columns<T> pairs = all_pairs(values);
  const auto truncated_rests = run(fmod, pairs);
  const auto rests = run(remainder, pairs);
  const auto quotients = run(floor_divide, pairs);
  for (std::size_t i = 0; i < rests.size(); ++i) {
    const __int128_t a = pairs[0][i];  // NOLINT(bugprone-signed-char-misuse): these are numbers.
    const __int128_t b = pairs[1][i];  // NOLINT(bugprone-signed-char-misuse)
    const __int128_t rest = b == 0 ? 0 : (a % b + b) % b;
    const std::array<T, 3> expected{static_cast<T>(b == 0 ? 0 : a % b), static_cast<T>(rest),
                                    static_cast<T>(b == 0 ? 0 : (a - rest) / b)};
    ASSERT_EQ((std::array{truncated_rests[i], rests[i], quotients[i]}), expected)
        << +pairs[0][i] << ", " << +pairs[1][i];
  }
}

template <class... T>
void expect_integer_division_of() {
  (expect_integer_division<T>(), ...);
  (expect_integer_division<std::make_unsigned_t<T>>(), ...);
}

TEST(IntegerDivision, GivesZeroForAZeroDivisorAndWraps) {
  expect_integer_division_of<std::int8_t, std::int16_t, std::int32_t, std::int64_t>();
}

// The interpreter forgives such a divisor, and hardware does not, so this looks at the instruction's own operand.
TEST(IntegerDivision, NeverDividesByZeroOrMinusOne) {
  const auto divisor = [](const Values& in) {
    ir::Builder& builder = in[0].builder();
    Values divisors;
    for (ir::Id id = floor_divide(in[0], in[1]).id(); id >= 0; --id) {
      const ir::Instruction& instruction = builder.definition(builder.value(id));
      if (instruction.op == ir::Op::div) divisors.push_back(builder.value(instruction.b));
    }
    return divisors;
  };
  const int least = std::numeric_limits<int>::min();
  EXPECT_EQ((run<int, int>(divisor, {{least, least, least}, {0, -1, 7}})), (Columns<int>{{1, 1, 7}}));
}

/// Wide enough in range and precision to be the reference for both types.
using Wide = std::complex<long double>;

template <class F>
class ComplexArithmetic : public testing::Test {
 protected:
  static Columns<F> apply(Complex (*function)(Complex), const Columns<F>& z) {
    return run<F, F>([&](const Values& in) { return parts(function({in[0], in[1]})); }, z);
  }

  static Columns<F> apply(Complex (*function)(Complex, Complex), const Columns<F>& ab) {
    return run<F, F>([&](const Values& in) { return parts(function({in[0], in[1]}, {in[2], in[3]})); }, ab);
  }

  static Wide at(const Columns<F>& z, std::size_t i, std::size_t first = 0) { return {z[first][i], z[first + 1][i]}; }

  static bool is_finite(Wide z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

  static bool identical(Wide a, Wide b) { return same(a.real(), b.real()) && same(a.imag(), b.imag()); }

  /// Within two epsilons of the modulus.
  static bool near(Wide result, Wide exact) {
    using Limits = std::numeric_limits<F>;
    return std::abs(result - exact) <= 2 * Limits::epsilon() * std::max<long double>(std::abs(exact), Limits::min());
  }

 private:
  static Values parts(Complex z) { return {z.real, z.imag}; }
};
TYPED_TEST_SUITE(ComplexArithmetic, Floats);

TYPED_TEST(ComplexArithmetic, ANumberTimesItsConjugateIsReal) {
  const TypeParam x = TypeParam{1} / 3;
  const TypeParam y = TypeParam{1} / 7;
  const auto products = this->apply(complex_multiply, {{1, x}, {2, y}, {3, x}, {4, -y}});
  EXPECT_EQ(this->at(products, 0), Wide(-5, 10));
  EXPECT_EQ(this->at(products, 1), Wide(x * x + y * y, 0));
}

TYPED_TEST(ComplexArithmetic, DivisionSurvivesTheWholeRange) {
  const Columns<TypeParam> z = argument_pairs<TypeParam>(100);
  const std::size_t special = special_values<TypeParam>().size() * special_values<TypeParam>().size();
  Columns<TypeParam> operands(4);
  const auto add = [&](std::size_t i, std::size_t j) {
    for (std::size_t part = 0; part < 4; ++part) operands[part].push_back(z[part % 2][part < 2 ? i : j]);
  };
  for (std::size_t i = 0; i + 2 < z[0].size(); ++i) add(i, i + 2);
  for (std::size_t i = 0; i < special * special; i += 7) add(i / special, i % special);
  const auto quotients = this->apply(complex_divide, operands);
  for (std::size_t i = 0; i < quotients[0].size(); ++i) {
    const Wide a = this->at(operands, i);
    const Wide b = this->at(operands, i, 2);
    if (!this->is_finite(b) || !(std::abs(a / b) < std::numeric_limits<TypeParam>::max())) continue;
    ASSERT_PRED2(this->near, this->at(quotients, i), a / b) << a << " / " << b;
  }
}

TYPED_TEST(ComplexArithmetic, DivisionByARealNumberIsRealDivision) {
  constexpr TypeParam inf = std::numeric_limits<TypeParam>::infinity();
  const std::vector<TypeParam> divisors{3, 0, inf};
  const auto quotients = this->apply(complex_divide, {{1, 1, 1}, {-5, -5, -5}, divisors, {0, 0, 0}});
  for (std::size_t i = 0; i < divisors.size(); ++i) {
    EXPECT_PRED2(this->identical, this->at(quotients, i), Wide(1 / divisors[i], -5 / divisors[i]));
  }
}

TYPED_TEST(ComplexArithmetic, SqrtIsAccurateAndHasTheSpecialCasesOfC) {
  const Columns<TypeParam> z = argument_pairs<TypeParam>(100);
  const auto roots = this->apply(complex_sqrt, z);
  for (std::size_t i = 0; i < roots[0].size(); ++i) {
    const Wide x = this->at(z, i);
    const Wide root = this->at(roots, i);
    ASSERT_PRED2(this->is_finite(x) ? this->near : this->identical, root, std::sqrt(x)) << x;
    if (!this->is_finite(x)) continue;
    ASSERT_FALSE(std::signbit(root.real())) << x;
    ASSERT_EQ(std::signbit(root.imag()), std::signbit(x.imag())) << x;
  }
}

TYPED_TEST(ComplexArithmetic, SignIsTheDirection) {
  const Columns<TypeParam> z = argument_pairs<TypeParam>(100);
  const auto signs = this->apply(complex_sign, z);
  for (std::size_t i = 0; i < signs[0].size(); ++i) {
    const Wide x = this->at(z, i);
    if (!this->is_finite(x)) continue;
    ASSERT_PRED2(this->near, this->at(signs, i), x == Wide() ? x : x / std::abs(x)) << x;
  }
  constexpr TypeParam inf = std::numeric_limits<TypeParam>::infinity();
  constexpr TypeParam nan = std::numeric_limits<TypeParam>::quiet_NaN();
  const auto special = this->apply(complex_sign, {{-inf, inf, 0}, {2, nan, nan}});
  EXPECT_EQ(this->at(special, 0), Wide(-1, 0));
  EXPECT_PRED2(this->identical, this->at(special, 1), Wide(nan, nan));
  EXPECT_PRED2(this->identical, this->at(special, 2), Wide(nan, nan));
}

}  // namespace
}  // namespace isobit::math
