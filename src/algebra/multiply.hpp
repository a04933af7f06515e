// From a product to its kernels.
#pragma once

#include "algebra/common.hpp"
#include "kernels/product/product.hpp"

namespace isobit::algebra {

/// Of nonempty stacks of matrices with one type and one batch. `shape` may leave out the rows or the columns if there
/// is only one.
Array multiplied(const Array& a, const Array& b, const Shape& shape, bool has_columns, DType result);

/// Calls a routine from `kernels::tile_product`, and adds its parts up if it has some.
Array total_of(kernels::Routine routine, const std::vector<Array>& inputs, DType dtype, const Shape& shape);

/// The rows of a stack of matrices, each with zeros up to a multiple of 16 bytes. A batch that repeats them is not
/// stored.
ops::Strided padded_lines(const Array& x);

/// The machine whose matrix instruction multiplies `x` under the current numerics; null for any but 16-bit floats.
const kernels::Machine* tensor_machine(std::string_view function, const Array& x);

/// What `explain` says that the bits from there depend on.
std::string tensor_variation(const kernels::Machine& machine);

}  // namespace isobit::algebra
