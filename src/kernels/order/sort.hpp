// Sorting as passes over whole rows. Each pass is stable, and moves the elements and, if there are any, their
// positions.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// NaN is last in both directions. A sort that has ties is one that moves positions too.
struct Order {
  DType dtype = float32;
  bool descending = false;
  bool ties = false;  ///< The two zeros are equal, and so are all NaNs. Otherwise -0 is below +0.
};

/// Gives each element's word an unsigned key that ascends in an Order.
class SortKey {
 public:
  SortKey(Routine& routine, const Order& order);
  Value operator()(const Scope& scope, Value word) const;

 private:
  Order order_;
  Word flip_;
};

struct SortRows {
  std::int64_t rows;
  std::int64_t length;
};

/// Merges each two neighbouring sorted runs of `run` elements, a power of two. The caller adds the outputs.
Routine merge_runs(const SortRows& rows, const Order& order, std::int64_t run);

/// Whether the rows are so short that each element may well be compared with all the others.
bool suits_ranking(const Machine& machine, const SortRows& rows);
/// That gives the int64 positions of each row's `k` least integers, in order.
Routine rank_rows(const Machine& machine, const SortRows& rows, std::int64_t k);

/// Whether `place_by_digit` has more than one team to a row.
bool spans_tiles(const SortRows& rows, const Order& order);

/// Counts the values of each byte of the keys, into (rows, spans, bytes * 256).
Routine count_digits(const Machine& machine, const SortRows& rows, const Order& order);

/// Orders the rows by one byte of their keys, on a machine with warps. If they span tiles, its last input is
/// (rows, bytes, 256): where in its row the first element with each digit goes. The caller adds the outputs, after
/// those that the routine has for its own use.
Routine place_by_digit(const SortRows& rows, const Order& order, int byte);

/// For each element of the second input, how many of the sorted first come before it; with `after`, or tie with it.
/// The first may hold several sorted `lines`, each of which serves an equal part of the second.
Routine search_sorted(std::int64_t lines, std::int64_t length, const Shape& shape, DType dtype, bool after);

}  // namespace isobit::kernels
