#include "ops/base/selection.hpp"

#include <algorithm>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/reduction.hpp>
#include "ops/scan.hpp"

namespace isobit::ops {
namespace {

/// The axes of the array that an index stands for, apart from an ellipsis.
std::size_t axes_taken(const Index& index) {
  const auto& value = Access::value(index);
  if (const auto* array = std::get_if<Array>(&value)) return array->dtype() == bool_ ? array->shape().size() : 1;
  return std::holds_alternative<Slice>(value) || std::holds_alternative<std::int64_t>(value) ? 1 : 0;
}

class Selector {
 public:
  Selector(std::string_view function, const Array& x) : function_(function), x_(x) {}

  Selection run(const std::vector<Index>& indices) {
    std::size_t taken = 0;
    for (const Index& index : indices) taken += axes_taken(index);
    if (taken > x_.shape().size())
      fail<IndexError>("{}: {} indices are too many for the shape {}", function_, taken, describe(x_.shape()));
    left_to_ellipsis_ = x_.shape().size() - taken;
    result_.axes.reserve(x_.shape().size());
    result_.shape.reserve(x_.shape().size());

    // NumPy puts the index arrays' axes where they stand, if they and the integers stand together, and otherwise first.
    int runs = 0;
    bool in_run = false;
    for (const Index& index : indices) {
      const auto& value = Access::value(index);
      const bool advanced = std::holds_alternative<Array>(value) || std::holds_alternative<std::int64_t>(value);
      if (advanced && !in_run) result_.first_index_axis = ++runs == 1 ? result_.shape.size() : 0;
      in_run = advanced;
      std::visit([this](const auto& entry) { add(entry); }, value);
    }
    while (result_.axes.size() < x_.shape().size()) add(slice());
    if (!result_.indices.empty()) insert_index_axes();
    check_shape(function_, result_.shape);
    return std::move(result_);
  }

 private:
  std::int64_t extent() const { return x_.shape()[result_.axes.size()]; }

  void add(std::int64_t position) {
    if (position < -extent() || position >= extent()) {
      fail<IndexError>("{}: index {} is out of range for axis {} of {}", function_, position, result_.axes.size(),
                       describe(x_.shape()));
    }
    result_.axes.push_back({.start = position < 0 ? position + extent() : position});
  }

  void add(const Slice& slice) {
    const Range range = resolve(function_, slice, extent());
    result_.axes.push_back({static_cast<int>(result_.shape.size()), range.start, range.count > 1 ? slice.step : 1});
    result_.shape.push_back(range.count);
  }

  void add(NewAxis /*axis*/) { result_.shape.push_back(1); }

  void add(Ellipsis /*rest*/) {
    if (std::exchange(has_ellipsis_, true)) fail<IndexError>("{}: only one index may be an ellipsis", function_);
    for (std::size_t i = 0; i < left_to_ellipsis_; ++i) add(slice());
  }

  void add(const Array& array) {
    check_same_device(function_, node_of(x_), node_of(array));
    if (array.dtype() != bool_) return add_index(result_.checks.emplace_back(checked(function_, array, extent())));
    if (array.ndim() == 0) fail<IndexError>("{}: a mask of rank 0 must be the only index", function_);
    check_mask(function_, x_, array, result_.axes.size());
    const Array flat = true_positions(array);
    for (const std::int64_t stride : packed_strides(array.shape()))
      add_index(array.ndim() == 1 ? flat : floor_divide(flat, stride) % extent());
  }

  void add_index(const Array& positions) {
    result_.axes.push_back({.index = static_cast<int>(result_.indices.size())});
    result_.indices.push_back(positions);
  }

  void insert_index_axes() {
    Shape block;
    for (const Array& index : result_.indices) block = broadcast(function_, block, index.shape());
    for (Array& index : result_.indices) index = isobit::broadcast_to(index, block);
    const auto first = static_cast<int>(result_.first_index_axis);
    result_.shape.insert(result_.shape.begin() + first, block.begin(), block.end());
    for (AxisMap& map : result_.axes) map.axis += map.axis >= first ? static_cast<int>(block.size()) : 0;
  }

  std::string_view function_;
  const Array& x_;
  Selection result_;
  std::size_t left_to_ellipsis_ = 0;
  bool has_ellipsis_ = false;
};

}  // namespace

Range resolve(std::string_view function, const Slice& slice, std::int64_t extent) {
  if (slice.step == 0) fail<ValueError>("{}: a slice's step must not be 0", function);
  const bool forward = slice.step > 0;
  const std::int64_t low = forward ? 0 : -1;
  const auto bound = [&](std::optional<std::int64_t> given, bool at_low) {
    if (!given) return at_low ? low : low + extent;
    return std::clamp(*given < 0 ? *given + extent : *given, low, low + extent);
  };
  const std::int64_t start = bound(slice.start, forward);
  const std::int64_t distance = bound(slice.stop, !forward) - start;
  if (distance == 0 || (distance > 0) != forward) return {0, 0};
  return {start, (distance - (forward ? 1 : -1)) / slice.step + 1};
}

std::vector<Array> Selection::spread_indices() const {
  std::vector<Array> spread = indices;
  for (Array& index : spread) {
    AxisMaps maps = identity_maps(index.shape().size());
    for (AxisMap& map : maps) map.axis += static_cast<int>(first_index_axis);
    if (index.shape() != shape) index = view(index, shape, maps);
  }
  return spread;
}

Selection select(std::string_view function, const Array& x, const std::vector<Index>& indices) {
  return Selector(function, x).run(indices);
}

Array with_slice(const Array& x, const Selection& selection, const Array& values) {
  Shape shape;
  AxisMaps reads(selection.shape.size());
  AxisMaps place = identity_maps(selection.axes.size());
  for (std::size_t axis = 0; axis < place.size(); ++axis) {
    const AxisMap& map = selection.axes[axis];
    shape.push_back(map.axis == AxisMap::fixed ? 1 : selection.shape[map.axis]);
    // A patch is written forwards, so a backward slice reads the values backwards.
    const std::int64_t last = map.step < 0 ? shape.back() - 1 : 0;
    if (map.axis != AxisMap::fixed) reads[map.axis] = {static_cast<int>(axis), last, map.step < 0 ? -1 : 1};
    place[axis].start = map.start + last * map.step;
    place[axis].step = std::abs(map.step);
  }
  const bool as_it_is =
      shape == values.shape() && std::all_of(reads.begin(), reads.end(), [&, axis = 0](const AxisMap& map) mutable {
        return map.axis == axis++ && map.step == 1;
      });
  return patch(x.shape(), x, {as_it_is ? values : view(values, shape, reads)}, place);
}

void check_mask(std::string_view function, const Array& x, const Array& mask, std::size_t axis) {
  check_same_device(function, node_of(x), node_of(mask));
  const Extents rest = Extents(x.shape()).subspan(axis);
  const auto fits = [](std::int64_t own, std::int64_t theirs) { return own == theirs || own == 0; };
  if (mask.shape().size() > rest.size() || !std::equal(mask.shape().begin(), mask.shape().end(), rest.begin(), fits)) {
    fail<IndexError>("{}: the mask's shape {} does not match {} from axis {}", function, describe(mask.shape()),
                     describe(x.shape()), axis);
  }
}

}  // namespace isobit::ops
