#include "ndarray/keys.hpp"

#include "ops/base/selection.hpp"

namespace isobit::numpy {
namespace {

std::size_t axes_taken(const Subscript& entry) {
  if (const auto* array = std::get_if<NdArray>(&entry)) return array->dtype() == bool_ ? array->shape().size() : 1;
  return std::holds_alternative<std::int64_t>(entry) || std::holds_alternative<Slice>(entry) ? 1 : 0;
}

}  // namespace

void refuse_position(std::int64_t position, std::int64_t extent, std::size_t axis) {
  fail<IndexError>("index {} is out of bounds for axis {} with size {}", position, axis, extent);
}

Picked pick(const Window& x, std::span<const Subscript> key) {
  std::size_t taken = 0;
  for (const Subscript& entry : key) taken += axes_taken(entry);
  if (taken > x.shape.size())
    fail<IndexError>("too many indices for array: array is {}-dimensional, but {} were indexed", x.shape.size(), taken);
  Picked picked{new_view(x), {}};
  Window& view = *picked.view;
  std::size_t axis = 0;
  const auto add = [&](std::int64_t extent, std::int64_t stride) {
    view.shape.push_back(extent);
    view.strides.push_back(stride);
    view.size *= extent;
  };
  const auto keep = [&](std::size_t count) {
    for (; count > 0; --count, ++axis) add(x.shape[axis], x.strides[axis]);
  };
  int runs = 0;
  bool in_run = false;
  bool has_ellipsis = false;
  for (const Subscript& entry : key) {
    const bool chooses = std::holds_alternative<std::int64_t>(entry) || std::holds_alternative<NdArray>(entry);
    runs += chooses && !in_run ? 1 : 0;
    in_run = chooses;
    if (const auto* position = std::get_if<std::int64_t>(&entry)) {
      view.offset += checked_position(*position, x.shape[axis], axis) * x.strides[axis];
      ++axis;
    } else if (const auto* slice = std::get_if<Slice>(&entry)) {
      const auto [start, count] = ops::resolve("index", *slice, x.shape[axis]);
      view.offset += start * x.strides[axis];
      add(count, x.strides[axis++] * (count > 1 ? slice->step : 1));
    } else if (std::holds_alternative<NewAxis>(entry)) {
      add(1, 0);
    } else if (std::holds_alternative<Ellipsis>(entry)) {
      if (std::exchange(has_ellipsis, true)) fail<IndexError>("an index can only have a single ellipsis ('...')");
      keep(x.shape.size() - taken);
    } else if (const auto& array = std::get<NdArray>(entry); axes_taken(entry) == 0) {
      picked.choosers.push_back({reshape(array, std::array<std::int64_t, 1>{1}), view.shape.size()});
      add(1, 0);
    } else {
      if (is_floating(array.dtype())) fail<IndexError>("arrays used as indices must be of integer (or boolean) type");
      const Extents rest = Extents(x.shape).subspan(axis, axes_taken(entry));
      if (array.dtype() == bool_ && !std::ranges::equal(array.shape(), rest))
        fail<IndexError>("boolean index of shape {} did not match the array's {} from axis {}", describe(array.shape()),
                         describe(x.shape), axis);
      picked.choosers.push_back({array, view.shape.size(), rest.size()});
      keep(rest.size());
    }
  }
  keep(x.shape.size() - axis);
  if (view.shape.size() > max_rank) fail<IndexError>("the result would have more than {} axes", max_rank);
  picked.leads = runs > 1;
  return picked;
}

}  // namespace isobit::numpy
