#include "kernels/product/product.hpp"

#include <algorithm>

#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

/// A factor's arguments.
class FactorWords {
 public:
  FactorWords(Routine& routine, const Factor& factor, std::int64_t lines, int alignment)
      : by_depth_(factor.depth_stride == 1 && (factor.line_stride != 1 || lines == 1)),
        by_lines_(!by_depth_ && factor.line_stride == 1),
        offset_(routine.index(factor.offset, alignment)),
        line_stride_(routine.index(factor.line_stride, alignment)),
        depth_stride_(routine.index(factor.depth_stride, alignment)) {
    routine.depends_on(by_depth_, by_lines_);
    for (const std::int64_t stride : factor.batch_strides) batch_strides_.push_back(routine.index(stride, alignment));
  }

  FactorReader reader(Scope& scope, int input, const std::vector<Value>& batch) const {
    Value start = scope[offset_];
    for (std::size_t axis = 0; axis < batch.size(); ++axis) start = start + batch[axis] * scope[batch_strides_[axis]];
    const Value line_stride = by_lines_ ? scope.index(1) : scope[line_stride_];
    const Value depth_stride = by_depth_ ? scope.index(1) : scope[depth_stride_];
    const auto at = [=](Value line, Value k) { return start + line * line_stride + k * depth_stride; };
    FactorReader reader{[=, &scope](Value line, Value k, Value mask) { return scope.read(input, at(line, k), mask); }};
    if (scope.is_fused(input)) {
      reader.read = [read = reader.read](Value line, Value k, Value mask) {
        const Element element = read(line, k, mask);
        return mask.present() ? Element{element.dtype, select(mask, element.real, 0)} : element;
      };
    } else if (by_depth_) {
      reader.read_run = [=, &scope](Value line, Value k, int count) {
        return math::load_run(scope.input_type(input), scope.input(input), at(line, k), count);
      };
    }
    return reader;
  }

 private:
  bool by_depth_;
  bool by_lines_;
  Word offset_;
  Word line_stride_;
  Word depth_stride_;
  SmallVector<Word, 4> batch_strides_;
};

/// Lanes run along the columns, so a few columns with many rows are multiplied as their transpose.
ProductSizes as_tiled(ProductSizes sizes) {
  if (sizes.columns < 8 && sizes.rows > 8 * sizes.columns) std::swap(sizes.rows, sizes.columns);
  return sizes;
}

}  // namespace

ProductTiles usual_tiles(const Machine& machine, const ProductSizes& sizes) {
  return (machine.is_host() ? usual_host_tiles : usual_gpu_tiles)(machine, as_tiled(sizes), {sizes.dtype, false});
}

bool fits(const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles) {
  return machine.is_host() || fits_gpu(machine, {sizes.dtype, false}, tiles);
}

void tile_product(Routine& routine, const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                  const OpenProduct& open) {
  const ProductSizes seen = as_tiled(sizes);
  const bool swapped = seen.rows != sizes.rows;
  const OpenProduct open_swapped = [open](Scope& scope, Value number) {
    ProductAccess access = open(scope, number);
    const auto finish = [own = access.finish](Value across, Value down, const Element& result, Value mask) {
      own(down, across, result, mask);
    };
    return ProductAccess{access.columns, access.rows, finish};
  };
  routine.depends_on(swapped);
  const double work =
      static_cast<double>(sizes.batch * sizes.rows * sizes.columns) * static_cast<double>(sizes.depth + 8);
  routine.work = static_cast<std::int64_t>(std::min(work, 0x1p50));
  (machine.is_host() ? tile_product_on_host : tile_product_on_gpu)(
      routine, machine, seen, tiles, {sizes.dtype, swapped}, swapped ? open_swapped : open);
}

Routine multiply(const Machine& machine, const Product& product, const ProductTiles& tiles,
                 std::int64_t largest_input) {
  const ProductSizes& sizes = product.sizes;
  // On the host only 64-bit indices fold into addresses.
  Routine routine(
      "matmul", machine.is_host() ? INT64_MAX : 2 * std::max(largest_input, sizes.batch * sizes.rows * sizes.columns));
  const int alignment = machine.is_host() ? 1 : 4;
  const FactorWords left(routine, product.left, sizes.rows, alignment);
  const FactorWords right(routine, product.right, sizes.columns, alignment);
  const Word rows = routine.index(sizes.rows);
  std::vector<Divisor> by_axes;
  for (std::size_t axis = 1; axis < product.batch.size(); ++axis)
    by_axes.push_back(routine.divisor(product.batch[axis]));

  tile_product(routine, machine, sizes, tiles, [=, rank = product.batch.size()](Scope& scope, Value number) {
    std::vector<Value> batch(rank, number);
    for (std::size_t axis = rank; axis-- > 1;)
      std::tie(batch[axis - 1], batch[axis]) = std::tuple_cat(scope.divide(batch[axis], by_axes[axis - 1]));
    const auto finish = [=, &scope](Value row, Value column, const Element& result, Value mask) {
      scope.finish(number * scope[rows] + row, column, result, mask);
    };
    return ProductAccess{left.reader(scope, 0, batch), right.reader(scope, 1, batch), finish};
  });
  return routine;
}

}  // namespace isobit::kernels
