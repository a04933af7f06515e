// Powers of two that are set aside, so that what is left can neither overflow nor underflow. That changes no rounding.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

/// The power of two of a float's exponent field, held to where its reciprocal is normal.
struct Magnitude {
  Value inverse;   ///< A finite float other than 0, times this, is below 4 and at least the type's epsilon.
  Value exponent;  ///< A signed integer as wide as the float.
};

/// With an `imag`, that of the greater part.
Magnitude magnitude_of(Value real, Value imag = {});

/// `x * 2^exponent`, rounded once, for an integer of any type and size.
Value ldexp(Value x, Value exponent);
/// The same for an `x` that has been multiplied by its `Magnitude::inverse`.
Value ldexp_moderate(Value x, Value exponent);

}  // namespace isobit::math
