// LU, Cholesky, QR and triangular solves from generated kernels, which give the same bits on every device.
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
/// What is above the diagonal is not read.
Array blocked_cholesky(const Array& x);
Array blocked_solve(const Array& triangle, const Array& sides, Triangle form);
/// So many columns of Q, and R with anything below its diagonal.
std::array<Array, 2> blocked_qr(const Array& x, std::int64_t kept);

/// The int32 order of the rows, of `shape`, after a matrix of int64 pivots that count from 1.
Array order_after(const Array& pivots, const Shape& shape);

/// The rows of `x` in `order`, which is known to be a permutation.
Array reordered(const Array& x, const Array& order);

}  // namespace isobit::algebra
