// The exponential and the logarithm.
#include <numbers>

#include "math/coefficients.hpp"
#include "math/elementary.hpp"
#include "math/toolkit.hpp"

namespace isobit::math {

using namespace toolkit;

// exp(x) = 2^k exp(r), where k is the integer nearest to x / log(2).
Value exp(Value x) {
  const Format format = format_of(x);
  const auto ln2 = coefficients::ln2.of(x);
  const double rounder = format.rounder() + format.bias;
  const Value rounded = fma(x, std::numbers::log2e, rounder);
  const Value k = rounded - rounder;
  const Value r = fma(k, -ln2[1], fma(k, -ln2[0], x));
  const Value mantissa = fma(fma(horner(r, coefficients::exp.of(x)), r, 1), r, 1);

  // Where 2^k is no normal float, two halves of it are, until the result is long since 0 or infinite.
  const double normal_limit = (format.bias - 1) * std::numbers::ln2;
  const auto extreme = [&] {
    const Value half = fma(k, 0.5, rounder);
    const Value scaled = mantissa * power_of_two(half) * power_of_two(rounded - (half - rounder));
    return select(abs(x) > 1.5 * normal_limit, select(x < 0, 0, like(x, infinity)), scaled);
  };
  return rarely(abs(x) > normal_limit, extreme, mantissa * power_of_two(rounded));
}

// log(x) = k log(2) + log(1 + f). The series in f is longer than one in f / (2 + f), but cheaper than that division.
Value log(Value x) {
  const Format format = format_of(x);
  const auto ln2 = coefficients::ln2.of(x);
  const Decomposed usual = decompose(x);
  const ir::Variable mantissa(usual.mantissa);
  const ir::Variable exponent(usual.exponent);

  // One unsigned comparison finds all that is not positive, normal and finite.
  const std::uint64_t least = format.exponent_field(1);
  const Value unusual = to_bits(x) - least >= format.exponent_mask() - least;
  x.builder().branch(unusual, [&] {
    const Decomposed lifted = decompose(x * std::ldexp(1.0, format.precision()));
    // A mantissa is always finite, so an exponent that is infinite or NaN becomes the result.
    const Value special = select(x == 0, -infinity, select(x < 0, not_a_number, x));
    const Value subnormal = (x > 0) & (x < infinity);
    mantissa.set(select(unusual, lifted.mantissa, usual.mantissa));
    exponent.set(select(unusual, select(subnormal, lifted.exponent - format.precision(), special), usual.exponent));
  });

  const Value f = mantissa.get() - 1;
  const Value k = exponent.get();
  const Value tail = fma(horner(f, coefficients::log.of(x)), f * f, k * ln2[1]);
  return fma(k, ln2[0], f + tail);
}

}  // namespace isobit::math
