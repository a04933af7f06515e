#include "onnx/operators/common.hpp"

#include <algorithm>

namespace isobit::onnx {

std::int64_t in_range(std::string_view what, std::int64_t number, std::int64_t least) {
  if (number < least || number > INT32_MAX)
    fail<ValueError>("its {} is {}, but must be from {} to 2^31", what, number, least);
  return number;
}

void require(bool holds, std::string_view what) {
  if (!holds) fail<ValueError>("it needs {}", what);
}

int axis_in(std::int64_t axis, std::size_t rank) {
  return normalize_axis("its axis", static_cast<int>(std::clamp<std::int64_t>(axis, INT32_MIN, INT32_MAX)), rank);
}

std::vector<int> axes_in(const Integers& axes, std::size_t rank) {
  std::vector<int> counted(axes.size());
  std::ranges::transform(axes, counted.begin(), [&](std::int64_t axis) { return axis_in(axis, rank); });
  require(std::set(counted.begin(), counted.end()).size() == counted.size(), "axes that differ");
  return counted;
}

std::vector<int> axes_from(int first, int rank) {
  std::vector<int> axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Array at_least_float32(const Array& x) { return is_half(x.dtype()) ? astype(x, float32) : x; }

Scalar lowest(DType dtype) {
  return dtype == bool_ ? Scalar(false) : is_integer(dtype) ? Scalar(iinfo(dtype).min) : Scalar(-infinity);
}

Array as_matrix(const Array& x, int axis) {
  const Extents shape = x.shape();
  return reshape(x, {element_count(shape.first(axis)), element_count(shape.subspan(axis))});
}

Array along(const Array& vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape.at(axis) = vector.size();
  return reshape(vector, shape);
}

Array positions(std::int64_t count, int axis, int rank, const Device& device) {
  return along(arange(count, {int64, device}), axis, rank);
}

Array at_axis(const Array& x, int axis, const Index& index) {
  std::vector<Index> indices(axis, slice());
  indices.push_back(index);
  return x.at(indices);
}

Array resized(Array x, Widths widths, const PadOptions& options) {
  bool grows = false;
  for (int axis = 0; axis < std::ssize(widths); ++axis) {
    const std::int64_t length = x.shape(axis);
    const std::int64_t first = -in_range("padding", widths[axis].first, INT32_MIN);
    const std::int64_t end = length + in_range("padding", widths[axis].second, first - length);
    // The result runs from `first` to `end`, and may miss `x` altogether.
    const std::int64_t kept_first = std::clamp<std::int64_t>(first, 0, length);
    const std::int64_t kept = std::clamp(end, kept_first, length) - kept_first;
    if (kept != length) x = at_axis(x, axis, slice(kept_first, kept_first + kept));
    const std::int64_t before = std::clamp<std::int64_t>(-first, 0, end - first);
    widths[axis] = {before, end - first - kept - before};
    grows = grows || end - first != kept;
  }
  return grows ? pad(x, widths, options) : x;
}

}  // namespace isobit::onnx
