#pragma once

#include <string_view>
#include <vector>

#include "ops/base/primitives.hpp"

namespace isobit::ops {

/// What a list of indices picks from an array, by NumPy's rules.
struct Selection {
  Shape shape;    ///< Of the result.
  AxisMaps axes;  ///< One for each axis of the array.
  /// The checked index arrays, broadcast together. Their axes stand in the result from `first_index_axis`.
  std::vector<Array> indices;
  std::size_t first_index_axis = 0;
  std::vector<Array> checks = {};  ///< The index arrays that were given as integers, each in its own shape.

  /// The index arrays, broadcast to the whole result.
  std::vector<Array> spread_indices() const;
};

/// The positions that a slice picks along an axis, every `step` from `start`.
struct Range {
  std::int64_t start;
  std::int64_t count;
};
Range resolve(std::string_view function, const Slice& slice, std::int64_t extent);

/// A mask among the indices is evaluated, since the shape depends on it.
Selection select(std::string_view function, const Array& x, const std::vector<Index>& indices);

/// Throws an IndexError unless `mask` has the shape of the axes of `x` from `axis`.
void check_mask(std::string_view function, const Array& x, const Array& mask, std::size_t axis);

/// `x.at(indices)`, but an index that is out of range is an IndexError at once.
Array checked_at(const Array& x, const std::vector<Index>& indices);

/// `x` with `values`, which have the selection's shape, in place of what a selection with no index arrays picks.
Array with_slice(const Array& x, const Selection& selection, const Array& values);

/// The vector `x` with `values` at `places`. Unlike `set` it does not wait for their check, as `x` itself stays.
Array with_written(const Array& x, const Array& places, const Array& values);

/// `take_along_axis`, with errors that name `function`.
Array taken_along(std::string_view function, const Array& x, const Array& indices, int along);

}  // namespace isobit::ops
