#include "core/shape.hpp"

#include <algorithm>

#include "core/check.hpp"

namespace isobit {

void check_shape(std::string_view function, Extents shape) {
  // Sixteen bytes an element, and a sum of two offsets, then still fit in 63 bits.
  constexpr std::int64_t max_elements = std::int64_t{1} << 57;
  if (shape.size() > max_rank)
    fail<ValueError>("{}: {} axes are too many; the limit is {}", function, shape.size(), max_rank);
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ValueError>("{}: the shape {} has a negative size", function, describe(shape));
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) || count > max_elements) {
      fail<ValueError>("{}: the shape {} is too large; the limit is 2^57 elements", function, describe(shape));
    }
  }
}

Strides packed_strides(Extents shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape broadcast(std::string_view function, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[lead + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail<ValueError>(
          "{}: the shapes {} and {} do not broadcast; counted from the last axis, sizes must be equal or 1", function,
          describe(a), describe(b));
    }
  }
  check_shape(function, result);
  return result;
}

int normalize_axis(std::string_view function, int axis, std::size_t rank) {
  const int count = static_cast<int>(rank);
  if (axis < -count || axis >= count) fail<ValueError>("{}: axis {} is out of range for {} axes", function, axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::string describe(Extents shape) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    text += fmt::format("{}{}", axis == 0 ? "" : ", ", shape[axis]);
  return text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace isobit
