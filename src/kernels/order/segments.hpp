// Reductions of segments, in one fixed order: a segment's elements are combined in turn in runs of 32, counted from its
// own start, the runs' totals in runs of 32, and so on. So no lane ever walks more than 32 terms of one level.
//
// A *group* of level k is a whole run of 32^k elements. No two of them end within 32^k places, so the total of the one
// that ends at position p is kept at p / 32^k, and there is no need to count or to number them.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

inline constexpr int segment_run_bits = 5;
inline constexpr int segment_run = 1 << segment_run_bits;

struct SegmentFold {
  enum class Source : std::uint8_t {
    rows,      ///< The rows of one fused input.
    picked,    ///< The same, and then a vector that names a row for each term.
    weighted,  ///< The same, but packed, and then a vector of factors too.
    totals,    ///< Those of an earlier fold.
  };

  Reduction reduction;
  DType dtype;  ///< Of the arithmetic: neither bool nor a 16-bit float.
  Source source;
  std::int64_t segments;
  std::int64_t width;     ///< Of a row.
  std::int64_t elements;  ///< The most that an input has.
  int levels = 0;         ///< With none, no segment may be longer than a run.
  bool gives_totals = false;
  /// Each segment stops one place after the one before, and each level's totals run from the start of their own run.
  bool is_running = false;
  bool has_long_runs = false;  ///< The typical one fills a GPU's cache line.
};

/// Its inputs are the segments' starts and stops, the terms, and then the totals of each level from 1 up. Those of a
/// scaled product are two arrays: mantissas, and int64 exponents. Its result has `shape`.
Routine fold_segments(const Machine& machine, const SegmentFold& fold, const Shape& shape);

/// From `length` ascending keys, in a signed type that holds `segments`: where each key's run starts and where it
/// stops. A third output says whether some key is out of range, and whether some key descends.
Routine bound_segments(std::int64_t length, std::int64_t segments, DType index_type);

}  // namespace isobit::kernels
