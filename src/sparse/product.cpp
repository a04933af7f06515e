#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/rules/operation.hpp"
#include "sparse/pattern.hpp"

namespace isobit::sparse {
namespace {

/// A matrix's data and `x`, of one type. `x` may have any axes after its first.
struct SparseProduct {
  static constexpr std::string_view name = "sparse product";
  std::shared_ptr<const Pattern> pattern;

  Array lower(const Array& data, const Array& x) const {
    const DType dtype = is_half(x.dtype()) ? float32 : x.dtype();
    // The identity of a sum is -0, but an empty row gives +0.
    return astype(
        ops::fold_segments(kernels::Reduction::sum, dtype, {x, pattern->indices, data}, pattern->segments) + 0,
        x.dtype());
  }

  Array vjp(const ops::Vjp& p) const {
    if (p.input == 1) {
      const CsrArray turned = transpose(Pattern::filled(pattern, p[0]));
      return ops::perform(SparseProduct{Pattern::of(turned)}, turned.data(), p.g);
    }
    const Array terms = picked(ops::widened(p.g), pattern->rows()) * picked(p[1], pattern->indices);
    return astype(isobit::sum(reshape(terms, {terms.shape(0), -1}), {.axis = 1}), p[0].dtype());
  }

  Array batch(const ops::Batched& b) const {
    if (b.size == 0) {
      Shape shape = b[1].shape();
      shape[1] = pattern->shape[0];
      return zeros(shape, {b[1].dtype(), b[1].device()});
    }
    const Array x = moveaxis(b[1], 0, -1);
    if (!b.has_axis[0]) return moveaxis(ops::perform(*this, b.inputs[0], x), -1, 0);
    Shape spread(x.ndim(), 1);
    spread.front() = -1;
    spread.back() = b.size;
    const Array terms = reshape(moveaxis(ops::widened(b[0]), 0, -1), spread) * picked(x, pattern->indices);
    return moveaxis(astype(segment_sum(terms, pattern->rows(), {pattern->shape[0], true}), x.dtype()), -1, 0);
  }
};

void check_inner_sizes(std::int64_t left, std::int64_t right, const std::string& a, const std::string& b) {
  if (left != right)
    fail<ValueError>("matmul: inner sizes differ: {} has {} columns, {} has {} rows", a, left, b, right);
}

void check_vector_or_matrix(const Array& x) {
  if (x.ndim() != 1 && x.ndim() != 2)
    fail<ValueError>("matmul: a sparse matrix takes a vector or a matrix, not the shape {}; use vmap",
                     describe(x.shape()));
}

/// `x` in the type in which a product with `other` rounds neither of them first.
Array as_factor(const Array& x, const Array& other) {
  const DType dtype = promote("matmul", x.dtype(), other.dtype());
  return ops::converted_for("matmul", x, dtype == bool_ ? int64 : ops::holding_type(dtype, x.dtype(), other.dtype()));
}

}  // namespace

Array matmul(const CsrArray& a, const Array& x) {
  ops::check_same_device("matmul", node_of(a.data()), node_of(x));
  check_vector_or_matrix(x);
  if (x.shape(0) != a.shape()[1]) check_inner_sizes(a.shape()[1], x.shape(0), shape_text(a), describe(x.shape()));
  const DType dtype = promote("matmul", a.data().dtype(), x.dtype());
  if (a.nnz() == 0 || x.size() == 0) {
    Shape shape = x.shape();
    shape[0] = a.shape()[0];
    return zeros(shape, {dtype, x.device()});
  }
  return astype(ops::perform(SparseProduct{Pattern::of(a)}, as_factor(a.data(), x), as_factor(x, a.data())), dtype);
}

Array matmul(const Array& x, const CsrArray& a) {
  check_vector_or_matrix(x);
  check_inner_sizes(x.shape(-1), a.shape()[0], describe(x.shape()), shape_text(a));
  return isobit::transpose(matmul(transpose(a), isobit::transpose(x)));
}

CsrArray matmul(const CsrArray& a, const CsrArray& b) {
  ops::check_same_device("matmul", node_of(a.data()), node_of(b.data()));
  check_inner_sizes(a.shape()[1], b.shape()[0], shape_text(a), shape_text(b));
  // Each entry of `a` has a term for each entry of one row of `b`.
  const Array stops = picked(b.indptr(), a.indices() + 1);
  const Array counts = stops - picked(b.indptr(), a.indices());
  const Array left = repeat(arange(a.nnz(), {int64, stops.device()}), counts);
  const Array right = arange(left.size(), {int64, left.device()}) + picked(stops - cumulative_sum(counts), left);
  const Array terms = picked(ops::widened(as_factor(a.data(), b.data())), left) *
                      picked(ops::widened(as_factor(b.data(), a.data())), right);
  const CsrArray product =
      from_coordinates(terms, picked(a.row_indices(), left), picked(b.indices(), right), {a.shape()[0], b.shape()[1]});
  return product.with_data(astype(product.data(), promote("matmul", a.data().dtype(), b.data().dtype())));
}

}  // namespace isobit::sparse
