#include "image/volume.hpp"

#include <algorithm>
#include <numeric>

namespace isobit::image {
namespace {

std::vector<int> last_axes(int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), -count);
  return axes;
}

/// So many elements from `first` along an axis, which counts from the end.
Array part_along(const Array& x, int axis, std::int64_t first, std::int64_t count, std::int64_t step = 1) {
  std::vector<Index> part(x.ndim() + axis + 1, slice());
  part.back() = slice(first, first + count * step, step);
  return x.at(part);
}

}  // namespace

Volume::Volume(std::string_view function, const Array& x, const FilterOptions& options, const Shape& sides)
    : function_(function),
      x_(x),
      options_(options),
      axes_(ops::listed_axes(function, options.axes, x.shape().size())),
      sides_(sides.size() == 1 ? Shape(axes_.size(), sides[0]) : sides),
      origins_(options.origins) {
  check_border(function, options.mode);
  if (options.channels_last) fail<ValueError>("{}: give axes or channels_last, not both", function);
  if (axes_.empty()) fail<ValueError>("{}: the list of axes is empty", function);
  if (origins_.empty() && options.origin == std::array<std::int64_t, 2>{}) origins_.resize(axes_.size());
  if (origins_.empty()) origins_ = {options.origin[0], options.origin[1]};
  if (sides_.size() != axes_.size() || origins_.size() != axes_.size())
    fail<ValueError>("{}: {} axes are filtered, but the window is {} and the origin {}", function, axes_.size(),
                     describe(sides_), describe(origins_));
  std::int64_t room = most_window_pixels;
  for (std::size_t i = 0; i < axes_.size(); room /= sides_[i++]) {
    if (sides_[i] < 1 || sides_[i] > room)
      fail<ValueError>("{}: the window is {}; it must have 1 to 2^24 pixels", function, describe(sides_));
    before_centre(function, sides_[i], origins_[i], false);
  }
}

int Volume::place_of(int axis) const {
  const auto found = std::ranges::find(axes_, normalize_axis(function_, axis, x_.shape().size()));
  return found == axes_.end() ? -1 : static_cast<int>(found - axes_.begin());
}

Array Volume::gathered() const {
  const Array moved = moveaxis(x_, axes_, last_axes(rank()));
  return rank() == 1 ? expand_dims(moved, -2) : moved;
}

Array Volume::restored(const Array& x) const {
  return moveaxis(rank() == 1 ? squeeze(x, -2) : x, last_axes(rank()), axes_);
}

FilterOptions Volume::for_images(DType result) const {
  return {options_.mode, options_.cval, {rank() == 1 ? 0 : origins_.end()[-2], origins_.back()}, false, result};
}

Array Volume::bordered(const Array& x, const Shape& sides, const Shape& origins, std::size_t count, bool turned) const {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t before = before_centre(function_, sides[i], origins[i], turned);
    widths[widths.size() - sides.size() + i] = {before, sides[i] - 1 - before};
  }
  return pad(x, widths,
             {x.size() == 0 ? PadMode::constant : pad_mode(options_.mode), nearest_pixel(options_.cval, x.dtype())});
}

Array Volume::axis_by_axis(DType working, DType result, const Pass& pass) const {
  const Extents shape = x_.shape();
  const auto origin = [&](int place) { return place < 0 ? 0 : origins_[place]; };
  Array x = x_;
  for (int i = 0; i < rank(); ++i) {
    const int axis = axes_[i];
    const std::int64_t outer = element_count(shape.first(axis));
    const std::int64_t inner = element_count(shape.subspan(axis + 1));
    const bool has_pair =
        i + 1 < rank() && axes_[i + 1] == axis + 1 && element_count(shape.subspan(axis + 2)) <= most_interleaved;
    const bool runs_across = !has_pair && inner <= most_interleaved;
    const Shape images = has_pair ? Shape{outer, shape[axis], shape[axis + 1], element_count(shape.subspan(axis + 2))}
                         : runs_across ? Shape{outer, shape[axis], inner}
                                       : Shape{outer, shape[axis], inner, 1};
    const int down = runs_across ? -1 : i;
    i += has_pair ? 1 : 0;
    const int across = has_pair || runs_across ? i : -1;
    x = pass(reshape(x, images), down, across,
             {options_.mode, options_.cval, {origin(down), origin(across)}, true, i + 1 == rank() ? result : working});
  }
  return reshape(x, x_.shape());
}

Array Volume::plane_by_plane(DType working, DType result, bool turned, const PlaneFilter& filter,
                             const std::function<Array(const Array&, const Array&)>& combine) const {
  const int outer = std::max(0, rank() - 2);
  const Array x = gathered();
  // Only a constant needs a wider type than the pixels have.
  const Array whole = bordered(outer > 0 && options_.mode == Border::constant ? astype(x, working) : x, sides_,
                               origins_, outer, turned);
  const std::int64_t planes = element_count(Extents(sides_).first(outer));
  std::optional<Array> total;
  for (std::int64_t plane = 0; plane < planes; ++plane) {
    Array images = whole;
    for (std::int64_t i = outer, rest = plane; i-- > 0; rest /= sides_[i]) {
      const int axis = static_cast<int>(i) - rank();
      images = part_along(images, axis, rest % sides_[i], x.shape(axis));
    }
    if (const auto part = filter(images, turned ? planes - 1 - plane : plane, for_images(working)))
      total = total ? combine(*total, *part) : *part;
  }
  if (!total) fail<ValueError>("{}: the footprint has no pixel", function_);
  return restored(as_pixels(*total, result));
}

// The window's first axis is merged into its second, until two are left. Of the rows that this makes, only those at
// which a window starts with its first plane are kept.
Array Volume::interleaved(std::optional<Array> mask, decltype(&median_filter) filter) const {
  const DType result = options_.dtype.value_or(x_.dtype());
  const std::function<Array(const Array&, Shape, Shape)> filtered = [&](const Array& x, Shape sides, Shape origins) {
    const int first = -static_cast<int>(sides.size());
    if (sides.size() <= 2) {
      const Shape plane{sides.size() == 1 ? 1 : sides[0], sides.back()};
      FilterOptions options = for_images(result);
      if (sides.size() == 2) options.origin[0] = origins[0];
      return filter(x, mask ? Footprint(reshape(*mask, plane)) : Footprint(plane), options);
    }
    const std::int64_t planes = sides[0];
    const Array whole = bordered(x, sides, origins, 2, false);
    Arrays parts(planes);
    for (std::int64_t i = 0; i < planes; ++i) parts[i] = part_along(whole, first, i, x.shape(first));
    Shape shape = parts[0].shape();
    shape.end()[first + 1] *= planes;
    sides.erase(sides.begin());
    origins.erase(origins.begin());
    sides[0] *= planes;
    origins[0] = -(sides[0] / 2);
    if (mask) mask = reshape(moveaxis(*mask, 0, 1), sides);
    const Array all = filtered(reshape(stack(parts, {first + 1}), shape), sides, origins);
    return part_along(all, first + 1, 0, x.shape(first + 1), planes);
  };
  return restored(filtered(gathered(), sides_, origins_));
}

Array Volume::as_images(const std::function<Array(const Array&, const FilterOptions&)>& filter) const {
  if (rank() != 2) fail<ValueError>("{}: it filters two axes, not {}", function_, rank());
  return restored(filter(gathered(), for_images(options_.dtype.value_or(x_.dtype()))));
}

}  // namespace isobit::image
