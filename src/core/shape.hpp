#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <isobit/dtype.hpp>

#include "core/small_vector.hpp"

namespace isobit {

using Shape = std::vector<std::int64_t>;
using Extents = std::span<const std::int64_t>;
using Strides = SmallVector<std::int64_t, 4>;

inline constexpr int max_rank = 32;

/// A set of axes, one bit each.
using AxisSet = std::uint64_t;

constexpr bool contains(AxisSet axes, std::size_t axis) { return ((axes >> axis) & 1U) != 0; }

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The number of elements of a shape that `check_shape` has passed.
inline std::int64_t element_count(Extents shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// Throws a ValueError, naming `function`, for a negative size, too many axes or too many elements.
void check_shape(std::string_view function, Extents shape);

/// The strides, in elements, of a packed row-major array.
Strides packed_strides(Extents shape);

/// The shape that `a` and `b` broadcast to, or a ValueError naming `function`.
Shape broadcast(std::string_view function, const Shape& a, const Shape& b);

/// `axis` counted from the first of `rank`, or a ValueError naming `function`.
int normalize_axis(std::string_view function, int axis, std::size_t rank);

/// A shape as Python writes it: "(2, 3)", "(5,)" or "()".
std::string describe(Extents shape);

}  // namespace isobit
