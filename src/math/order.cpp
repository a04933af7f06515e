#include "math/order.hpp"

#include "core/types.hpp"

namespace isobit::math {
namespace {

/// Reverses the order of the negative numbers, and is its own inverse.
Value unfolded(Value bits) {
  const int top = ir::bit_width(bits.type()) - 1;
  return bits ^ ((bits >> top) & (ir::bit_mask(bits.type()) >> 1));
}

/// NaNs lie beyond both infinities, so moving everything by their number wraps those of one end round to the other.
std::uint64_t nan_shift(ir::Type type, Nans nans) {
  const std::uint64_t count = fraction_mask(type == ir::Type::f32 ? float32 : float64);
  return nans == Nans::first ? count : 0 - count;
}

}  // namespace

std::uint64_t fraction_mask(DType dtype) {
  const int bits = dtype == float64 ? 52 : dtype == float32 ? 23 : dtype == float16 ? 10 : dtype == bfloat16 ? 7 : 0;
  return (std::uint64_t{1} << bits) - 1;
}

Value to_ordered(Value x, Nans nans) {
  return ir::is_float(x.type()) ? unfolded(bitcast(x, ir::signed_type(x.type()))) + nan_shift(x.type(), nans) : x;
}

Value from_ordered(Value key, ir::Type type, Nans nans) {
  return ir::is_float(type) ? bitcast(unfolded(key - nan_shift(type, nans)), type) : key;
}

}  // namespace isobit::math
