#include "math/basic.hpp"

#include <limits>

#include "math/toolkit.hpp"

namespace isobit::math {
namespace {

using ir::Type;
using toolkit::to_bits;

std::uint64_t sign_mask(Type type) { return std::uint64_t{1} << (ir::bit_width(type) - 1); }

Value never(Value x) { return x.builder().bits(Type::b1, 0); }

}  // namespace

// `a < b ? a : b` is one instruction on most processors. Taken both ways round, it gives each operand once for a tie or
// a NaN, and their bits together are the negative zero, or a NaN.
Value minimum(Value a, Value b) {
  if (a.type() == Type::b1) return a & b;
  if (!ir::is_float(a.type())) return min(a, b);
  return bitcast(to_bits(select(a < b, a, b)) | to_bits(select(b < a, b, a)), a.type());
}

Value maximum(Value a, Value b) {
  if (a.type() == Type::b1) return a | b;
  if (!ir::is_float(a.type())) return max(a, b);
  const Value one_way = to_bits(select(a > b, a, b));
  const Value other_way = to_bits(select(b > a, b, a));
  return bitcast((one_way | other_way) ^ ((one_way ^ other_way) & sign_mask(a.type())), a.type());
}

Value magnitude(Value x) { return ir::is_float(x.type()) ? abs(x) : ir::is_signed(x.type()) ? max(x, -x) : x; }

Value sign(Value x) { return select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x))); }

Value signbit(Value x) {
  if (ir::is_float(x.type())) return bitcast(x, ir::signed_type(x.type())) < 0;
  return ir::is_signed(x.type()) ? x < 0 : never(x);
}

Value copysign(Value a, Value b) { return bitcast(to_bits(abs(a)) | (to_bits(b) & sign_mask(a.type())), a.type()); }

Value isnan(Value x) { return ir::is_float(x.type()) ? x != x : never(x); }  // NOLINT(misc-redundant-expression)

Value isinf(Value x) { return ir::is_float(x.type()) ? abs(x) == std::numeric_limits<double>::infinity() : never(x); }

Value shift_left(Value x, Value count) {
  const int width = ir::bit_width(x.type());
  return select(to_bits(count) < width, x << (count & (width - 1)), 0);
}

Value shift_right(Value x, Value count) {
  const int width = ir::bit_width(x.type());
  const Value shifted = x >> convert(min(to_bits(count), width - 1), x.type());
  return ir::is_signed(x.type()) ? shifted : select(count < width, shifted, 0);
}

}  // namespace isobit::math
