#include "math/basic.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

/// By squaring, for as many bits as the longest exponent of the group has.
Value integer_power(Value a, Value b) {
  const Value bits = bitcast(b, unsigned_type(b.type()));
  // The powers of 1 and -1 depend on the last bit alone.
  const Value negative = b < 0;
  const ir::Variable result(select(negative & (a != 1) & (a != -1), 0, like(a, 1)));
  const ir::Variable base(a);
  const ir::Variable rest(select(negative, bits & 1, bits));
  a.builder().loop(bit_width(b.type()), [&](Value /*counter*/) {
    const Value left = rest.get();
    const Value factor = base.get();
    a.builder().exit_unless(left != 0);
    result.set(result.get() * select((left & 1) != 0, factor, 1));
    base.set(factor * factor);
    rest.set(left >> 1);
  });
  return result.get();
}

// exp(y log |x|). The product can reach 745, which takes ten bits off the logarithm.
Value float_power(Value x, Value y) {
  const Value a = abs(x);
  const Exponential e = exponential(precise_logarithm(decompose_any(a)) * y);
  const Value usual = scale(e.mantissa().rounded(), e.power);

  const auto special = [&] {
    const Value extreme = (a == 0) | (a == infinity) | (abs(y) == infinity);
    const Value limit = select((a < 1) ^ (y < 0), 0, like(x, infinity));
    const Value size = select(a == 1, 1, select(extreme & !(isnan(x) | isnan(y)), limit, usual));
    const Value whole = y == rint(y);
    const Value odd = whole & (y * 0.5 != rint(y * 0.5));
    const Value undefined = (x < 0) & (a < infinity) & !whole;
    return select(y == 0, 1, select(undefined, not_a_number, select(odd, with_sign_of(x, abs(size)), size)));
  };
  return rarely(!(is_at_least(x, format_of(x).least_normal()) & (abs(y) < infinity)), special, usual);
}

}  // namespace

Value pow(Value a, Value b) { return is_float(a.type()) ? float_power(a, b) : integer_power(a, b); }

}  // namespace isobit::math
