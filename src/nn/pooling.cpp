#include <algorithm>
#include <optional>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/reduction.hpp>

#include "nn/choices.hpp"
#include "nn/rules.hpp"
#include "nn/windows.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::nn {
namespace {

using kernels::Sweep;

Convolution checked_pooling(std::string_view function, const Array& x, const Size& size, const Pool2dOptions& options) {
  const Convolution pooling = windows_over(function, x, options.layout, size, options.stride.value_or(size), 1,
                                           options.padding, options.ceil_mode);
  for (const Sweep& sweep : {pooling.down, pooling.across}) {
    if (const int padding = std::max(sweep.before, sweep.after); padding >= sweep.size)
      fail<ValueError>("{}: the padding {} must be less than the window's side {}", function, padding, sweep.size);
  }
  if (pooling.height == 0 || pooling.width == 0)
    fail<ValueError>("{}: the images {} have no pixels", function, describe(x.shape()));
  return pooling;
}

/// With more padding at the end, if that gives another window that starts before the image ends.
Sweep rounded_up(Sweep sweep, std::int64_t extent) {
  const std::int64_t room = extent + sweep.before + sweep.after - sweep.size;
  const std::int64_t last = ceil_div(room, sweep.stride) * sweep.stride;
  if (last < extent + sweep.before) sweep.after += static_cast<int>(last - room);
  return sweep;
}

struct Pooling {
  static constexpr std::string_view name = "pool2d";
  Convolution windows;
  kernels::Fold fold;

  Array lower(const Array& x) const {
    kernels::Direct direct = usual_direct_tiles(windows, ops::machine_of(x), windows.channels_last());
    direct.fold = fold;
    return ops::call(convolve_directly(ops::machine_of(x), windows, direct), {x})[0];
  }
  Array vjp(const ops::Vjp& p) const {
    if (fold != kernels::Fold::sum) return vjp_of_pooling(windows, fold, p);
    return vjp_of_pooling(windows, fold, {p.inputs, p.y, p.g * kernels::pooling_scale(windows.taps()), p.input});
  }
  Array batch(const ops::Batched& b) const {
    Pooling all = *this;
    all.windows.batch *= b.size;
    return ops::perform(all, reshape(b[0], all.windows.input_shape()));
  }
};

Array folded(const Array& x, const Convolution& pooling, kernels::Fold fold) {
  if (x.size() == 0) return zeros(pooling.output_shape(), {pooling.sum_type(), x.device()});
  return ops::perform(Pooling{pooling, fold}, x);
}

/// A kernel visits every place of a window, so one that is mostly padding is made smaller. The same pixels are still
/// folded in the same order. If that changes the windows, the result says which of the new ones each old one is.
std::optional<Array> shrink_to_image(Sweep& sweep, std::int64_t extent, const Device& device) {
  constexpr int harmless_size = 16;
  if (sweep.size <= std::max<std::int64_t>(extent, harmless_size)) return std::nullopt;
  // Drop the places at either end that are padding in every window.
  const std::int64_t windows = sweep.places(extent);
  const auto leading = static_cast<int>(std::max<std::int64_t>(sweep.before - (windows - 1) * sweep.stride, 0));
  const auto trailing = static_cast<int>(std::max<std::int64_t>(sweep.size - sweep.before - extent, 0));
  sweep.size -= leading + trailing;
  sweep.before -= leading;
  sweep.after -= trailing;
  if (sweep.size <= extent || windows * sweep.size <= (2 * extent - 1) * extent) return std::nullopt;

  // Each window holds the image's start or its end. So does each position of a window that has the image's size.
  const Array first = arange(windows, {int64, device}) * sweep.stride - sweep.before;
  const Array which = where(first > 0, first + extent, minimum(first + sweep.size, extent)) - 1;
  sweep.size = static_cast<int>(extent);
  sweep.stride = 1;
  sweep.before = sweep.after = sweep.size - 1;
  return which;
}

/// The windows' results, and the scale that sums have.
std::pair<Array, double> pooled(const Array& x, Convolution pooling, const Pool2dOptions& options, kernels::Fold fold) {
  if (options.ceil_mode) {
    pooling.down = rounded_up(pooling.down, pooling.height);
    pooling.across = rounded_up(pooling.across, pooling.width);
  }
  const std::optional<Array> rows = shrink_to_image(pooling.down, pooling.height, x.device());
  const std::optional<Array> columns = shrink_to_image(pooling.across, pooling.width, x.device());
  Array result = folded(x, pooling, fold);
  const int row_axis = pooling.channels_last() ? 1 : 2;
  if (rows) result = take(result, *rows, {row_axis});
  return {columns ? take(result, *columns, {row_axis + 1}) : result, kernels::pooling_scale(pooling.taps())};
}

/// How many pixels count in each window along an axis.
Array counted(const Sweep& sweep, std::int64_t extent, std::int64_t places, bool with_padding, const Device& device) {
  const Array first = arange(places, {int32, device}) * sweep.stride - sweep.before;
  return with_padding ? minimum(extent + sweep.after - first, sweep.size)
                      : minimum(first + sweep.size, extent) - maximum(first, 0);
}

Axes pixel_axes(std::string_view function, const Array& x, Layout layout) {
  const int rows = channel_axis_of(function, x, layout) == 1 ? 2 : 1;
  if (x.shape(rows) == 0 || x.shape(rows + 1) == 0)
    fail<ValueError>("{}: the images {} have no pixels", function, describe(x.shape()));
  return {rows, rows + 1};
}

}  // namespace

Array max_pool2d(const Array& x, const Size& kernel_size, const Pool2dOptions& options) {
  const Convolution pooling = checked_pooling("max_pool2d", x, kernel_size, options);
  return astype(pooled(x, pooling, options, kernels::Fold::greatest).first, x.dtype());
}

Array avg_pool2d(const Array& x, const Size& kernel_size, const Pool2dOptions& options) {
  const Convolution pooling = checked_pooling("avg_pool2d", x, kernel_size, options);
  const auto [sums, scale] = pooled(x, pooling, options, kernels::Fold::sum);
  if (!options.ceil_mode && (options.count_include_pad || !pooling.is_padded()))
    return astype(sums / (static_cast<double>(pooling.taps()) * scale), x.dtype());
  const int rows = pooling.channels_last() ? 1 : 2;
  const Array counts =
      counted(pooling.down, pooling.height, sums.shape(rows), options.count_include_pad, x.device())
          .at(slice(), newaxis) *
      counted(pooling.across, pooling.width, sums.shape(rows + 1), options.count_include_pad, x.device());
  const Array divisors = astype(pooling.channels_last() ? counts.at(ellipsis, newaxis) : counts, sums.dtype()) * scale;
  return astype(sums / divisors, x.dtype());
}

Array global_max_pool2d(const Array& x, const GlobalPool2dOptions& options) {
  return max(x, {.axis = pixel_axes("global_max_pool2d", x, options.layout), .keepdims = options.keepdims});
}

Array global_avg_pool2d(const Array& x, const GlobalPool2dOptions& options) {
  return mean(x, {.axis = pixel_axes("global_avg_pool2d", x, options.layout), .keepdims = options.keepdims});
}

}  // namespace isobit::nn
