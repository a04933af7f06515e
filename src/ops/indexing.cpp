#include <algorithm>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/reduction.hpp>
#include <isobit/transforms.hpp>

#include "ops/base/elements.hpp"
#include "ops/base/selection.hpp"
#include "ops/scan.hpp"

namespace isobit {
namespace {

using ops::AxisMap;
using ops::Selection;

Array picked(const Array& x, const Selection& selection) {
  if (selection.indices.empty()) return ops::view(x, selection.shape, selection.axes);
  return ops::gather(x, selection.spread_indices(), selection.axes);
}

/// The one index, if it is a mask.
const Array* only_mask(const std::vector<Index>& indices) {
  const Array* array = indices.size() == 1 ? std::get_if<Array>(&Access::value(indices[0])) : nullptr;
  return array != nullptr && array->dtype() == bool_ ? array : nullptr;
}

/// The indices if all are integers, and otherwise nothing.
Strides positions_among(const std::vector<Index>& indices) {
  Strides positions;
  for (const Index& index : indices) {
    const std::optional<std::int64_t> position = detail::known_position(index);
    if (!position) return {};
    positions.push_back(*position);
  }
  return positions;
}

/// `x` with the axes that `mask` covers made into one.
Array flattened_under(std::string_view function, const Array& x, const Array& mask) {
  ops::check_mask(function, x, mask, 0);
  Shape shape{mask.size()};
  shape.insert(shape.end(), x.shape().begin() + mask.ndim(), x.shape().end());
  return mask.size() == 0 ? empty(shape, {x.dtype(), x.device()}) : ops::reshaped(x, shape);
}

/// As in NumPy, a value may have more axes than its place if the extra ones have size 1.
Array fitted(const Array& value, const Shape& shape) {
  Extents own = value.shape();
  while (own.size() > shape.size() && own[0] == 1) own = own.subspan(1);
  return ops::broadcast_to("set", ops::reshaped(value, Shape(own.begin(), own.end())), shape);
}

/// For each write of `selection`, as a vector: the number of the last write to the same place.
Array last_turns(const Array& x, const Selection& selection) {
  const Array& model = selection.indices[0];
  const std::int64_t count = model.size();
  if (count > INT32_MAX) fail<ValueError>("set: {} indices are too many; the limit is 2^31 - 1 at once", count);
  Shape extents;
  ops::AxisMaps by_index;
  for (std::size_t axis = 0; axis < selection.axes.size(); ++axis) {
    if (selection.axes[axis].index < 0) continue;
    extents.push_back(x.shape()[axis]);
    by_index.push_back(selection.axes[axis]);
  }
  const Array turns = ops::positions(model.shape(), *node_of(x).device);
  // Comparing every pair of a few writes is quicker than clearing a table of all places.
  if (count * count <= element_count(extents)) {
    Array last = ops::reshaped(turns, {count});
    for (const Array& index : selection.indices)
      last = where(ops::reshaped(index, {count, 1}) == ops::reshaped(index, {count}), last, 0);
    return max(last, {.axis = 1});
  }
  const Array table = ops::scatter(zeros(extents, {int32, x.device()}), turns, selection.indices, by_index, true);
  return ops::reshaped(ops::gather(table, selection.indices, by_index), {count});
}

/// Replaces each value by that of the last write to the same place, so that the order of the writes does not matter.
Array last_writes(const Array& x, const Selection& selection, const Array& values) {
  const Array& model = selection.indices[0];
  Shape merged = selection.shape;
  const auto first = merged.begin() + static_cast<std::ptrdiff_t>(selection.first_index_axis);
  merged.insert(merged.erase(first, first + model.ndim()), model.size());
  Selection winners{merged, ops::identity_maps(merged.size()), {last_turns(x, selection)}, selection.first_index_axis};
  winners.axes[selection.first_index_axis] = {.index = 0};
  return ops::reshaped(picked(ops::reshaped(values, merged), winners), selection.shape);
}

Array with_values(const Array& x, const Selection& selection, const Array& value, bool may_repeat) {
  const Array values = fitted(value, selection.shape);
  if (values.size() == 0) return x;
  if (selection.indices.empty()) return ops::with_slice(x, selection, values);
  const bool order_matters = may_repeat && value.size() > 1 && selection.indices[0].size() > 1;
  return ops::scatter(x, order_matters ? last_writes(x, selection, values) : values, selection.spread_indices(),
                      selection.axes, false);
}

/// Were a wrong index found only when the array is read, its old values would be gone by then.
void check_now(const std::vector<Array>& indices) {
  // The write may never happen.
  if (graph::Trace::number_of("cond") != 0 || graph::Trace::number_of("while_loop") != 0) return;
  std::vector<Array> known;
  std::ranges::copy_if(indices, std::back_inserter(known), [](const Array& it) { return node_of(it).trace == 0; });
  if (!known.empty()) detail::raise_faults(known);
}

}  // namespace

Array ops::with_written(const Array& x, const Array& places, const Array& values) {
  return with_values(x, select("scatter", x, {places}), values, true);
}

Array ops::checked_at(const Array& x, const std::vector<Index>& indices) {
  if (only_mask(indices) != nullptr) return x.at(indices);
  const Selection selection = select("at", x, indices);
  check_now(selection.checks);
  return picked(x, selection);
}

Array Array::at(const std::vector<Index>& indices) const {
  if (const Strides positions = positions_among(indices); !positions.empty()) {
    if (std::optional<Array> element = detail::element_at(*this, positions)) return *std::move(element);
  }
  const Array* mask = only_mask(indices);
  if (mask == nullptr) return picked(*this, ops::select("at", *this, indices));
  const Array rows = flattened_under("at", *this, *mask);
  return rows.at(ops::true_positions(*mask));
}

void Array::set(const Index& index, const Operand& value) & { set(std::vector{index}, value); }

void Array::set(std::initializer_list<Index> indices, const Operand& value) & { set(std::vector(indices), value); }

void Array::set(const std::vector<Index>& indices, const Operand& value) & {
  const Strides positions = positions_among(indices);
  if (!positions.empty() && detail::set_element(*this, positions, value)) return;
  const Array converted = ops::assignable("set", *this, value);
  const Array* mask = only_mask(indices);
  if (mask == nullptr) {
    const Selection selection = ops::select("set", *this, indices);
    check_now(selection.checks);
    *this = with_values(*this, selection, converted, true);
    if (!positions.empty() && selection.shape.empty()) ops::end_element_writes(*this);
    return;
  }
  const Array rows = flattened_under("set", *this, *mask);
  const Shape row(rows.shape().begin() + 1, rows.shape().end());
  if (mask->size() == 0) return void(fitted(converted, rows.shape()));
  if (converted.shape().size() > row.size() && converted.size() != 1) {
    *this = ops::reshaped(with_values(rows, ops::select("set", rows, {ops::true_positions(*mask)}), converted, false),
                          shape());
    return;
  }
  // Every chosen row gets the same value, so nobody needs to know how many there are.
  Shape spread = mask->shape();
  spread.resize(shape().size(), 1);
  *this = where(ops::reshaped(*mask, spread), fitted(converted, row), *this);
}

Array take(const Array& x, const Array& indices, const TakeOptions& options) {
  if (indices.dtype() == bool_) fail<TypeError>("take: an index array must hold integers; select by a mask with at");
  const Array source = options.axis ? x : ops::reshaped(x, {x.size()});
  std::vector<Index> list(normalize_axis("take", options.axis.value_or(0), source.shape().size()), slice());
  list.emplace_back(indices);
  return picked(source, ops::select("take", source, list));
}

Array take_along_axis(const Array& x, const Array& indices, const TakeAlongAxisOptions& options) {
  return ops::taken_along("take_along_axis", x, indices, options.axis);
}

Array ops::taken_along(std::string_view function, const Array& x, const Array& indices, int along) {
  ops::check_same_device(function, node_of(x), node_of(indices));
  const int axis = normalize_axis(function, along, x.shape().size());
  if (indices.ndim() != x.ndim())
    fail<ValueError>("{}: the indices {} and the array {} differ in rank", function, describe(indices.shape()),
                     describe(x.shape()));
  Shape others = x.shape();
  others[axis] = 1;
  ops::AxisMaps axes = ops::identity_maps(others.size());
  for (AxisMap& map : axes) map.axis = others[map.axis] == 1 ? AxisMap::fixed : map.axis;
  axes[axis].index = 0;
  const Shape shape = broadcast(function, others, indices.shape());
  return ops::gather(x, {isobit::broadcast_to(ops::checked(function, indices, x.shape()[axis]), shape)}, axes);
}

}  // namespace isobit
