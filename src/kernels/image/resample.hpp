// Reading images between their pixels.
#pragma once

#include "kernels/image/border.hpp"

namespace isobit::kernels {

using image::Interpolation;

/// The pixels along one axis that a result is mixed from.
constexpr int taps_of(Interpolation interpolation) { return 1 << static_cast<int>(interpolation); }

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
  /// A warp of one grey image then takes no pixels, and says where it would read them. Its first output has, for each
  /// tap in row-major order, each result's pixel: the image's size stands for the fill. Its second has, down and then
  /// across, how far each result lies past its taps' centre.
  bool lists_taps = false;
  bool is_finite = false;   ///< No pixel, and no fill, is NaN or anywhere near infinite.
  bool is_pending = false;  ///< The pixels are still to be computed, which a routine may take on.

  Images result() const { return {source.count, height, width, source.channels}; }
  DType read_type() const { return interpolation == Interpolation::nearest ? dtype : working; }
};

/// If it makes a routine, the outputs of that are the further inputs of `resize`: what all the rows have in common.
std::optional<Routine> resize_columns(const Resampling& job);
Routine resize(const Resampling& job);
/// Coordinates are computed in two parts of `precision`, so that they keep their fractions however large they are.
Routine warp(const Resampling& job, const image::Affine& matrix, DType precision);
/// Its coordinates are single numbers of `precision`.
Routine warp(const Resampling& job, const image::Perspective& matrix, DType precision);
/// The result has one row. The last two inputs have the source's rows and columns for its pixels.
Routine sample_at(const Resampling& job);

}  // namespace isobit::kernels
