// Factorisations and triangular solves of large matrices, in place.
//
// In LU, Cholesky and the solves, an element takes its terms in ascending order: the total of each whole chunk before
// its own, and then the rest as one chain of fused multiply-adds. So within a chunk each device may cut the work up as
// suits it.
// QR's bits do depend on its blocks, so those are the same everywhere.
#pragma once

#include "kernels/passes.hpp"

namespace isobit::kernels {

/// A batch of matrices, whose lines in memory are `pitch` long.
struct Matrices {
  DType dtype;
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;

  auto operator<=>(const Matrices&) const = default;
};

/// Where a batch of matrices lies in its buffer, in elements.
struct Placement {
  std::int64_t offset = 0;
  std::int64_t batch_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;

  auto operator<=>(const Placement&) const = default;
};

/// A pitch for the rows of a row-major matrix: aligned, and no power of two, with which a column would crowd one set of
/// a cache.
std::int64_t pitch_for(std::int64_t length);

/// Of row-major matrices. The outputs are the factors, which start as the input, and int64 pivots that count from 1.
Passes lu_passes(const Machine& machine, const Matrices& matrices);

/// Of column-major matrices, whose upper triangle is not read. The second output is the factor.
Passes cholesky_passes(const Machine& machine, const Matrices& matrices);

/// The first input is lower triangles, which only the host takes other than packed. The output starts as the second,
/// which is `sides`.
Passes solve_passes(const Machine& machine, const Placement& triangles, const Matrices& sides, bool unit_diagonal);

/// Of column-major matrices. The outputs start as the inputs: the matrices, whose upper triangle becomes R, and the
/// first `kept` columns of the identity, which become those of Q.
Passes qr_passes(const Machine& machine, const Matrices& matrices, std::int64_t kept);

}  // namespace isobit::kernels
