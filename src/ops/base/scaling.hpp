// Arrays with powers of two set aside, for gradients whose intermediate products may leave the type's range.
#pragma once

#include <isobit/array.hpp>

namespace isobit::ops {

/// `x * 2^exponents`, rounded once. The exponents are integers that broadcast with `x`. It has a gradient by `x`.
Array ldexp(const Array& x, const Array& exponents);

/// An int64 near log2 of each element's size, and 0 for a zero, an infinity or NaN.
Array exponent_of(const Array& x);

/// Factors whose every running product along an axis is near 1, but for zeros, infinities and NaN.
struct Balanced {
  Array factors;    ///< The given ones, less
  Array exponents;  ///< these powers of two,
  Array totals;     ///< whose running sums these are.
};

Balanced balanced(const Array& x, int axis);

}  // namespace isobit::ops
