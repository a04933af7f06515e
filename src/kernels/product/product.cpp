#include "kernels/product/product.hpp"

#include <algorithm>

#include "kernels/product/factor.hpp"

namespace isobit::kernels {
namespace {

FactorReader conjugating(const FactorReader& plain) {
  const auto turned = [](Element x) { return Element{x.dtype, x.real, -x.imag}; };
  FactorReader reader{[=](Value line, Value k, Value mask) { return turned(plain.read(line, k, mask)); }};
  if (!plain.read_run) return reader;
  reader.read_run = [=](Value line, Value k, int count) {
    std::vector<Element> run = plain.read_run(line, k, count);
    std::ranges::transform(run, run.begin(), turned);
    return run;
  };
  return reader;
}

}  // namespace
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

bool has_tensor_way(const Machine& machine, const ProductSizes& sizes) {
  return sizes.dtype == float64 && machine.has_float64_tensors && std::max(sizes.rows, sizes.columns) >= 32 &&
         sizes.depth >= 16;
}

bool suits_tensors(const Machine& machine, const Product& product) {
  const ProductSizes& sizes = product.sizes;
  return has_tensor_way(machine, sizes) && (sizes.along_depth[0] || product.left.line_stride == 1) &&
         (sizes.along_depth[1] || product.right.line_stride == 1);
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
    const bool is_copied = tiles.kernel >= ProductTiles::Kernel::tensor && product.has_pieces(side);
    return FactorWords(routine, factor, sizes.along_depth[side], machine.is_host() ? 1 : 4,
                       is_copied ? 16 / static_cast<int>(itemsize(sizes.dtype)) : 1);
  };
  const FactorWords left = words(0, product.left);
  const FactorWords right = words(1, product.right);
  const Word rows = routine.index(sizes.rows);
  const BatchWords axes(routine, product.batch);
  const Factor target = product.target.value_or(Factor{0, 0, 0, {0}});
  const auto target_word = [&](std::int64_t value) {
    return product.target ? routine.index(value, machine.is_host() ? 1 : 4) : Word();
  };
  const std::array place_words{target_word(target.offset), target_word(target.batch_strides[0]),
                               target_word(target.line_stride), target_word(element_count(shape))};
  const bool conjugates = product.conjugates_left && is_complex(sizes.dtype);
  routine.depends_on(conjugates);
  tile_product(routine, machine, sizes, tiles,
               [=, has_target = product.target.has_value()](Scope& scope, Value number) {
                 const std::vector<Value> batch = axes.coordinates(scope, number);
                 ProductAccess access{left.reader(scope, 0, batch), right.reader(scope, 1, batch),
                                      [=, &scope](Value row, Value column) {
                                        return std::array{number * scope[rows] + row, column};
                                      }};
                 if (conjugates) access.rows = conjugating(access.rows);
                 if (!has_target) return access;
                 access.target = [=, &scope](Value part, Value row, Value column) {
                   return scope[place_words[0]] + number * scope[place_words[1]] + scope[place_words[3]] * part +
                          row * scope[place_words[2]] + column;
                 };
                 return access;
               });
  return routine;
}

}  // namespace isobit::kernels
