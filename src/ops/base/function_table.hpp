// Each function of elementwise.hpp, as one row: its name, its typing, its instructions, its derivative, and the name of
// the devices' own.
#pragma once

#include <array>

#include "math/complex_elementary.hpp"
#include "math/division.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/formulas.hpp"
#include "ops/rules/derivatives.hpp"

namespace isobit::ops {

inline constexpr auto function_table = [] {
  namespace d = derivatives;
  namespace f = formulas;
  using f::by_parts, f::exact, f::rounded;
  using enum Typing;
  return std::to_array<Row>({
      {"copy", any, f::same, d::of_copy},
      {"positive", numeric, f::same, d::of_copy},
      {"add", numeric, f::add, d::of_copy},
      {"subtract", numeric, f::subtract, d::of_subtract},
      {"multiply", numeric, rounded<f::times, math::complex_multiply>, d::of_multiply},
      {"divide", floating, rounded<f::over, math::complex_divide>, d::of_divide},
      {"floor_divide", real, rounded<math::floor_divide>, d::flat},
      {"remainder", real, rounded<math::remainder>, d::of_remainder},
      {"fmod", real, exact<math::fmod>, d::of_remainder, "fmod"},
      {"ieee_remainder", real_floating, exact<math::ieee_remainder>, d::of_remainder, "remainder"},
      {"negative", numeric, by_parts<f::negated>, d::of_negative},
      {"abs", part, exact<math::magnitude, f::complex_magnitude>, d::of_abs},
      {"sign", numeric, exact<math::sign, math::complex_sign>, d::of_sign},
      {"square", numeric, rounded<f::squared, f::complex_squared>, d::of_square},
      {"reciprocal", floating, rounded<f::inverse, f::complex_inverse>, d::of_reciprocal},
      {"sqrt", floating, rounded<ir::sqrt, math::complex_sqrt>, d::of_sqrt},
      {"copysign", real_floating, exact<math::copysign>, d::of_copysign},
      {"nextafter", real_floating, f::next_after, d::of_nextafter},
      {"minimum", ordered, exact<math::minimum>, d::of_choice},
      {"maximum", ordered, exact<math::maximum>, d::of_choice},
      {"fma", real_floating, rounded<ir::fma>, d::of_fma},
      {"floor", real, exact<f::integral<ir::floor>>, d::flat},
      {"ceil", real, exact<f::integral<ir::ceil>>, d::flat},
      {"trunc", real, exact<f::integral<ir::trunc>>, d::flat},
      {"round", numeric, by_parts<f::integral<ir::rint>>, d::flat},
      {"equal", test, exact<f::equal, f::complex_equal>, nullptr},
      {"not_equal", test, exact<f::unequal, f::complex_unequal>, nullptr},
      {"less", order_test, exact<f::less>, nullptr},
      {"less_equal", order_test, exact<f::less_equal>, nullptr},
      {"greater", order_test, exact<f::greater>, nullptr},
      {"greater_equal", order_test, exact<f::greater_equal>, nullptr},
      {"isnan", test, exact<math::isnan, f::complex_isnan>, nullptr},
      {"isinf", test, exact<math::isinf, f::complex_isinf>, nullptr},
      {"isfinite", test, exact<f::isfinite, f::complex_isfinite>, nullptr},
      {"signbit", order_test, exact<math::signbit>, nullptr},
      {"logical_and", logical, exact<f::both>, nullptr},
      {"logical_or", logical, exact<f::either>, nullptr},
      {"logical_xor", logical, exact<f::differing>, nullptr},
      {"logical_not", logical, exact<f::inverted>, nullptr},
      {"bitwise_and", bits, exact<f::both>, nullptr},
      {"bitwise_or", bits, exact<f::either>, nullptr},
      {"bitwise_xor", bits, exact<f::differing>, nullptr},
      {"bitwise_invert", bits, exact<f::inverted>, nullptr},
      {"bitwise_left_shift", integer, exact<math::shift_left>, nullptr},
      {"bitwise_right_shift", integer, exact<math::shift_right>, nullptr},
      {"complex", pair, exact<f::pair>, d::of_complex},
      {"real", part, exact<f::itself, f::real_part>, d::of_copy},
      {"imag", part, exact<f::zero, f::imag_part>, d::of_imag},
      {"conj", numeric, exact<f::itself, f::conjugate>, d::of_conj},
      {"exp", floating, rounded<math::exp, math::complex_exp>, d::of_exp, "exp"},
      {"exp2", real_floating, rounded<math::exp2>, d::of_exp2, "exp2"},
      {"expm1", floating, rounded<math::expm1, math::complex_expm1>, d::of_expm1, "expm1"},
      {"sigmoid", real_floating, rounded<math::sigmoid>, d::of_sigmoid},
      {"log", floating, rounded<math::log, math::complex_log>, d::of_log, "log"},
      {"log2", floating, rounded<math::log2, math::complex_log2>, d::of_log2, "log2"},
      {"log10", floating, rounded<math::log10, math::complex_log10>, d::of_log10, "log10"},
      {"log1p", floating, rounded<math::log1p, math::complex_log1p>, d::of_log1p, "log1p"},
      {"logaddexp", real_floating, rounded<math::logaddexp>, d::of_logaddexp},
      {"pow", numeric, rounded<math::pow, math::complex_pow>, d::of_pow, "pow"},
      {"rsqrt", real_floating, rounded<math::rsqrt>, d::of_rsqrt, "rsqrt"},
      {"cbrt", real_floating, rounded<math::cbrt>, d::of_cbrt, "cbrt"},
      {"hypot", real_floating, rounded<math::hypot>, d::of_hypot, "hypot"},
      {"sin", floating, rounded<math::sin, math::complex_sin>, d::of_sin, "sin"},
      {"cos", floating, rounded<math::cos, math::complex_cos>, d::of_cos, "cos"},
      {"tan", floating, rounded<math::tan, math::complex_tan>, d::of_tan, "tan"},
      {"asin", floating, rounded<math::asin, math::complex_asin>, d::of_asin, "asin"},
      {"acos", floating, rounded<math::acos, math::complex_acos>, d::of_acos, "acos"},
      {"atan", floating, rounded<math::atan, math::complex_atan>, d::of_atan, "atan"},
      {"atan2", real_floating, rounded<math::atan2>, d::of_atan2, "atan2"},
      {"sinh", floating, rounded<math::sinh, math::complex_sinh>, d::of_sinh, "sinh"},
      {"cosh", floating, rounded<math::cosh, math::complex_cosh>, d::of_cosh, "cosh"},
      {"tanh", floating, rounded<math::tanh, math::complex_tanh>, d::of_tanh, "tanh"},
      {"asinh", floating, rounded<math::asinh, math::complex_asinh>, d::of_asinh, "asinh"},
      {"acosh", floating, rounded<math::acosh, math::complex_acosh>, d::of_acosh, "acosh"},
      {"atanh", floating, rounded<math::atanh, math::complex_atanh>, d::of_atanh, "atanh"},
      {"erf", real_floating, rounded<math::erf>, d::of_erf, "erf"},
      {"erfc", real_floating, rounded<math::erfc>, d::of_erfc, "erfc"},
      {"lgamma", real_floating, rounded<math::lgamma>, d::of_lgamma, "lgamma"},
      {"tgamma", real_floating, rounded<math::tgamma>, d::of_tgamma, "tgamma"},
  });
}();

/// Its operands are the two choices, and then the condition.
extern const Row where_function;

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
