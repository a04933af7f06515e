// Covariances and correlations.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "algebra/common.hpp"

namespace isobit {

Array cov(const Array& x, const CovOptions& options) {
  if (x.ndim() != 2) fail<ValueError>("cov: it takes a matrix, not the shape {}", describe(x.shape()));
  const DType dtype = ops::statistics_type(x.dtype());
  const Array values = ops::widened(astype(x, dtype));
  if (!options.fweights && !options.aweights) {
    const Array centred = values - mean(values, {1, true});
    const double freedom = std::max(static_cast<double>(x.shape(1)) - options.correction, 0.0);
    return astype(matmul(centred, algebra::adjoint(centred)) / freedom, dtype);
  }
  const auto weights_from = [&](const std::optional<Array>& given) {
    const CreateOptions real{real_type(values.dtype()), x.device()};
    if (!given) return ones({x.shape(1)}, real);
    if (given->shape() != Shape{x.shape(1)})
      fail<ValueError>("cov: the weights have the shape {}; give a vector of {}", describe(given->shape()), x.shape(1));
    return astype(*given, real_type(values.dtype()));
  };
  const Array trust = weights_from(options.aweights);
  const Array weights = weights_from(options.fweights) * trust;
  const Array total = sum(weights);
  const Array centred = values - sum(values * weights, {1, true}) / total;
  const Array freedom = maximum(total - options.correction * sum(weights * trust) / total, 0);
  return astype(matmul(centred, algebra::adjoint(centred * weights)) / freedom, dtype);
}

Array corrcoef(const Array& x) {
  const Array products = cov(ops::widened(x));
  const Array variances = linalg::diagonal(products);
  const Array deviations = sqrt(is_complex(x.dtype()) ? real(variances) : variances);
  const Array ratios = products / expand_dims(deviations, 1) / deviations;
  // Rounding may leave one just outside.
  if (is_complex(x.dtype())) return complex(clip(real(ratios), -1, 1), clip(imag(ratios), -1, 1));
  return astype(clip(ratios, -1, 1), ops::statistics_type(x.dtype()));
}

}  // namespace isobit
