#pragma once

#include "kernels/texture.hpp"

namespace isobit::kernels {

/// The lanes of the host's vector of `dtype`, or those of a GPU's thread.
inline int lanes_of(const Machine& machine, DType dtype, bool along_channels) {
  return machine.is_host() ? machine.vector_bytes / static_cast<int>(itemsize(dtype)) : along_channels ? 4 : 1;
}

/// Reads a routine's input of rank 4, in either layout, from a buffer or a texture.
class ImageReader {
 public:
  ImageReader(Routine& routine, int input, const Shape& shape, int channel_axis, bool is_texture)
      : input_(input), has_adjacent_channels_(is_texture || channel_axis == 3) {
    const Strides strides = is_texture ? Texture(shape, channel_axis).strides() : packed_strides(shape);
    const int rows = channel_axis == 1 ? 2 : 1;
    const int alignment = has_adjacent_channels_ ? 4 : 1;
    if (is_texture) routine.input(input) = {Routine::Input::Access::texture, channel_axis};
    routine.depends_on(has_adjacent_channels_);
    image_ = routine.index(strides[0], alignment);
    row_ = routine.index(strides[rows], alignment);
    other_ = routine.index(strides[has_adjacent_channels_ ? rows + 1 : 1], alignment);
    height_ = routine.index(shape[rows]);
    width_ = routine.index(shape[rows + 1]);
  }

  Value at(const Scope& scope, Value image, Value channel, Value row, Value column) const {
    const Value start = image * scope[image_] + row * scope[row_];
    return has_adjacent_channels_ ? start + column * scope[other_] + channel : start + column + channel * scope[other_];
  }

  Value has_row(const Scope& scope, Value row) const { return is_below(row, scope[height_]); }
  Value has_column(const Scope& scope, Value column) const { return is_below(column, scope[width_]); }

  /// The element at `index`, or `outside` where the mask fails.
  Value read(const Scope& scope, Value index, Value mask, Value outside = 0) const {
    const Value pixel = scope.read(input_, index, mask).real;
    return mask.present() ? select(mask, pixel, outside) : pixel;
  }

 private:
  /// A side fits in 32 bits, where one unsigned comparison tests both ends.
  static Value is_below(Value coordinate, Value extent) {
    return convert(coordinate, ir::Type::u32) < convert(extent, ir::Type::u32);
  }

  int input_;
  bool has_adjacent_channels_;
  Word image_;
  Word row_;
  Word other_;
  Word height_;
  Word width_;
};

}  // namespace isobit::kernels
