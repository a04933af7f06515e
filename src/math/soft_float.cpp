// Floating point with 64-bit mantissas, in integers. A result's last bit is set if anything below it was dropped.
#include <bit>
#include <tuple>

#include "core/types.hpp"
#include "math/basic.hpp"
#include "math/exact.hpp"
#include "math/order.hpp"
#include "math/toolkit.hpp"

namespace isobit::math {
namespace {

using ir::Type;

/// `mantissa * 2^exponent`, with the top bit of the u64 set unless it is 0.
struct Soft {
  Value negative;
  Value mantissa;
  Value exponent;
};

/// An operand, and an f32 that is the same if that is 0, infinite or NaN, and is otherwise 1 with its sign.
struct Unpacked {
  Soft number;
  Value outline;
};

struct Fields {
  explicit Fields(DType dtype)
      : fraction(std::bit_width(fraction_mask(dtype))), width(8 * static_cast<int>(itemsize(dtype))) {}

  std::int64_t top_exponent() const { return (std::int64_t{1} << (width - 1 - fraction)) - 1; }
  /// That of the smallest subnormal.
  std::int64_t least_exponent() const { return 1 - top_exponent() / 2 - fraction; }

  int fraction;
  int width;
};

Value word_of(Value x) { return convert(x, Type::u64); }
Value count_of(Value x) { return convert(x, Type::i64); }

Soft normalised(Value negative, Value mantissa, Value exponent) {
  const Value zeros = leading_zeros(mantissa | 1);
  return {negative, mantissa << zeros, ir::select(mantissa == 0, -(1 << 20), exponent - count_of(zeros))};
}

Unpacked unpacked(const Element& element) {
  ir::Builder& builder = element.real.builder();
  const auto outlined = [&](const Soft& number, Value size) {
    return Unpacked{number, ir::select(number.negative, -size, size)};
  };
  if (!is_floating(element.dtype)) {
    const Value x = convert(element.real, is_signed_integer(element.dtype) ? Type::i64 : Type::u64);
    return outlined(normalised(signbit(x), word_of(math::magnitude(x)), builder.bits(Type::i64, 0)),
                    convert(x != 0, Type::f32));
  }
  const DType dtype = element.dtype == float64 ? float64 : float32;
  const Fields fields(dtype);
  const Value bits = word_of(toolkit::to_bits(element.real));
  const Value fraction = bits & fraction_mask(dtype);
  const Value field = count_of(bits >> fields.fraction) & fields.top_exponent();
  const Value mantissa = fraction | (word_of(field != 0) << fields.fraction);
  const Value special = ir::select(fraction == 0, toolkit::infinity, builder.typed(Type::f32, toolkit::not_a_number));
  return outlined(
      normalised((bits >> (fields.width - 1)) != 0, mantissa, max(field, 1) + (fields.least_exponent() - 1)),
      ir::select(field == fields.top_exponent(), special, convert(mantissa != 0, Type::f32)));
}

/// In 128 bits, of which the top one takes the carry.
Soft soft_sum(const Soft& a, const Soft& b) {
  const Value swaps = (a.exponent < b.exponent) | ((a.exponent == b.exponent) & (a.mantissa < b.mantissa));
  const Value greater = ir::select(swaps, b.mantissa, a.mantissa);
  const Value lesser = ir::select(swaps, a.mantissa, b.mantissa);
  const Value distance = word_of(min(math::magnitude(a.exponent - b.exponent) + 1, 127));
  Value high = shift_right(lesser, distance);
  Value low = shift_left(lesser, 64 - distance) | shift_right(lesser, distance - 64) |
              word_of(shift_left(lesser, 128 - distance) != 0);
  const Value cancels = a.negative ^ b.negative;
  high = ir::select(cancels, ~high + word_of(low == 0), high);
  low = ir::select(cancels, 0 - low, low) + (greater << 63);
  high = high + (greater >> 1) + word_of(low < (greater << 63));

  const Value zeros = leading_zeros(high | 1);
  const Value mantissa = (high << zeros) | shift_right(low, 64 - zeros) | word_of((low << zeros) != 0);
  return normalised(ir::select(swaps, b.negative, a.negative) & (mantissa != 0), mantissa,
                    max(a.exponent, b.exponent) + 1 - count_of(zeros));
}

Soft soft_product(const Soft& a, const Soft& b) {
  return normalised(a.negative ^ b.negative, mul_high(a.mantissa, b.mantissa) | word_of(a.mantissa * b.mantissa != 0),
                    a.exponent + b.exponent + 64);
}

/// By long division, to so many bits.
Soft soft_quotient(const Soft& a, const Soft& b, int bits) {
  const Value zero = like(a.mantissa, 0);
  const std::vector<Value> last =
      iterate(zero.builder().typed(zero.builder().index_type(), bits), {zero, a.mantissa, zero},
              [&](Value /*turn*/, const std::vector<Value>& state) {
                const Value goes = (state[2] != 0) | (state[1] >= b.mantissa);
                const Value rest = ir::select(goes, state[1] - b.mantissa, state[1]);
                return std::vector{(state[0] << 1) | word_of(goes), rest << 1, rest >> 63};
              });
  return normalised(a.negative ^ b.negative, (last[0] << 1) | word_of((last[1] | last[2]) != 0),
                    a.exponent - b.exponent - bits);
}

Element packed(const Soft& x, DType dtype) {
  const Fields fields(dtype);
  const Value unit = max(x.exponent + (63 - fields.fraction), fields.least_exponent());
  const Value dropped = word_of(unit - x.exponent);
  const Value kept = shift_right(x.mantissa, dropped);
  const Value rises = (shift_left(x.mantissa, 64 - dropped) | (kept & 1)) > (std::uint64_t{1} << 63);
  // The hidden bit, and a carry out of the fraction, add themselves to the exponent field.
  const Value field = word_of(min(unit - fields.least_exponent(), fields.top_exponent()));
  const Value size = min((field << fields.fraction) + kept + word_of(rises), fields.top_exponent() << fields.fraction);
  const Type type = memory_type(dtype);
  return decode(dtype,
                bitcast(convert(size | (word_of(x.negative) << (fields.width - 1)), ir::unsigned_type(type)), type));
}

}  // namespace

Element rounded_once_in_integers(Arithmetic operation, const Element& a, const Element& b, DType result) {
  const auto [x, first] = unpacked(a);
  auto [y, second] = unpacked(b);
  const auto is_special = [](Value outline) { return abs(outline) != 1; };
  const auto either = [&](Value special, Value outline, const Soft& number) {
    return select(special, cast({float32, outline}, result), packed(number, result));
  };
  if (operation == Arithmetic::multiply) return either(is_special(first * second), first * second, soft_product(x, y));
  if (operation == Arithmetic::divide)
    return either(is_special(first / second), first / second, soft_quotient(x, y, Fields(result).fraction + 4));
  if (operation == Arithmetic::subtract) std::tie(y.negative, second) = std::pair(!y.negative, -second);
  const Value sizes = abs(first) + abs(second);
  return either(!((sizes > 0) & (sizes <= 2)), first + second, soft_sum(x, y));
}

}  // namespace isobit::math
