// Stacks of matrices, and the checks that the functions on them share.
#pragma once

#include <array>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/reduction.hpp>

#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::algebra {

/// `first`, `first + 1`, and so on below `end`.
std::vector<int> range_of(int first, int end);
Shape sizes_of(const Array& x, const std::vector<int>& axes);

/// The axes before the last two.
inline Shape batch_of(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }
inline Shape extended(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}
/// The batch that both broadcast to, or a ValueError.
Shape common_batch(std::string_view function, const Array& a, const Array& b);
Array with_batch(const Array& x, const Shape& batch);
/// Input `i` of a batch, so that it broadcasts with others that had up to `rank` axes before they were batched.
Array aligned(const ops::Batched& batch, std::size_t i, int rank);
/// A stack of identities like `x`.
Array identities(const Array& x, std::int64_t side);

using ops::widened;
/// The type that factorisations and transforms of `dtype` work in.
constexpr DType working_type(DType dtype) { return is_half(dtype) ? float32 : ops::statistics_type(dtype); }
inline Array as_working(std::string_view function, const Array& x) {
  return ops::converted_for(function, x, working_type(x.dtype()));
}
inline Array adjoint(const Array& x) { return matrix_transpose(ops::conjugated(x)); }

/// The greatest or least of some magnitudes. The greatest of none is 0.
Array extreme_size(std::string_view function, const Array& sizes, const ReduceOptions& options, bool greatest);

/// Throw a ValueError unless `x` is a stack of matrices, or of square ones.
void check_matrices(std::string_view function, const Array& x);
void check_square(std::string_view function, const Array& x);

/// `a` and `b` with their vectors, which are equally long, along the last axis.
std::array<Array, 2> as_vectors(std::string_view function, const Array& a, const Array& b, int axis);

/// A system's two sides in one working type, with a vector `b` as a column.
std::array<Array, 2> as_system(std::string_view function, const Array& a, const Array& b);

/// `x`, which cannot be read if a matrix has a verdict other than 0. `problem` completes a sentence about that matrix,
/// and may have a place for the verdict less one.
Array checked(std::string_view function, const Array& x, const Array& verdicts, const char* problem);

/// `matmul`, but float32 for 16-bit floats, so that what is added to it is rounded with it.
Array unrounded_product(const Array& a, const Array& b);
/// The cotangents of a product's factors, which are stacks of matrices. The product's may lack the axis of a vector.
ops::Cotangents pull_back_product(const Array& a, const Array& b, const Array& cotangent,
                                  const std::vector<bool>& wanted);

}  // namespace isobit::algebra
