// Statistics, sampled functions and polynomials. What starts with an underscore is public in isobit.numpy.

#include "reducer.hpp"

namespace bindings {
namespace {

using SpacingLike = std::variant<Input, double>;

ib::Spacing spacing_of(const SpacingLike& given) {
  return given.index() == 0 ? ib::Spacing(ib::Array(std::get<0>(given))) : ib::Spacing(std::get<1>(given));
}

void bind_quantiles(nb::module_& module) {
  using Several = ib::Array (*)(const ib::Array&, const std::vector<double>&, const ib::QuantileOptions&);
  const auto define = [&](const char* name, Several function, const char* meaning) {
    module.def(
        name,
        [=](const Input& x, const std::variant<double, std::vector<double>>& q, const AxesOption& axis, bool keepdims,
            std::string_view method, const std::optional<Input>& weights) {
          const auto way = named<ib::QuantileMethod>(
              "method", method,
              {"inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf", "hazen",
               "weibull", "linear", "median_unbiased", "normal_unbiased", "lower", "higher", "midpoint", "nearest"});
          const ib::QuantileOptions options{axes_of(axis), keepdims, way, array_of(weights)};
          return q.index() == 0 ? function(x, {std::get<0>(q)}, options).at(0) : function(x, std::get<1>(q), options);
        },
        "x"_a, "q"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, "method"_a = "linear",
        "weights"_a = nb::none(), Unlocked(), meaning);
  };
  define("quantile", ib::quantile, "The value below which the share `q` lies. Several shares give a new first axis.");
  define("nanquantile", ib::nanquantile, "`quantile` of the elements that are not NaN.");
}

void bind_statistics(nb::module_& module) {
  bind_reducer(module, "nansum", ib::nansum, "`sum` of the elements that are not NaN.");
  bind_reducer(module, "nanprod", ib::nanprod, "`prod` of the elements that are not NaN.");
  bind_reducer(module, "nanmin", ib::nanmin, "`min` of the elements that are not NaN.");
  bind_reducer(module, "nanmax", ib::nanmax, "`max` of the elements that are not NaN.");
  bind_reducer(module, "nanmean", ib::nanmean, "`mean` of the elements that are not NaN.");
  bind_reducer(module, "nanmedian", ib::nanmedian, "`median` of the elements that are not NaN.");
  bind_reducer(module, "nanvar", ib::nanvar, "`var` of the elements that are not NaN.");
  bind_reducer(module, "nanstd", ib::nanstd, "The square root of `nanvar`.");
  bind_reducer(module, "nanargmin", ib::nanargmin, "The position of the first least number, or -1 if all are NaN.");
  bind_reducer(module, "nanargmax", ib::nanargmax, "The position of the first greatest number, or -1 if all are NaN.");
  module.def(
      "cov",
      [](const Input& x, double correction, const std::optional<Input>& counts, const std::optional<Input>& trust) {
        return ib::cov(x, {correction, array_of(counts), array_of(trust)});
      },
      "x"_a, nb::kw_only(), "correction"_a = 1.0, "fweights"_a = nb::none(), "aweights"_a = nb::none(), Unlocked(),
      "The covariances of the rows of a matrix, whose columns are observations.");
  module.def(
      "corrcoef", [](const Input& x) { return ib::corrcoef(x); }, Unlocked(),
      "Pearson's correlation coefficients of the rows of a matrix.");
  module.def(
      "histogramdd",
      [](const Input& x, const std::vector<Input>& edges, const std::optional<Input>& weights, bool density) {
        return ib::histogramdd(x, {edges.begin(), edges.end()}, {array_of(weights), density});
      },
      "x"_a, "edges"_a, nb::kw_only(), "weights"_a = nb::none(), "density"_a = false, Unlocked(),
      "How many rows of `x` lie in each cell of a grid that has `edges` for each column.");
  module.def(
      "_histogram_bin_count",
      [](const Input& x, std::string_view rule, std::pair<double, double> range) {
        return ib::histogram_bin_count(
            x, named<ib::BinRule>("bins", rule, {"auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt"}),
            range);
      },
      Unlocked());
}

void bind_sampled(nb::module_& module) {
  module.def(
      "interp",
      [](const Input& x, const Input& xp, const Input& fp, std::optional<Number> left, std::optional<Number> right,
         std::optional<double> period) {
        return ib::interp(x, xp, fp, {left, right, period});
      },
      "x"_a, "xp"_a, "fp"_a, nb::kw_only(), "left"_a = nb::none(), "right"_a = nb::none(), "period"_a = nb::none(),
      Unlocked(), "The value at `x` of the straight lines through the samples `fp`, which lie at the ascending `xp`.");
  module.def(
      "gradient",
      [](const Input& x, int axis, const SpacingLike& spacing, int edge_order) {
        return ib::gradient(x, {axis, spacing_of(spacing), edge_order});
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "spacing"_a = 1.0, "edge_order"_a = 1, Unlocked(),
      "The slope at each sample, by central differences. To differentiate a program, use `grad`.");
  module.def(
      "trapezoid",
      [](const Input& x, int axis, const SpacingLike& spacing) {
        return ib::trapezoid(x, {axis, spacing_of(spacing)});
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "spacing"_a = 1.0, Unlocked(),
      "The area under the straight lines through the samples.");
  module.def(
      "unwrap",
      [](const Input& x, int axis, std::optional<Number> period, std::optional<double> discont) {
        return ib::unwrap(x, {axis, period ? ib::Scalar(*period) : ib::UnwrapOptions().period, discont});
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "period"_a = nb::none(), "discont"_a = nb::none(), Unlocked(),
      "`x` with whole periods, by default of 2 pi, added so that no step is longer than half of one.");
  const auto sliding = [&](const char* name, decltype(&ib::vector_convolve) function, const char* usual,
                           const char* meaning) {
    module.def(
        name,
        [=](const Input& a, const Input& b, std::string_view mode) {
          return function(a, b, named<ib::Overlap>("mode", mode, {"full", "same", "valid"}));
        },
        "x1"_a, "x2"_a, nb::kw_only(), "mode"_a = usual, Unlocked(), meaning);
  };
  sliding("vector_convolve", ib::vector_convolve, "full", "NumPy's `convolve`: the sums of `x1[k - j] * x2[j]`.");
  sliding("vector_correlate", ib::vector_correlate, "valid",
          "NumPy's `correlate`: the sums of `x1[k + j] * conj(x2[j])`.");
  module.def(
      "i0", [](const Input& x) { return ib::i0(x); }, Unlocked(),
      "The modified Bessel function of the first kind and order 0.");
  module.def(
      "sinc", [](const Input& x) { return ib::sinc(x); }, Unlocked(), "`sin(pi * x) / (pi * x)`, and 1 at 0.");
  const auto window = [&](const char* name, decltype(&ib::hanning) function, const char* meaning) {
    module.def(
        name,
        [=](std::int64_t size, DTypeOption dtype, const DeviceOption& device) {
          return function(size, {dtype, chosen(device)});
        },
        "size"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), Unlocked(), meaning);
  };
  window("bartlett", ib::bartlett, "A symmetric triangular window, with zeros at its ends.");
  window("blackman", ib::blackman, "Blackman's window of three cosines.");
  window("hamming", ib::hamming, "Hamming's window: a raised cosine whose ends are 0.08.");
  window("hanning", ib::hanning, "Hann's window: a raised cosine whose ends are 0.");
  module.def(
      "kaiser",
      [](std::int64_t size, double beta, DTypeOption dtype, const DeviceOption& device) {
        return ib::kaiser(size, beta, {dtype, chosen(device)});
      },
      "size"_a, "beta"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), Unlocked(),
      "Kaiser's window, which narrows as `beta` grows.");
}

void bind_polynomials(nb::module_& module) {
  module.def(
      "_polyval", [](const Input& p, const Input& x) { return ib::polyval(p, x); }, Unlocked());
  module.def(
      "_vander", [](const Input& x, std::int64_t columns) { return ib::vander(x, columns); }, Unlocked());
  module.def(
      "_polyfit",
      [](const Input& x, const Input& y, std::int64_t degree, std::optional<double> rtol,
         const std::optional<Input>& weights) {
        const ib::PolyfitResult fit = ib::polyfit(x, y, degree, {rtol, array_of(weights)});
        return std::tuple(fit.coefficients, fit.residuals, fit.rank, fit.singular_values, fit.covariance);
      },
      "x"_a, "y"_a, "degree"_a, "rtol"_a.none(), "weights"_a.none(), Unlocked());
  module.def(
      "_polydiv",
      [](const Input& a, const Input& b) {
        const ib::PolydivResult parts = ib::polydiv(a, b);
        return std::tuple(parts.quotient, parts.remainder);
      },
      Unlocked());
  module.def(
      "_roots", [](const Input& p) { return ib::roots(p); }, Unlocked());
  module.def(
      "_poly", [](const Input& x) { return ib::poly(x); }, Unlocked());
}

}  // namespace

void bind_numerical(nb::module_& module) {
  bind_quantiles(module);
  bind_statistics(module);
  bind_sampled(module);
  bind_polynomials(module);
  module.def(
      "kron", [](const Input& a, const Input& b) { return ib::kron(a, b); }, Unlocked(),
      "The Kronecker product: a block of the second array times each element of the first.");
  module.def(
      "lexsort",
      [](const std::vector<Input>& keys, int axis) {
        return ib::lexsort({keys.begin(), keys.end()}, {axis});
      },
      "keys"_a, nb::kw_only(), "axis"_a = -1, Unlocked(),
      "The positions that sort by the last of `keys`, and break ties by the earlier ones.");
}

}  // namespace bindings
