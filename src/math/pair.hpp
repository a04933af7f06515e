// Arithmetic to about twice the precision of f32 or f64. A function that is made of several steps keeps their results
// as pairs, so that only its last rounding counts for much.
#pragma once

#include <span>

#include "math/toolkit.hpp"

namespace isobit::math::toolkit {

/// A number as an unevaluated sum. It is normal if `low` is within a few last places of `high`.
struct Pair {
  Value high;
  Value low;

  /// The nearest float.
  Value rounded() const { return high + low; }
};

/// `a + b`, exactly.
Pair two_sum(Value a, Value b);
/// The same in half the time, if `a` is a multiple of the last place of `b`: for one, if `|a| >= |b|`.
Pair fast_two_sum(Value a, Value b);
/// `a * b`, exactly unless it underflows.
Pair two_product(Value a, Value b);
/// `a * b + c` to twice the precision, if `c` differs from the rounded result by a float.
Pair fast_two_fma(Value a, Value b, Value c);

/// The same number as a normal pair.
Pair normal(Pair x);
/// `a + b`, where `a` and `b.high` suit `fast_two_sum`.
Pair fast_sum(Value a, Pair b);
/// `k * constant + b`, for an integer `k` and a constant in two parts. `b` must be less than the constant.
Pair multiple_plus(Value k, std::span<const double> constant, Pair b);
Pair operator-(Pair x);
Pair operator*(Pair a, Value b);
/// At least one of the two must be normal.
Pair operator*(Pair a, Pair b);
/// Both must be normal, and `b` far from the ends of the range.
Pair operator/(Pair a, Pair b);
/// Of a normal pair that is 0 or far from the ends of the range.
Pair square_root(Pair x);
Pair select(Value condition, Pair a, Pair b);
/// A constant in two parts, with the type of `model`.
Pair pair_like(Value model, std::span<const double> constant);

/// The polynomial of `horner`, whose first coefficients go on in `lows`. Those steps keep twice the precision. The low
/// part of `x` may be absent.
Pair precise_horner(Pair x, std::span<const double> coefficients, std::span<const double> lows);

}  // namespace isobit::math::toolkit
