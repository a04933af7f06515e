#pragma once

#include <optional>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

// Every function here broadcasts and promotes its arguments, of which at least one must be an array. Arithmetic on
// bools alone is a TypeError.

/// `x` converted to `dtype`. Integers wrap; floats saturate to integers, NaN giving 0; complex to real is a TypeError.
Array astype(const Array& x, DType dtype);

/// `a + b`. Integers wrap.
Array add(const Operand& a, const Operand& b);
/// `a - b`.
Array subtract(const Operand& a, const Operand& b);
/// `a * b`.
Array multiply(const Operand& a, const Operand& b);
/// `a / b`. Integers give float32.
Array divide(const Operand& a, const Operand& b);
/// `a / b` rounded down. An integer divided by zero gives 0.
Array floor_divide(const Operand& a, const Operand& b);
/// What `floor_divide` leaves, with the sign of `b`. Correctly rounded; for integers, 0 where `b` is 0.
Array remainder(const Operand& a, const Operand& b);
/// What division towards zero leaves, with the sign of `a`. Exact; for integers, 0 where `b` is 0.
Array fmod(const Operand& a, const Operand& b);
/// What division to the nearest quotient leaves, ties to even: C's `remainder`. Exact, but integers give float32.
Array ieee_remainder(const Operand& a, const Operand& b);
/// `-x`.
Array negative(const Array& x);
/// `+x`.
Array positive(const Array& x);
/// The magnitude; real for complex `x`.
Array abs(const Array& x);
/// -1, 0 or 1; NaN for NaN; `x / abs(x)` for complex `x`.
Array sign(const Array& x);
/// `x * x`.
Array square(const Array& x);
/// `1 / x`.
Array reciprocal(const Array& x);
/// The square root, correctly rounded for real `x`.
Array sqrt(const Array& x);
/// The magnitude of `a` with the sign of `b`.
Array copysign(const Operand& a, const Operand& b);
/// The float that follows `a` in the direction of `b`.
Array nextafter(const Operand& a, const Operand& b);
/// The lesser value. NaN is passed on, and -0 is below +0.
Array minimum(const Operand& a, const Operand& b);
/// The greater value. NaN is passed on, and -0 is below +0.
Array maximum(const Operand& a, const Operand& b);
/// `a * b + c`, rounded once.
Array fma(const Operand& a, const Operand& b, const Operand& c);
/// `a` where the bool `condition` holds, else `b`.
Array where(const Array& condition, const Operand& a, const Operand& b);
/// `x` held between `min` and `max`, in its own type, to which a bound is rounded inwards. Either may be `none`.
Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max);
/// The sum of the arrays, added from first to last. Lists of all lengths share a few kernels.
Array add_n(const std::vector<Array>& arrays);

/// The nearest integer below or at `x`.
Array floor(const Array& x);
/// The nearest integer above or at `x`.
Array ceil(const Array& x);
/// The nearest integer towards zero.
Array trunc(const Array& x);
/// The nearest integer, ties to even.
Array round(const Array& x);

/// `a == b`.
Array equal(const Operand& a, const Operand& b);
/// `a != b`.
Array not_equal(const Operand& a, const Operand& b);
/// `a < b`.
Array less(const Operand& a, const Operand& b);
/// `a <= b`.
Array less_equal(const Operand& a, const Operand& b);
/// `a > b`.
Array greater(const Operand& a, const Operand& b);
/// `a >= b`.
Array greater_equal(const Operand& a, const Operand& b);
/// Whether `x` is NaN.
Array isnan(const Array& x);
/// Whether `x` is infinite.
Array isinf(const Array& x);
/// Whether `x` is neither infinite nor NaN.
Array isfinite(const Array& x);
/// Whether the sign bit of `x` is set.
Array signbit(const Array& x);

/// Whether both are nonzero.
Array logical_and(const Operand& a, const Operand& b);
/// Whether either is nonzero.
Array logical_or(const Operand& a, const Operand& b);
/// Whether exactly one is nonzero.
Array logical_xor(const Operand& a, const Operand& b);
/// Whether `x` is zero.
Array logical_not(const Array& x);
/// `a & b`, of integers or bools.
Array bitwise_and(const Operand& a, const Operand& b);
/// `a | b`, of integers or bools.
Array bitwise_or(const Operand& a, const Operand& b);
/// `a ^ b`, of integers or bools.
Array bitwise_xor(const Operand& a, const Operand& b);
/// `~x`, of integers or bools.
Array bitwise_invert(const Array& x);
/// `a << b`. A count that is negative or past the width gives 0.
Array bitwise_left_shift(const Operand& a, const Operand& b);
/// `a >> b`. A count that is negative or past the width gives 0, or -1 for negative `a`.
Array bitwise_right_shift(const Operand& a, const Operand& b);

/// The complex number with real part `a` and imaginary part `b`.
Array complex(const Operand& a, const Operand& b);
/// The real part.
Array real(const Array& x);
/// The imaginary part.
Array imag(const Array& x);
/// The complex conjugate.
Array conj(const Array& x);

// The elementary functions. A real result is within 1 ULP of the exact value, with the special values of C's Annex F.
// Integers give float32, except in `pow`.

/// e to the power `x`. Also complex.
Array exp(const Array& x);
/// 2 to the power `x`.
Array exp2(const Array& x);
/// `exp(x) - 1`, accurate near 0 too. Also complex.
Array expm1(const Array& x);
/// `1 / (1 + exp(-x))`.
Array sigmoid(const Array& x);
/// The natural logarithm. Also complex.
Array log(const Array& x);
/// The logarithm to base 2. Also complex.
Array log2(const Array& x);
/// The logarithm to base 10. Also complex.
Array log10(const Array& x);
/// `log(1 + x)`, accurate near 0 too. Also complex.
Array log1p(const Array& x);
/// `log(exp(a) + exp(b))`, with no overflow on the way. A result below 1 in size is within one ULP of 1.
Array logaddexp(const Operand& a, const Operand& b);
/// `a` to the power `b`. Integers wrap, and their negative powers are rounded towards zero. Also complex.
Array pow(const Operand& a, const Operand& b);
/// `1 / sqrt(x)`.
Array rsqrt(const Array& x);
/// The cube root.
Array cbrt(const Array& x);
/// `sqrt(a * a + b * b)`, with no overflow or underflow on the way.
Array hypot(const Operand& a, const Operand& b);
/// The sine. Also complex.
Array sin(const Array& x);
/// The cosine. Also complex.
Array cos(const Array& x);
/// The tangent. Also complex.
Array tan(const Array& x);
/// The inverse sine. Also complex.
Array asin(const Array& x);
/// The inverse cosine. Also complex.
Array acos(const Array& x);
/// The inverse tangent. Also complex.
Array atan(const Array& x);
/// The angle of the point (`b`, `a`), from -pi to pi.
Array atan2(const Operand& a, const Operand& b);
/// The hyperbolic sine. Also complex.
Array sinh(const Array& x);
/// The hyperbolic cosine. Also complex.
Array cosh(const Array& x);
/// The hyperbolic tangent. Also complex.
Array tanh(const Array& x);
/// The inverse hyperbolic sine. Also complex.
Array asinh(const Array& x);
/// The inverse hyperbolic cosine. Also complex.
Array acosh(const Array& x);
/// The inverse hyperbolic tangent. Also complex.
Array atanh(const Array& x);
/// The error function.
Array erf(const Array& x);
/// `1 - erf(x)`, accurate where that is small too.
Array erfc(const Array& x);
/// `log(abs(tgamma(x)))`. For a negative `x`, a result below 1 in size is within one ULP of 1.
Array lgamma(const Array& x);
/// The gamma function.
Array tgamma(const Array& x);

namespace detail {

/// Two operands of which at least one is an array, so that the operators leave plain numbers alone.
template <class B, class A>
concept OperandWith = (std::derived_from<A, Array> || std::derived_from<B, Array>)&&std::convertible_to<A, Operand> &&
                      std::convertible_to<B, Operand>;

/// `a = result` under the rules of compound assignment. Errors call it `symbol`, such as "**=".
Array& update(Array& a, const Array& result, std::string_view symbol);

}  // namespace detail

/// `add(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator+(const A& a, const B& b) {
  return add(a, b);
}
/// `subtract(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator-(const A& a, const B& b) {
  return subtract(a, b);
}
/// `multiply(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator*(const A& a, const B& b) {
  return multiply(a, b);
}
/// `divide(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator/(const A& a, const B& b) {
  return divide(a, b);
}
/// `remainder(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator%(const A& a, const B& b) {
  return remainder(a, b);
}
/// `bitwise_and(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator&(const A& a, const B& b) {
  return bitwise_and(a, b);
}
/// `bitwise_or(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator|(const A& a, const B& b) {
  return bitwise_or(a, b);
}
/// `bitwise_xor(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator^(const A& a, const B& b) {
  return bitwise_xor(a, b);
}
/// `bitwise_left_shift(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator<<(const A& a, const B& b) {
  return bitwise_left_shift(a, b);
}
/// `bitwise_right_shift(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator>>(const A& a, const B& b) {
  return bitwise_right_shift(a, b);
}
/// `equal(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator==(const A& a, const B& b) {
  return equal(a, b);
}
/// `not_equal(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator!=(const A& a, const B& b) {
  return not_equal(a, b);
}
/// `less(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator<(const A& a, const B& b) {
  return less(a, b);
}
/// `less_equal(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator<=(const A& a, const B& b) {
  return less_equal(a, b);
}
/// `greater(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator>(const A& a, const B& b) {
  return greater(a, b);
}
/// `greater_equal(a, b)`.
template <class A, detail::OperandWith<A> B>
Array operator>=(const A& a, const B& b) {
  return greater_equal(a, b);
}
/// `negative(x)`.
inline Array operator-(const Array& x) { return negative(x); }
/// `positive(x)`.
inline Array operator+(const Array& x) { return positive(x); }
/// `bitwise_invert(x)`.
inline Array operator~(const Array& x) { return bitwise_invert(x); }
/// `logical_not(x)`.
inline Array operator!(const Array& x) { return logical_not(x); }

// A compound assignment keeps the shape and the type of `a`. A result of a higher kind is a TypeError.

/// `a = a + b`.
Array& operator+=(Array& a, const Operand& b);
/// `a = a - b`.
Array& operator-=(Array& a, const Operand& b);
/// `a = a * b`.
Array& operator*=(Array& a, const Operand& b);
/// `a = a / b`.
Array& operator/=(Array& a, const Operand& b);
/// `a = a % b`.
Array& operator%=(Array& a, const Operand& b);
/// `a = a & b`.
Array& operator&=(Array& a, const Operand& b);
/// `a = a | b`.
Array& operator|=(Array& a, const Operand& b);
/// `a = a ^ b`.
Array& operator^=(Array& a, const Operand& b);
/// `a = a << b`.
Array& operator<<=(Array& a, const Operand& b);
/// `a = a >> b`.
Array& operator>>=(Array& a, const Operand& b);

}  // namespace isobit
#pragma GCC visibility pop
