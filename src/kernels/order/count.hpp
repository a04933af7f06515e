// Counting how many elements fall into each bin.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// Rows of the fused input, cut into spans that are counted apart.
struct Counting {
  std::int64_t rows = 1;
  std::int64_t length = 0;
  std::int64_t span = 0;  ///< A multiple of 4096.
  std::int64_t bins = 0;
  /// The input is stored, and an Element holds its word as it lies there. Converting a 16-bit NaN may change its bits.
  bool is_raw = false;
};

/// An element's bin, as an i32. One that is the number of bins is counted nowhere.
using BinOf = std::function<Value(Scope&, const Element&)>;

/// The most bins that a team can count in its own memory.
std::int64_t most_local_bins(const Machine& machine);

/// A span that keeps the device busy and its table of counts small.
std::int64_t counting_span(const Machine& machine, std::int64_t length, std::int64_t bins);

/// Completes a routine that has the arguments and the key of `bins_of`, each of which counts every element. Its output
/// is int32 (rows, spans, bins). Past `most_local_bins` there must be one row, and all its spans are added up in one.
void count_bins(Routine& routine, const Machine& machine, const Counting& counting, std::vector<BinOf> bins_of);

/// Equal bins between two bounds, of which the last is closed.
struct EqualBins {
  std::int64_t count;
  double low;   ///< The least value that is counted,
  double high;  ///< and the greatest.
  double origin;
  double width;    ///< `(x - origin) / width` is within a quarter of a bin of the true position.
  bool has_table;  ///< The second input has the least value of each bin. Else that is `fma(bin, width, origin)`.
};

/// Finds the bins of float32 or float64 elements.
BinOf equal_bins(Routine& routine, const EqualBins& bins, DType dtype);

}  // namespace isobit::kernels
