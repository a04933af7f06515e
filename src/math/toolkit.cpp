#include "math/toolkit.hpp"

#include <bit>
#include <numbers>

#include "core/check.hpp"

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

Value to_float(Value whole, int offset) {
  const Format format = format_of(from_bits(whole));
  const Value shifted = from_bits(whole | format.exponent_field(format.bias + format.fraction));
  return shifted - (std::ldexp(1.0, format.fraction) + offset);
}

Value power_of_two(Value rounded) { return from_bits(to_bits(rounded) << format_of(rounded).fraction); }

Pair two_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value b_share = sum - a;
  const Value a_error = a - (sum - b_share);
  return {sum, a_error + (b - b_share)};
}

Pair fast_two_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, (a - sum) + b};
}

Pair two_product(Value a, Value b) {
  const Value product = a * b;
  return {product, fma(a, b, -product)};
}

Pair fast_two_fma(Value a, Value b, Value c) {
  const Value sum = fma(a, b, c);
  return {sum, fma(a, b, c - sum)};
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
