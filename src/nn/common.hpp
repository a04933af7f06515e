// What the layers share. 16-bit floats are widened for them, and rounded once.
#pragma once

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit::nn {

template <class Formula>
Array in_wide(std::string_view function, const Array& x, Formula formula) {
  ops::check_floats(function, x);
  return astype(formula(ops::widened(x)), x.dtype());
}

/// A vector with one number for each channel, shaped to broadcast.
inline Array by_channel(std::string_view function, std::string_view role, const Array& values, const Array& x,
                        int axis) {
  if (values.shape() != Shape{x.shape(axis)})
    fail<ValueError>("{}: the shape of the {} is {}, but must be ({},) for {}", function, role,
                     describe(values.shape()), x.shape(axis), describe(x.shape()));
  Shape shape(x.ndim() - axis, 1);
  shape[0] = x.shape(axis);
  return ops::reshaped(values, shape);
}

/// An index may count from the end, but a negative label or token is a mistake.
inline Array from_start(std::string_view function, const Array& indices, std::int64_t extent) {
  return ops::checked(function, indices, extent, is_signed_integer(indices.dtype()));
}

}  // namespace isobit::nn
