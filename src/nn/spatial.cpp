#include "nn/spatial.hpp"

#include <numeric>

#include <isobit/isobit.hpp>

#include "nn/rules.hpp"
#include "nn/windows.hpp"
#include "ops/base/common.hpp"

namespace isobit::nn {
namespace {

using ops::along;

/// `x` with `axis` and the next as one.
Array merged(const Array& x, int axis) {
  Shape shape = x.shape();
  shape[axis] *= shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  return reshape(x, shape);
}

/// `x` with `axis` as two, of which the second has `inner` elements.
Array split_axis(const Array& x, int axis, std::int64_t inner) {
  Shape shape = x.shape();
  shape[axis] /= inner;
  shape.insert(shape.begin() + axis + 1, inner);
  return reshape(x, shape);
}

/// The positions from `first` to below `end` of an axis, with zeros where `x` has none.
Array framed(const Array& x, int axis, std::int64_t first, std::int64_t end) {
  const std::int64_t low = std::clamp<std::int64_t>(first, 0, x.shape(axis));
  const std::int64_t high = std::clamp(end, low, x.shape(axis));
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  widths[axis].first = std::clamp<std::int64_t>(-first, 0, end - first);
  widths[axis].second = end - first - widths[axis].first - (high - low);
  return pad(high - low == x.shape(axis) ? x : along(x, axis, slice(low, high)), widths);
}

std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a >= 0 ? a / b : -ceil_div(-a, b); }

/// Along an axis of a transposed convolution, the weights that lie `period` apart meet in the same results. Each such
/// set is a phase: a plain convolution, whose result `i` is the result `stride * i + dilation * phase` of the whole.
struct Phases {
  Phases(const Stepping& given, std::int64_t extent, std::int64_t window)
      : step(given),
        period(step.stride / std::gcd(step.stride, step.dilation)),
        count(std::min(period, window)),
        length((extent - 1) * step.stride + (window - 1) * step.dilation + 1 - step.before - step.after),
        first(floor_div(step.before - (count - 1) * step.dilation + step.stride - 1, step.stride)),
        places(floor_div(step.before + length - 1, step.stride) + 1 - first) {}

  /// `y` has, along `axis`, each place's phases in turn.
  Array in_order(const Array& y, int axis) const {
    const std::int64_t start = step.before - first * step.stride;
    if (count == step.stride && (count == 1 || step.dilation == 1)) return framed(y, axis, start, start + length);
    std::vector<std::int64_t> sources(length, y.shape(axis));
    for (std::int64_t i = 0; i < y.shape(axis); ++i) {
      const std::int64_t place = i / count * step.stride + i % count * step.dilation - start;
      if (place >= 0 && place < length) sources[place] = i;
    }
    const Array indices = asarray(sources, {.device = y.device()});
    Shape shape = y.shape();
    shape[axis] = length;
    ops::AxisMaps maps = ops::identity_maps(shape.size());
    maps[axis] = {.index = 0};
    return ops::gather(framed(y, axis, 0, y.shape(axis) + 1), {ops::view(indices, shape, {{.axis = axis}})}, maps);
  }

  Stepping step;
  std::int64_t period;
  std::int64_t count;
  std::int64_t length;  ///< Of the result.
  std::int64_t first;   ///< Of the phases' results that it needs,
  std::int64_t places;  ///< and their number.
};

/// The weight's axes are outputs, the phases of the axes that are done, channels and the window. `plain` has the
/// convolution along those. The result's are images, outputs, all phases and all places.
Array sums_by_phases(const std::vector<Phases>& all, Spatial plain, const Array& x, const Array& weight) {
  const auto done = static_cast<int>(plain.axes.size());
  if (done == std::ssize(all)) {
    Array outputs = weight;
    for (int i = 0; i < done; ++i) outputs = merged(outputs, 0);
    Array sums = spatial_sums(plain, x, outputs);
    for (int i = done; i > 0; --i) sums = split_axis(sums, 1, weight.shape(i));
    return sums;
  }
  const Phases& it = all[done];
  const int axis = 2 + 2 * done;
  const std::int64_t window = weight.shape(axis);
  const std::int64_t dilation = it.step.dilation * it.period / it.step.stride;
  plain.axes.emplace_back();
  // The first phases may have one weight more than the others.
  Arrays kinds;
  for (std::int64_t phase = 0; phase < it.count;) {
    const std::int64_t taps = ceil_div(window - phase, it.period);
    const std::int64_t alike = std::min(it.count, window - (taps - 1) * it.period) - phase;
    const Array runs = split_axis(framed(weight, axis, phase, phase + taps * it.period), axis, it.period);
    const Array own = moveaxis(flip(along(runs, axis + 1, slice(0, alike)), {axis}), axis + 1, done + 1);
    // The kernel adds what padding it can.
    const std::int64_t first = it.first - (taps - 1) * dilation;
    const std::int64_t end = it.first + it.places;
    const std::int64_t before = end <= 0 || first < -1024 ? 0 : std::max<std::int64_t>(-first, 0);
    const std::int64_t beyond = end - x.shape(2 + done);
    const std::int64_t after = first >= x.shape(2 + done) || beyond > 1024 ? 0 : std::max<std::int64_t>(beyond, 0);
    plain.axes.back() = {1, dilation, before, after};
    kinds.push_back(sums_by_phases(all, plain, framed(x, 2 + done, first + before, end - after), own));
    phase += alike;
  }
  return kinds.size() == 1 ? kinds[0] : concat(kinds, {2 + done});
}

/// A public call's arguments, checked.
class Call {
 public:
  template <class Options>
  Call(std::string_view function, int rank, const Array& x, const Array& weight, const Options& options)
      : function_(function), rank_(rank), bias_(options.bias), spatial{{}, options.groups, options.layout} {
    ops::check_same_device(function, node_of(x), node_of(weight));
    if (bias_) ops::check_same_device(function, node_of(x), node_of(*bias_));
    if (x.ndim() != rank + 2 || weight.ndim() != rank + 2) {
      fail<ValueError>("{}: the input {} and the weight {} must each have {} axes", function, describe(x.shape()),
                       describe(weight.shape()), rank + 2);
    }
    const DType dtype = promote(function, promote(function, x.dtype(), weight.dtype()), bias_ ? bias_->dtype() : bool_);
    images = astype(options.layout == Layout::nhwc ? moveaxis(x, -1, 1) : x, dtype);
    ops::check_floats(function, images);
    weights = is_floating(weight.dtype()) ? weight : astype(weight, dtype);
    if (options.groups < 1 || images.shape(1) % options.groups != 0 || weight.shape(0) % options.groups != 0) {
      fail<ValueError>("{}: {} groups do not divide the {} channels and the first axis of the weight {}", function,
                       options.groups, images.shape(1), describe(weight.shape()));
    }
    const bool has_sides = std::ssize(options.padding.values) == 2 * rank;
    for (int i = 0; i < rank; ++i) {
      checked_step(function, "a side of the window", weight.shape(2 + i), 1);
      const auto padding = [&](int side) {
        return has_sides ? checked_step(function, "the padding", options.padding.values[side * rank + i], 0)
                         : of_axis("the padding", options.padding, i, 0);
      };
      spatial.axes.push_back({of_axis("the stride", options.stride, i, 1),
                              of_axis("the dilation", options.dilation, i, 1), padding(0), padding(1)});
    }
  }

  std::int64_t of_axis(std::string_view what, const PerAxis& given, int axis, int least) const {
    const std::vector<std::int64_t>& values = given.values;
    if (values.size() != 1 && std::ssize(values) != rank_)
      fail<ValueError>("{}: {} has {} numbers, but the window has {} axes", function_, what, values.size(), rank_);
    return checked_step(function_, what, values[values.size() == 1 ? 0 : axis], least);
  }

  Array finished(Array sums) const {
    if (spatial.layout == Layout::nhwc) sums = moveaxis(sums, 1, -1);
    if (!bias_) return astype(sums, images.dtype());
    Shape shape(spatial.layout == Layout::nhwc ? 1 : rank_ + 1, 1);
    shape[0] = sums.shape(-static_cast<int>(shape.size()));
    if (bias_->shape() != Shape{shape[0]})
      fail<ValueError>("{}: the bias's shape is {}, but must be ({},), for the outputs", function_,
                       describe(bias_->shape()), shape[0]);
    return astype(sums + reshape(*bias_, shape), images.dtype());
  }

 private:
  std::string_view function_;
  int rank_;
  std::optional<Array> bias_;

 public:
  Spatial spatial;
  Array images;
  Array weights;
};

}  // namespace

Array spatial_sums(const Spatial& spatial, const Array& x, const Array& weight) {
  Spatial other = spatial;
  if (spatial.axes.size() == 1) {
    other.axes.emplace(other.axes.begin());
    return squeeze(spatial_sums(other, expand_dims(x, 2), expand_dims(weight, 2)), 2);
  }
  const Stepping& first = spatial.axes[0];
  if (spatial.axes.size() == 2) {
    const Stepping& second = spatial.axes[1];
    const bool is_last = spatial.layout == Layout::nhwc;
    const Array images = is_last ? moveaxis(x, 1, -1) : x;
    Convolution plane = windows_over("conv2d", images, spatial.layout, {weight.shape(2), weight.shape(3)},
                                     {first.stride, second.stride}, {first.dilation, second.dilation},
                                     {first.before, second.before, first.after, second.after});
    std::tie(plane.outputs, plane.groups) = std::pair(weight.shape(0), spatial.groups);
    check_shape("conv2d", plane.output_shape());
    const Array sums = sums_of(plane, images, weight);
    return is_last ? moveaxis(sums, -1, 1) : sums;
  }
  // The windows along the first axis join the images, and their elements the channels.
  const Array padded = framed(x, 2, -first.before, x.shape(2) + first.after);
  const std::int64_t room = padded.shape(2) - (weight.shape(2) - 1) * first.dilation;
  Arrays taps;
  for (std::int64_t start = 0; std::ssize(taps) < weight.shape(2); start += first.dilation)
    taps.push_back(along(padded, 2, slice(start, start + room, first.stride)));
  other.axes.erase(other.axes.begin());
  const Array slabs = merged(merged(moveaxis(stack(taps, {2}), 3, 1), 2), 0);
  return moveaxis(split_axis(spatial_sums(other, slabs, merged(weight, 1)), 0, taps[0].shape(2)), 1, 2);
}

Array transposed_sums(const Spatial& spatial, const Array& x, const Array& weight) {
  const auto rank = static_cast<int>(spatial.axes.size());
  std::vector<Phases> all;
  Shape shape{x.shape(0), weight.shape(1) * spatial.groups};
  bool is_reached = x.size() != 0 && weight.size() != 0;
  for (int i = 0; i < rank; ++i) {
    shape.push_back(all.emplace_back(spatial.axes[i], x.shape(2 + i), weight.shape(2 + i)).length);
    is_reached = is_reached && all.back().length > 0 && all.back().places > 0;
  }
  check_shape("conv_transpose", shape);
  if (!is_reached) return zeros(shape, {is_half(x.dtype()) ? float32 : x.dtype(), x.device()});
  const Array turned = merged(moveaxis(split_axis(weight, 0, weight.shape(0) / spatial.groups), 1, 2), 0);
  Array sums = sums_by_phases(all, {{}, spatial.groups, spatial.layout}, x, turned);
  for (int i = 0; i < rank; ++i) sums = all[i].in_order(merged(moveaxis(sums, 2, 2 + rank), 1 + rank), 1 + rank);
  return sums;
}

Array convolution(std::string_view function, int rank, const Array& x, const Array& weight,
                  const ConvOptions& options) {
  Call call(function, rank, x, weight, options);
  if (weight.shape(1) * options.groups != call.images.shape(1)) {
    fail<ValueError>("{}: the input {} has {} channels in a group, but the weight {} must have them as its second axis",
                     function, describe(x.shape()), call.images.shape(1) / options.groups, describe(weight.shape()));
  }
  for (int i = 0; i < rank; ++i) {
    Stepping& step = call.spatial.axes[i];
    const std::int64_t extent = call.images.shape(2 + i);
    const std::int64_t span = (weight.shape(2 + i) - 1) * step.dilation + 1;
    if (options.padding.is_same) std::tie(step.before, step.after) = same_padding(extent, span, step.stride);
    if (span > extent + step.before + step.after)
      fail<ValueError>("{}: the window spans {} elements, but the input {} has {} with its padding", function, span,
                       describe(x.shape()), extent + step.before + step.after);
  }
  return call.finished(spatial_sums(call.spatial, call.images, call.weights));
}

Array transposed_convolution(std::string_view function, int rank, const Array& x, const Array& weight,
                             const ConvTransposeOptions& options) {
  Call call(function, rank, x, weight, options);
  if (weight.shape(0) != call.images.shape(1)) {
    fail<ValueError>("{}: the input {} has {} channels, but the weight {} must have them as its first axis", function,
                     describe(x.shape()), call.images.shape(1), describe(weight.shape()));
  }
  if (options.padding.is_same) fail<ValueError>("{}: give the padding as numbers, not as 'same'", function);
  for (int i = 0; i < rank; ++i) {
    Stepping& step = call.spatial.axes[i];
    step.after -= call.of_axis("output_padding", options.output_padding, i, 0);
    if (const std::int64_t length = Phases(step, call.images.shape(2 + i), weight.shape(2 + i)).length; length < 1)
      fail<ValueError>("{}: with this padding, a side of the result would be {}", function, length);
  }
  const Array result = call.finished(transposed_sums(call.spatial, call.images, call.weights));
  // Weaving the phases together is too slow for each reader to do it again.
  return std::ranges::max(call.spatial.axes, {}, &Stepping::stride).stride == 1 || result.size() == 0
             ? result
             : ops::barrier(result);
}

Array conv1d(const Array& x, const Array& weight, const ConvOptions& options) {
  return convolution("conv1d", 1, x, weight, options);
}
Array conv3d(const Array& x, const Array& weight, const ConvOptions& options) {
  return convolution("conv3d", 3, x, weight, options);
}
Array conv_transpose1d(const Array& x, const Array& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose1d", 1, x, weight, options);
}
Array conv_transpose2d(const Array& x, const Array& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose2d", 2, x, weight, options);
}
Array conv_transpose3d(const Array& x, const Array& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose3d", 3, x, weight, options);
}

}  // namespace isobit::nn
