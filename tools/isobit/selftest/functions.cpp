#include "selftest/functions.hpp"

#include <fmt/core.h>

#include <array>

#include <isobit/isobit.hpp>

#include "selftest/values.hpp"

namespace tool::selftest {
namespace {

using Unary = ib::Array (*)(const ib::Array&);
using Binary = ib::Array (*)(const ib::Operand&, const ib::Operand&);

// clang-format off
constexpr auto unary_functions = std::to_array<std::pair<const char*, Unary>>({
    {"negative", ib::negative}, {"positive", ib::positive}, {"abs", ib::abs}, {"sign", ib::sign},
    {"square", ib::square}, {"reciprocal", ib::reciprocal}, {"sqrt", ib::sqrt}, {"floor", ib::floor},
    {"ceil", ib::ceil}, {"trunc", ib::trunc}, {"round", ib::round}, {"isnan", ib::isnan}, {"isinf", ib::isinf},
    {"isfinite", ib::isfinite}, {"logical_not", ib::logical_not}, {"bitwise_invert", ib::bitwise_invert},
    {"real", ib::real}, {"imag", ib::imag}, {"conj", ib::conj}, {"exp", ib::exp}, {"exp2", ib::exp2},
    {"expm1", ib::expm1}, {"sigmoid", ib::sigmoid}, {"log", ib::log}, {"log2", ib::log2}, {"log10", ib::log10},
    {"log1p", ib::log1p}, {"rsqrt", ib::rsqrt}, {"cbrt", ib::cbrt}, {"sin", ib::sin}, {"cos", ib::cos},
    {"tan", ib::tan}, {"asin", ib::asin}, {"acos", ib::acos}, {"atan", ib::atan}, {"sinh", ib::sinh},
    {"cosh", ib::cosh}, {"tanh", ib::tanh}, {"asinh", ib::asinh}, {"acosh", ib::acosh}, {"atanh", ib::atanh},
    {"erf", ib::erf}, {"erfc", ib::erfc}, {"lgamma", ib::lgamma}, {"tgamma", ib::tgamma},
    {"bitwise_count", ib::bitwise_count}, {"spacing", ib::spacing}});

constexpr auto binary_functions = std::to_array<std::pair<const char*, Binary>>({
    {"add", ib::add}, {"subtract", ib::subtract}, {"multiply", ib::multiply}, {"divide", ib::divide},
    {"floor_divide", ib::floor_divide}, {"remainder", ib::remainder}, {"fmod", ib::fmod},
    {"ieee_remainder", ib::ieee_remainder}, {"nextafter", ib::nextafter}, {"minimum", ib::minimum},
    {"maximum", ib::maximum}, {"equal", ib::equal}, {"not_equal", ib::not_equal}, {"less", ib::less},
    {"less_equal", ib::less_equal}, {"greater", ib::greater}, {"greater_equal", ib::greater_equal},
    {"logical_and", ib::logical_and}, {"logical_or", ib::logical_or}, {"logical_xor", ib::logical_xor},
    {"bitwise_and", ib::bitwise_and}, {"bitwise_or", ib::bitwise_or}, {"bitwise_xor", ib::bitwise_xor},
    {"bitwise_left_shift", ib::bitwise_left_shift}, {"bitwise_right_shift", ib::bitwise_right_shift},
    {"complex", ib::complex}, {"logaddexp", ib::logaddexp}, {"pow", ib::pow}, {"hypot", ib::hypot},
    {"atan2", ib::atan2}, {"gcd", ib::gcd}, {"lcm", ib::lcm}, {"fmin", ib::fmin}, {"fmax", ib::fmax},
    {"heaviside", ib::heaviside}, {"logaddexp2", ib::logaddexp2}});
// clang-format on

std::vector<Function> list_functions() {
  std::vector<Function> list{
      {{"ib.fma({0}, {1}, {2})", [](Operands x) { return ib::fma(x[0], x[1], x[2]); }}, 3},
      {{"ib.clip({0}, {1}, {2})", [](Operands x) { return clip(x[0], x[1], x[2]); }}, 3},
      {{"ib.where({2}, {0}, {1})", [](Operands x) { return where(x[2], x[0], x[1]); }}, 3, true},
      {{"ib.frexp({0})[0]", [](Operands x) { return frexp(x[0]).mantissa; }}, 1},
      // These two can show the sign of a NaN, which differs between devices.
      {{"ib.signbit({0}) & ~ib.isnan({0})", [](Operands x) { return signbit(x[0]) & ~isnan(x[0]); }}, 1},
      {{"ib.where(ib.isnan({1}), {0}, ib.copysign({0}, {1}))",
        [](Operands x) { return where(isnan(x[1]), x[0], ib::copysign(x[0], x[1])); }},
       2}};
  for (const auto& [name, function] : unary_functions)
    list.push_back({{fmt::format("ib.{}({{0}})", name), [f = function](Operands x) { return f(x[0]); }}, 1});
  for (const auto& [name, function] : binary_functions)
    list.push_back(
        {{fmt::format("ib.{}({{0}}, {{1}})", name), [f = function](Operands x) { return f(x[0], x[1]); }}, 2});
  for (const ib::DType dtype : all_dtypes()) list.push_back({.call = cast_to(dtype), .arity = 1, .is_cast = true});
  return list;
}

}  // namespace

std::vector<ib::DType> all_dtypes() {
  std::vector<ib::DType> dtypes;
  for (int number = 0; number <= static_cast<int>(ib::complex128); ++number)
    dtypes.push_back(static_cast<ib::DType>(number));
  return dtypes;
}

const std::vector<Function>& all_functions() {
  static const std::vector<Function> list = list_functions();
  return list;
}

Call cast_to(ib::DType dtype) {
  return {fmt::format("ib.astype({{0}}, ib.{})", name(dtype)), [=](Operands x) { return astype(x[0], dtype); }};
}

Call constant(const ib::Scalar& value) {
  return {fmt::format("ib.full((), {}, dtype=ib.{}, device=device)", python_literal(value), name(value.dtype())),
          [=](Operands x) {
            return ib::full({}, value, {value.dtype(), x[0].device()});
          }};
}

Call reduction(int number, int axis, bool keepdims) {
  constexpr std::array names{"sum", "prod", "any", "all", "min", "max", "argmin", "argmax"};
  return {fmt::format("ib.{}({{0}}, axis={}{})", names.at(number), axis, keepdims ? ", keepdims=True" : ""),
          [=](Operands x) {
            if (number < 2) return std::array{ib::sum, ib::prod}[number](x[0], {axis, keepdims});
            if (number < 6) return std::array{ib::any, ib::all, ib::min, ib::max}[number - 2](x[0], {axis, keepdims});
            return std::array{ib::argmin, ib::argmax}[number - 6](x[0], {axis, keepdims});
          }};
}

Call scan(int number, int axis) {
  constexpr std::array names{"sum", "prod", "min", "max"};
  const std::array functions{ib::cumulative_sum, ib::cumulative_prod, ib::cumulative_min, ib::cumulative_max};
  return {fmt::format("ib.cumulative_{}({{0}}, axis={})", names.at(number), axis),
          [=](Operands x) { return functions[number](x[0], {axis}); }};
}

}  // namespace tool::selftest
