// Scans in one fixed order. What comes before position n is the same for n with its lowest set bit cleared, combined
// with the balanced tree over the elements between the two. Every split into blocks of a power of two gives that order,
// whether among lanes, turns of a loop or passes, and so the same bits.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// An array as (outer, length, inner), to be scanned along its middle axis.
struct ScanLines {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

enum class ScanResult : std::uint8_t {
  totals,     ///< One for each chunk, as (outer, chunks, inner).
  inclusive,  ///< `exclusive` combined with the element.
  exclusive,
  carries,  ///< `exclusive` for a later pass, which needs the sign of a zero.
  places,   ///< Of a vector of zeros and ones: the position of each one, in order.
};

/// How a scan is laid over the lanes.
struct ScanTiling {
  int team = 1;
  int columns = 1;          ///< The lines that a team scans side by side.
  int rows = 1;             ///< The elements that a lane holds at once.
  std::int64_t sweeps = 1;  ///< On the host, the teams' worth of columns that one team takes in turn.
  std::int64_t chunk = 0;
  std::int64_t chunks = 1;
};

ScanTiling tile_scan(const Machine& machine, const ScanLines& lines, DType dtype, Reduction reduction);

/// Its first input is fused. With several chunks, all results but `totals` take the `carries` of those last. Of a
/// scaled product, totals and carries are each two arrays: mantissas, and int64 exponents. `takes_exponents` says that
/// the elements are such totals. The caller adds the outputs.
Routine scan(const Machine& machine, const ScanLines& lines, const ScanTiling& tiling, Reduction reduction,
             ScanResult result, bool takes_exponents);

/// The inclusive or exclusive scan of long rows in one pass, for a GPU with warps. `dtype` is the input's, and no bool,
/// and a product is not scaled. The caller adds the output.
Routine relayed_scan(std::int64_t rows, std::int64_t length, DType dtype, Reduction reduction, ScanResult result);

}  // namespace isobit::kernels
