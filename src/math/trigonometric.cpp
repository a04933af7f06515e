// The circular functions. An argument is reduced to quarter turns and a rest, which is kept to twice the precision
// because its rounding alone could cost a whole ULP.
#include <numbers>

#include "math/coefficients.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

/// The angle `quadrant * pi/2 + rest`, with a rest of about pi/4 at most.
struct Angle {
  Value quadrant;  ///< Unsigned. Only its two low bits count.
  Pair rest;
};

/// Cody and Waite's reduction: it subtracts a multiple of pi/2 in three parts.
Angle reduce_moderate(Value x) {
  const auto half_pi = coefficients::half_pi.of(x);
  const double rounder = format_of(x).rounder();
  const Value rounded = fma(x, 2 / std::numbers::pi, rounder);
  const Value k = rounded - rounder;
  const Value exact = fma(k, -half_pi[0], x);
  const Pair second = two_product(k, -half_pi[1]);
  const Pair rest = fast_two_sum(exact, second.high);
  return {to_bits(rounded), {rest.high, fma(k, -half_pi[2], rest.low + second.low)}};
}

/// Three words of 2/pi, from the bit whose product with the last place of `x` is 2. Earlier bits add whole turns.
std::array<Value, 3> two_over_pi_window(Value x) {
  const Format format = format_of(x);
  const auto table = coefficients::two_over_pi.of(x);
  const Value start = (to_bits(x) >> format.fraction) - (format.bias + format.fraction + 2 - format.width);
  const Value shift = start & (format.width - 1);

  std::array<Value, 4> words;
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = like(start, table[i]);
  for (std::size_t first = 1; first + words.size() <= table.size(); ++first) {
    const Value reached = start >= first * format.width;
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = select(reached, table[first + i], words[i]);
  }

  std::array<Value, 3> window;
  for (std::size_t i = 0; i < window.size(); ++i) {
    // Two shifts, since one by the whole width is undefined.
    const Value incoming = words[i + 1] >> 1 >> (format.width - 1 - shift);
    window[i] = (words[i] << shift) | incoming;
  }
  return window;
}

/// Payne and Hanek's reduction: it multiplies by 2/pi in fixed point, modulo 4.
Angle reduce_huge(Value x) {
  const Format format = format_of(x);
  const Value mantissa = (to_bits(x) & format.fraction_mask()) | format.exponent_field(1);
  const std::array<Value, 3> window = two_over_pi_window(x);
  const Value middle = mantissa * window[1];
  const Value low = middle + mul_high(mantissa, window[2]);
  const Value carry = convert(low < middle, low.type());
  // An added half of a quarter turn makes the top two bits the nearest quadrant.
  const Value high = mantissa * window[0] + mul_high(mantissa, window[1]) + carry + (format.sign_mask() >> 2);

  // Half a word fits a float, and each partial sum is a multiple of the next piece's last place.
  const int half = format.width / 2;
  const std::uint64_t half_mask = (std::uint64_t{1} << half) - 1;
  double unit = std::ldexp(1.0, 2 - half);
  Pair turns{fma(to_float((high >> half) & (half_mask >> 2)), unit, -0.5), like(x, 0)};
  for (const Value piece : {high & half_mask, low >> half, low & half_mask}) {
    unit = std::ldexp(unit, -half);
    const Pair sum = fast_two_sum(turns.high, to_float(piece) * unit);
    turns = {sum.high, turns.low + sum.low};
  }

  const auto half_pi = coefficients::half_pi.of(x);
  const Pair rest = two_product(turns.high, half_pi[0]);
  const Value rest_low = fma(turns.low, half_pi[0], fma(turns.high, half_pi[1], rest.low));
  return {high >> (format.width - 2), {select(x == infinity, not_a_number, rest.high), rest_low}};
}

/// Reduces an `x` whose sign bit is clear.
Angle reduce(Value x) {
  const Angle usual = reduce_moderate(x);
  const ir::Variable quadrant(usual.quadrant);
  const ir::Variable high(usual.rest.high);
  const ir::Variable low(usual.rest.low);
  const Value huge = x > format_of(x).choose(0x1p17, 0x1p32);
  x.builder().branch(huge, [&] {
    const Angle angle = reduce_huge(x);
    quadrant.set(select(huge, angle.quadrant, usual.quadrant));
    high.set(select(huge, angle.rest.high, usual.rest.high));
    low.set(select(huge, angle.rest.low, usual.rest.low));
  });
  return {quadrant.get(), {high.get(), low.get()}};
}

// Both polynomials together are cheaper than one with selected coefficients.
Circular project(Pair r) {
  // With the low part in the square, the cosine needs no correction of its own.
  const Value square = fma(r.high, r.high, (r.high + r.high) * r.low);
  return {r.high + fma(horner(square, coefficients::sin.of(square)), r.high * square, r.low),
          fma(horner(square, coefficients::cos.of(square)), square, 1)};
}

}  // namespace

Circular toolkit::sin_and_cos(Value x) {
  const Angle angle = reduce(abs(x));
  const Circular rest = project(angle.rest);
  const Value even = (angle.quadrant & 1) == 0;
  const int to_sign = format_of(x).width - 2;
  return {flip_sign(select(even, rest.sine, rest.cosine), (angle.quadrant << to_sign) ^ to_bits(x)),
          flip_sign(select(even, rest.cosine, rest.sine), (angle.quadrant + 1) << to_sign)};
}

Value sin(Value x) { return sin_and_cos(x).sine; }

Value cos(Value x) { return sin_and_cos(x).cosine; }

// The quotient of a sine and a cosine that are not rounded yet.
Value tan(Value x) {
  const auto [quadrant, r] = reduce(abs(x));
  const Value square = r.high * r.high;
  const Pair head = fast_two_fma(r.high * -0.5, r.high, 1);
  const Pair odd = fast_two_fma(horner(square, coefficients::tan_sin.of(x)), r.high * square, r.high);
  const Pair sine = fast_two_sum(odd.high, fma(r.low, head.high, odd.low));
  const Value tail = fma(horner(square, coefficients::tan_cos.of(x)), square * square, fma(-r.low, odd.high, head.low));
  const Pair cosine = fast_two_sum(head.high, tail);
  const Value even = (quadrant & 1) == 0;
  const Value size = (select(even, sine, cosine) / select(even, cosine, sine)).rounded();
  return flip_sign(size, (quadrant << (format_of(x).width - 1)) ^ to_bits(x));
}

}  // namespace isobit::math
