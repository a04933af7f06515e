// Quantiles. Each row is sorted, which puts NaN last, and a method turns a share and a count into a place in the row.
#include <cmath>

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "ops/statistics.hpp"

namespace isobit {
namespace {

enum class Nans : std::uint8_t { spread, skipped };

bool picks_an_element(QuantileMethod method) {
  using enum QuantileMethod;
  return method == inverted_cdf || method == closest_observation || method == lower || method == higher ||
         method == nearest;
}

/// Where the share `q` lies among `n` sorted elements, counted from 0. A fraction lies between two.
Array quantile_place(QuantileMethod method, const Array& n, const Array& q) {
  const auto between = [&](double alpha, double beta) { return n * q + (alpha + q * (1 - alpha - beta)) - 1; };
  Array straight = (n - 1) * q;
  switch (method) {
    case QuantileMethod::inverted_cdf: return ceil(n * q - 1);
    case QuantileMethod::averaged_inverted_cdf: return (ceil(n * q - 1) + floor(n * q)) * 0.5;
    case QuantileMethod::closest_observation: return round(n * q) - 1;
    case QuantileMethod::interpolated_inverted_cdf: return between(0, 1);
    case QuantileMethod::hazen: return between(0.5, 0.5);
    case QuantileMethod::weibull: return between(0, 0);
    case QuantileMethod::median_unbiased: return between(1.0 / 3, 1.0 / 3);
    case QuantileMethod::normal_unbiased: return between(0.375, 0.375);
    case QuantileMethod::lower: return floor(straight);
    case QuantileMethod::higher: return ceil(straight);
    case QuantileMethod::midpoint: return (floor(straight) + ceil(straight)) * 0.5;
    case QuantileMethod::nearest: return round(straight);
    case QuantileMethod::linear: break;
  }
  return straight;
}

/// The first place in each row at which the running weight is positive, and reaches the share.
Array weighted_place(const Array& sorted_weights, const Array& q) {
  const Array running = cumulative_sum(sorted_weights, {.axis = 1});
  const Array shares = expand_dims(running / running.at(slice(), slice(-1, none)), 1);
  return sum((shares < expand_dims(q, 1)) | (shares == 0), {.axis = 2, .dtype = q.dtype()});
}

/// From the nearer end, so that it is exact at both and never decreases.
Array blend_of(const Array& low, const Array& high, const Array& share) {
  const Array step = high - low;
  const Array inside = where(share < 0.5, low + step * share, high - step * (1 - share));
  return where(isfinite(step), inside, where(share == 0, low, low * (1 - share) + high * share));
}

Array quantiles_of(std::string_view function, const Array& x, const std::vector<double>& shares,
                   const QuantileOptions& options, Nans nans) {
  ops::check_ordered(function, x.dtype());
  for (const double share : shares) {
    if (std::isnan(share) || share < 0 || share > 1)
      fail<ValueError>("{}: the share {} is not between 0 and 1", function, share);
  }
  if (options.weights && options.method != QuantileMethod::inverted_cdf)
    fail<ValueError>("{}: only the method inverted_cdf takes weights", function);
  const std::vector<int> axes = ops::listed_axes(function, options.axis, x.shape().size());
  Shape shape = ops::reduced_shape(x.shape(), axes, options.keepdims);
  const std::int64_t row_count = element_count(shape);
  shape.insert(shape.begin(), std::ssize(shares));
  const DType mean_type = ops::statistics_type(x.dtype());
  if (x.size() == 0 || shares.empty()) return full(shape, NAN, {mean_type, x.device()});

  std::vector<int> last(axes.size());
  for (std::size_t i = 0; i < last.size(); ++i) last[i] = static_cast<int>(i) - static_cast<int>(last.size());
  const auto as_rows = [&](const Array& all) { return reshape(moveaxis(all, axes, last), {row_count, -1}); };
  const Array rows = as_rows(x);
  const Array sorted = sort(rows);
  const DType real = x.device().supports(float64) ? float64 : float32;
  const Array q = real == float64 ? asarray(shares, {.device = x.device()})
                                  : asarray(std::vector<float>(shares.begin(), shares.end()), {.device = x.device()});
  const Array n = nans == Nans::skipped ? astype(count_nonzero(!isnan(rows), {1, true}), real)
                                        : full({row_count, 1}, rows.shape(1), {real, x.device()});
  Array place = quantile_place(options.method, n, q);
  if (options.weights) {
    const Array weights = as_rows(ops::broadcast_to(function, astype(*options.weights, real), x.shape()));
    place = weighted_place(take_along_axis(where(isnan(rows), 0, weights), argsort(rows)), q);
  }
  place = maximum(minimum(place, n - 1), 0);
  const auto element = [&](const Array& at) {
    return take_along_axis(sorted, minimum(astype(at, int64), rows.shape(1) - 1));
  };
  Array found = element(place);
  if (!picks_an_element(options.method)) {
    const DType wide = is_half(mean_type) ? float32 : mean_type;
    found =
        astype(blend_of(astype(found, wide), astype(element(ceil(place)), wide), astype(place - floor(place), wide)),
               mean_type);
  }
  if (const Array top = sorted.at(slice(), slice(-1, none)); nans == Nans::spread && is_floating(x.dtype()))
    found = where(isnan(top), top, found);
  return reshape(matrix_transpose(found), shape);
}

}  // namespace

Array quantile(const Array& x, double q, const QuantileOptions& options) {
  return quantile(x, std::vector{q}, options).at(0);
}

Array quantile(const Array& x, const std::vector<double>& q, const QuantileOptions& options) {
  return quantiles_of("quantile", x, q, options, Nans::spread);
}

Array nanquantile(const Array& x, double q, const QuantileOptions& options) {
  return nanquantile(x, std::vector{q}, options).at(0);
}

Array nanquantile(const Array& x, const std::vector<double>& q, const QuantileOptions& options) {
  return quantiles_of("nanquantile", x, q, options, Nans::skipped);
}

Array nanmedian(const Array& x, const ReduceOptions& options) {
  return quantiles_of("nanmedian", x, {0.5}, {options.axis, options.keepdims}, Nans::skipped).at(0);
}

}  // namespace isobit
