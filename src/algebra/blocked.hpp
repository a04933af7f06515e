// LU, Cholesky and triangular solves from generated kernels. Each halves its matrix down to narrow panels, so nearly
// all the work is in matrix products, and where it cuts depends on the shape alone.
#pragma once

#include "algebra/common.hpp"

namespace isobit::algebra {

struct PackedLu {
  Array factors;  ///< L below the diagonal, and U.
  Array order;    ///< Of the rows, as int32.
};

struct Triangle {
  bool lower;
  bool unit_diagonal;
};

/// These take nonempty stacks in a working type, with one batch.
PackedLu blocked_lu(const Array& x);
/// What is above the diagonal is not read, and is unspecified in the result. `x` may have more rows than columns.
Array blocked_cholesky(const Array& x);
Array blocked_solve(const Array& triangle, const Array& sides, Triangle form);

/// The rows of `x` in `order`, which is known to be a permutation.
Array reordered(const Array& x, const Array& order);

}  // namespace isobit::algebra
