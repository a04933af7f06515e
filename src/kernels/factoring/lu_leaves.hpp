// How a GPU factors a few columns of LU, a leaf, into a column-major scratch. The rows stay where they were, and only
// their positions change.
#pragma once

#include "kernels/factoring/steps.hpp"

namespace isobit::kernels {

/// The columns from `first`, and the rows from there down.
struct Leaf {
  std::int64_t first;
  std::int64_t height;
  std::int64_t width;
};

struct LuWords {
  LuWords(Routine& routine, const Machine& machine, const Region& rows, const Leaf& leaf, std::int64_t all_pivots)
      : matrix(routine, machine, rows.from(leaf.first, 0)),
        first(routine.index(leaf.first, 4)),
        height(routine.index(leaf.height)),
        width(routine.index(leaf.width, 4)),
        pivots(routine.index(all_pivots)) {}

  Value in_scratch(const Scope& scope, Value number, Value row, Value column) const {
    return (number * scope[width] + column) * scope[height] + row;
  }
  Value of_pivot(const Scope& scope, Value number, Value step) const {
    return number * scope[pivots] + scope[first] + step;
  }
  /// The row of the leaf that a step swapped with its own. The pivots are the first input.
  Value pivot(const Scope& scope, Value number, Value step) const {
    return convert(scope.read(0, of_pivot(scope, number, step)).real, step.type()) - 1 - scope[first];
  }

  RegionWords matrix;  ///< From the start of the leaf's first row.
  Word first;
  Word height;
  Word width;
  Word pivots;
};

/// One block of threads holds the whole leaf, `rows` by `width` in each thread. The input is the matrix, and the
/// outputs are the scratch and the pivots.
void factor_held_leaf(Scope& scope, const LuWords& words, int rows, int width);

/// A leaf too tall for that is spread over many warps, with a launch for each column. Each warp leaves a bid for the
/// next pivot: its best size, and that row's position and origin. The outputs are the scratch, the pivots, the int64
/// places and the real sizes.
struct SpreadLeaf {
  static constexpr int width = 16;
  static constexpr int most_warps = 256;
  /// The bids of two launches in turn. In the places, each row's position follows them.
  static constexpr int bids = 2 * most_warps;

  LuWords words;
  Word warps;
  Divisor by_warps;
  Word turns;  ///< The rows of a thread.
  Word column;

  /// Copies the leaf from the input, and bids for its first pivot.
  void start(Scope& scope) const;
  /// Takes the best bid, eliminates the column, and bids for the next.
  void step(Scope& scope) const;
};

}  // namespace isobit::kernels
