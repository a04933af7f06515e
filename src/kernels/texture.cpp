#include "kernels/texture.hpp"

namespace isobit::kernels {

Strides Texture::strides() const {
  constexpr std::int64_t row = 1 << ir::texture_row_bits;
  return channel_axis == 1 ? Strides{rows * row, 1, row, 4 * pixel_texels}
                           : Strides{rows * row, row, 4 * pixel_texels, 1};
}

Routine pack_texels(const Shape& shape, int axis) {
  Routine routine("pack_texels", 0);
  routine.row_axes = 1;
  routine.column_axis = axis;
  routine.group = 4;
  routine.grid = {4 * ceil_div(shape[axis], 4), element_count(shape) / shape[axis]};
  const Word channels = routine.index(shape[axis], 4);
  routine.body = [=](Scope& scope) {
    scope.finish(scope.builder.y(), scope.builder.x(), {}, scope.builder.x() < scope[channels]);
  };
  return routine;
}

}  // namespace isobit::kernels
