#include "backend/libraries.hpp"

#include <algorithm>
#include <climits>

namespace isobit::backend {
namespace {

std::optional<BlasOperand> blas_operand(const kernels::Factor& factor, std::int64_t lines, std::int64_t depth) {
  for (const bool along_depth : {true, false}) {
    const std::int64_t length = along_depth ? depth : lines;
    const std::int64_t step = along_depth ? factor.depth_stride : factor.line_stride;
    const std::int64_t leading = (along_depth ? lines : depth) == 1 ? length
                                 : along_depth                      ? factor.line_stride
                                                                    : factor.depth_stride;
    if ((step == 1 || length == 1) && leading >= length && leading <= INT_MAX)
      return BlasOperand{along_depth, static_cast<int>(leading)};
  }
  return std::nullopt;
}

}  // namespace

const void* one_of(DType dtype) {
  static constexpr std::array narrow{1.0F, 0.0F};
  alignas(16) static constexpr std::array wide{1.0, 0.0};
  return real_type(dtype) == float64 ? static_cast<const void*>(wide.data()) : narrow.data();
}

std::optional<std::array<BlasOperand, 2>> blas_operands(const kernels::Product& product) {
  const kernels::ProductSizes& sizes = product.sizes;
  const auto left = blas_operand(product.left, sizes.rows, sizes.depth);
  const auto right = blas_operand(product.right, sizes.columns, sizes.depth);
  if (!left || !right || std::max({sizes.batch, sizes.rows, sizes.columns, sizes.depth}) > INT_MAX) return std::nullopt;
  return std::array{*left, *right};
}

std::array<std::int64_t, 2> factor_offsets(const kernels::Product& product, std::int64_t entry) {
  std::array offsets{product.left.offset, product.right.offset};
  for (std::size_t axis = product.batch.size(); axis-- > 0; entry /= product.batch[axis]) {
    offsets[0] += entry % product.batch[axis] * product.left.batch_strides[axis];
    offsets[1] += entry % product.batch[axis] * product.right.batch_strides[axis];
  }
  return offsets;
}

}  // namespace isobit::backend
