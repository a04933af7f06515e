// Arrays of rank 4 as textures. A row of texels is a row of pixels, each with its channels in fours.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

struct Texture {
  /// The channels lie along `axis`, which is 1 or 3. The other axes are images, rows and columns.
  Texture(Extents shape, int axis)
      : channel_axis(axis),
        rows(shape[axis == 1 ? 2 : 1]),
        pixel_texels(ceil_div(shape[axis], 4)),
        width(shape[axis == 1 ? 3 : 2] * pixel_texels),
        height(shape[0] * rows) {}

  bool fits(const Machine& machine) const { return std::max(width, height) <= machine.texture_side; }
  Strides strides() const;

  int channel_axis;
  std::int64_t rows;  ///< Of one image.
  std::int64_t pixel_texels;
  std::int64_t width;
  std::int64_t height;
};

/// A routine that only runs what is fused into it, with a thread for each texel.
Routine pack_texels(const Shape& shape, int axis);

}  // namespace isobit::kernels
