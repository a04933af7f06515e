// The functions that make a larger array from pieces.
#include <algorithm>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

#include <isobit/histogram.hpp>
#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"

namespace isobit {
namespace {

Array joined(std::string_view function, const std::vector<Array>& arrays, int given_axis) {
  const Array& first = arrays[0];
  const int axis = normalize_axis(function, given_axis, first.shape().size());
  DType dtype = first.dtype();
  for (const Array& array : arrays) dtype = promote(function, dtype, array.dtype());

  Shape shape = first.shape();
  shape[axis] = 0;
  std::vector<Array> pieces;
  ops::AxisMaps places;
  for (const Array& array : arrays) {
    ops::check_same_device(function, node_of(first), node_of(array));
    Shape others = array.shape();
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) {
      fail<ValueError>("{}: the shapes {} and {} differ in more than axis {}", function, describe(first.shape()),
                       describe(array.shape()), axis);
    }
    if (array.size() != 0) {
      pieces.push_back(astype(array, dtype));
      ops::AxisMaps place = ops::identity_maps(shape.size());
      place[axis].start = shape[axis];
      places.insert(places.end(), place.begin(), place.end());
    }
    shape[axis] += array.shape()[axis];
    check_shape(function, shape);
  }
  return pieces.empty() ? zeros(shape, {dtype, first.device()}) : ops::patch(shape, std::nullopt, pieces, places);
}

/// The position along an axis of `extent` that each of `place`, which may lie outside, takes its value from.
Array source_position(const Array& place, std::int64_t extent, std::int64_t reach, PadMode mode) {
  if (mode == PadMode::edge || extent == 1) return clip(place, 0, extent - 1);
  const std::int64_t period = mode == PadMode::wrap ? extent : mode == PadMode::reflect ? 2 * extent - 2 : 2 * extent;
  // A pad within one period, as nearly all are, needs no division.
  Array turn =
      reach > period ? place % period : where(place < 0, place + period, where(place >= period, place - period, place));
  if (mode == PadMode::wrap) return turn;
  return minimum(turn, period - (mode == PadMode::symmetric ? 1 : 0) - turn);
}

using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// The middle of `g`, with its borders added where they were copied from.
Array folded(Array g, const Widths& widths, PadMode mode) {
  for (int axis = 0; axis < g.ndim(); ++axis) {
    const auto [before, after] = widths[axis];
    if (before + after == 0) continue;
    const Array lines = moveaxis(g, axis, 0);
    const std::int64_t extent = lines.shape(0) - before - after;
    const Array places = arange(-before, extent + after, {int64, g.device()});
    const auto borders = [&, start = before](const Array& all) {
      return concat({all.at(slice(0, start)), all.at(slice(start + extent, none))});
    };
    g = moveaxis(add_at(lines.at(slice(before, before + extent)),
                        {source_position(borders(places), extent, before + after, mode)}, borders(lines)),
                 0, axis);
  }
  return g;
}

/// Padding with elements of the array itself.
struct RepeatingPad {
  static constexpr std::string_view name = "pad";
  Widths widths;
  PadMode mode;
  Shape shape;

  Array lower(const Array& x) const {
    ops::AxisMaps axes = ops::identity_maps(shape.size());
    std::vector<Array> indices;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t extent = x.shape()[axis];
      if (shape[axis] == extent) continue;
      const Array line = ops::positions_along(x, static_cast<int>(axis), shape[axis]);
      const Array place = astype(line, shape[axis] < INT32_MAX / 4 ? int32 : int64) - widths[axis].first;
      axes[axis] = {.index = static_cast<int>(indices.size())};
      indices.push_back(broadcast_to(source_position(place, extent, shape[axis] - extent, mode), shape));
    }
    return indices.empty() ? x : ops::gather(x, indices, axes);
  }
  Array vjp(const ops::Vjp& p) const { return folded(p.g, widths, mode); }
  Array batch(const ops::Batched& b) const {
    Widths all = widths;
    all.insert(all.begin(), {0, 0});
    return pad(b[0], all, {.mode = mode});
  }
};

}  // namespace

Array concat(const std::vector<Array>& arrays, const ConcatOptions& options) {
  if (arrays.empty()) fail<ValueError>("concat: the list is empty; pass at least one array");
  if (options.axis) return joined("concat", arrays, *options.axis);
  std::vector<Array> flat = arrays;
  for (Array& array : flat) array = reshape(array, {array.size()});
  return joined("concat", flat, 0);
}

Array stack(const std::vector<Array>& arrays, const StackOptions& options) {
  if (arrays.empty()) fail<ValueError>("stack: the list is empty; pass at least one array");
  const int axis = normalize_axis("stack", options.axis, arrays[0].shape().size() + 1);
  if (arrays[0].ndim() == max_rank) fail<ValueError>("stack: the result would have more than {} axes", max_rank);
  std::vector<Array> slices = arrays;
  for (Array& array : slices) {
    if (array.shape() != arrays[0].shape())
      fail<ValueError>("stack: the shapes {} and {} differ", describe(arrays[0].shape()), describe(array.shape()));
    array = expand_dims(array, axis);
  }
  return joined("stack", slices, axis);
}

Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths, const PadOptions& options) {
  const std::size_t rank = x.shape().size();
  if (widths.size() != rank && widths.size() != 1) {
    fail<ValueError>("pad: {} pairs of widths are given for the shape {}; give one, or one an axis", widths.size(),
                     describe(x.shape()));
  }
  Shape shape = x.shape();
  ops::AxisMaps axes = ops::identity_maps(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0)
      fail<ValueError>("pad: the widths ({}, {}) must not be negative; slice to crop", before, after);
    for (const std::int64_t width : {before, after}) check_shape("pad", {&width, 1});
    axes[axis].start = before;
    shape[axis] += before + after;
  }
  check_shape("pad", shape);
  backend::Device& device = *node_of(x).device;
  if (options.mode == PadMode::constant || element_count(shape) == 0) {
    const Array border = ops::constant("pad", shape, options.constant_values, x.dtype(), device);
    return x.size() == 0 ? border : ops::patch(shape, border, {x}, axes);
  }

  if (x.size() == 0)
    fail<ValueError>("pad: the shape {} has no element to repeat; use PadMode::constant", describe(x.shape()));
  return ops::perform(RepeatingPad{widths.size() == rank ? widths : Widths(rank, widths[0]), options.mode, shape}, x);
}

Array pad(const Array& x, std::int64_t width, const PadOptions& options) { return pad(x, {{width, width}}, options); }

Array diff(const Array& x, const DiffOptions& options) {
  const int axis = normalize_axis("diff", options.axis, x.shape().size());
  if (options.n < 0) fail<ValueError>("diff: n is {}; it must not be negative", options.n);
  std::vector<Array> parts{x};
  if (options.prepend) parts.insert(parts.begin(), *options.prepend);
  if (options.append) parts.push_back(*options.append);
  DType dtype = x.dtype();
  for (const Array& part : parts) dtype = promote("diff", dtype, part.dtype());
  DType wide = dtype;
  for (const Array& part : parts) wide = ops::holding_type(wide, wide, part.dtype());
  for (Array& part : parts) part = ops::converted_for("diff", part, wide);
  Array result = parts.size() == 1 ? x : concat(parts, {axis});
  for (int i = 0; i < options.n && result.shape(axis) != 0; ++i)
    result = ops::along(result, axis, slice(1, none)) - ops::along(result, axis, slice(none, -1));
  return astype(result, dtype);
}

}  // namespace isobit
