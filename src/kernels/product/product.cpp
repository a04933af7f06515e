#include "kernels/product/product.hpp"

#include <algorithm>

#include "kernels/product/factor.hpp"

namespace isobit::kernels {
bool Product::has_pieces(int side) const {
  const Factor& factor = side == 0 ? left : right;
  const std::int64_t lines = side == 0 ? sizes.rows : sizes.columns;
  const bool along_depth = sizes.along_depth[side];
  if (factor.is_padded) return true;
  if (!along_depth && factor.line_stride != 1) return false;
  std::int64_t all =
      factor.offset | (along_depth ? sizes.depth | (lines == 1 ? 0 : factor.line_stride) : lines | factor.depth_stride);
  for (const std::int64_t stride : factor.batch_strides) all |= stride;
  return all * itemsize(sizes.dtype) % 16 == 0;
}

Routine multiply(const Machine& machine, const Product& product, const ProductTiles& tiles, const Shape& shape,
                 int row_axes, std::int64_t largest_input) {
  const ProductSizes& sizes = product.sizes;
  // On the host only 64-bit indices fold into addresses.
  Routine routine("matmul", machine.is_host()
                                ? INT64_MAX
                                : 2 * std::max(largest_input, element_count(shape) * part_count(sizes, tiles)));
  routine.outputs = {{product.result, shape}};
  routine.row_axes = row_axes;
  const auto words = [&](int side, const Factor& factor) {
    const bool is_copied = tiles.kernel == ProductTiles::Kernel::tensor && product.has_pieces(side);
    return FactorWords(routine, factor, sizes.along_depth[side], machine.is_host() ? 1 : 4,
                       is_copied ? 16 / static_cast<int>(itemsize(sizes.dtype)) : 1);
  };
  const FactorWords left = words(0, product.left);
  const FactorWords right = words(1, product.right);
  const Word rows = routine.index(sizes.rows);
  const BatchWords axes(routine, product.batch);
  tile_product(routine, machine, sizes, tiles, [=](Scope& scope, Value number) {
    const std::vector<Value> batch = axes.coordinates(scope, number);
    const auto place = [=, &scope](Value row, Value column) { return std::array{number * scope[rows] + row, column}; };
    return ProductAccess{left.reader(scope, 0, batch), right.reader(scope, 1, batch), place};
  });
  return routine;
}

}  // namespace isobit::kernels
