// The logarithms. Each takes its argument apart as 2^k (1 + f), with 1 + f from sqrt(1/2) to sqrt(2).
#include <numbers>

#include "math/basic.hpp"
#include "math/coefficients.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {
namespace toolkit {
namespace {

/// t = f / (1 + f/2), in which log(1 + f) is an odd series that converges fast. The low part of `f` may be absent.
Pair odd_variable(Pair f) {
  const Value half = f.high * 0.5;
  const Value inverse = reciprocal(half + 1);
  const Value t = f.high * inverse;
  const Value residual = fma(-t, half, f.high - t);
  return {t, (f.low.present() ? fma(f.low, fma(t, -0.5, 1), residual) : residual) * inverse};
}

Pair log_of_one_plus(Pair f) {
  const Pair t = odd_variable(f);
  const Value square = t.high * t.high;
  return {t.high, fma(horner(square, coefficients::log_odd.of(square)), t.high * square, t.low)};
}

Value log_in_base(Value x, std::span<const double> of_two, std::span<const double> of_e) {
  const auto [mantissa, k] = decompose_any(x);
  const Pair rest = log_of_one_plus({mantissa - 1, {}}) * pair_like(x, of_e);
  return select(abs(k) < infinity, multiple_plus(k, of_two, rest).rounded(), k);
}

}  // namespace

Decomposed decompose_any(Value x) {
  const Format format = format_of(x);
  const Decomposed usual = decompose(x);
  const ir::Variable mantissa(usual.mantissa);
  const ir::Variable exponent(usual.exponent);
  const Value unusual = !is_at_least(x, format.least_normal());
  x.builder().branch(unusual, [&] {
    const Decomposed lifted = decompose(x * std::ldexp(1.0, format.precision()));
    const Value special = select(x == 0, -infinity, select(x < 0, not_a_number, x));
    const Value subnormal = (x > 0) & (x < infinity);
    mantissa.set(select(unusual, lifted.mantissa, usual.mantissa));
    exponent.set(select(unusual, select(subnormal, lifted.exponent - format.precision(), special), usual.exponent));
  });
  return {mantissa.get(), exponent.get()};
}

Pair logarithm(Pair x, Value exponent) {
  const auto [mantissa, k] = decompose(x.high);
  Pair f{mantissa - 1, {}};
  if (x.low.present()) f = fast_two_sum(f.high, x.low * Power::nearest(at_most(k, format_of(k).bias), -1).value());
  return multiple_plus(exponent.present() ? k + exponent : k, coefficients::ln2.of(k), log_of_one_plus(f));
}

Pair precise_logarithm(Decomposed x) {
  const Value model = x.mantissa;
  const Pair t = odd_variable({x.mantissa - 1, {}});
  const Pair square = two_product(t.high, t.high);
  const Pair series =
      precise_horner(square, coefficients::log_precise.of(model), coefficients::log_precise_low.of(model));
  const Pair sum = fast_sum(t.high, square * t.high * series);
  // The derivative, 1 / (1 - t^2/4), carries the low part of t through the series.
  const Value slope = horner(square.high, std::array{1.0, 1.0 / 4, 1.0 / 16, 1.0 / 62});
  return normal(multiple_plus(x.exponent, coefficients::ln2.of(model), {sum.high, fma(t.low, slope, sum.low)}));
}

}  // namespace toolkit

using namespace toolkit;

// Both forms leave log(1 + f) - f with about one rounding, which is good enough here.
Value log(Value x) {
  const auto ln2 = coefficients::ln2.of(x);
  const auto [mantissa, k] = decompose_any(x);
  const Value f = mantissa - 1;
  if (x.type() == Type::f32) return fma(k, ln2[0], f + fma(horner(f, coefficients::log.of(x)), f * f, k * ln2[1]));
  // In f64 the series in f is so long that a division is quicker. With h = f/2, the odd variable is f - h f + t h^2.
  const Value h = f * 0.5;
  const Value t = f / (h + 1);
  const Value square = t * t;
  const Value small = fma(fma(horner(square, coefficients::log_odd.of(x)), square, h * h), t, k * ln2[1]);
  return fma(k, ln2[0], f + fma(-h, f, small));
}

Value log2(Value x) { return log_in_base(x, std::array{1.0, 0.0}, coefficients::log2_e.of(x)); }

Value log10(Value x) { return log_in_base(x, coefficients::log10_2.of(x), coefficients::log10_e.of(x)); }

Value log1p(Value x) {
  const Value usual = copysign(logarithm(two_sum(like(x, 1), x)).rounded(), x);
  const auto special = [&] { return select(x == -1, -infinity, select(x < 0, not_a_number, x)); };
  return rarely(!is_at_least(x + 1, format_of(x).least_normal()), special, usual);
}

// The greater of the two, plus log(1 + exp(lesser - greater)).
Value logaddexp(Value a, Value b) {
  const Value ordered = a < b;
  const Value greater = select(ordered, b, a);
  const Pair difference = two_sum(select(ordered, a, b), -greater);
  const Exponential e = exponential(difference);
  const Pair mantissa = normal(e.mantissa());
  const Pair sum = fast_two_fma(mantissa.high, e.power.value(), 1);
  const Pair step = logarithm({sum.high, fma(mantissa.low, e.power.value(), sum.low)});
  const Pair total = two_sum(greater, step.high);
  const Value near = difference.high > (1 - format_of(a).bias) * std::numbers::ln2;
  const auto far = [&] { return maximum(a, b) + select(difference.high < 0, exp(difference.high), 0); };
  return rarely(!near, far, total.high + (total.low + step.low));
}

}  // namespace isobit::math
