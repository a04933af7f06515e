#include <gtest/gtest.h>
#include <mpfr.h>

#include <algorithm>
#include <complex>
#include <utility>

#include "math/complex.hpp"
#include "math/division.hpp"
#include "math/elementary.hpp"
#include "math/lanes.hpp"
#include "math/pair.hpp"

namespace isobit::math {
namespace {

using namespace lanes;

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

// Back ends group lanes differently, so a branch that a neighbour takes must not change a bit.
TYPED_TEST(Elementary, AResultDoesNotDependOnItsNeighbours) {
  Sampler<TypeParam> sampler;
  std::vector<TypeParam> plain(1000);
  for (TypeParam& x : plain) x = 1 + std::abs(sampler.within(6));
  std::vector<TypeParam> mixed = plain;
  for (std::size_t i = 0; i < mixed.size(); i += 10) mixed[i] = -std::numeric_limits<TypeParam>::max();
  for (const auto function :
       {exp, exp2, expm1, sigmoid, log, log2, log1p, rsqrt, cbrt, sin, cos, tan, sinh, acosh, lgamma, tgamma}) {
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

TYPED_TEST(FloatDivision, FlooredDivisionHasTheStandardsSpecialCases) {
  using F = TypeParam;
  constexpr F inf = std::numeric_limits<F>::infinity();
  constexpr F nan = std::numeric_limits<F>::quiet_NaN();
  struct Case {
    F a, b, quotient, rest;
  };
  const std::vector<Case> cases{{7, 2, 3, 1},          {-7, 2, -4, 1},
                                {7, -2, -4, -1},       {-7, -2, 3, -1},
                                {-6, 3, -2, 0},        {6, -3, -2, -0.0},
                                {0, -3, -0.0, -0.0},   {-0.0, 3, -0.0, 0},
                                {-1, -3, 0, -1},       {1, 0, inf, nan},
                                {1, -0.0, -inf, nan},  {0, 0, nan, nan},
                                {1, inf, 0, 1},        {-1, inf, -0.0, inf},
                                {1, -inf, -0.0, -inf}, {inf, 2, inf, nan},
                                {inf, 0, inf, nan},    {inf, inf, nan, nan},
                                {nan, 1, nan, nan},    {1, nan, nan, nan},
                                {-0x1p-80, 1, -1, 1},  {1, F{1} / 10, 9, std::fma(F{-9}, F{1} / 10, F{1})}};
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
    MPFR_DECL_INIT(exact, 100);
    mpfr_set_d(exact, a, MPFR_RNDN);
    mpfr_div_d(exact, exact, b, MPFR_RNDD);
    ASSERT_EQ(quotients[i], std::floor(mpfr_get_d(exact, MPFR_RNDD))) << std::hexfloat << a << ", " << b;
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
