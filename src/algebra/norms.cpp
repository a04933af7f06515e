// Matrix norms, diagonals and traces, which are ordinary fused expressions.
#include <cmath>

#include <isobit/linalg.hpp>

#include "algebra/common.hpp"

namespace isobit::linalg {

Array matrix_norm(const Array& x, const MatrixNormOptions& options) {
  algebra::check_matrices("matrix_norm", x);
  const Array z = algebra::as_working("matrix_norm", x);
  Array norm;
  if (const auto* named = std::get_if<MatrixNorm>(&options.ord)) {
    norm = *named == MatrixNorm::fro ? vector_norm(z, {.axis = {-2, -1}}) : sum(svdvals(z), {.axis = -1});
  } else {
    const double ord = std::get<double>(options.ord);
    if (std::abs(ord) != 1 && std::abs(ord) != 2 && !std::isinf(ord))
      fail<ValueError>("matrix_norm: the order is fro, nuc, 1, 2, infinity or one of those negated, not {}", ord);
    const Array sizes = std::abs(ord) == 2 ? svdvals(z) : sum(abs(z), {.axis = std::isinf(ord) ? -1 : -2});
    norm = algebra::extreme_size("matrix_norm", sizes, {.axis = -1}, ord > 0);
  }
  if (options.keepdims) norm = norm.at(ellipsis, newaxis, newaxis);
  return is_half(x.dtype()) ? astype(norm, x.dtype()) : norm;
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
                   maps);
}

Array trace(const Array& x, const TraceOptions& options) {
  algebra::check_matrices("trace", x);
  return sum(diagonal(x, {options.offset}), {.axis = -1, .dtype = options.dtype});
}

}  // namespace isobit::linalg
