#include "ops/histogram.hpp"

#include <algorithm>
#include <cmath>

#include <isobit/isobit.hpp>

#include "core/float_mode.hpp"
#include "kernels/order/count.hpp"
#include "ops/base/common.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {

constexpr std::int64_t most_bins = 1 << 28;

using BinFinder = std::function<kernels::BinOf(kernels::Routine&)>;

/// The int64 counts of a nonempty array.
Array counts_of(const Array& x, std::int64_t bins, const BinFinder& finder, const std::optional<Array>& table = {}) {
  // A kernel's counts have 32 bits.
  if (constexpr std::int64_t most = 1 << 30; x.size() > most) {
    const Array line = reshape(x, {-1});
    return counts_of(line.at(slice(0, most)), bins, finder, table) +
           counts_of(line.at(slice(most, none)), bins, finder, table);
  }
  const kernels::Machine& machine = ops::machine_of(x);
  kernels::Routine routine("histogram", x.size());
  count_bins(routine, machine, {1, x.size(), counting_span(machine, x.size(), bins), bins}, {finder(routine)});
  return sum(ops::call(std::move(routine), table ? std::vector{x, *table} : std::vector{x})[0], {.axis = {0, 1}});
}

/// Counts or weighs numbers from 0 to `bins`, of which the last stands for no bin.
Array tally(std::string_view function, const Array& numbers, std::int64_t bins, const std::optional<Array>& weights) {
  if (weights) {
    ops::check_same_device(function, node_of(numbers), node_of(*weights));
    if (weights->shape() != numbers.shape())
      fail<ValueError>("{}: the weights have the shape {}, not {}", function, describe(weights->shape()),
                       describe(numbers.shape()));
    const DType dtype = ops::total_type(weights->dtype());
    return add_at(zeros({bins + 1}, {dtype, numbers.device()}), {numbers}, *weights).at(slice(0, bins));
  }
  if (numbers.size() == 0) return zeros({bins}, {int64, numbers.device()});
  return counts_of(astype(numbers, int32), bins, [](kernels::Routine&) {
    return [](kernels::Scope&, const math::Element& element) { return element.real; };
  });
}

Array tally_by_search(const Array& x, const Array& edges, const std::optional<Array>& weights) {
  const std::int64_t bins = edges.size() - 1;
  const Array below = minimum(astype(searchsorted(edges, x, {Side::right}), int32) - 1, bins - 1);
  return tally("histogram", where((below >= 0) & (x <= edges.at(-1)), below, bins), bins, weights);
}

/// NumPy's `linspace`, computed in `T`.
template <class T>
std::vector<double> spaced(T low, T high, std::int64_t bins) {
  std::vector<double> edges(bins + 1, high);
  for (std::int64_t i = 0; i < bins; ++i) edges[i] = static_cast<T>(i) * ((high - low) / static_cast<T>(bins)) + low;
  return edges;
}

std::vector<double> equal_edges(const Array& x, const HistogramOptions& options, DType dtype) {
  if (options.bins < 1 || options.bins > most_bins)
    fail<ValueError>("histogram: {} bins are asked for; give 1 to 2^28", options.bins);
  auto [low, high] = options.range.value_or(std::pair(0.0, 1.0));
  if (!options.range && x.size() != 0) {
    const std::vector<double> ends = stack({min(x), max(x)}).to_vector<double>();
    std::tie(low, high) = std::pair(ends[0], ends[1]);
  }
  if (!std::isfinite(high - low) || low > high)
    fail<ValueError>("histogram: the range [{}, {}] is not finite and ascending{}", low, high,
                     options.range ? "" : "; give one");
  if (low == high) std::tie(low, high) = std::pair(low - 0.5, high + 0.5);
  std::vector<double> edges = dtype == float32 && !options.range
                                  ? spaced(static_cast<float>(low), static_cast<float>(high), options.bins)
                                  : spaced(low, high, options.bins);
  if (dtype == float32)
    std::transform(edges.begin(), edges.end(), edges.begin(), [](double edge) { return static_cast<float>(edge); });
  if (std::adjacent_find(edges.begin(), edges.end(), [](double a, double b) { return !(a < b); }) != edges.end() ||
      std::isinf(edges.back()))
    fail<ValueError>("histogram: {} has too few values in [{}, {}] for {} bins", name(dtype), low, high, options.bins);
  return edges;
}

template <class T>
bool is_linear(const std::vector<double>& edges, T width) {
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (std::fma(static_cast<T>(i), width, static_cast<T>(edges[0])) != edges[i]) return false;
  }
  return true;
}

HistogramResult in_equal_bins(const Array& x, const HistogramOptions& options) {
  const DefaultFloatMode mode;
  const bool is_whole = !is_floating(x.dtype());
  const DType dtype = x.dtype() == float64 || (is_whole && x.device().supports(float64)) ? float64 : float32;
  const std::vector<double> edges = equal_edges(x, options, dtype);
  const auto on_device = [&](const std::vector<double>& values, DType type) {
    return type == float64 ? asarray(values, {.device = x.device()})
                           : asarray(std::vector<float>(values.begin(), values.end()), {.device = x.device()});
  };
  const std::int64_t count = options.bins;
  kernels::EqualBins bins{
      count, edges.front(), edges.back(), edges.front(), (edges.back() - edges.front()) / static_cast<double>(count),
      false};
  // float32 holds small integers, and the first one at or above each edge, exactly.
  const DType working = is_whole && itemsize(x.dtype()) <= 2 ? float32 : dtype;
  const FloatInfo precision = finfo(working);
  const double reach = std::abs(bins.low) + std::abs(bins.high);
  const bool is_coarse =
      bins.width > std::max(32 * precision.eps * reach, precision.smallest_normal) && reach < precision.max / 2;
  const bool is_rounded = !holds(working, x.dtype()) && reach >= 1 / precision.eps;
  if (!is_coarse || is_rounded || x.size() == 0) {
    const Array table = on_device(edges, dtype);
    // Rounded edges may leave the least or the greatest element just outside.
    const bool is_held = is_rounded && !options.range;
    return {tally_by_search(is_held ? clip(x, edges.front(), edges.back()) : x, table, options.weights), table};
  }

  if (options.weights) {
    // The nearest edge is certain, so one comparison with it settles the bin.
    const Array table = on_device(edges, dtype);
    const Array values = astype(stop_gradient(x), dtype);
    const Array inside = (values >= bins.low) & (values <= bins.high);
    const Array nearest = astype(round(where(inside, (values - bins.origin) * (1 / bins.width), 0)), int32);
    const Array below = nearest - astype(values < ops::gather(table, {nearest}, {{.index = 0}}), int32);
    return {tally("histogram", where(inside, minimum(below, count - 1), count), count, options.weights), table};
  }
  bins.has_table =
      working == float32 ? !is_linear(edges, static_cast<float>(bins.width)) : !is_linear(edges, bins.width);
  if (is_whole) std::tie(bins.low, bins.high) = std::pair(std::ceil(bins.low), std::floor(bins.high));
  const BinFinder finder = [&](kernels::Routine& routine) { return equal_bins(routine, bins, working); };
  if (!bins.has_table) {
    const Array numbers = astype(ops::positions({count + 1}, *node_of(x).device), working);
    return {counts_of(astype(x, working), count, finder), astype(fma(numbers, bins.width, bins.origin), dtype)};
  }
  const Array table = on_device(edges, dtype);
  return {counts_of(astype(x, working), count, finder, is_whole ? astype(ceil(table), working) : table), table};
}

HistogramResult in_given_bins(const Array& x, const Array& edges, const std::optional<Array>& weights) {
  ops::check_same_device("histogram", node_of(x), node_of(edges));
  if (edges.ndim() != 1 || edges.size() < 2 || edges.size() > most_bins + 1 || is_complex(edges.dtype()))
    fail<ValueError>("histogram: the edges are {}{}; give a real vector of 2 to 2^28 + 1", name(edges.dtype()),
                     describe(edges.shape()));
  if (!all(edges.at(slice(1, none)) >= edges.at(slice(none, -1))).item<bool>())
    fail<ValueError>("histogram: the edges must ascend");
  return {tally_by_search(x, edges, weights), edges};
}

}  // namespace

Array ops::count_numbers(const Array& numbers, std::int64_t bins) { return tally("bincount", numbers, bins, {}); }

HistogramResult histogram(const Array& x, const HistogramOptions& options) {
  ops::check_ordered("histogram", x.dtype());
  HistogramResult result =
      options.edges ? in_given_bins(x, *options.edges, options.weights) : in_equal_bins(x, options);
  if (!options.edges && !options.range && x.size() != 0 && ops::Tape::carries_gradient(x)) {
    // The edges were read to the host, but they move with the least and the greatest element.
    const Array shares = linspace(0, 1, result.edges.size(), {.dtype = result.edges.dtype(), .device = x.device()});
    const auto movement = [](const Array& end) { return end - stop_gradient(end); };
    result.edges = result.edges + ((1 - shares) * movement(min(x)) + shares * movement(max(x)));
  }
  if (!options.density) return result;
  const Array counts = ops::widened(result.counts);
  // The widths of integer edges fit in uint64, whatever their type.
  const Array edges = is_floating(result.edges.dtype()) ? ops::widened(result.edges) : astype(result.edges, uint64);
  result.counts = counts / diff(edges) / sum(counts);
  return result;
}

Array bincount(const Array& x, const BincountOptions& options) {
  if (is_floating(x.dtype())) fail<TypeError>("bincount: it takes integers, not {}; use histogram", name(x.dtype()));
  if (x.ndim() != 1) fail<ValueError>("bincount: it takes a vector, not the shape {}", describe(x.shape()));
  const std::vector<double> ends = x.size() == 0 ? std::vector{0.0, -1.0} : stack({min(x), max(x)}).to_vector<double>();
  if (ends[0] < 0 || options.minlength < 0)
    fail<ValueError>("bincount: {} is negative", ends[0] < 0 ? fmt::format("the element {}", ends[0]) : "minlength");
  const double bins = std::max(ends[1] + 1, static_cast<double>(options.minlength));
  if (bins > most_bins) fail<ValueError>("bincount: {} bins are more than 2^28; use unique_counts", bins);
  return tally("bincount", astype(x, int32), static_cast<std::int64_t>(bins), options.weights);
}

}  // namespace isobit
