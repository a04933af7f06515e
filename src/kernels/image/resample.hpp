// Reading images between their pixels.
#pragma once

#include "kernels/image/border.hpp"

namespace isobit::kernels {

using image::Interpolation;

struct Resampling {
  Machine machine;
  Images source;
  std::int64_t height;  ///< Of the result.
  std::int64_t width;
  Interpolation interpolation;
  DType dtype;    ///< Of both.
  DType working;  ///< What pixels are mixed in. The nearest is taken as it is.
  Border mode = Border::nearest;
  Scalar fill = false;  ///< A value of the type that pixels are read in.

  Images result() const { return {source.count, height, width, source.channels}; }
  DType read_type() const { return interpolation == Interpolation::nearest ? dtype : working; }
};

Routine resize(const Resampling& job);
/// Coordinates are computed in two parts of `precision`, so that they keep their fractions however large they are.
Routine warp(const Resampling& job, const image::Affine& matrix, DType precision);
/// Its coordinates are single numbers of `precision`.
Routine warp(const Resampling& job, const image::Perspective& matrix, DType precision);
/// The result has one row. The second input has the source's rows for its pixels, and the third their columns.
Routine sample_at(const Resampling& job);

}  // namespace isobit::kernels
