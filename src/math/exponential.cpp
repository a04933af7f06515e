// The exponentials. Each takes a multiple k of log(2) off its argument, and scales the result by 2^k.
#include <numbers>

#include "math/basic.hpp"
#include "math/coefficients.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {
namespace toolkit {
namespace {

double offset_of(Value x) { return format_of(x).rounder() + format_of(x).bias; }

}  // namespace

Power Power::nearest(Value x, double factor) { return {fma(x, factor, offset_of(x))}; }

Value Power::k() const { return rounded - offset_of(rounded); }

Value Power::fraction(int factor) const { return nearest(at_most(k(), -80.0 / factor), factor).value(); }

Value scale(Value mantissa, Power power) {
  const int bias = format_of(mantissa).bias;
  const Value k = power.k();
  // Where 2^k is no normal float, its thirds are, until the result is long since 0 or infinite.
  const auto extreme = [&] {
    const double limit = std::floor(2.5 * bias);
    const Value bounded = with_sign_of(k, at_most(abs(k), limit));
    const Power third = Power::nearest(bounded, 1.0 / 3);
    const Power rest = Power::nearest(fma(third.k(), -2, bounded), 1);
    return select(abs(k) > limit, 1, mantissa) * third.value() * third.value() * rest.value();
  };
  return rarely(abs(k) > bias - 1, extreme, mantissa * power.value());
}

Reduced reduce_by_ln2(Pair x) {
  const auto ln2 = coefficients::ln2.of(x.high);
  const Power power = Power::nearest(x.high, std::numbers::log2e);
  const Value k = power.k();
  const Value small = x.low.present() ? fma(k, -ln2[1], x.low) : k * -ln2[1];
  return {power, fast_two_sum(fma(k, -ln2[0], x.high), small)};
}

Exponential exponential(Pair x) {
  const auto [power, r] = reduce_by_ln2(x);
  const Pair head = fast_two_fma(r.high * 0.5, r.high, r.high);
  const Value small = head.low + fma(r.low, head.high, r.low);
  return {power, {head.high, fma(horner(r.high, coefficients::expm1.of(r.high)), r.high * r.high * r.high, small)}};
}

}  // namespace toolkit

using namespace toolkit;

Value exp(Value x) {
  const auto ln2 = coefficients::ln2.of(x);
  const Power power = Power::nearest(x, std::numbers::log2e);
  const Value r = fma(power.k(), -ln2[1], fma(power.k(), -ln2[0], x));
  return scale(fma(fma(horner(r, coefficients::exp.of(x)), r, 1), r, 1), power);
}

Value exp2(Value x) {
  const Power power = Power::nearest(x, 1);
  const Value f = x - power.k();
  return scale(fma(horner(f, coefficients::exp2.of(x)), f, 1), power);
}

Value decay(Value x) {
  const Format format = format_of(x);
  const Value bounded = select(x > -format.bias, x, -format.bias);
  const Value rounded = bounded + format.rounder();
  const Value f = bounded - (rounded - format.rounder());
  // The integer part goes straight into the exponent field. At the bound, that empties the field of a 1.
  return from_bits(to_bits(fma(horner(f, coefficients::decay.of(x)), f, 1)) + (to_bits(rounded) << format.fraction));
}

Value weight_of(Value x, const WeightOptions& options) {
  const double least = -format_of(x).bias * std::numbers::ln2;
  const Value bounded = options.orders_floats ? max(x, least) : select(x < least, least, x);
  const Power power = Power::nearest(bounded, std::numbers::log2e);
  const Value f = fma(bounded, std::numbers::log2e, -power.k());
  return fma(horner(f, options.is_rough ? coefficients::rough_decay.of(x) : coefficients::decay.of(x)), f, 1) *
         power.value();
}

// 2^k (1 - 2^-k + excess), where the first difference is exact for the small k that make the sum cancel.
Value expm1(Value x) {
  const Exponential e = exponential({select(x < -40, -40, x), {}});
  const Pair difference = two_sum(like(x, 1), -e.power.fraction(-1));
  const Pair sum = fast_sum(difference.high, e.excess);
  return copysign(scale(sum.high + (sum.low + difference.low), e.power), x);
}

// With e = exp(-|x|), it is 1 / (1 + e) or e / (1 + e).
Value sigmoid(Value x) {
  const Exponential e = exponential({-at_most(abs(x), format_of(x).bias), {}});
  const Pair mantissa = normal(e.mantissa());
  const Value share = Power::nearest(e.power.k(), -1).fraction(-1);
  const Pair divisor = fast_two_fma(mantissa.high, share, 1);
  const Value negative = x < 0;
  const Pair quotient =
      select(negative, mantissa, {like(x, 1), like(x, 0)}) / Pair{divisor.high, fma(mantissa.low, share, divisor.low)};
  return scale(quotient.rounded(), {select(negative, e.power.rounded, offset_of(x))});
}

}  // namespace isobit::math
