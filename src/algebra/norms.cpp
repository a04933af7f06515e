// Norms, diagonals and the small products, which are ordinary fused expressions.
#include <cmath>

#include <isobit/linalg.hpp>

#include "algebra/common.hpp"

namespace isobit::linalg {
namespace {

/// The greatest or least of some magnitudes. The greatest of none is 0.
Array extreme(std::string_view function, const Array& sizes, const ReduceOptions& options, bool greatest) {
  const Shape reduced = algebra::sizes_of(sizes, ops::listed_axes(function, options.axis, sizes.shape().size()));
  if (element_count(reduced) != 0) return greatest ? max(sizes, options) : min(sizes, options);
  if (!greatest) fail<ValueError>("{}: a negative order needs at least one element", function);
  return sum(sizes, {options.axis, options.keepdims});
}

Array as_floats(const Array& x) { return astype(x, algebra::working_type(x.dtype())); }
Array as_norm_of(const Array& x, const Array& norm) { return is_half(x.dtype()) ? astype(norm, x.dtype()) : norm; }

}  // namespace

Array vector_norm(const Array& x, const VectorNormOptions& options) {
  const double ord = options.ord;
  if (std::isnan(ord)) fail<ValueError>("vector_norm: the order is NaN");
  ops::listed_axes("vector_norm", options.axis, x.shape().size());
  const Array z = as_floats(x);
  const SumOptions along{options.axis, options.keepdims, real_type(z.dtype())};
  return as_norm_of(
      x, ord == 2   ? ops::rooted(sum(is_complex(z.dtype()) ? square(real(z)) + square(imag(z)) : square(z), along),
                                  [](const Array& it) { return sqrt(it); })
         : ord == 1 ? sum(abs(z), along)
         : ord == 0 ? astype(count_nonzero(z, {options.axis, options.keepdims}), real_type(z.dtype()))
         : std::isinf(ord) ? extreme("vector_norm", abs(z), {options.axis, options.keepdims}, ord > 0)
         : ord < 0         ? pow(sum(pow(abs(z), ord), along), 1 / ord)
                   : ops::rooted(sum(pow(abs(z), ord), along), [&](const Array& it) { return pow(it, 1 / ord); }));
}

Array matrix_norm(const Array& x, const MatrixNormOptions& options) {
  algebra::check_matrices("matrix_norm", x);
  const Array z = as_floats(x);
  Array norm;
  if (const auto* named = std::get_if<MatrixNorm>(&options.ord)) {
    norm = *named == MatrixNorm::fro ? vector_norm(z, {.axis = {-2, -1}}) : sum(svdvals(z), {.axis = -1});
  } else {
    const double ord = std::get<double>(options.ord);
    if (std::abs(ord) != 1 && std::abs(ord) != 2 && !std::isinf(ord))
      fail<ValueError>("matrix_norm: the order is fro, nuc, 1, 2, infinity or one of those negated, not {}", ord);
    const Array sizes = std::abs(ord) == 2 ? svdvals(z) : sum(abs(z), {.axis = std::isinf(ord) ? -1 : -2});
    norm = extreme("matrix_norm", sizes, {.axis = -1}, ord > 0);
  }
  return as_norm_of(x, options.keepdims ? norm.at(ellipsis, newaxis, newaxis) : norm);
}

Array diagonal(const Array& x, const DiagonalOptions& options) {
  algebra::check_matrices("diagonal", x);
  const std::int64_t offset = std::clamp(options.offset, -x.shape(-2), x.shape(-1));
  const std::int64_t row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t column = std::max<std::int64_t>(offset, 0);
  ops::AxisMaps maps = ops::identity_maps(x.shape().size());
  maps[maps.size() - 2].start = row;
  maps.back() = {.axis = x.ndim() - 2, .start = column};
  return ops::view(x, algebra::extended(algebra::batch_of(x), {std::min(x.shape(-2) - row, x.shape(-1) - column)}),
                   std::move(maps));
}

Array trace(const Array& x, const TraceOptions& options) {
  algebra::check_matrices("trace", x);
  return sum(diagonal(x, {options.offset}), {.axis = -1, .dtype = options.dtype});
}

Array outer(const Array& a, const Array& b) {
  ops::check_same_device("outer", node_of(a), node_of(b));
  if (a.ndim() != 1 || b.ndim() != 1)
    fail<ValueError>("outer: it takes two vectors, not {} and {}", describe(a.shape()), describe(b.shape()));
  return a.at(slice(), newaxis) * b;
}

Array cross(const Array& a, const Array& b, const VectorOptions& options) {
  const std::array vectors = algebra::as_vectors("cross", a, b, options.axis);
  if (vectors[0].shape(-1) != 3)
    fail<ValueError>("cross: the vectors of {} have {} elements, not 3", describe(a.shape()), vectors[0].shape(-1));
  const auto term = [&](int first, int second) {
    return roll(vectors[0], -first, {-1}) * roll(vectors[1], -second, {-1});
  };
  return moveaxis(term(1, 2) - term(2, 1), -1, options.axis);
}

}  // namespace isobit::linalg
