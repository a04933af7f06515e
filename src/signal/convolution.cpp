#include "signal/convolution.hpp"

#include <algorithm>

#include "algebra/common.hpp"
#include "kernels/signal/sliding.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::signal {
namespace {

using algebra::extended;
using algebra::range_of;

Shape first_sizes(const Array& x, int rank) { return {x.shape().begin(), x.shape().end() - rank}; }

Array directly(const Array& samples, const Array& weights, const Stretch& stretch) {
  const int rank = stretch.rank();
  const Shape batch = broadcast("convolve", first_sizes(samples, rank), first_sizes(weights, rank));
  kernels::Sliding sliding{{}, element_count(batch), {}, is_half(samples.dtype()) ? float32 : samples.dtype()};
  for (int i = 0; i < rank; ++i)
    sliding.axes.push_back({samples.shape(i - rank), weights.shape(i - rank), stretch.start[i], stretch.count[i]});
  Arrays inputs{samples, weights};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    sliding.is_batched[i] = element_count(first_sizes(inputs[i], rank)) > 1;
    if (sliding.is_batched[i])
      inputs[i] = ops::broadcast_to("convolve", inputs[i], extended(batch, last_sizes(inputs[i], rank)));
  }
  const Array parts = ops::call(kernels::sliding_sums(ops::machine_of(samples), sliding), inputs)[0];
  return ops::reshaped(parts.shape(0) == 1 ? parts : sum(parts, {.axis = 0, .dtype = parts.dtype()}),
                       extended(batch, stretch.count));
}

/// The terms of a direct convolution, with a narrow result counted as the vector that it takes.
double direct_cost(const Array& weights, const Stretch& stretch) {
  double terms = is_complex(weights.dtype()) ? 4 : 1;
  for (int i = 0; i < stretch.rank(); ++i) {
    const int axis = i - stretch.rank();
    terms *= static_cast<double>(std::max<std::int64_t>(stretch.count[i], axis == -1 ? 16 : 1)) *
             static_cast<double>(weights.shape(axis));
  }
  return terms;
}

struct Convolution {
  static constexpr std::string_view name = "convolve";
  Stretch stretch;
  Method method;

  Array lower(const Array& a, const Array& b) const {
    const int rank = stretch.rank();
    const bool swaps = element_count(last_sizes(a, rank)) < element_count(last_sizes(b, rank));
    const Array& samples = swaps ? b : a;
    const Array& weights = swaps ? a : b;
    Stretch within = stretch;
    std::vector<std::pair<std::int64_t, std::int64_t>> outside(a.ndim());
    for (int i = 0; i < rank; ++i) {
      auto& [before, after] = outside[a.ndim() - rank + i];
      before = std::max<std::int64_t>(0, -stretch.start[i]);
      after =
          std::max<std::int64_t>(0, stretch.start[i] + stretch.count[i] + 1 - a.shape(i - rank) - b.shape(i - rank));
      within.start[i] += before;
      within.count[i] -= before + after;
    }
    // Integers need float64's spectra, but both methods give them the same result.
    const bool has_spectra = is_floating(a.dtype()) || a.device().supports(float64);
    const bool is_direct = method == Method::automatic
                               ? direct_cost(weights, within) <= cost_by_spectra(samples, weights, within)
                               : method == Method::direct;
    if (is_direct || !has_spectra) return astype(directly(samples, weights, stretch), a.dtype());
    const Array result = astype(by_spectra(samples, weights, within), a.dtype());
    return within.count == stretch.count ? result : pad(result, outside);
  }

  Array vjp(const ops::Vjp& p) const {
    const int rank = stretch.rank();
    const Array& other = p[1 - p.input];
    Stretch back{last_sizes(other, rank), last_sizes(p.x(), rank)};
    for (int i = 0; i < rank; ++i) back.start[i] -= 1 + stretch.start[i];
    return ops::unbroadcast(convolved(p.g, flip(other, {range_of(-rank, 0)}), back, method), p.x().shape());
  }

  Array batch(const ops::Batched& b) const {
    const auto input = [&](std::size_t i) { return b.has_axis[i] ? b.inputs[i] : expand_dims(b.inputs[i], 0); };
    return convolved(input(0), input(1), stretch, method);
  }
};

void check_batch(std::string_view function, const Array& a, const Array& b, const std::vector<int>& axes) {
  for (int axis = 0; axis < a.ndim(); ++axis) {
    if (std::ranges::count(axes, axis) == 0 && a.shape(axis) != b.shape(axis) && a.shape(axis) != 1 &&
        b.shape(axis) != 1)
      fail<ValueError>("{}: {} and {} do not broadcast along axis {}, which is not among the axes", function,
                       describe(a.shape()), describe(b.shape()), axis);
  }
}

void check_overlap(std::string_view function, const Array& a, const Array& b, const std::vector<int>& axes) {
  const auto covers = [&](const Array& outer, const Array& inner) {
    return std::ranges::all_of(axes, [&](int axis) { return outer.shape(axis) >= inner.shape(axis); });
  };
  if (!covers(a, b) && !covers(b, a))
    fail<ValueError>(
        "{}: in the valid mode one array must be at least as large as the other along every axis, but they "
        "are {} and {}",
        function, describe(a.shape()), describe(b.shape()));
}

/// Of the results that the mode asks for, along each of `axes`.
Stretch stretch_of(const Array& a, const Array& b, const std::vector<int>& axes, Overlap mode) {
  Stretch stretch;
  for (const int axis : axes) {
    const std::int64_t n = a.shape(axis);
    const std::int64_t k = b.shape(axis);
    const std::int64_t full = n == 0 || k == 0 ? 0 : n + k - 1;
    const std::int64_t count = mode == Overlap::same                 ? n
                               : mode == Overlap::valid && full != 0 ? std::abs(n - k) + 1
                                                                     : full;
    stretch.start.push_back((full - count) / 2);
    stretch.count.push_back(count);
  }
  return stretch;
}

Array slid(std::string_view function, const Array& a, const Array& b, const ConvolveOptions& options, bool turned) {
  ops::check_same_device(function, node_of(a), node_of(b));
  if (a.ndim() != b.ndim())
    fail<ValueError>("{}: {} and {} must have equally many axes; use expand_dims", function, describe(a.shape()),
                     describe(b.shape()));
  std::vector<int> axes = ops::listed_axes(function, options.axes, a.shape().size());
  std::ranges::sort(axes);
  check_batch(function, a, b, axes);
  if (options.mode == Overlap::valid) check_overlap(function, a, b, axes);
  const DType dtype = promote(function, a.dtype(), b.dtype());
  const DType holding = dtype == bool_ ? int32 : ops::holding_type(dtype, a.dtype(), b.dtype());
  const Array first = ops::converted_for(function, a, holding);
  Array second = ops::converted_for(function, b, holding);
  if (turned) second = flip(ops::conjugated(second), {axes});

  // Leading axes along which `b` has one element are a batch. So is a short last one, such as that of channels.
  while (!axes.empty() && b.shape(axes.front()) == 1) axes.erase(axes.begin());
  while (!axes.empty() && b.shape(axes.back()) == 1 && a.shape(axes.back()) < 16) axes.pop_back();
  if (axes.empty()) return astype(first * second, dtype);

  const Stretch stretch = stretch_of(a, b, axes, options.mode);
  const std::vector<int> last = range_of(-stretch.rank(), 0);
  const Array result = convolved(moveaxis(first, axes, last), moveaxis(second, axes, last), stretch, options.method);
  return astype(moveaxis(result, last, axes), dtype);
}

}  // namespace

Array convolved(const Array& a, const Array& b, const Stretch& stretch, Method method) {
  const int rank = stretch.rank();
  const Shape shape = extended(broadcast("convolve", first_sizes(a, rank), first_sizes(b, rank)), stretch.count);
  check_shape("convolve", shape);
  if (a.size() == 0 || b.size() == 0) return zeros(shape, {a.dtype(), a.device()});
  return ops::perform(Convolution{stretch, method}, a, b);
}

Array convolve(const Array& a, const Array& b, const ConvolveOptions& options) {
  return slid("convolve", a, b, options, false);
}

Array correlate(const Array& a, const Array& b, const ConvolveOptions& options) {
  return slid("correlate", a, b, options, true);
}

}  // namespace isobit::signal
