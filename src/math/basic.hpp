// The simple real functions, for every lane type that they make sense for, with nothing left undefined.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

/// NaN is passed on, and -0 is below +0.
Value minimum(Value a, Value b);
Value maximum(Value a, Value b);

Value magnitude(Value x);
Value sign(Value x);
Value signbit(Value x);
Value copysign(Value a, Value b);
Value isnan(Value x);
Value isinf(Value x);

/// A count that is negative or not below the width shifts everything out.
Value shift_left(Value x, Value count);
Value shift_right(Value x, Value count);

}  // namespace isobit::math
