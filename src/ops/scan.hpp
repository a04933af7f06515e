#pragma once

#include <isobit/array.hpp>

#include "kernels/fused/signature.hpp"

namespace isobit::ops {

/// The row-major positions at which `mask` is true, in order, in the type of `positions`. It evaluates the mask.
Array true_positions(const Array& mask);

/// What a sum, a product, a minimum or a maximum of nothing is.
Scalar of_no_elements(kernels::Reduction reduction, DType dtype);

/// A scan along `axis` that starts again wherever a key differs from the one before it.
Array scanned_by_key(std::string_view function, kernels::Reduction reduction, const Array& x, const Array& keys,
                     int axis, bool is_exclusive);

}  // namespace isobit::ops
