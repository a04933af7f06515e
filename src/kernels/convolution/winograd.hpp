// Winograd's convolution with a 3 x 3 window. A square of `tile + 2` pixels a side, and each window, is turned into
// the values of a polynomial at as many points a side. Their products, summed over the channels, are turned back into
// a square of `tile` results a side.
#pragma once

#include "kernels/convolution/convolution.hpp"

namespace isobit::kernels {

struct Winograd {
  Convolution convolution;
  int tile;
  /// The axis of the channels in what lies between the transforms: the convolution's own, or 3 for textures.
  int inner_axis;

  int points() const { return (tile + 2) * (tile + 2); }
  std::int64_t tiles_down() const { return ceil_div(convolution.out_height(), tile); }
  std::int64_t tiles_across() const { return ceil_div(convolution.out_width(), tile); }
  /// The products, as a pointwise convolution with an image and a matrix for each point.
  Convolution products() const {
    return {convolution.sum_type(),           inner_axis,     points(),           convolution.channels,
            convolution.batch * tiles_down(), tiles_across(), convolution.outputs};
  }
};

/// The matrix, of a row for each point, that transforms the 9 weights of a window.
std::vector<double> winograd_weight_matrix(int tile);

/// From the images to the products' input, and from their output to the result.
Routine winograd_forward(const Machine& machine, const Winograd& winograd, bool reads_texture);
Routine winograd_backward(const Machine& machine, const Winograd& winograd, bool reads_texture);

}  // namespace isobit::kernels
