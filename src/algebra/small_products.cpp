// The Kronecker, outer and cross products, which are ordinary fused expressions.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "algebra/common.hpp"

namespace isobit {

Array kron(const Array& a, const Array& b) {
  Shape outer;
  Shape inner;
  Shape shape;
  for (int axis = -std::max(a.ndim(), b.ndim()); axis < 0; ++axis) {
    const std::int64_t blocks = axis < -a.ndim() ? 1 : a.shape(axis);
    const std::int64_t within = axis < -b.ndim() ? 1 : b.shape(axis);
    outer.insert(outer.end(), {blocks, 1});
    inner.insert(inner.end(), {1, within});
    shape.push_back(blocks * within);
  }
  const auto times = a.dtype() == bool_ && b.dtype() == bool_ ? logical_and : multiply;
  return reshape(times(reshape(a, outer), reshape(b, inner)), shape);
}

Array linalg::outer(const Array& a, const Array& b) {
  ops::check_same_device("outer", node_of(a), node_of(b));
  if (a.ndim() != 1 || b.ndim() != 1)
    fail<ValueError>("outer: it takes two vectors, not {} and {}", describe(a.shape()), describe(b.shape()));
  return a.at(slice(), newaxis) * b;
}

Array linalg::cross(const Array& a, const Array& b, const VectorOptions& options) {
  const std::array vectors = algebra::as_vectors("cross", a, b, options.axis);
  if (vectors[0].shape(-1) != 3)
    fail<ValueError>("cross: the vectors of {} have {} elements, not 3", describe(a.shape()), vectors[0].shape(-1));
  const DType dtype = promote("cross", a.dtype(), b.dtype());
  const DType wide = ops::holding_type(is_half(dtype) ? float32 : dtype, a.dtype(), b.dtype());
  const auto turned = [&](int i, int steps) {
    return roll(ops::converted_for("cross", vectors[i], wide), -steps, {-1});
  };
  return moveaxis(astype(turned(0, 1) * turned(1, 2) - turned(0, 2) * turned(1, 1), dtype), -1, options.axis);
}

}  // namespace isobit
