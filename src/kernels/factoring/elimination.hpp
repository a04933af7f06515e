// LU, Cholesky and triangular solves of narrow matrices, in one launch. Each element is one chain of fused
// multiply-adds in ascending order, however the lanes share the work.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// A batch of matrices.
struct Panels {
  DType dtype;
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  /// The batch is the innermost axis and a lane has a whole matrix. Otherwise it is the outermost.
  bool interleaved;
};

/// A panel is part of matrices with `count` pivots each, and starts at their row `first`.
struct PivotPlace {
  std::int64_t first;
  std::int64_t count;
};

/// These work in place on column-major matrices, in the first output. LU's second is the int32 order of the rows,
/// or else those matrices' int64 pivots.
Routine lu_panel(const Machine& machine, const Panels& panels, const std::optional<PivotPlace>& pivots = {});
Routine cholesky_panel(const Machine& machine, const Panels& panels);

/// Solves for row-major right-hand sides, in place in the output. The first input is the lower triangles.
Routine substitute(const Panels& sides, bool unit_diagonal);

/// The order of `rows` rows after LAPACK's int64 pivots, which are the input.
Routine follow_pivots(std::int64_t batch, std::int64_t rows, std::int64_t pivots);
/// The reverse, from an int32 order to int32 pivots that count from 0.
Routine find_pivots(std::int64_t batch, std::int64_t rows);

}  // namespace isobit::kernels
