// The functions whose values in NumPy are not those of the Array API standard, which the function table follows.
#pragma once

#include <cmath>

#include "ops/base/function_table.hpp"

namespace isobit::numpy {

/// Of floats. Where an operand is infinite, it is Python's `//`.
inline math::Element build_floor_quotient(const kernels::FunctionCall& call) {
  const math::Value a = call.operands[0].real;
  const math::Value b = call.operands[1].real;
  const math::Value is_below = math::isinf(b) & (select(b < 0, -a, a) < 0);
  const math::Value quotient = select(is_below, -1, math::floor_divide(a, b));
  return math::rounded({call.result, select(math::isinf(a) & (b != 0), NAN, quotient)});
}

/// A whole exponent below 100 is done by squaring, so that `1j ** arange(4)` is exact.
inline math::Element build_complex_power(const kernels::FunctionCall& call) {
  using math::Complex;
  const auto choose = [](math::Value condition, Complex a, Complex b) {
    return Complex{select(condition, a.real, b.real), select(condition, a.imag, b.imag)};
  };
  const Complex base{call.operands[0].real, call.operands[0].imag};
  const Complex exponent{call.operands[1].real, call.operands[1].imag};
  const math::Value is_whole =
      (exponent.imag == 0) & (exponent.real == rint(exponent.real)) & (abs(exponent.real) < 100);
  const math::Value count = convert(select(is_whole, abs(exponent.real), 0), ir::Type::i32);
  const Complex one{like(base.real, 1), like(base.real, 0)};
  Complex square = base;
  Complex product = choose((count & 1) != 0, base, one);
  for (int bit = 2; bit < 100; bit *= 2) {
    square = math::complex_multiply(square, square);
    product = choose((count & bit) != 0, math::complex_multiply(product, square), product);
  }
  const Complex whole = choose(exponent.real < 0, math::complex_divide(one, product), product);
  return ops::formulas::element(call.result, choose(is_whole, whole, math::complex_pow(base, exponent)));
}

inline constexpr ops::Row floor_quotient("floor_quotient", build_floor_quotient, ops::derivatives::flat);
inline constexpr ops::Row complex_power("complex_power", build_complex_power, ops::derivatives::of_pow);

}  // namespace isobit::numpy
