// Every element-wise function, as one row: its name, its typing, its instructions, and the name of the devices' own.
#pragma once

#include <array>

#include "math/complex_elementary.hpp"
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
      {"fmod", real, exact<math::fmod>, "fmod"},
      {"ieee_remainder", real_floating, exact<math::ieee_remainder>, "remainder"},
      {"negative", numeric, by_parts<f::negated>},
      {"abs", part, exact<math::magnitude, f::complex_magnitude>},
      {"sign", numeric, exact<math::sign, math::complex_sign>},
      {"square", numeric, rounded<f::squared, f::complex_squared>},
      {"reciprocal", floating, rounded<f::inverse, f::complex_inverse>},
      {"sqrt", floating, rounded<ir::sqrt, math::complex_sqrt>},
      {"copysign", real_floating, exact<math::copysign>},
      {"nextafter", real_floating, f::next_after},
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
      {"exp", floating, rounded<math::exp, math::complex_exp>, "exp"},
      {"exp2", real_floating, rounded<math::exp2>, "exp2"},
      {"expm1", floating, rounded<math::expm1, math::complex_expm1>, "expm1"},
      {"sigmoid", real_floating, rounded<math::sigmoid>},
      {"log", floating, rounded<math::log, math::complex_log>, "log"},
      {"log2", floating, rounded<math::log2, math::complex_log2>, "log2"},
      {"log10", floating, rounded<math::log10, math::complex_log10>, "log10"},
      {"log1p", floating, rounded<math::log1p, math::complex_log1p>, "log1p"},
      {"logaddexp", real_floating, rounded<math::logaddexp>},
      {"pow", numeric, rounded<math::pow, math::complex_pow>, "pow"},
      {"rsqrt", real_floating, rounded<math::rsqrt>, "rsqrt"},
      {"cbrt", real_floating, rounded<math::cbrt>, "cbrt"},
      {"hypot", real_floating, rounded<math::hypot>, "hypot"},
      {"sin", floating, rounded<math::sin, math::complex_sin>, "sin"},
      {"cos", floating, rounded<math::cos, math::complex_cos>, "cos"},
      {"tan", floating, rounded<math::tan, math::complex_tan>, "tan"},
      {"asin", floating, rounded<math::asin, math::complex_asin>, "asin"},
      {"acos", floating, rounded<math::acos, math::complex_acos>, "acos"},
      {"atan", floating, rounded<math::atan, math::complex_atan>, "atan"},
      {"atan2", real_floating, rounded<math::atan2>, "atan2"},
      {"sinh", floating, rounded<math::sinh, math::complex_sinh>, "sinh"},
      {"cosh", floating, rounded<math::cosh, math::complex_cosh>, "cosh"},
      {"tanh", floating, rounded<math::tanh, math::complex_tanh>, "tanh"},
      {"asinh", floating, rounded<math::asinh, math::complex_asinh>, "asinh"},
      {"acosh", floating, rounded<math::acosh, math::complex_acosh>, "acosh"},
      {"atanh", floating, rounded<math::atanh, math::complex_atanh>, "atanh"},
      {"erf", real_floating, rounded<math::erf>, "erf"},
      {"erfc", real_floating, rounded<math::erfc>, "erfc"},
      {"lgamma", real_floating, rounded<math::lgamma>, "lgamma"},
      {"tgamma", real_floating, rounded<math::tgamma>, "tgamma"},
  });
}();

/// The number of the row called `name`. A name that is not there does not compile.
consteval std::size_t row_number(std::string_view name) {
  std::size_t number = 0;
  while (function_table.at(number).name != name) ++number;
  return number;
}

/// A row of the table, found by its name while compiling.
struct Named {
  consteval Named(const char* name) : number(row_number(name)) {}
  std::size_t number;
};

}  // namespace isobit::ops
