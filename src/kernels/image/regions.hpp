// Connected regions, by union and find over runs. An image is one stream of bits, in which each row ends with at least
// one 0. A run is a row's stretch of ones, and they are numbered from 1 in order. The root of a region is its first
// run, whichever lanes join it first, so the result does not depend on their timing.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

inline constexpr int word_bits = 32;

struct Bitmap {
  std::int64_t rows;
  std::int64_t columns;
  bool has_runs;  ///< Neighbours in a row are connected. If not, each pixel is a run.

  std::int64_t row_words() const { return columns / word_bits + 1; }
  std::int64_t words() const { return rows * row_words(); }
  /// The entries of a table by runs, in whole words, and with room for a vector after the last.
  std::int64_t table_size() const {
    return ceil_div(words() * word_bits / (has_runs ? 2 : 1), word_bits) * word_bits + word_bits;
  }
};

/// From bytes in whole words, an output for each of their lowest `planes` bits: the words of that bit.
Routine pack_bits(const Machine& machine, std::int64_t words, int planes);

/// A pixel in an earlier row that each pixel is connected to.
struct Neighbour {
  std::int32_t words;       ///< How far back its row lies.
  std::int32_t step;        ///< Along the row: -1, 0 or 1.
  std::int32_t is_implied;  ///< The step is not 0, and that of 0 is connected too.
};

/// The forest: for each run, how far before it its parent lies. The first three inputs are the bits, those that start
/// a run, and the runs before each word. The fourth has the Neighbours. A fifth has the pixels to join to run 0.
Routine join_runs(const Machine& machine, const Bitmap& bitmap, std::int64_t neighbours, bool has_seeds);

/// From the forest and the runs before each word, its second output has a value for each run. Given the bits of the
/// roots and the roots before each word of those, that is its region's number; else whether it is joined to run 0.
Routine resolve_runs(const Machine& machine, const Bitmap& bitmap, bool has_roots);

/// (rows, columns) of the values in the fourth input, by the first three of `join_runs`. With `has_marks` the result is
/// uint8: 255 where that value is not 0, or a fifth input has a bit.
Routine paint_runs(const Machine& machine, const Bitmap& bitmap, bool has_marks);

}  // namespace isobit::kernels
