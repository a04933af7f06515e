// Reductions of the slices of an array's first axis that share an id. Up to 32 slices are combined in turn; more in
// runs of 32, whose totals are combined by the same rule. So a result depends on its own slices alone, on every device.
#pragma once

#include <cstdint>
#include <optional>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of the segment functions.
struct SegmentOptions {
  std::optional<std::int64_t> num_segments = {};  ///< By default one more than the greatest id, which is read at once.
  Flag indices_are_sorted = false;  ///< The ids ascend, which is quicker. If they do not, reading the result throws.
};

/// For each id from 0 up, the sum of the slices of `data` that have it, in the type of `sum`. An unused id gives 0.
Array segment_sum(const Array& data, const Array& segment_ids, const SegmentOptions& options = {});
/// The product of each segment. An unused id gives 1. It has no gradient.
Array segment_prod(const Array& data, const Array& segment_ids, const SegmentOptions& options = {});
/// The minimum of each segment, as by `minimum`. An unused id gives the type's greatest value.
Array segment_min(const Array& data, const Array& segment_ids, const SegmentOptions& options = {});
/// The maximum of each segment, as by `maximum`. An unused id gives the type's least value.
Array segment_max(const Array& data, const Array& segment_ids, const SegmentOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
