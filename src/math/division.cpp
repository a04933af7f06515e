#include "math/division.hpp"

#include "math/toolkit.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

struct Division {
  Value quotient;
  Value remainder;
};

/// Integer division towards zero.
Division divide_integers(Value a, Value b) {
  // Dividing by 0 or -1 may trap, and by our rules gives the same as multiplying.
  const Value trivial = is_signed(a.type()) ? (b == 0) | (b == -1) : b == 0;
  const Value divisor = select(trivial, 1, b);
  const Value quotient = a / divisor;
  return {select(trivial, a * b, quotient), a - quotient * divisor};
}

/// `x mod y`, exactly, for `0 <= x < y * 2^precision`.
Value short_modulo(Value x, Value y) {
  // Rounding can lift the quotient to the next integer, but never drops it below the right one.
  const Value rest = fma(-trunc(x / y), y, x);
  return select(rest < 0, rest + y, rest);
}

/// `x mod y` for a normal `y`, by long division with digits almost as wide as a mantissa. It leaves `x` as it is where
/// that is infinite or `y` is 0.
Value long_modulo(Value x, Value y) {
  const Format format = format_of(x);
  const Type whole = signed_type(format.type);
  const int digit = format.fraction - 1;
  const Value valid = (x < infinity) & (y > 0);
  const ir::Variable rest(x);
  x.builder().loop(2 * format.bias / digit + 2, [&](Value /*counter*/) {
    const Value current = rest.get();
    const Value unfinished = valid & (current >= y);
    x.builder().exit_unless(unfinished);
    const Value exponent = (bitcast(current, whole) & format.exponent_mask()) - format.exponent_field(digit);
    const Value multiple = max(exponent | (bitcast(y, whole) & format.fraction_mask()), bitcast(y, whole));
    rest.set(select(unfinished, short_modulo(current, from_bits(multiple)), current));
  });
  return rest.get();
}

Value float_modulo(Value a, Value b) {
  const Value x = abs(a);
  const Value y = abs(b);
  // A multiple of y that is normal even if y is not.
  const Value limit = y * std::ldexp(1.0, format_of(a).precision());
  const auto shorten = [&] { return long_modulo(x, limit); };
  const Value rest = short_modulo(rarely(x >= limit, shorten, x), y);
  // The formula would multiply an infinite y by 0.
  return with_sign_of(a, select(x < y, x, rest));
}

/// Whether the division that left `rest` rounded a negative quotient up.
Value rounded_up(Value rest, Value b) { return (rest != 0) & ((rest < 0) ^ (b < 0)); }

}  // namespace

Value fmod(Value a, Value b) { return is_float(a.type()) ? float_modulo(a, b) : divide_integers(a, b).remainder; }

Value remainder(Value a, Value b) {
  const Value rest = fmod(a, b);
  if (is_integer(a.type()) && !is_signed(a.type())) return rest;
  const Value floored = select(rounded_up(rest, b), rest + b, rest);
  return is_float(a.type()) ? with_sign_of(b, abs(floored)) : floored;
}

Value ieee_remainder(Value a, Value b) {
  // Taking off an even multiple first leaves a tie to be settled towards 0 or 2 times the divisor.
  const Value y = abs(b);
  const Value rest = float_modulo(abs(a), y + y);
  const Value once = rest - y;
  return flip_sign(select(rest + rest > y, select(once + once >= y, once - y, once), rest), to_bits(a));
}

Value floor_divide(Value a, Value b) {
  if (is_integer(a.type())) {
    const auto [quotient, rest] = divide_integers(a, b);
    return is_signed(a.type()) ? select(rounded_up(rest, b), quotient - 1, quotient) : quotient;
  }
  // NumPy's steps, which keep the quotient in step with `remainder`, as floor(a / b) would not.
  const Value rest = float_modulo(a, b);
  const Value truncated = select(b == 0, a, a - rest) / b;
  const Value near = select(rounded_up(rest, b), truncated - 1, truncated);
  const Value below = floor(near);
  const Value finite = flip_sign(abs(select(near - below > 0.5, below + 1, below)), to_bits(a) ^ to_bits(b));
  // With an infinity, the Array API standard wants the plain quotient.
  return rarely((abs(a) == infinity) | (abs(b) == infinity), [&] { return a / b; }, finite);
}

}  // namespace isobit::math
