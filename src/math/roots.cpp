// Functions that take a root.
#include "math/elementary.hpp"
#include "math/toolkit.hpp"

namespace isobit::math {

using namespace toolkit;

Value hypot(Value a, Value b) {
  const Format format = format_of(a);
  const Value x = abs(a);
  const Value y = abs(b);
  const Value ordered = x < y;
  const Value large = select(ordered, y, x);
  const Value small = select(ordered, x, y);

  // The middle of the eighth of the exponents that `large` is in: near enough, and normal, as is its reciprocal.
  const std::uint64_t eighth = format.sign_mask() >> 3;
  const Value scale = (to_bits(large) & (7 * eighth)) | (eighth / 2);
  const Value inverse = from_bits(format.exponent_field(2 * format.bias) - scale);
  const Value p = large * inverse;
  const Value q = small * inverse;

  // A plain sum of squares would leave the root a little over 1 ULP off where the two are alike.
  const Pair first = two_product(p, p);
  const Pair second = two_product(q, q);
  const Pair sum = fast_two_sum(first.high, second.high);
  const Value root = sqrt(sum.high + (sum.low + (first.low + second.low)));
  return select((x == infinity) | (y == infinity), infinity, root * from_bits(scale));
}

}  // namespace isobit::math
