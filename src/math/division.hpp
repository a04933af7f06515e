// Division with a remainder, for every integer and float type. An integer divided by zero gives 0, and nothing traps.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

/// The exact remainder with the sign of `a`, as C's `fmod` and `%`.
Value fmod(Value a, Value b);

/// The remainder with the sign of `b`, as Python's `%`.
Value remainder(Value a, Value b);

/// Of floats: the exact remainder for the nearest quotient, as C's `remainder`.
Value ieee_remainder(Value a, Value b);

/// The quotient rounded down, as NumPy's `//`.
Value floor_divide(Value a, Value b);

}  // namespace isobit::math
