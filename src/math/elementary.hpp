// The real elementary functions, for f32 and f64. Each is within 1 ULP of the exact value, has the special values of
// C's Annex F, and is written from IEEE arithmetic and bit operations alone, so it has the same bits on every device.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

Value exp(Value x);
Value exp2(Value x);
/// `exp2` of an `x` up to 0, to a few ULP where the result is normal. NaN gives 0. It needs no branch.
Value decay(Value x);
struct WeightOptions {
  bool orders_floats = false;  ///< As the machine does. It changes no bit.
  bool is_rough = false;       ///< The result will be rounded to 16 bits.
};
/// `exp` of an `x` up to 0 in the same way, but NaN is passed on. It is 0 where that would be far below the normal
/// range.
Value weight_of(Value x, const WeightOptions& options = {});
Value expm1(Value x);
Value sigmoid(Value x);

Value log(Value x);
Value log2(Value x);
Value log10(Value x);
Value log1p(Value x);
/// A result below 1 in size is within one ULP of 1.
Value logaddexp(Value a, Value b);

/// Of integers too, which wrap. A negative power of one is the exact value rounded towards zero, and 0 for a base of 0.
Value pow(Value a, Value b);

Value rsqrt(Value x);
Value cbrt(Value x);
/// The square root of `a * a + b * b`, with no overflow or underflow on the way.
Value hypot(Value a, Value b);

Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

Value erf(Value x);
Value erfc(Value x);
/// Of a negative `x`, a result below 1 in size is within one ULP of 1.
Value lgamma(Value x);
Value tgamma(Value x);

}  // namespace isobit::math
