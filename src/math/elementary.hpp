// The real elementary functions, for f32 and f64. Each is within 1 ULP of the exact value, has the special values of
// C's Annex F, and is written from IEEE arithmetic and bit operations alone, so it has the same bits on every device.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

Value exp(Value x);
Value log(Value x);
Value sin(Value x);
Value cos(Value x);
Value erf(Value x);
Value erfc(Value x);

/// The square root of `a * a + b * b`, with no overflow or underflow on the way.
Value hypot(Value a, Value b);

}  // namespace isobit::math
