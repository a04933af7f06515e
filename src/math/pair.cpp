#include "math/pair.hpp"

namespace isobit::math::toolkit {

Pair two_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value b_share = sum - a;
  const Value a_error = a - (sum - b_share);
  return {sum, a_error + (b - b_share)};
}

Pair fast_two_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, (a - sum) + b};
}

Pair two_product(Value a, Value b) {
  const Value product = a * b;
  return {product, fma(a, b, -product)};
}

Pair fast_two_fma(Value a, Value b, Value c) {
  const Value sum = fma(a, b, c);
  return {sum, fma(a, b, c - sum)};
}

Pair normal(Pair x) { return fast_two_sum(x.high, x.low); }

Pair fast_sum(Value a, Pair b) {
  const Pair sum = fast_two_sum(a, b.high);
  return {sum.high, sum.low + b.low};
}

Pair multiple_plus(Value k, std::span<const double> constant, Pair b) {
  const Value sum = fma(k, constant[0], b.high);
  return {sum, (fma(k, constant[0], -sum) + b.high) + fma(k, constant[1], b.low)};
}

Pair operator-(Pair x) { return {-x.high, -x.low}; }

Pair operator*(Pair a, Value b) {
  const Pair product = two_product(a.high, b);
  return {product.high, fma(a.low, b, product.low)};
}

Pair operator*(Pair a, Pair b) {
  const Pair product = a * b.high;
  return {product.high, fma(a.high, b.low, product.low)};
}

Pair operator/(Pair a, Pair b) {
  const Value inverse = reciprocal(b.high);
  const Value quotient = a.high * inverse;
  return {quotient, fma(-quotient, b.low, fma(-quotient, b.high, a.high) + a.low) * inverse};
}

Pair square_root(Pair x) {
  const Value guess = inverse_root(x.high);
  const Value inverse = fma(fma(-x.high * guess, guess, 1), guess * 0.5, guess);
  const Value root = x.high * inverse;
  return {root, (fma(-root, root, x.high) + x.low) * (inverse * 0.5)};
}

Pair select(Value condition, Pair a, Pair b) {
  return {ir::select(condition, a.high, b.high), ir::select(condition, a.low, b.low)};
}

Pair pair_like(Value model, std::span<const double> constant) {
  return {like(model, constant[0]), like(model, constant[1])};
}

Pair precise_horner(Pair x, std::span<const double> coefficients, std::span<const double> lows) {
  Pair sum{horner(x.high, coefficients.subspan(lows.size())), {}};
  for (std::size_t i = lows.size(); i-- > 0;) {
    const Pair step = fast_two_fma(sum.high, x.high, coefficients[i]);
    Value low = step.low + lows[i];
    if (x.low.present()) low = fma(sum.high, x.low, low);
    sum = {step.high, sum.low.present() ? fma(sum.low, x.high, low) : low};
  }
  return sum;
}

}  // namespace isobit::math::toolkit
