#include "algebra/common.hpp"
#include "nn/common.hpp"
#include "ops/statistics.hpp"

namespace isobit::nn {
namespace {

using ops::check_floats;
using ops::widened;

template <class Options>
Array weighted(std::string_view function, Array y, int axis, const Options& options) {
  if (options.weight) y = y * by_channel(function, "weight", *options.weight, y, axis);
  return options.bias ? y + by_channel(function, "bias", *options.bias, y, axis) : y;
}

void check_eps(std::string_view function, double eps) {
  if (!(eps >= 0)) fail<ValueError>("{}: eps is {}, but must not be negative", function, eps);
}

int channel_axis_in(std::string_view function, const Array& x, Layout layout) {
  if (x.ndim() < 2)
    fail<ValueError>("{}: the shape {} must have an axis for the batch and one for the channels", function,
                     describe(x.shape()));
  return layout == Layout::nchw ? 1 : x.ndim() - 1;
}

}  // namespace

Array layer_norm(const Array& x, const LayerNormOptions& options) {
  const int axis = normalize_axis("layer_norm", -1, x.shape().size());
  check_eps("layer_norm", options.eps);
  return in_wide("layer_norm", x, [&](const Array& wide) {
    return weighted("layer_norm", ops::standardized_values(wide, {axis}, options.eps), axis, options);
  });
}

Array rms_norm(const Array& x, const RmsNormOptions& options) {
  const int axis = normalize_axis("rms_norm", -1, x.shape().size());
  check_eps("rms_norm", options.eps.value_or(0));
  return in_wide("rms_norm", x, [&](const Array& wide) {
    const Array y = ops::over_root_mean_square(wide, options.eps.value_or(finfo(wide.dtype()).eps));
    return options.weight ? y * by_channel("rms_norm", "weight", *options.weight, y, axis) : y;
  });
}

Array group_norm(const Array& x, std::int64_t groups, const GroupNormOptions& options) {
  const int axis = channel_axis_in("group_norm", x, options.layout);
  if (groups < 1 || x.shape(axis) % groups != 0)
    fail<ValueError>("group_norm: {} groups do not divide the {} channels of {}", groups, x.shape(axis),
                     describe(x.shape()));
  check_eps("group_norm", options.eps);
  return in_wide("group_norm", x, [&](const Array& wide) {
    const Array first = moveaxis(wide, axis, 1);
    const Array rows = reshape(first, {x.shape(0), groups, element_count(Extents(x.shape()).subspan(1)) / groups});
    const Array y = reshape(ops::standardized_values(rows, {2}, options.eps), first.shape());
    return weighted("group_norm", moveaxis(y, 1, axis), axis, options);
  });
}

BatchNormResult batch_norm(const Array& x, const Array& running_mean, const Array& running_var,
                           const BatchNormOptions& options) {
  constexpr std::string_view function = "batch_norm";
  check_floats(function, x);
  const int axis = channel_axis_in(function, x, options.layout);
  const std::array known{widened(by_channel(function, "running mean", running_mean, x, axis)),
                         widened(by_channel(function, "running variance", running_var, x, axis))};
  check_eps(function, options.eps);
  const auto finished = [&](const Array& y) { return astype(weighted(function, y, axis, options), x.dtype()); };
  if (!options.training) {
    // Halved, as a distance from the mean may overflow.
    return {finished((0.5 * widened(x) - 0.5 * known[0]) * (2 * rsqrt(known[1] + options.eps))), running_mean,
            running_var};
  }

  const std::int64_t count = x.size() / std::max<std::int64_t>(x.shape(axis), 1);
  if (count < 2)
    fail<ValueError>("{}: training needs two values of each channel, and {} has {}", function, describe(x.shape()),
                     count);
  std::vector<int> others = algebra::range_of(0, x.ndim());
  std::erase(others, axis);
  const ops::Standardized batch = ops::standardized(widened(x), others, options.eps, static_cast<double>(count));
  const auto moved = [&](const Array& running, const Array& own) {
    const Array wide = widened(running);
    return stop_gradient(astype((1 - options.momentum) * wide + options.momentum * reshape(own, {-1}), wide.dtype()));
  };
  return {finished(batch.values), moved(running_mean, batch.mean),
          moved(running_var, batch.variance * (static_cast<double>(count) / static_cast<double>(count - 1)))};
}

}  // namespace isobit::nn
