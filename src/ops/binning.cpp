// Histograms of several dimensions, and the rules that choose a histogram's bins.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit {
namespace {

/// Stone's rule tries every count of bins up to the root of the number of elements, and at least up to 100.
double least_error_width(const Array& x, double spread, std::pair<double, double> range) {
  const auto n = static_cast<double>(x.size());
  std::vector<Array> errors;
  for (std::int64_t bins = 1; bins <= std::max<std::int64_t>(100, std::llround(std::floor(std::sqrt(n)))); ++bins) {
    const Array shares = astype(histogram(x, {bins, range}).counts, x.dtype()) / n;
    errors.push_back((2 - (n + 1) * sum(square(shares))) / (spread / static_cast<double>(bins)));
  }
  return spread / (argmin(stack(errors)).item<double>() + 1);
}

/// 0 where the rule has nothing to go by. Roots and logarithms are arrays', so that no host's library decides.
double bin_width(const Array& x, BinRule rule, std::pair<double, double> range) {
  const Array n = full({}, x.size(), {x.dtype(), x.device()});
  const Array spread = max(x) - min(x);
  switch (rule) {
    case BinRule::sqrt: return (spread / sqrt(n)).item<double>();
    case BinRule::sturges: return (spread / (log2(n) + 1)).item<double>();
    case BinRule::rice: return (spread / (2 * pow(n, 1.0 / 3))).item<double>();
    case BinRule::scott: return (pow(24 / std::numbers::inv_sqrtpi / n, 1.0 / 3) * isobit::std(x)).item<double>();
    case BinRule::fd: return (2 * diff(quantile(x, std::vector{0.25, 0.75})) * pow(n, -1.0 / 3)).item<double>();
    case BinRule::stone: return spread.item<double>() == 0 ? 0 : least_error_width(x, spread.item<double>(), range);
    case BinRule::doane: {
      if (x.size() <= 2 || spread.item<double>() == 0) return 0;
      const Array skew = mean(pow((x - mean(x)) / isobit::std(x), 3));
      const Array chance_skew = sqrt(6 * (n - 2) / ((n + 1) * (n + 3)));
      return (spread / (1 + log2(n) + log2(1 + abs(skew) / chance_skew))).item<double>();
    }
    case BinRule::automatic: break;
  }
  return std::min(std::max(bin_width(x, BinRule::fd, range), bin_width(x, BinRule::sqrt, range) / 2),
                  bin_width(x, BinRule::sturges, range));
}

}  // namespace

std::int64_t histogram_bin_count(const Array& x, BinRule rule, std::pair<double, double> range) {
  ops::check_ordered("histogram_bin_count", x.dtype());
  const auto [low, high] = range;
  if (!std::isfinite(high - low) || low > high)
    fail<ValueError>("histogram_bin_count: the range [{}, {}] is not finite and ascending", low, high);
  const Array inside = x.at((x >= low) & (x <= high));
  if (inside.size() == 0 || low == high) return 1;
  const double width = bin_width(astype(inside, x.device().supports(float64) ? float64 : float32), rule, range);
  if (width == 0) return 1;
  const double count = std::ceil((high - low) / (is_floating(x.dtype()) ? width : std::max(width, 1.0)));
  return static_cast<std::int64_t>(std::clamp(count, 1.0, 0x1p62));
}

Array histogramdd(const Array& points, const std::vector<Array>& edges, const HistogramddOptions& options) {
  if (points.ndim() != 2 || points.shape(1) != std::ssize(edges) || edges.empty())
    fail<ValueError>("histogramdd: the points have the shape {}, and there are {} vectors of edges; give one a column",
                     describe(points.shape()), edges.size());
  Shape shape;
  Array cell = zeros({points.shape(0)}, {int64, points.device()});
  Array is_inside = ones_like(cell, {bool_});
  for (const Array& line : edges) {
    if (line.ndim() != 1 || line.size() < 2 || !all(line.at(slice(1, none)) >= line.at(slice(none, -1))).item<bool>())
      fail<ValueError>("histogramdd: the edges of column {} must be an ascending vector of two or more", shape.size());
    const Array column = points.at(slice(), shape.size());
    shape.push_back(line.size() - 1);
    cell = cell * shape.back() + minimum(searchsorted(line, column, {Side::right}), shape.back()) - 1;
    is_inside = is_inside & (column >= line.at(0)) & (column <= line.at(-1));
  }
  check_shape("histogramdd", shape);
  const std::int64_t cells = element_count(shape);
  Array counts =
      reshape(bincount(where(is_inside, cell, cells), {options.weights, cells + 1}).at(slice(0, cells)), shape);
  if (!options.density) return counts;
  counts = astype(counts, ops::statistics_type(counts.dtype()));
  const Array total = sum(counts);
  for (std::size_t axis = 0; axis < edges.size(); ++axis) {
    Shape along(edges.size() - axis, 1);
    along[0] = -1;
    counts = counts / reshape(diff(astype(edges[axis], ops::statistics_type(edges[axis].dtype()))), along);
  }
  return counts / total;
}

}  // namespace isobit
