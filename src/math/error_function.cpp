// The error function and its complement. Arguments of every size are common, so neither has a costly branch.
#include <numbers>

#include "math/coefficients.hpp"
#include "math/elementary.hpp"
#include "math/pair.hpp"

namespace isobit::math {

using namespace toolkit;

Value erf(Value x) {
  const Format format = format_of(x);
  const Value a = at_most(abs(x), coefficients::erf_limit.of(x)[0]);
  const Value near = fma(horner(a * a, coefficients::erf_near.of(x)), a, a);

  // 1 - exp(g). The multiple of log(2) comes off g's constant term, so that g itself is never rounded.
  const auto far_terms = coefficients::erf_far.of(x);
  const Value t = a - coefficients::erf_origin;
  const Value slope = horner(t, far_terms.subspan(1));
  const double rounder = format.rounder() + format.bias;
  const Value rounded = fma(fma(slope, t, far_terms[0]), std::numbers::log2e, rounder);
  const Value r = fma(slope, t, fma(rounded - rounder, -std::numbers::ln2, far_terms[0]));
  const Value mantissa = fma(fma(horner(r, coefficients::exp.of(x)), r, 1), r, 1);
  const Value far = fma(-mantissa, power_of_two(rounded), 1);

  return with_sign_of(x, select(a < coefficients::erf_split, near, far));
}

// erfc(a) is exp(-a^2) times a factor that a short continued fraction gives to within 2%. The fraction and the square
// are cheap to carry to twice the precision, and the polynomial that corrects them is too small for its own rounding
// errors to matter. That polynomial joins the exponent, so the result is one product, which is rounded once.
Value erfc(Value x) {
  using coefficients::erfc_c, coefficients::erfc_p, coefficients::erfc_q;
  const Format format = format_of(x);
  const Value a = at_most(abs(x), coefficients::erfc_limit.of(x)[0]);

  // The fraction n / d. The constants are short enough for the fast sums to be exact.
  const Pair n = fast_two_sum(erfc_p, a);
  const Pair d = fast_two_fma(a, n.high, erfc_q);
  const Value inverse = reciprocal(d.high);
  const Value fraction = n.high * inverse;
  const Value residual = fma(-fraction, fma(a, n.low, d.low), fma(-fraction, d.high, n.high) + n.low);
  const Value shifted = a + coefficients::erfc_s.of(x)[0];
  const auto far = [&] { return horner(fma(shifted, inverse, -0.125), coefficients::erfc_far); };
  const Value near = horner(fma(shifted, inverse, -0.5), coefficients::erfc.of(x));
  const Value correction = x.type() == Type::f32 ? near : rarely(a > coefficients::erfc_split, far, near);

  // The exponential, as 2^k (head + tail). The square is above 1, which makes `exact` and `head` exact.
  const auto ln2 = coefficients::ln2.of(x);
  const Pair square = fast_two_fma(a, a, erfc_c);
  constexpr int lift = 64;  // Keeps 2^k normal where the result is not.
  const double rounder = format.rounder() + format.bias + lift;
  const Value rounded = fma(square.high, -std::numbers::log2e, rounder);
  const Value k = rounded - rounder;
  const Value exact = fma(k, -ln2[0], -square.high);
  const Value small = fma(k, -ln2[1], correction - square.low);
  const Value r = exact + small;
  const Value head = 1 + exact;
  const Value tail = fma(horner(r, coefficients::erfc_exp.of(x)), r * r, small);

  const Value product = fma(fraction, head, fma(fraction, tail, residual * inverse * (head + tail)));
  const double drop = std::ldexp(2.0, -lift);
  const Value negative = x < 0;
  return fma(product * power_of_two(rounded), select(negative, -drop, like(x, drop)), select(negative, 2, like(x, 0)));
}

}  // namespace isobit::math
