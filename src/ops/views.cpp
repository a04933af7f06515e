// The functions that only rearrange one array's coordinates.
#include <algorithm>
#include <numeric>

#include <isobit/manipulation.hpp>
#include <isobit/scan.hpp>
#include <isobit/sorting.hpp>

#include "core/room.hpp"
#include "graph/run/launch.hpp"
#include "ops/base/primitives.hpp"

namespace isobit {
namespace {

Array permuted(const Array& x, const std::vector<int>& order) {
  if (std::is_sorted(order.begin(), order.end())) return x;
  Shape shape;
  ops::AxisMaps axes(order.size());
  for (const int source : order) {
    axes[source].axis = static_cast<int>(shape.size());
    shape.push_back(x.shape()[source]);
  }
  return ops::view(x, shape, axes);
}

/// `x` with a new axis of `counts[i]` copies before (`offset` 0) or after (1) each axis, merged into that axis.
Array with_copies(std::string_view function, const Array& x, const Shape& counts, int offset) {
  Shape spread;
  Shape merged;
  ops::AxisMaps axes;
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    if (counts[axis] < 0) fail<ValueError>("{}: the count {} is negative", function, counts[axis]);
    check_shape(function, Shape{counts[axis], x.shape()[axis]});
    merged.push_back(counts[axis] * x.shape()[axis]);
    axes.push_back({static_cast<int>(spread.size()) + 1 - offset});
    spread.insert(spread.end(), 2, counts[axis]);
    spread[axes.back().axis] = x.shape()[axis];
  }
  check_shape(function, merged);
  return ops::reshaped(ops::view(x, spread, axes), merged);
}

}  // namespace

Array reshape(const Array& x, const Shape& shape) {
  Shape result = shape;
  const auto open = std::find(result.begin(), result.end(), -1);
  if (std::count(open, result.end(), -1) > 1)
    fail<ValueError>("reshape: only one size of {} may be -1", describe(shape));
  if (open != result.end()) *open = 1;
  check_shape("reshape", result);
  const std::int64_t known = element_count(result);
  if (open != result.end() && known != 0) *open = x.size() / known;
  if (element_count(result) != x.size() || (open != result.end() && known == 0)) {
    fail<ValueError>("reshape: the {} elements of {} do not make the shape {}", x.size(), describe(x.shape()),
                     describe(shape));
  }
  return ops::reshaped(x, result);
}

Array permute_dims(const Array& x, const std::vector<int>& axes) {
  if (axes.size() != x.shape().size())
    fail<ValueError>("permute_dims: {} axes are listed for the shape {}; list each once", axes.size(),
                     describe(x.shape()));
  return permuted(x, ops::listed_axes("permute_dims", axes, axes.size()));
}

Array transpose(const Array& x) {
  std::vector<int> order(x.shape().size());
  std::iota(order.rbegin(), order.rend(), 0);
  return permuted(x, order);
}

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2) fail<ValueError>("matrix_transpose: it takes matrices, not the shape {}", describe(x.shape()));
  return moveaxis(x, -1, -2);
}

Array moveaxis(const Array& x, const Axes& source, const Axes& destination) {
  const std::vector<int> from = ops::listed_axes("moveaxis", source, x.shape().size());
  const std::vector<int> to = ops::listed_axes("moveaxis", destination, x.shape().size());
  if (from.size() != to.size()) fail<ValueError>("moveaxis: {} axes cannot move to {} places", from.size(), to.size());
  std::vector<int> order(x.shape().size(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!contains(ops::axis_set(from), axis)) *std::find(order.begin(), order.end(), -1) = axis;
  }
  return permuted(x, order);
}

Array expand_dims(const Array& x, const Axes& axis) {
  const auto& list = axis.list();
  if (!list) fail<ValueError>("expand_dims: list the places of the new axes");
  Shape shape(x.shape().size() + list->size(), 1);
  check_shape("expand_dims", shape);
  // The Array API standard asks for this kind of error here alone.
  for (const int place : *list) {
    if (place < -std::ssize(shape) || place >= std::ssize(shape))
      fail<IndexError>("expand_dims: axis {} is out of range for {} axes", place, shape.size());
  }
  const AxisSet added = ops::axis_set(ops::listed_axes("expand_dims", axis, shape.size()));
  for (std::size_t place = 0, next = 0; place < shape.size(); ++place) {
    if (!contains(added, place)) shape[place] = x.shape()[next++];
  }
  return ops::reshaped(x, shape);
}

Array squeeze(const Array& x, const Axes& axis) {
  const AxisSet chosen = ops::axis_set(ops::listed_axes("squeeze", axis, x.shape().size()));
  Shape shape;
  for (std::size_t place = 0; place < x.shape().size(); ++place) {
    const std::int64_t extent = x.shape()[place];
    if (contains(chosen, place) && extent != 1 && axis.list())
      fail<ValueError>("squeeze: axis {} of {} does not have size 1", place, describe(x.shape()));
    if (!contains(chosen, place) || extent != 1) shape.push_back(extent);
  }
  return ops::reshaped(x, shape);
}

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) result = broadcast("broadcast_shapes", result, shape);
  return result;
}

Array broadcast_to(const Array& x, const Shape& shape) { return ops::broadcast_to("broadcast_to", x, shape); }

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays) {
  Shape shape;
  for (const Array& array : arrays) shape = broadcast("broadcast_arrays", shape, array.shape());
  std::vector<Array> result = arrays;
  for (Array& array : result) array = broadcast_to(array, shape);
  return result;
}

std::vector<Array> unstack(const Array& x, const StackOptions& options) {
  const Array leading = moveaxis(x, normalize_axis("unstack", options.axis, x.shape().size()), 0);
  check_host_can_hold("unstack", leading.shape(0), "arrays", 2 * sizeof(graph::Node), "index the slices that you need");
  std::vector<Array> slices;
  for (std::int64_t i = 0; i < leading.shape(0); ++i) {
    if (i % 4096 == 4095) graph::allow_interrupt();
    slices.push_back(leading.at(i));
  }
  return slices;
}

Array flip(const Array& x, const AxesOptions& options) {
  ops::AxisMaps axes = ops::identity_maps(x.shape().size());
  for (const int axis : ops::listed_axes("flip", options.axis, axes.size()))
    axes[axis] = {axis, x.shape()[axis] - 1, -1};
  return ops::view(x, x.shape(), axes);
}

Array roll(const Array& x, std::int64_t shift, const AxesOptions& options) {
  const auto& list = options.axis.list();
  if (list) return roll(x, std::vector(list->size(), shift), options);
  return ops::reshaped(roll(ops::reshaped(x, {x.size()}), std::vector{shift}, {0}), x.shape());
}

Array roll(const Array& x, const std::vector<std::int64_t>& shifts, const AxesOptions& options) {
  const std::vector<int> list =
      options.axis.list() ? *options.axis.list() : ops::listed_axes("roll", options.axis, x.shape().size());
  if (shifts.size() != list.size())
    fail<ValueError>("roll: {} shifts are given for {} axes; give one for each", shifts.size(), list.size());
  ops::AxisMaps axes = ops::identity_maps(x.shape().size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    const int axis = normalize_axis("roll", list[i], axes.size());
    const std::int64_t extent = std::max<std::int64_t>(x.shape()[axis], 1);
    axes[axis].start = (axes[axis].start - shifts[i] % extent + extent) % extent;
    axes[axis].wraps = axes[axis].start != 0;
  }
  if (std::none_of(axes.begin(), axes.end(), [](const ops::AxisMap& map) { return map.wraps; })) return x;
  return ops::view(x, x.shape(), axes);
}

Array tile(const Array& x, const std::vector<std::int64_t>& repetitions) {
  Shape shape = x.shape();
  Shape counts = repetitions;
  shape.insert(shape.begin(), std::max(shape.size(), counts.size()) - shape.size(), 1);
  counts.insert(counts.begin(), shape.size() - counts.size(), 1);
  return with_copies("tile", ops::reshaped(x, shape), counts, 0);
}

Array repeat(const Array& x, std::int64_t repeats, const RepeatOptions& options) {
  const Array source = options.axis ? x : ops::reshaped(x, {x.size()});
  Shape counts(source.shape().size(), 1);
  counts[normalize_axis("repeat", options.axis.value_or(0), counts.size())] = repeats;
  return with_copies("repeat", source, counts, 1);
}

Array repeat(const Array& x, const Array& repeats, const RepeatOptions& options) {
  if (!is_integer(repeats.dtype()) || repeats.ndim() > 1)
    fail<TypeError>("repeat: the counts must be a vector of integers, not {}{}", name(repeats.dtype()),
                    describe(repeats.shape()));
  const std::int64_t length =
      options.axis ? x.shape()[normalize_axis("repeat", *options.axis, x.shape().size())] : x.size();
  if (repeats.size() == 1) return repeat(x, repeats.item<std::int64_t>(), options);
  if (repeats.size() != length) fail<ValueError>("repeat: there are {} counts for {} elements", repeats.size(), length);
  if (length == 0) return repeat(x, 0, options);
  if (const auto least = min(repeats).item<double>(); least < 0)
    fail<ValueError>("repeat: the count {} is negative", least);
  if (sum(repeats, {.dtype = float32}).item<double>() > static_cast<double>(x.device().info().memory_bytes))
    fail<MemoryError>("repeat: the counts add up to more than memory holds");
  const Array ends = cumulative_sum(repeats, {.dtype = int64});
  const Array places = arange(ends.at(-1).item<std::int64_t>(), {.device = x.device()});
  return take(x, searchsorted(ends, places, {Side::right}), {options.axis});
}

}  // namespace isobit
