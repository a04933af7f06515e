// The passes that reduce or scan segments of an array's first axis. They have no rules, so they belong in an
// operation's lowering. kernels/order/segments.hpp explains the order.
#pragma once

#include <functional>
#include <optional>

#include "ops/base/primitives.hpp"

namespace isobit::ops {

/// Ranges of positions that do not overlap.
struct Segments {
  Array starts;
  Array stops;
  /// For each level from 1 up, and each place of its totals: the first of that group's 32 terms, or -1 if it has none.
  Arrays groups;
};

/// The start of the segment that has each of some positions.
using StartAt = std::function<Array(const Array& positions)>;

/// The `groups` of segments that cover `length` positions, and of which none is longer than `longest`.
Arrays segment_groups(std::int64_t length, std::int64_t longest, const StartAt& start_at, backend::Device& device);

/// What is reduced: the slices of `values`, or those that `picks` names, each times its weight if there are any.
struct SegmentTerms {
  Array values;
  std::optional<Array> picks = {};
  std::optional<Array> weights = {};
};

/// Each segment's terms combined in `dtype`, which is no bool or 16-bit float. A sum of none is -0. No array is empty.
Array fold_segments(kernels::Reduction reduction, DType dtype, const SegmentTerms& terms, const Segments& segments);

/// The same in the terms' own type, for each of `count` keys. Unless the keys are in range and ascend, reading the
/// result throws an error that names `function`.
Array fold_sorted(std::string_view function, kernels::Reduction reduction, const SegmentTerms& terms,
                  const Array& given, std::int64_t count);

/// The same for keys that are in range and in any order, by one pass of the host's own code. Nothing where that has no
/// way to.
std::optional<Array> fold_on_host(kernels::Reduction reduction, const Array& values, const Array& keys,
                                  std::int64_t count);

/// For each element of the vector `x`, those since the last that `restarts` combined.
Array scan_segments(kernels::Reduction reduction, const Array& x, const Array& restarts, std::int64_t longest,
                    bool is_exclusive);

/// `x[positions]` along the first axis, for a vector of positions that are known to be in range.
Array slices_at(const Array& x, const Array& positions);

}  // namespace isobit::ops
