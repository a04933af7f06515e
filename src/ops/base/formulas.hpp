// The adapters that make a row's builder from functions on lane values, and the few formulas too short for src/math.
#pragma once

#include <type_traits>

#include "core/types.hpp"
#include "kernels/function.hpp"
#include "math/basic.hpp"
#include "math/complex.hpp"
#include "math/elementary.hpp"

namespace isobit::ops::formulas {

using ir::Value;
using kernels::FunctionCall;
using math::Complex;
using math::Element;

inline Element element(DType dtype, Value x) { return {dtype, x}; }
inline Element element(DType dtype, Complex z) { return {dtype, z.real, z.imag}; }

/// Calls `function` with as many of the arguments as it takes.
template <class Function, class T>
auto call_with(Function function, T a, T b, T c) {
  if constexpr (std::is_invocable_v<Function, T>) {
    return function(a);
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    return function(a, b);
  } else {
    return function(a, b, c);
  }
}

/// A function whose result is always a value of its type, so that a 16-bit float needs no rounding.
template <auto OfReal, auto OfComplex = nullptr>
Element exact(const FunctionCall& call) {
  const auto& [a, b, c, unused] = call.operands;
  if constexpr (!std::is_null_pointer_v<decltype(OfComplex)>) {
    if (is_complex(a.dtype))
      return element(call.result,
                     call_with(OfComplex, Complex{a.real, a.imag}, Complex{b.real, b.imag}, Complex{c.real, c.imag}));
  }
  return element(call.result, call_with(OfReal, a.real, b.real, c.real));
}

template <auto OfReal, auto OfComplex = nullptr>
Element rounded(const FunctionCall& call) {
  return math::rounded(exact<OfReal, OfComplex>(call));
}

/// A function that treats the two parts of a complex number alike.
template <auto OfReal>
Element by_parts(const FunctionCall& call) {
  const auto& [a, b, c, unused] = call.operands;
  return math::rounded({call.result, call_with(OfReal, a.real, b.real, c.real),
                        is_complex(a.dtype) ? call_with(OfReal, a.imag, b.imag, c.imag) : Value()});
}

/// Rounding to an integer, which leaves integers as they are.
template <Value (*OfFloat)(Value)>
Value integral(Value x) {
  return ir::is_float(x.type()) ? OfFloat(x) : x;
}

Element add(const FunctionCall& call);
Element subtract(const FunctionCall& call);
Element cast(const FunctionCall& call);
Element where(const FunctionCall& call);
inline Element next_after(const FunctionCall& call) { return math::next_after(call.operands[0], call.operands[1]); }
inline Element same(const FunctionCall& call) { return call.operands[0]; }

inline Value times(Value a, Value b) { return a * b; }
inline Value over(Value a, Value b) { return a / b; }
inline Value negated(Value x) { return -x; }
inline Value squared(Value x) { return x * x; }
inline Value inverse(Value x) { return 1 / x; }
inline Value itself(Value x) { return x; }
inline Value zero(Value x) { return like(x, 0); }
inline Value both(Value a, Value b) { return a & b; }
inline Value either(Value a, Value b) { return a | b; }
inline Value differing(Value a, Value b) { return a ^ b; }
inline Value inverted(Value x) { return ~x; }
inline Value equal(Value a, Value b) { return a == b; }
inline Value unequal(Value a, Value b) { return a != b; }
inline Value less(Value a, Value b) { return a < b; }
inline Value less_equal(Value a, Value b) { return a <= b; }
inline Value greater(Value a, Value b) { return a > b; }
inline Value greater_equal(Value a, Value b) { return a >= b; }
inline Value isfinite(Value x) { return !(math::isnan(x) | math::isinf(x)); }
inline Complex pair(Value a, Value b) { return {a, b}; }

inline Complex complex_squared(Complex z) { return math::complex_multiply(z, z); }
inline Complex complex_inverse(Complex z) { return math::complex_divide({like(z.real, 1), like(z.real, 0)}, z); }
inline Complex conjugate(Complex z) { return {z.real, -z.imag}; }
inline Value real_part(Complex z) { return z.real; }
inline Value imag_part(Complex z) { return z.imag; }
inline Value complex_magnitude(Complex z) { return math::hypot(z.real, z.imag); }
inline Value complex_equal(Complex a, Complex b) { return (a.real == b.real) & (a.imag == b.imag); }
inline Value complex_unequal(Complex a, Complex b) { return !complex_equal(a, b); }
inline Value complex_isnan(Complex z) { return math::isnan(z.real) | math::isnan(z.imag); }
inline Value complex_isinf(Complex z) { return math::isinf(z.real) | math::isinf(z.imag); }
inline Value complex_isfinite(Complex z) { return isfinite(z.real) & isfinite(z.imag); }

}  // namespace isobit::ops::formulas
