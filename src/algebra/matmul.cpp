#include <algorithm>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/product.hpp>
#include <isobit/reduction.hpp>

#include "algebra/multiply.hpp"
#include "ops/rules/operation.hpp"

namespace isobit {
namespace {

/// `a` times `b`, laid out as `model` is. Then an optimiser walks a weight and its gradient alike.
Array product_like(const Array& model, const Array& a, const Array& b) {
  const Strides strides = ops::strided(model).strides;
  if (is_complex(a.dtype()) || strides.back() == 1 || strides.end()[-2] != 1) return matmul(a, b);
  return matrix_transpose(matmul(matrix_transpose(b), matrix_transpose(a)));
}

/// With `keeps_sums`, the product of 16-bit floats is float32.
Array product_of(const Array& a, const Array& b, bool keeps_sums);

struct Matmul {
  static constexpr std::string_view name = "matmul";
  Shape stack;  ///< The axes before those of the matrices.
  Shape shape;
  bool has_columns;
  DType result;

  Array lower(const Array& a, const Array& b) const {
    return algebra::multiplied(algebra::with_batch(a, stack), algebra::with_batch(b, stack), shape, has_columns,
                               result);
  }
  static ops::Cotangents vjp(const ops::Pullback& p) {
    return algebra::pull_back_product(p.inputs[0], p.inputs[1], p.g(0), p.wanted);
  }
  Array batch(const ops::Batched& b) const {
    const int rank = static_cast<int>(stack.size()) + 2;
    return product_of(algebra::aligned(b, 0, rank), algebra::aligned(b, 1, rank), result != b.inputs[0].dtype());
  }
};

Array product_of(const Array& a, const Array& b, bool keeps_sums) {
  ops::check_same_device("matmul", node_of(a), node_of(b));
  if (a.ndim() == 0 || b.ndim() == 0)
    fail<ValueError>("matmul: the shapes are {} and {}, but each needs an axis; use * for a scalar",
                     describe(a.shape()), describe(b.shape()));
  const DType dtype = promote("matmul", a.dtype(), b.dtype());
  if (dtype == bool_) return matmul(astype(a, int32), astype(b, int32)) != 0;
  const DType result = keeps_sums && is_half(dtype) ? float32 : dtype;
  if (const DType wide = ops::holding_type(dtype, a.dtype(), b.dtype()); wide != dtype)
    return astype(matmul(ops::converted_for("matmul", a, wide), ops::converted_for("matmul", b, wide)), result);
  const Array left = a.ndim() == 1 ? ops::reshaped(a, {1, a.size()}) : a;
  const Array right = b.ndim() == 1 ? ops::reshaped(b, {b.size(), 1}) : b;
  if (left.shape(-1) != right.shape(-2)) {
    fail<ValueError>("matmul: inner sizes differ: {} has {} columns, {} has {} rows", describe(a.shape()),
                     left.shape(-1), describe(b.shape()), right.shape(-2));
  }
  const Shape batch = algebra::common_batch("matmul", left, right);
  Shape shape = batch;
  if (a.ndim() > 1) shape.push_back(left.shape(-2));
  if (b.ndim() > 1) shape.push_back(right.shape(-1));
  check_shape("matmul", shape);
  if (element_count(shape) == 0 || left.shape(-1) == 0) return zeros(shape, {result, a.device()});
  return ops::perform(Matmul{batch, shape, b.ndim() > 1, result}, astype(left, dtype), astype(right, dtype));
}

}  // namespace

Array matmul(const Array& a, const Array& b) { return product_of(a, b, false); }

Array algebra::unrounded_product(const Array& a, const Array& b) { return product_of(a, b, true); }

ops::Cotangents algebra::pull_back_product(const Array& a, const Array& b, const Array& cotangent,
                                           const std::vector<bool>& wanted) {
  const std::int64_t columns = b.shape(-1);
  // A GPU's quickest kernels read rows in whole runs of 16 bytes. One copy with zeros appended serves both products,
  // and changes no bit.
  const bool is_padded =
      columns > 64 && (a.dtype() == float32 ? ops::machine_of(a).tensors != kernels::Machine::Tensors::none
                                            : tensor_machine("matmul", a) != nullptr);
  const auto padded = [&](const Array& x) {
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
    widths.back().second = is_padded ? -columns & (is_half(x.dtype()) ? 7 : 3) : 0;
    return pad(x, widths);
  };
  const Array g = padded(
      ops::reshaped(astype(cotangent, a.dtype()), extended(common_batch("matmul", a, b), {a.shape(-2), columns})));
  ops::Cotangents pulled(2);
  if (wanted[0]) pulled[0] = ops::unbroadcast(matmul(g, matrix_transpose(padded(b))), a.shape());
  if (!wanted[1]) return pulled;
  // One matrix for the whole batch sums over it in the product itself.
  const auto rows = [&](const Array& x) { return b.ndim() == 2 ? reshape(x, {-1, x.shape(-1)}) : x; };
  const Array whole = product_like(b, matrix_transpose(rows(a)), rows(g));
  pulled[1] = ops::unbroadcast(whole.shape(-1) == columns ? whole : whole.at(ellipsis, slice(0, columns)), b.shape());
  return pulled;
}

Array tensordot(const Array& a, const Array& b, const TensordotOptions& options) {
  ops::check_same_device("tensordot", node_of(a), node_of(b));
  if (!options.axes && (options.count < 0 || options.count > std::min(a.ndim(), b.ndim()))) {
    fail<ValueError>("tensordot: {} and {} cannot meet in {} axes", describe(a.shape()), describe(b.shape()),
                     options.count);
  }
  std::vector<int> lefts = options.axes ? options.axes->first : algebra::range_of(-options.count, 0);
  std::vector<int> rights = options.axes ? options.axes->second : algebra::range_of(0, options.count);
  lefts = ops::listed_axes("tensordot", lefts, a.shape().size());
  rights = ops::listed_axes("tensordot", rights, b.shape().size());
  const Shape met = algebra::sizes_of(a, lefts);
  if (met != algebra::sizes_of(b, rights)) {
    fail<ValueError>("tensordot: the axes that meet have the sizes {} in {}, but {} in {}", describe(met),
                     describe(a.shape()), describe(algebra::sizes_of(b, rights)), describe(b.shape()));
  }
  Shape shape;
  const auto as_matrix = [&](const Array& x, const std::vector<int>& axes) {
    const Array moved = moveaxis(x, axes, algebra::range_of(-static_cast<int>(axes.size()), 0));
    const Extents kept = Extents(moved.shape()).first(moved.shape().size() - axes.size());
    shape.insert(shape.end(), kept.begin(), kept.end());
    return ops::reshaped(moved, {element_count(kept), element_count(met)});
  };
  const Array left = as_matrix(a, lefts);
  const Array right = matrix_transpose(as_matrix(b, rights));
  check_shape("tensordot", shape);
  return ops::reshaped(matmul(left, right), shape);
}

Array vecdot(const Array& a, const Array& b, const VectorOptions& options) {
  const auto [left, right] = algebra::as_vectors("vecdot", a, b, options.axis);
  const DType dtype = promote("vecdot", a.dtype(), b.dtype());
  if (dtype == bool_) return any(left & right, {.axis = -1});
  const DType wide = ops::holding_type(is_half(dtype) ? float32 : dtype, a.dtype(), b.dtype());
  const Array terms = conj(ops::converted_for("vecdot", left, wide)) * ops::converted_for("vecdot", right, wide);
  return astype(sum(terms, {.axis = -1, .dtype = terms.dtype()}), dtype);
}

}  // namespace isobit
