#include "math/toolkit.hpp"

#include <bit>
#include <numbers>

#include "core/check.hpp"
#include "math/basic.hpp"

namespace isobit::math::toolkit {

Format format_of(Value x) {
  expect(is_float(x.type()), "a float operand");
  return x.type() == Type::f32 ? Format{Type::f32, 32, 23, 127} : Format{Type::f64, 64, 52, 1023};
}

Value horner(Value x, std::span<const double> coefficients) {
  Value sum = coefficients.back();
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

Value to_bits(Value x) { return bitcast(x, unsigned_type(x.type())); }

Value from_bits(Value bits) { return bitcast(bits, bit_width(bits.type()) == 32 ? Type::f32 : Type::f64); }

Value flip_sign(Value x, Value bits) { return from_bits(to_bits(x) ^ (bits & format_of(x).sign_mask())); }

Value with_sign_of(Value x, Value magnitude) { return flip_sign(magnitude, to_bits(x)); }

Value with_side_of(Value x, Value magnitude) { return select(isnan(x), magnitude, with_sign_of(x, magnitude)); }

Value to_float(Value whole, int offset) {
  const Format format = format_of(from_bits(whole));
  const Value shifted = from_bits(whole | format.exponent_field(format.bias + format.fraction));
  return shifted - (std::ldexp(1.0, format.fraction) + offset);
}

Value power_of_two(Value rounded) { return from_bits(to_bits(rounded) << format_of(rounded).fraction); }

Value at_most(Value x, double limit) { return select(x > limit, limit, x); }

Value is_at_least(Value x, double least) {
  const Value first = to_bits(like(x, least));
  return to_bits(x) - first < format_of(x).exponent_mask() - first;
}

Value rough_reciprocal(Value x) {
  const Format format = format_of(x);
  // Negating the bits negates the exponent, and the offset centres the mantissa's error.
  const auto offset = static_cast<std::uint64_t>(std::ldexp(0.101, format.fraction));
  return from_bits(format.exponent_field(2 * format.bias) - offset - to_bits(x));
}

Value reciprocal(Value x) {
  // In f64 a CPU's divider works beside its multipliers, and a GPU's division takes no more steps than these would.
  if (x.type() == Type::f64) return 1 / x;
  const Value rough = rough_reciprocal(x);
  // This step cubes the error, and the next squares it.
  const Value error = fma(-x, rough, 1);
  const Value guess = fma(rough, fma(error, error, error), rough);
  return fma(guess, fma(-x, guess, 1), guess);
}

Value inverse_root(Value x) {
  const Format format = format_of(x);
  // Halving the bits halves the exponent. With this offset the error is 3.5% at most.
  const auto offset = static_cast<std::uint64_t>(std::ldexp(0.0675, format.fraction));
  Value guess = from_bits(format.exponent_field(3) / 2 * format.bias - offset - (to_bits(x) >> 1));
  // Each step cubes the error.
  for (int step = format.choose(1, 2); step > 0; --step) {
    const Value error = fma(-x * guess, guess, 1);
    guess = fma(guess * error, fma(error, 0.375, 0.5), guess);
  }
  return guess;
}

Moderator moderator(Value x) {
  const Format format = format_of(x);
  // The middle of the eighth of the exponents that `x` is in.
  const std::uint64_t eighth = format.sign_mask() >> 3;
  const Value scale = (to_bits(x) & (7 * eighth)) | (eighth / 2);
  return {from_bits(scale), from_bits(format.exponent_field(2 * format.bias) - scale)};
}

Decomposed decompose(Value x) {
  const Format format = format_of(x);
  const auto root_half = format.choose<std::uint64_t>(std::bit_cast<std::uint32_t>(std::numbers::sqrt2_v<float> / 2),
                                                      std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2));
  // The sum carries into the exponent field just where the mantissa reaches sqrt(2).
  const Value moved = to_bits(x) + (format.exponent_field(format.bias) - root_half);
  return {from_bits((moved & format.fraction_mask()) + root_half), to_float(moved >> format.fraction, format.bias)};
}

}  // namespace isobit::math::toolkit
