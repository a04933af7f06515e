// Quantiles, covariances, and the reductions that leave NaN out.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/reduction.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// How a quantile is estimated, by NumPy's names. The first nine are the types of Hyndman and Fan.
enum class QuantileMethod : std::uint8_t {
  inverted_cdf,               ///< The least element with that share of all at or below it.
  averaged_inverted_cdf,      ///< The same, but the mean of two where the share is met exactly.
  closest_observation,        ///< The element of the nearest rank, ties to an even one.
  interpolated_inverted_cdf,  ///< Linear, with rank `k` of `n` at `k / n`.
  hazen,                      ///< Linear, with it at `(k - 1/2) / n`.
  weibull,                    ///< Linear, with it at `k / (n + 1)`.
  linear,                     ///< Linear, with it at `(k - 1) / (n - 1)`.
  median_unbiased,            ///< Linear, with it at `(k - 1/3) / (n + 1/3)`.
  normal_unbiased,            ///< Linear, with it at `(k - 3/8) / (n + 1/4)`.
  lower,                      ///< The lesser of the two elements that `linear` reads.
  higher,                     ///< The greater of them.
  midpoint,                   ///< Their mean.
  nearest,                    ///< The nearer of them.
};

/// The options of `quantile` and `nanquantile`.
struct QuantileOptions {
  Axes axis = {};                                  ///< The axes to reduce; by default all.
  Flag keepdims = false;                           ///< Whether those axes stay, with size 1.
  QuantileMethod method = QuantileMethod::linear;  ///< One that picks an element keeps the type; others give `mean`'s.
  std::optional<Array> weights = {};               ///< They broadcast to `x`. Only `inverted_cdf` takes them.
};

/// The value below which the share `q` of the elements lies. It is NaN if any element is, or there are none.
Array quantile(const Array& x, double q, const QuantileOptions& options = {});
/// As above, for several values of `q`. The results lie along a new first axis.
Array quantile(const Array& x, const std::vector<double>& q, const QuantileOptions& options = {});
/// `quantile` of the elements that are not NaN.
Array nanquantile(const Array& x, double q, const QuantileOptions& options = {});
/// As above, for several shares.
Array nanquantile(const Array& x, const std::vector<double>& q, const QuantileOptions& options = {});

/// `sum` of the elements that are not NaN.
Array nansum(const Array& x, const SumOptions& options = {});
/// `prod` of the elements that are not NaN.
Array nanprod(const Array& x, const SumOptions& options = {});
/// `min` of the elements that are not NaN. Here and below, the result is NaN if all are.
Array nanmin(const Array& x, const ReduceOptions& options = {});
/// `max` of the elements that are not NaN.
Array nanmax(const Array& x, const ReduceOptions& options = {});
/// `mean` of the elements that are not NaN.
Array nanmean(const Array& x, const MeanOptions& options = {});
/// `median` of the elements that are not NaN.
Array nanmedian(const Array& x, const ReduceOptions& options = {});
/// `var` of the elements that are not NaN. It is NaN too if there are no more than the correction.
Array nanvar(const Array& x, const VarOptions& options = {});
/// The square root of `nanvar`.
Array nanstd(const Array& x, const VarOptions& options = {});
/// The int64 position of the first least element that is not NaN, or -1 if all are.
Array nanargmin(const Array& x, const ArgReduceOptions& options = {});
/// The int64 position of the first greatest element that is not NaN, or -1 if all are.
Array nanargmax(const Array& x, const ArgReduceOptions& options = {});

/// The options of `cov`.
struct CovOptions {
  double correction = 1;               ///< Taken from the count of observations before dividing.
  std::optional<Array> fweights = {};  ///< How often each observation was made.
  std::optional<Array> aweights = {};  ///< How much each is trusted, relative to the others.
};

/// The covariances of the rows of a matrix, whose columns are observations, in the type of `mean`.
Array cov(const Array& x, const CovOptions& options = {});
/// Pearson's correlation coefficients of the rows of a matrix.
Array corrcoef(const Array& x);

/// The options of `histogramdd`.
struct HistogramddOptions {
  std::optional<Array> weights = {};  ///< What each point counts for.
  Flag density = false;               ///< Whether to scale the result so that its integral is 1.
};

/// How many rows of `points` lie in each cell of a grid that has ascending `edges` for each column, as in `histogram`.
Array histogramdd(const Array& points, const std::vector<Array>& edges, const HistogramddOptions& options = {});

/// A rule for the width of a histogram's bins, by NumPy's names, for `n` elements.
enum class BinRule : std::uint8_t {
  automatic,  ///< The narrower of `fd` and `sturges`, but at least half as wide as `sqrt`.
  fd,         ///< Freedman and Diaconis: twice the interquartile range, over the cube root of `n`.
  doane,      ///< `sturges`, with more bins for skewed data.
  scott,      ///< About 3.5 standard deviations, over the cube root of `n`.
  stone,      ///< The least squared error, as estimated by leaving one element out.
  rice,       ///< As many bins as twice the cube root of `n`.
  sturges,    ///< `log2(n) + 1` bins.
  sqrt,       ///< As many bins as the square root of `n`.
};

/// How many equal bins a rule gives `range`, for the elements of `x` that lie in it. They are read at once.
std::int64_t histogram_bin_count(const Array& x, BinRule rule, std::pair<double, double> range);

}  // namespace isobit
#pragma GCC visibility pop
