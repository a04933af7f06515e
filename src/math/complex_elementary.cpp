#include "math/complex_elementary.hpp"

#include <numbers>

#include "math/basic.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

/// Exchanging the parts is `i conj(z)`, which takes each odd circular function to its hyperbolic twin, and back.
Complex swapped(Complex z) { return {z.imag, z.real}; }

Value is_finite(Value x) { return abs(x) < infinity; }

/// `|x|`, held to where exp(x) times the least float has overflowed. `scale` then keeps a mantissa's sign and zero.
Value saturated(Value x) { return at_most(abs(x), 2.4 * format_of(x).bias * std::numbers::ln2); }

/// `mantissa * sine * 2^k`. Some of a large power goes on the sine first, which may be subnormal.
Value scaled_product(Value mantissa, Value sine, Power power) {
  const Value early = select(power.k() > 0, at_most(power.k(), 64), 0);
  return scale(mantissa * (sine * Power::nearest(early, 1).value()), {power.rounded - early});
}

/// `|z|^2 * 2^-exponent`, which is far from both ends of the range unless `z` is 0 or not finite.
struct SquaredModulus {
  Pair square;
  Value exponent;
};

SquaredModulus squared_modulus(Complex z) {
  const int shift = format_of(z.real).bias * 25 / 32;
  const Value size = abs(z.real) + abs(z.imag);
  const Value k = select(size > std::ldexp(1.0, shift / 2), shift,
                         select(size < std::ldexp(1.0, -shift / 2), -shift, like(size, 0)));
  const Value factor = Power::nearest(k, -1).value();
  const Pair first = two_product(z.real * factor, z.real * factor);
  const Pair second = two_product(z.imag * factor, z.imag * factor);
  const Pair sum = two_sum(first.high, second.high);
  return {normal({sum.high, sum.low + (first.low + second.low)}), k + k};
}

/// The logarithm of `z`, whose squared modulus is given.
Complex polar(Complex z, const SquaredModulus& modulus) {
  const Value size = abs(z.real) + abs(z.imag);
  const Value special = select(isinf(z.real) | isinf(z.imag), infinity, select(size == 0, -infinity, size));
  const Value usual = logarithm(modulus.square, modulus.exponent).rounded() * 0.5;
  return {select(is_finite(z.real) & is_finite(z.imag) & (size != 0), usual, special), atan2(z.imag, z.real)};
}

/// What the inverse sine and cosine of `x + iy` share, after Kahan: with the angle `atan2(x, adjacent)`, the inverse
/// sine is `angle + i height`, up to the sign of `y`.
struct Ellipse {
  Value adjacent;
  Value height;
};

Ellipse ellipse(Complex z) {
  const Value a = abs(z.real);
  const Value b = abs(z.imag);
  const Value huge = a + b > std::ldexp(1.0, format_of(a).bias - 2);
  const Value factor = select(huge, 0.25, like(a, 1));
  const Complex less = complex_sqrt({fma(-a, factor, 1), b * factor});
  const Complex more = complex_sqrt({fma(a, factor, 1), b * factor});
  const Value adjacent = select(huge, b, fma(less.real, more.real, less.imag * more.imag));
  const Value height =
      asinh(fma(less.real, more.imag, less.imag * more.real)) + select(huge, 2 * std::numbers::ln2, like(a, 0));
  return {select(a == 0, 1, adjacent), select(isinf(a) | isinf(b), infinity, height)};
}

}  // namespace

Complex complex_exp(Complex z) {
  const auto [x, y] = z;
  const Exponential e = exponential({with_side_of(x, saturated(x)), {}});
  const Value mantissa = e.mantissa().rounded();
  const Circular turn = sin_and_cos(select((x == -infinity) & !is_finite(y), with_side_of(y, like(y, 0)), y));
  return {select((x == infinity) & !is_finite(y), x, scale(mantissa * turn.cosine, e.power)),
          select(y == 0, y, scaled_product(mantissa, turn.sine, e.power))};
}

Complex complex_expm1(Complex z) {
  const Complex whole = complex_exp(z);
  const auto [sine, cosine] = sin_and_cos(z.imag);
  const Value drop = select(cosine > 0, 0 - sine * sine / (1 + cosine), cosine - 1);
  return {select(abs(z.real) < 1, fma(expm1(z.real), cosine, drop), whole.real - 1), whole.imag};
}

Complex complex_log(Complex z) { return polar(z, squared_modulus(z)); }

Complex complex_log2(Complex z) {
  const Complex w = complex_log(z);
  return {w.real * std::numbers::log2e, w.imag * std::numbers::log2e};
}

Complex complex_log10(Complex z) {
  const Complex w = complex_log(z);
  return {w.real * std::numbers::log10e, w.imag * std::numbers::log10e};
}

Complex complex_log1p(Complex z) {
  const auto [x, y] = z;
  const Pair u = two_sum(like(x, 1), x);
  const SquaredModulus rounded = squared_modulus({u.high, y});
  // What the rounding of 1 + x took from the square. It is 0, or too small to matter, wherever the square is scaled.
  const Value lost = select(rounded.exponent == 0, u.low * (u.high + u.high + u.low), 0);
  return polar({u.high, y}, {normal({rounded.square.high, rounded.square.low + lost}), rounded.exponent});
}

Complex complex_pow(Complex a, Complex b) {
  const Complex w = complex_exp(complex_multiply(b, complex_log(a)));
  const Value one = (b.real == 0) & (b.imag == 0);
  const Value zero = (a.real == 0) & (a.imag == 0) & (b.real > 0);
  return {select(one, 1, select(zero, 0, w.real)), select(one | zero, 0, w.imag)};
}

Complex complex_sinh(Complex z) {
  const auto [x, y] = z;
  const Hyperbolic h = hyperbolic(saturated(x));
  const Circular turn = sin_and_cos(y);
  const Value real = scale(with_side_of(x, h.sine) * turn.cosine, h.power);
  return {select(((x == 0) | isinf(x)) & !is_finite(y), x, real),
          select(y == 0, y, scaled_product(h.cosine, turn.sine, h.power))};
}

Complex complex_cosh(Complex z) {
  const auto [x, y] = z;
  const Hyperbolic h = hyperbolic(saturated(x));
  const Circular turn = sin_and_cos(y);
  const Value imag = scaled_product(with_side_of(x, h.sine), turn.sine, h.power);
  return {select(isinf(x) & !is_finite(y), infinity, scale(h.cosine * turn.cosine, h.power)),
          select(((x == 0) & !is_finite(y)) | ((y == 0) & isnan(x)), 0, imag)};
}

// (sinh(x) cosh(x) + i sin(y) cos(y)) / (sinh(x)^2 + cos(y)^2), in which nothing cancels.
Complex complex_tanh(Complex z) {
  const auto [x, y] = z;
  const Hyperbolic h = hyperbolic(at_most(abs(x), format_of(x).bias * 0.75));
  const Circular turn = sin_and_cos(select(isinf(x) & !is_finite(y), with_side_of(y, like(y, 0)), y));
  const Value divisor = fma(h.sine, h.sine, turn.cosine * turn.cosine * h.power.fraction(-2));
  const Value imag = scale(turn.sine * turn.cosine / divisor, Power::nearest(h.power.k(), -2));
  return {select(x == 0, x,
                 with_side_of(x, select(abs(x) > 20, select(isnan(divisor), divisor, 1), h.sine * h.cosine / divisor))),
          select(y == 0, y, select(isinf(x), with_side_of(y, like(y, 0)), imag))};
}

Complex complex_sin(Complex z) { return swapped(complex_sinh(swapped(z))); }
Complex complex_cos(Complex z) { return complex_cosh({-z.imag, z.real}); }
Complex complex_tan(Complex z) { return swapped(complex_tanh(swapped(z))); }

Complex complex_asin(Complex z) {
  const Ellipse e = ellipse(z);
  return {atan2(z.real, e.adjacent), with_side_of(z.imag, e.height)};
}

Complex complex_acos(Complex z) {
  const Ellipse e = ellipse(z);
  return {atan2(e.adjacent, z.real), -with_side_of(z.imag, e.height)};
}

Complex complex_asinh(Complex z) { return swapped(complex_asin(swapped(z))); }

Complex complex_acosh(Complex z) {
  const Complex w = complex_acos(z);
  return {abs(w.imag), with_side_of(z.imag, w.real)};
}

// log1p(4a / ((1 - a)^2 + b^2)) / 4 + i atan2(2b, 1 - a^2 - b^2) / 2, apart from where the squares leave the range.
Complex complex_atanh(Complex z) {
  const double limit = std::ldexp(1.0, 2 * format_of(z.real).precision());
  const Value a = abs(z.real);
  const Value b = abs(z.imag);
  const Value near_pole = (a == 1) & (b < 1 / limit);
  const Value far = (a > limit) | (b > limit);
  const Value ratio = select(near_pole, std::numbers::sqrt2 / sqrt(b), 4 * a / fma(1 - a, 1 - a, b * b));
  const Value usual = log1p(ratio) * select(near_pole, 1, like(a, 0.25));
  const Value length = hypot(a * 0.5, b * 0.5);
  const Value real = select((a == 0) | (length == infinity), 0, select(far, a * 0.25 / length / length, usual));
  const Value angle = atan2(b + b, fma(-b, b, (1 - a) * (1 + a))) * 0.5;
  const Value imag = select(far & !isnan(b) & (isinf(b) | !isnan(a)), std::numbers::pi / 2, angle);
  return {with_side_of(z.real, real), with_side_of(z.imag, imag)};
}

Complex complex_atan(Complex z) { return swapped(complex_atanh(swapped(z))); }

}  // namespace isobit::math
