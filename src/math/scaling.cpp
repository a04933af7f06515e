#include "math/scaling.hpp"

#include "math/toolkit.hpp"

namespace isobit::math {

using namespace toolkit;

Magnitude magnitude_of(Value real, Value imag) {
  const Format format = format_of(real);
  const auto field_of = [&](Value x) { return bitcast(x, signed_type(format.type)) & format.exponent_mask(); };
  const Value field = min(imag.present() ? max(field_of(real), field_of(imag)) : field_of(real),
                          format.exponent_field(2 * format.bias - 1));
  return {from_bits(format.exponent_field(2 * format.bias) - field),
          bitcast(to_bits(field) >> format.fraction, field.type()) - format.bias};
}

Value ldexp_moderate(Value x, Value exponent) {
  const Format format = format_of(x);
  const int limit = 2 * (format.bias - 1);
  const Value biased = convert(max(min(exponent, limit), -limit) + 2 * format.bias, unsigned_type(format.type));
  // The first factor leaves it normal, unless the result is 0 anyway.
  return x * from_bits((biased >> 1) << format.fraction) * from_bits((biased - (biased >> 1)) << format.fraction);
}

Value ldexp(Value x, Value exponent) {
  const Magnitude own = magnitude_of(x);
  const int limit = 4 * format_of(x).bias;
  return ldexp_moderate(x * own.inverse,
                        convert(max(min(exponent, limit), -limit), own.exponent.type()) + own.exponent);
}

}  // namespace isobit::math
