// The exponential, the logarithm and the circular functions before their last rounding, for the functions that are
// made of them.
#pragma once

#include "math/pair.hpp"

namespace isobit::math::toolkit {

/// An integer, kept as its sum with the format's rounder and bias. The low bits are then the exponent field of 2^k.
struct Power {
  Value rounded;

  /// The integer nearest to `x * factor`.
  static Power nearest(Value x, double factor);
  Value k() const;
  /// 2^k, if that is a normal float.
  Value value() const { return power_of_two(rounded); }
  /// 2^(factor * k), for a negative `factor`, but no less than can matter beside 1.
  Value fraction(int factor) const;
};

/// `mantissa * 2^k` for any `k`, rounded once. Where `k` is past 2.5 times the bias, the mantissa is taken to be 1.
Value scale(Value mantissa, Power power);

/// The number `power * log(2) + rest`, with a rest of about log(2)/2 at most.
struct Reduced {
  Power power;
  Pair rest;
};

/// The low part of `x` may be absent.
Reduced reduce_by_ln2(Pair x);

/// exp(x) as `2^k (1 + excess)`.
struct Exponential {
  Power power;
  Pair excess;  ///< Right to 3 bits more than a float, but not normal.

  Pair mantissa() const { return fast_sum(1, excess); }
};

Exponential exponential(Pair x);

/// sinh(a) and cosh(a), each as `2^k` times a mantissa.
struct Hyperbolic {
  Power power;
  Value sine;
  Value cosine;
};

/// Of an `a` from 0 up.
Hyperbolic hyperbolic(Value a);

/// As `decompose`, for any `x`. Where the logarithm is infinite or NaN, the exponent is that.
Decomposed decompose_any(Value x);

/// `log(x * 2^exponent)` to 4 bits more than a float, for a normal pair of a normal positive number. Near 1, the error
/// is instead that of the pair. The low part of `x` may be absent. The result is not normal.
Pair logarithm(Pair x, Value exponent = {});

/// The logarithm of a float to 10 bits more, as a normal pair.
Pair precise_logarithm(Decomposed x);

struct Circular {
  Value sine;
  Value cosine;
};

/// `sin` and `cos` with one reduction.
Circular sin_and_cos(Value x);

}  // namespace isobit::math::toolkit
