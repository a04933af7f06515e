// Resize takes one axis at a time, with the places and the weights from the host. GridSample finds them on the device.
#include <algorithm>
#include <cmath>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// Keys' cubic kernel with the parameter `a`, at a distance of up to 1, and from 1 to 2.
auto cubic_near(const auto& d, double a) { return ((a + 2) * d - (a + 3)) * d * d + 1; }
auto cubic_far(const auto& d, double a) { return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a; }

/// How one axis is resized.
struct Stretch {
  int axis;
  double length;
  double scale = 1;
  std::int64_t count = 0;
  double start = 0;  ///< Of the region of interest, as shares of the axis.
  double end = 1;
  bool has_sizes = false;  ///< Otherwise the file gives the scale, as a float32.

  /// In the scale's own precision, or the sixth pixel of a third would not be the eighteenth.
  double unscaled(double place) const { return has_sizes ? place / scale : static_cast<float>(place / scale); }
};

std::string_view coordinate_mode(const Call& c) {
  if (c.step.opset < 11) return "asymmetric";
  return c.word("coordinate_transformation_mode",
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                 "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// Where element `i` of the result lies in the input.
double source_of(std::string_view mode, const Stretch& it, double i) {
  const double width = it.scale * it.length;
  const auto last = static_cast<double>(it.count - 1);
  const double centre = it.unscaled(i + 0.5) - 0.5;
  if (mode == "asymmetric") return it.unscaled(i);
  if (mode == "align_corners") return it.count == 1 ? 0 : i * (it.length - 1) / last;
  if (mode == "pytorch_half_pixel") return it.count == 1 ? 0 : centre;
  if (mode == "half_pixel_symmetric") return centre + it.length / 2 * (1 - static_cast<double>(it.count) / width);
  if (mode == "tf_half_pixel_for_nn") return it.unscaled(i + 0.5);
  if (mode == "half_pixel") return centre;
  return (it.start + (it.end - it.start) * (it.count == 1 ? 0.5 : i / last)) * (it.length - 1);
}

double nearest_to(std::string_view mode, double place) {
  // A place that should be whole, or halfway, may be off by a rounding of a double.
  place = std::round(place * 0x1p30) / 0x1p30;
  if (mode == "floor") return std::floor(place);
  if (mode == "ceil") return std::ceil(place);
  // A tie stays one though the scale is rounded, as for 19.5 / 1.3.
  constexpr double half = 0.5 + 1e-6;
  return mode == "round_prefer_ceil" ? std::floor(place + half) : std::ceil(place - half);
}

Array stretched(const Call& c, const Array& x, const Stretch& it) {
  const std::string_view mode = c.word("mode", {"nearest", "linear", "cubic"});
  const std::string_view coordinates = coordinate_mode(c);
  const std::string_view rounding =
      c.step.opset < 11 ? (it.scale < 1 ? "ceil" : "floor")
                        : c.word("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const double narrowing = c.flag("antialias") ? std::min(it.scale, 1.0) : 1;
  const auto reach = static_cast<std::int64_t>(std::min(std::ceil((mode == "cubic" ? 2 : 1) / narrowing), 0x1p31));
  const std::int64_t taps = mode == "nearest" ? 1 : 2 * reach;
  in_range("number of weights", it.count * taps, 0);
  const double a = c.number("cubic_coeff_a", -0.75);
  const bool excludes_outside = c.flag("exclude_outside");
  Integers places;
  std::vector<double> weights;
  std::vector<bool> is_outside;
  for (std::int64_t i = 0; i < it.count; ++i) {
    const double source = source_of(coordinates, it, static_cast<double>(i));
    if (!std::isfinite(source)) fail<ValueError>("its region or its scale is not finite");
    is_outside.push_back(source < 0 || source > it.length - 1);
    double total = 0;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const double place =
          mode == "nearest" ? nearest_to(rounding, source) : std::floor(source) + static_cast<double>(tap + 1 - reach);
      const double d = std::abs(place - source) * narrowing;
      const double weight = mode == "linear" ? std::max(1 - d, 0.0)
                            : d <= 1         ? cubic_near(d, a)
                            : d < 2          ? cubic_far(d, a)
                                             : 0;
      places.push_back(static_cast<std::int64_t>(std::max(std::min(place, it.length - 1), 0.0)));
      total += weights.emplace_back(excludes_outside && (place < 0 || place >= it.length) ? 0 : weight);
    }
    std::for_each(weights.end() - taps, weights.end(), [&](double& weight) { weight /= total; });
  }
  const CreateOptions here{.device = c.device()};
  Array y = take(x, asarray(places, here), {it.axis});
  if (mode != "nearest") {
    Shape shape = x.shape();
    shape[it.axis] = taps;
    shape.insert(shape.begin() + it.axis, it.count);
    const Array factors = astype(asarray(weights, {.device = host_device()}), x.dtype()).to(c.device());
    y = sum(reshape(y * along(factors, it.axis, y.ndim()), shape), {it.axis + 1});
  }
  if (coordinates != "tf_crop_and_resize") return y;
  return where(along(asarray(is_outside, here), it.axis, y.ndim()),
               astype(full({}, c.number("extrapolation_value", 0), c.as(float32)), y.dtype()), y);
}

std::vector<Stretch> stretches_of(const Call& c) {
  const auto numbers = [&](std::size_t i) { return c.has(i) ? c.read(i).to_vector<double>() : std::vector<double>(); };
  const std::vector<double> scales =
      c.has("scales") ? c.get<std::vector<double>>("scales") : numbers(c.step.opset < 11 ? 1 : 2);
  const std::vector<double> sizes = numbers(3);
  const std::vector<double> region = coordinate_mode(c) == "tf_crop_and_resize" ? numbers(1) : std::vector<double>();
  const std::size_t rank = c.shape(0).size();
  const std::vector<int> axes =
      c.has("axes") ? axes_in(c.get<Integers>("axes"), rank) : axes_from(0, static_cast<int>(rank));
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
          "a scale for each axis, or a size for each");
  std::vector<Stretch> all;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& it = all.emplace_back(Stretch{axes[i], static_cast<double>(c.shape(0)[axes[i]])});
    it.has_sizes = !sizes.empty();
    it.scale = sizes.empty() ? scales.at(i) : sizes.at(i) == it.length ? 1 : sizes[i] / it.length;
    if (!region.empty()) std::tie(it.start, it.end) = std::pair(region.at(i), region.at(i + axes.size()));
  }
  const std::string_view policy = c.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!sizes.empty() && !all.empty() && policy != "stretch") {
    const auto [least, most] = std::ranges::minmax(all, {}, &Stretch::scale);
    for (Stretch& it : all) it.scale = policy == "not_larger" ? least.scale : most.scale;
  }
  for (Stretch& it : all) {
    // A scale is a float32, and so is its product with the length.
    const double count =
        sizes.empty() ? std::floor(static_cast<float>(it.scale * it.length)) : std::round(it.scale * it.length);
    if (!(it.scale > 0 && count <= INT32_MAX))
      fail<ValueError>("it cannot scale {} elements by {}", it.length, it.scale);
    it.count = static_cast<std::int64_t>(count);
  }
  return all;
}

Array resize(const Call& c) {
  const bool rounds = is_integer(c.dtype(0)) && c.word("mode", {"nearest", "linear", "cubic"}) != "nearest";
  Array x = rounds ? astype(c[0], itemsize(c.dtype(0)) < 4 ? float32 : float64) : c[0];
  for (const Stretch& it : stretches_of(c)) {
    if (it.scale != 1 || it.start != 0 || it.end != 1) x = stretched(c, x, it);
  }
  return rounds ? astype(clip(round(x), iinfo(c.dtype(0)).min, iinfo(c.dtype(0)).max), c.dtype(0)) : x;
}

/// A place that a sample reads along one axis, and its weight.
struct Tap {
  Array place;
  Array is_inside;
  Array weight;
};

/// The taps along an axis of `length` elements, for coordinates from -1 to 1.
std::vector<Tap> taps_at(const Call& c, const Array& coordinates, double length) {
  const bool aligns = c.flag("align_corners");
  const std::string_view padding = c.word("padding_mode", {"zeros", "border", "reflection"});
  const std::string_view mode = c.word("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const auto inside = [&](const Array& place) {
    const double edge = aligns ? 0 : -0.5;
    const double width = length - 1 - 2 * edge;
    if (padding != "reflection" || width == 0) return clip(place, 0, length - 1);
    return clip(edge + width - abs((place - edge) % (2 * width) - width), 0, length - 1);
  };
  Array source = aligns ? (coordinates + 1) / 2 * (length - 1) : ((coordinates + 1) * length - 1) / 2;
  if (padding != "zeros" && !mode.ends_with("cubic")) source = inside(source);
  const Array first = mode == "nearest" ? round(source) : floor(source);
  const Array t = source - first;
  constexpr double a = -0.75;
  const Arrays weights = mode == "nearest" ? Arrays{ones_like(t)}
                         : mode.ends_with("linear")
                             ? Arrays{1 - t, t}
                             : Arrays{cubic_far(1 + t, a), cubic_near(t, a), cubic_near(1 - t, a), cubic_far(2 - t, a)};
  std::vector<Tap> taps;
  for (const Array& weight : weights) {
    const Array place = first + (std::ssize(taps) - (weights.size() == 4 ? 1 : 0));
    taps.push_back({astype(inside(place), int64), ((place >= 0) & (place < length)) | (padding != "zeros"), weight});
  }
  return taps;
}

/// The weighted sum over the taps of the axes that `places` does not have yet.
Array sampled(const Array& x, const std::vector<std::vector<Tap>>& axes, std::vector<Index> places) {
  const std::size_t axis = places.size() - 1;
  if (axis == axes.size()) return x.at(places);
  Arrays terms;
  for (const Tap& tap : axes[axis]) {
    places.resize(axis + 1, slice());
    places.emplace_back(tap.place);
    terms.push_back(where(expand_dims(tap.is_inside, -1), sampled(x, axes, places) * expand_dims(tap.weight, -1), 0));
  }
  return add_n(terms);
}

Array grid_sample(const Call& c) {
  const Array x = c[0];
  const Array grid = c[1];
  if (x.ndim() < 3 || x.ndim() > 6 || grid.ndim() != x.ndim() || grid.shape(0) != x.shape(0) ||
      grid.shape(-1) != x.ndim() - 2)
    fail<ValueError>("a grid of the shape {} cannot sample {}", describe(grid.shape()), describe(x.shape()));
  std::vector<std::vector<Tap>> axes;
  // The grid lists the last axis first.
  for (int axis = 2; axis < x.ndim(); ++axis)
    axes.push_back(taps_at(c, grid.at(ellipsis, x.ndim() - 1 - axis), static_cast<double>(x.shape(axis))));
  const Array y = sampled(moveaxis(x, 1, -1), axes, {positions(x.shape(0), 0, grid.ndim() - 1, c.device())});
  return astype(moveaxis(y, -1, 1), x.dtype());
}

Array affine_grid(const Call& c) {
  const Array theta = c[0];
  const Integers size = c.integers(1);
  const int rank = static_cast<int>(size.size()) - 2;
  Array grid = theta.at(ellipsis, -1);
  const auto over_pixels = [&](const Array& column) { return expand_dims(column, axes_from(1, rank + 1)); };
  grid = over_pixels(grid);
  for (int axis = 0; axis < rank; ++axis) {
    const Array i = arange(size[2 + axis], c.as(theta.dtype()));
    const Array places =
        c.flag("align_corners") ? 2 * i / std::max<std::int64_t>(i.size() - 1, 1) - 1 : (2 * i + 1) / i.size() - 1;
    grid = grid + over_pixels(theta.at(ellipsis, rank - 1 - axis)) * along(places, 1 + axis, rank + 2);
  }
  return grid;
}

}  // namespace

Operators resampling_operators() {
  return {
      {"AffineGrid", "align_corners", affine_grid, Operator::widening},
      {"GridSample", "align_corners mode padding_mode", grid_sample, Operator::widening},
      {"Resize",
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode",
       resize, Operator::widening},
      {"Upsample", "mode scales", resize, Operator::widening},
  };
}

}  // namespace isobit::onnx
