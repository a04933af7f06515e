// Rounding twice is only wrong where the first rounding lands on a tie of the second. So each function finds on which
// side of its own result the exact one lies, and moves the result off the tie in that direction.
#include "math/exact.hpp"

#include "core/types.hpp"
#include "math/basic.hpp"
#include "math/pair.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

bool is_long_integer(Value x) { return ir::is_integer(x.type()) && ir::bit_width(x.type()) == 64; }

/// Whether f64 may have to round the 64-bit integer.
Value exceeds_f64(Value x) { return bitcast(math::magnitude(x), Type::u64) > (std::uint64_t{1} << 53); }

/// 1 if the exact result lies between `nearest` and 0, and else 0. It is more than `nearest` by `error`.
Value is_past(Value nearest, Value error) {
  return (to_bits(nearest) ^ to_bits(error)) >> (format_of(nearest).width - 1);
}

Pair with_error(Arithmetic operation, Value a, Value b) {
  if (operation == Arithmetic::multiply) return two_product(a, b);
  if (operation != Arithmetic::divide) return two_sum(a, operation == Arithmetic::add ? b : -b);
  const Value quotient = a / b;
  return {quotient, flip_sign(fma(-quotient, b, a), to_bits(b))};
}

}  // namespace

Element rounded_once(Arithmetic operation, const Element& a, const Element& b, DType result) {
  const auto [nearest, error] = with_error(operation, convert(a.real, Type::f64), convert(b.real, Type::f64));
  const Value odd = (to_bits(nearest) - is_past(nearest, error)) | 1;
  const Element usual =
      cast({float64, result == float64 ? nearest : ir::select(abs(error) > 0, from_bits(odd), nearest)}, result);

  Value is_large;
  for (const Value x : {a.real, b.real}) {
    if (is_long_integer(x)) is_large = is_large.present() ? is_large | exceeds_f64(x) : exceeds_f64(x);
  }
  if (!is_large.present()) return usual;
  return {result, rarely(
                      is_large, [&] { return rounded_once_in_integers(operation, a, b, result).real; }, usual.real)};
}

Element rounded_once(Arithmetic operation, const Element& x, const ThreeWords& words, bool is_reversed) {
  Value own = x.real;
  ThreeWords number = words;
  if (operation == Arithmetic::subtract && is_reversed) own = -own;
  if (operation == Arithmetic::subtract && !is_reversed) number = {-words[0], -words[1], -words[2]};
  // This is within two last places of the exact result.
  const Value rough = operation == Arithmetic::multiply ? own * number[0]
                      : operation != Arithmetic::divide ? own + number[0] + number[1]
                      : is_reversed                     ? number[0] / own
                                                        : own / number[0];
  const unsigned tie = x.dtype == float16 ? 1U << 12 : 1U << 15;

  const auto off_the_tie = [&] {
    // The nearest number that is a value of the type, or a tie between two.
    const Value near = from_bits((to_bits(rough) + tie / 2) & ~(tie - 1));
    // bfloat16 reaches so low that an error could underflow.
    const auto lifted = [&](Value size, Value it) {
      return x.dtype == float16 ? it : it * ir::select(abs(size) < 0x1p-60, like(it, 0x1p50), 1);
    };
    const auto plus_multiple = [&](Value start, Value factor) {
      return fma(factor, number[2], fma(factor, number[1], fma(factor, number[0], start)));
    };
    Value error;
    if (operation == Arithmetic::multiply) {
      error = plus_multiple(-lifted(rough, near), lifted(rough, own));
    } else if (operation != Arithmetic::divide) {
      const Pair sum = two_sum(own, number[0]);
      error = (sum.high - near) + sum.low + number[1] + number[2];
    } else if (is_reversed) {
      error = flip_sign(fma(-near, own, number[0]) + number[1] + number[2], to_bits(own));
    } else {
      error = flip_sign(plus_multiple(lifted(own, own), -lifted(own, near)), to_bits(number[0]));
    }
    const Value moved = from_bits(to_bits(near) + 1 - 2 * is_past(near, error));
    return ir::select(abs(error) > 0, moved, ir::select(isnan(rough), rough, near));
  };
  // The sum lines the ties of float16's subnormals up with the others.
  const Value lined_up = x.dtype == float16 ? ir::select(abs(rough) < 0x1p-14, abs(rough) + 0x1p-14, rough) : rough;
  return rounded({x.dtype, rarely(((to_bits(lined_up) + (tie + 4)) & (2 * tie - 8)) == 0, off_the_tie, rough)});
}

std::array<Value, 2> comparable(const Element& a, const Element& b) {
  if (is_floating(a.dtype) || (a.dtype == uint64 && !is_floating(b.dtype))) {
    const auto [second, first] = comparable(b, a);
    return {first, second};
  }
  const auto order = [](Value x, Value y, Type type) { return convert(x > y, type) - convert(x < y, type); };
  if (!is_floating(b.dtype)) {
    const Value side = ir::select(a.real < 0, -1, order(convert(a.real, Type::u64), b.real, Type::f32));
    return {side, like(side, 0)};
  }
  // Rounding keeps the order, except that it makes ties. The float is then whole, and at most one past the range.
  const Type type = b.real.type();
  const Value nearest = convert(a.real, type);
  const double past = std::ldexp(1.0, ir::bit_width(a.real.type()) - (is_signed_integer(a.dtype) ? 1 : 0));
  const Value side =
      ir::select(b.real >= past, -1, order(a.real, cast({real_type(b.dtype), b.real}, a.dtype).real, type));
  const Value ties = nearest == b.real;
  const Value first = ir::select(ties, side, nearest);
  return {is_complex(b.dtype) ? ir::select(b.imag == 0, first, not_a_number) : first, ir::select(ties, 0, b.real)};
}

std::array<Value, 2> split_integer(Value x) {
  const Value size = bitcast(math::magnitude(x), Type::u64);
  const Value low = ir::select(exceeds_f64(x), size & 2047, 0);
  const Value sign = convert(signbit(x), Type::u64) << 63;
  return {flip_sign(convert(size - low, Type::f64), sign), flip_sign(to_float(low), sign)};
}

}  // namespace isobit::math
