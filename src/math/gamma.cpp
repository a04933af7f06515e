// The gamma function and its logarithm. A small argument is moved to 2 + t, with |t| up to 1/2, by the recurrence. A
// large one takes Stirling's series, and the reflection formula if it is negative.
#include "math/coefficients.hpp"
#include "math/cores.hpp"
#include "math/elementary.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

/// gamma(x) is gamma(2 + t) times `product` where `rises`, and else divided by it.
struct Shifted {
  Value t;
  Pair product;
  Value rises;
};

/// Lanes that are not `small` get nonsense, but cost no steps.
Shifted shift(Value x, Value small) {
  const Value n = rint(x);
  const Value t = x - n;
  const Value rises = n >= 2;
  // All factors are exact but 1 + t, so the product starts as t (1 + t).
  const Pair first = select(n <= 0, fast_two_fma(t, t, t), {select(rises, 1, x), like(x, 0)});
  const ir::Variable high(first.high);
  const ir::Variable low(first.low);
  x.builder().branch(abs(n - 1) > 1, [&] {
    const Value last = select(small, select(rises, x - 1, x), 0);
    const Value step = select(rises, -1, like(x, 1));
    const Value end = select(rises, t + 1, select(n < 0, t, last));
    const ir::Variable next(last);
    x.builder().loop(static_cast<int>(coefficients::stirling_start), [&](Value /*counter*/) {
      const Value factor = next.get();
      const Value unfinished = small & (factor != end);
      x.builder().exit_unless(unfinished);
      const Pair product = Pair{high.get(), low.get()} * select(unfinished, factor, 1);
      high.set(product.high);
      low.set(product.low);
      next.set(select(unfinished, factor + step, factor));
    });
  });
  return {t, {high.get(), low.get()}, rises};
}

/// Half of log(gamma(a)), which overflows later than the whole, as a normal pair.
Pair half_stirling(Value a) {
  const Pair log = precise_logarithm(decompose(a));
  const Pair product = Pair{log.high - 1, log.low} * fast_two_sum(a * 0.5, -0.25);
  const Value inverse = reciprocal(at_most(a, 0x1p60));
  const auto constant = coefficients::stirling_constant.of(a);
  const Value series = fma(horner(inverse * inverse, coefficients::stirling.of(a)), inverse, constant[1]);
  return normal(fast_sum(product.high, fast_sum(constant[0] / 2, {fma(series, 0.5, product.low), like(a, -0.0)})));
}

/// `a sin(pi t) / pi`, where `t` is `-a` less the nearest integer. Up to its sign, it is 1 / (gamma(a) gamma(-a)).
Pair reflector(Value a) {
  const Value t = rint(a) - a;
  const Pair square = two_product(t, t);
  const Pair series = precise_horner(square, coefficients::sinc.of(a), coefficients::sinc_low.of(a));
  return fast_sum(1, series * square) * two_product(a, t);
}

Pair magnitude(Pair x) { return {abs(x.high), flip_sign(x.low, to_bits(x.high))}; }

Value sum(Pair a, Pair b) {
  const Pair head = two_sum(a.high, b.high);
  return head.high + (head.low + (a.low + b.low));
}

}  // namespace

Value lgamma(Value x) {
  const Value a = abs(x);
  const Value small = a < coefficients::stirling_start;
  const auto [t, product, rises] = shift(x, small);
  const Pair near = precise_horner({t, {}}, coefficients::lgamma.of(x), coefficients::lgamma_low.of(x)) * t;
  const Value size = abs(product.high);
  const Pair logged = logarithm({size, {}});
  // The product has a low part only where the result is large, so a rough quotient serves for its share.
  const Value logged_low = fma(product.low, rough_reciprocal(product.high), logged.low);
  // The logarithm is 0 or the larger term, but for some negative arguments, whose error counts absolutely.
  const Value sign = select(rises, 1, like(x, -1));
  const Value head = fma(sign, logged.high, near.high);
  const Value usual = head + ((fma(sign, logged.high, -head) + near.high) + fma(sign, logged_low, near.low));

  // The product is tiny where the argument is, and 0 at a pole.
  const Value tiny = size < 0x1p-60;
  const auto other = [&] {
    const Pair half = half_stirling(a);
    const auto reflected = [&] { return -sum({half.high * 2, half.low * 2}, logarithm(magnitude(reflector(a)))); };
    const Value large = rarely((!small) & (x < 0), reflected, half.high * 2);
    const Value pole = (x <= 0) & (t == 0);
    const Value overflows = a > format_of(x).choose(0x1p122, 0x1p1015);
    return select(pole | overflows, infinity,
                  rarely(
                      small & tiny, [&] { return -log(a); }, large));
  };
  return rarely((!small) | tiny, other, usual);
}

Value tgamma(Value x) {
  const Value a = abs(x);
  const Value small = a < coefficients::stirling_start;
  const auto [t, product, rises] = shift(x, small);
  const Pair inverse =
      fast_sum(1, precise_horner({t, {}}, coefficients::gamma.of(x), coefficients::gamma_low.of(x)) * t);
  const Pair one{like(x, 1), like(x, 0)};
  const Value usual = (select(rises, product, one) / (inverse * select(rises, one, product))).rounded();

  const Value tiny = a < 0x1p-60;
  const Value pole = (x < 0) & ((t == 0) | (a == infinity));
  const auto other = [&] {
    const Value negative = x < 0;
    const Pair half = half_stirling(at_most(a, format_of(x).choose(50, 200)));
    const Value factor = select(negative, -2, like(x, 2));
    const Exponential e = exponential({half.high * factor, half.low * factor});
    const Value odd = negative & (rint(a) * 0.5 != rint(rint(a) * 0.5));
    const Value mantissa = (normal(e.mantissa()) / select(negative, reflector(a), one)).rounded();
    return select(pole, not_a_number, select(tiny, 1 / x, scale(select(odd, -mantissa, mantissa), e.power)));
  };
  return rarely((!small) | tiny | pole, other, usual);
}

}  // namespace isobit::math
