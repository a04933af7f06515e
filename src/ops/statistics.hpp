#pragma once

#include <vector>

#include <isobit/array.hpp>

namespace isobit::ops {

/// All but `values` keep the reduced axes, with size 1. No step leaves the type's range unless its result does.
struct Standardized {
  Array values;     ///< `(x - mean) / deviation`, and 0 where all the elements are equal.
  Array deviation;  ///< `sqrt(variance + eps)`
  Array mean;       ///< It has no gradient,
  Array variance;   ///< and nor has this.
};

/// Of float32 or float64 along `axes`, which are not negative. The variance is the squares' sum over `divisor`.
Standardized standardized(const Array& x, const std::vector<int>& axes, double eps, double divisor);

/// The values alone, where the divisor is the count.
Array standardized_values(const Array& x, const std::vector<int>& axes, double eps);

/// `axes` of an array that has gained a leading one.
inline std::vector<int> after_batch(std::vector<int> axes) {
  for (int& axis : axes) ++axis;
  return axes;
}

/// `shape` with size 1 along `axes`, or unless `keepdims` without them.
Shape reduced_shape(const Shape& shape, const std::vector<int>& axes, bool keepdims);

/// A float32 or float64 `x` over the root of `eps` plus its mean square along the last axis, with no overflow.
Array over_root_mean_square(const Array& x, double eps);

}  // namespace isobit::ops
