// Every element-wise function, as one row: its name, its typing and its instructions.
#pragma once

#include <array>

#include "math/division.hpp"
#include "ops/apply.hpp"
#include "ops/formulas.hpp"

namespace isobit::ops {

inline constexpr auto function_table = [] {
  namespace f = formulas;
  using f::by_parts, f::exact, f::rounded;
  using enum Typing;
  return std::to_array<Row>({
      {"copy", any, f::same},
      {"positive", numeric, f::same},
      {"add", numeric, f::add},
      {"subtract", numeric, f::subtract},
      {"multiply", numeric, rounded<f::times, math::complex_multiply>},
      {"divide", floating, rounded<f::over, math::complex_divide>},
      {"floor_divide", real, rounded<math::floor_divide>},
      {"remainder", real, rounded<math::remainder>},
      {"fmod", real, exact<math::fmod>},
      {"negative", numeric, by_parts<f::negated>},
      {"abs", part, exact<math::magnitude, f::complex_magnitude>},
      {"sign", numeric, exact<math::sign, math::complex_sign>},
      {"square", numeric, rounded<f::squared, f::complex_squared>},
      {"reciprocal", floating, rounded<f::inverse, f::complex_inverse>},
      {"sqrt", floating, rounded<ir::sqrt, math::complex_sqrt>},
      {"copysign", real_floating, exact<math::copysign>},
      {"minimum", ordered, exact<math::minimum>},
      {"maximum", ordered, exact<math::maximum>},
      {"fma", real_floating, rounded<ir::fma>},
      {"floor", real, exact<f::integral<ir::floor>>},
      {"ceil", real, exact<f::integral<ir::ceil>>},
      {"trunc", real, exact<f::integral<ir::trunc>>},
      {"round", numeric, by_parts<f::integral<ir::rint>>},
      {"equal", test, exact<f::equal, f::complex_equal>},
      {"not_equal", test, exact<f::unequal, f::complex_unequal>},
      {"less", order_test, exact<f::less>},
      {"less_equal", order_test, exact<f::less_equal>},
      {"greater", order_test, exact<f::greater>},
      {"greater_equal", order_test, exact<f::greater_equal>},
      {"isnan", test, exact<math::isnan, f::complex_isnan>},
      {"isinf", test, exact<math::isinf, f::complex_isinf>},
      {"isfinite", test, exact<f::isfinite, f::complex_isfinite>},
      {"signbit", order_test, exact<math::signbit>},
      {"logical_and", logical, exact<f::both>},
      {"logical_or", logical, exact<f::either>},
      {"logical_xor", logical, exact<f::differing>},
      {"logical_not", logical, exact<f::inverted>},
      {"bitwise_and", bits, exact<f::both>},
      {"bitwise_or", bits, exact<f::either>},
      {"bitwise_xor", bits, exact<f::differing>},
      {"bitwise_invert", bits, exact<f::inverted>},
      {"bitwise_left_shift", integer, exact<math::shift_left>},
      {"bitwise_right_shift", integer, exact<math::shift_right>},
      {"complex", pair, exact<f::pair>},
      {"real", part, exact<f::itself, f::real_part>},
      {"imag", part, exact<f::zero, f::imag_part>},
      {"conj", numeric, exact<f::itself, f::conjugate>},
      {"exp", real_floating, rounded<math::exp>},
      {"log", real_floating, rounded<math::log>},
      {"sin", real_floating, rounded<math::sin>},
      {"cos", real_floating, rounded<math::cos>},
      {"erf", real_floating, rounded<math::erf>},
      {"erfc", real_floating, rounded<math::erfc>},
  });
}();

/// The number of the row called `name`. A name that is not there does not compile.
consteval std::size_t row_number(std::string_view name) {
  std::size_t number = 0;
  while (function_table.at(number).name != name) ++number;
  return number;
}

}  // namespace isobit::ops
