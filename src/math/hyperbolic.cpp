// The hyperbolic functions and their inverses.
#include <numbers>

#include "math/coefficients.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {

using namespace toolkit;

// The addition theorems for k log(2) + r, which need no division. In units of 2^(k - 1), the sine and the cosine of
// k log(2) are 1 - w and 1 + w, with w = 4^-k.
Hyperbolic toolkit::hyperbolic(Value a) {
  const Reduced reduced = reduce_by_ln2({a, {}});
  const Value r = reduced.rest.high;
  const Value square = r * r;
  const Value odd = fma(horner(square, coefficients::sinh.of(a)), r * square, reduced.rest.low);
  const Value even = horner(square, coefficients::cosh.of(a)) * square;
  const Value w = reduced.power.fraction(-2);
  const Pair less = fast_two_sum(1, -w);
  const Pair more = fast_two_sum(1, w);
  // p cosh(r) + q sinh(r).
  const auto mix = [&](Pair p, Pair q) {
    const Pair head = fast_two_fma(q.high, r, p.high);
    return head.high + fma(p.high, even, fma(q.high, odd, head.low + fma(q.low, r, p.low)));
  };
  return {{reduced.power.rounded - 1}, mix(less, more), mix(more, less)};
}

namespace {

/// Below this, `x^3 / 3` is too small to move `x`.
double negligible(Value x) { return std::ldexp(1.0, -format_of(x).precision() / 2 - 1); }

/// The logarithm of `sum`, which is `a` plus the root of `a^2 + 1` or `a^2 - 1`: just `2 a` long before that overflows.
Value log_with_root(Value a, Pair sum) {
  const Value large = a > 0x1p30;
  return logarithm(select(large, {a, like(a, 0)}, sum), select(large, 1, like(a, 0))).rounded();
}

}  // namespace

Value sinh(Value x) {
  const Hyperbolic h = hyperbolic(abs(x));
  return with_sign_of(x, scale(h.sine, h.power));
}

Value cosh(Value x) {
  const Hyperbolic h = hyperbolic(abs(x));
  return scale(h.cosine, h.power);
}

// From the split on it is 1 - 2 / (exp(2a) + 1), whose quotient is too small for its own roundings to count for much.
Value tanh(Value x) {
  const Value a = at_most(abs(x), format_of(x).choose(10, 20));
  const Value square = a * a;
  const Value near = fma(horner(square, coefficients::tanh_near.of(x)), a * square, a);

  const Power power = Power::nearest(a, 2 * std::numbers::log2e);
  Value r = a;
  for (const double part : coefficients::half_ln2.of(x)) r = fma(power.k(), -part, r);
  const Value divisor = fma(horner(r, coefficients::tanh_exp.of(x)), r * power.value(), power.value() + 1);
  return with_sign_of(x, select(a < coefficients::tanh_split, near, 1 - 2 / divisor));
}

Value asinh(Value x) {
  const Value a = abs(x);
  const Pair root = square_root(fast_two_fma(a, a, 1));
  const Value size = log_with_root(a, fast_sum(root.high, {a, root.low}));
  return select((a < negligible(x)) | !(a < infinity), x, with_sign_of(x, size));
}

Value acosh(Value x) {
  const Value t = x - 1;
  const Value usual = log_with_root(x, fast_sum(x, square_root(fast_two_fma(t, t, t + t))));
  return rarely(
      !is_at_least(x, 1), [&] { return select(x < 1, not_a_number, x); }, usual);
}

// log((1 + a) / (1 - a)) / 2.
Value atanh(Value x) {
  const Value a = abs(x);
  const Value size = logarithm(fast_two_sum(1, a) / fast_two_sum(1, -a)).rounded() * 0.5;
  const auto special = [&] { return select(a == 1, x * infinity, not_a_number); };
  return rarely(!(a < 1), special, select(a < negligible(x), x, with_sign_of(x, size)));
}

}  // namespace isobit::math
