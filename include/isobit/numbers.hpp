// Element-wise functions of the digits of numbers, and some others that NumPy has beside the Array API's. They
// broadcast and promote as those of elementwise.hpp do.
#pragma once

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The greatest common divisor of two integers' magnitudes; 0 if both are 0.
Array gcd(const Operand& a, const Operand& b);
/// Their least common multiple, which wraps; 0 if either is 0.
Array lcm(const Operand& a, const Operand& b);
/// How many bits of an integer's magnitude are set, as uint8.
Array bitwise_count(const Array& x);

/// The real floats `x` times 2 to the power of the integers `exponent`, rounded once.
Array ldexp(const Array& x, const Operand& exponent);

/// The result of `frexp`: the number is `ldexp(mantissa, exponent)`.
struct FrexpResult {
  Array mantissa;  ///< From 0.5 to below 1 in size. Zeros, infinities and NaN stay as they are.
  Array exponent;  ///< int32; 0 for those.
};

/// Real floats as their mantissas and exponents.
FrexpResult frexp(const Array& x);
/// The step from a real float to the next that is further from 0; positive for both zeros, and NaN for an infinity.
Array spacing(const Array& x);

/// As `minimum`, but NaN only if both are.
Array fmin(const Operand& a, const Operand& b);
/// As `maximum`, but NaN only if both are.
Array fmax(const Operand& a, const Operand& b);
/// 0 where `a` is negative, 1 where it is positive, and `b` where it is 0. Integers give float32.
Array heaviside(const Operand& a, const Operand& b);
/// `log2(exp2(a) + exp2(b))`, with no overflow on the way. A result below 1 in size is within a few ULP of 1.
Array logaddexp2(const Operand& a, const Operand& b);

/// The options of `isclose` and `allclose`.
struct CloseOptions {
  double rtol = 1e-5;      ///< The tolerance, as a share of `abs(b)`.
  double atol = 1e-8;      ///< The tolerance that is added to that.
  bool equal_nan = false;  ///< Whether NaN is close to NaN.
};

/// Whether `abs(a - b)` is at most `atol + rtol * abs(b)`, for floats `a`. An infinity is close only to itself.
Array isclose(const Array& a, const Operand& b, const CloseOptions& options = {});
/// Whether `isclose` holds everywhere. It waits for the answer.
bool allclose(const Array& a, const Operand& b, const CloseOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
