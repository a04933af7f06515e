// Functions that take a root.
#include "math/elementary.hpp"
#include "math/pair.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

Value normal_rsqrt(Value x) {
  const Value guess = inverse_root(x);
  const Pair root = two_product(x, guess);
  const Value error = fma(-root.low, guess, fma(-root.high, guess, 1));
  return fma(guess * error, fma(error, 0.375, 0.5), guess);
}

/// Of a positive number that is large enough for the residual not to underflow.
Value normal_cbrt(Value x) {
  const Format format = format_of(x);
  // A third of the bits has a third of the exponent. The upper word is enough for a guess of x^(-1/3) within 3.5%.
  const int spare = format.width - 32;
  const auto offset = static_cast<std::uint32_t>(std::ldexp(4.0 / 3 * format.bias - 0.0601, format.fraction - spare));
  const Value upper = offset - mul_high(convert(to_bits(x) >> spare, Type::u32), 0x55555556);
  Value guess = from_bits(convert(upper, unsigned_type(x.type())) << spare);
  for (int step = 0; step < 2; ++step) {
    const Value error = fma(-x * guess, guess * guess, 1);
    guess = fma(guess * error, fma(error, 2.0 / 9, 1.0 / 3), guess);
  }
  const Value root = x * guess * guess;
  const Pair square = two_product(root, root);
  const Value residual = fma(-square.low, root, fma(-square.high, root, x));
  return fma(residual * guess, guess * (1.0 / 3), root);
}

}  // namespace

Value rsqrt(Value x) {
  const auto unusual = [&] {
    const Value special =
        select(x == 0, with_sign_of(x, like(x, infinity)), select(x == infinity, 0, like(x, not_a_number)));
    return select((x > 0) & (x < 1), normal_rsqrt(x * 0x1p64) * 0x1p32, special);
  };
  return rarely(!is_at_least(x, format_of(x).least_normal()), unusual, normal_rsqrt(x));
}

Value cbrt(Value x) {
  const Format format = format_of(x);
  const Value a = abs(x);
  const auto unusual = [&] { return select((a > 0) & (a < 1), normal_cbrt(a * 0x1p120) * 0x1p-40, a); };
  const double least = std::ldexp(format.least_normal(), 2 * format.precision());
  return with_sign_of(x, rarely(!is_at_least(a, least), unusual, normal_cbrt(a)));
}

Value hypot(Value a, Value b) {
  const Value x = abs(a);
  const Value y = abs(b);
  const Value ordered = x < y;
  const Value large = select(ordered, y, x);
  const Value small = select(ordered, x, y);

  const auto [scale, inverse] = moderator(large);
  const Value p = large * inverse;
  const Value q = small * inverse;

  // A plain sum of squares would leave the root a little over 1 ULP off where the two are alike.
  const Pair first = two_product(p, p);
  const Pair second = two_product(q, q);
  const Pair sum = fast_two_sum(first.high, second.high);
  const Value root = sqrt(sum.high + (sum.low + (first.low + second.low)));
  return select((x == infinity) | (y == infinity), infinity, root * scale);
}

}  // namespace isobit::math
