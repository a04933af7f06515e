// The functions of a formula are the rows of the table that arrays use.
#include "lanes/recording.hpp"
#include "ops/base/common.hpp"
#include "ops/base/function_table.hpp"
#include "ops/base/mixed.hpp"

namespace isobit::lanes {
namespace {

using Operands = std::initializer_list<Value>;

Transcript& recording_of(std::string_view function, Operands operands) {
  for (const Value& operand : operands) {
    if (Access::recording(operand)) return Transcript::open(Access::recording(operand));
  }
  fail<TypeError>("{}: at least one argument must be a value of the formula; make one with parameter", function);
}

std::vector<ops::Given> given_as(Operands operands) {
  std::vector<ops::Given> given;
  for (const Value& operand : operands)
    given.push_back({operand.dtype(), Access::recording(operand) ? nullptr : &Access::literal(operand)});
  return given;
}

DType promoted(std::string_view function, Operands operands) { return ops::common_type(function, given_as(operands)); }

Value applied(ops::Named function, Operands operands) {
  const ops::Row& row = ops::function_table[function.number];
  Transcript& recording = recording_of(row.name, operands);
  if (const std::optional<ops::Recipe> recipe = ops::recipe_for(row, given_as(operands), recording.has_float64)) {
    kernels::FunctionCall call{.operands = {}, .result = recipe->computed};
    std::ranges::transform(recipe->arguments, call.operands.begin(), [&](const ops::Recipe::Argument& argument) {
      return recording.unwrap(argument.operand < 0 ? Value(argument.number) : operands.begin()[argument.operand],
                              argument.dtype);
    });
    return recording.wrap(math::cast(recipe->function->build(call), recipe->result));
  }
  const DType dtype = ops::operand_type(row, promoted(row.name, operands));
  kernels::FunctionCall call{.operands = {}, .result = ops::result_of(row.typing, dtype)};
  std::transform(operands.begin(), operands.end(), call.operands.begin(),
                 [&](const Value& operand) { return recording.unwrap(operand, dtype); });
  return recording.wrap(row.build(call));
}

}  // namespace

Value operator+(const Value& a, const Value& b) { return applied("add", {a, b}); }
Value operator-(const Value& a, const Value& b) { return applied("subtract", {a, b}); }
Value operator*(const Value& a, const Value& b) { return applied("multiply", {a, b}); }
Value operator/(const Value& a, const Value& b) { return applied("divide", {a, b}); }
Value operator%(const Value& a, const Value& b) { return applied("remainder", {a, b}); }
Value operator&(const Value& a, const Value& b) { return applied("bitwise_and", {a, b}); }
Value operator|(const Value& a, const Value& b) { return applied("bitwise_or", {a, b}); }
Value operator^(const Value& a, const Value& b) { return applied("bitwise_xor", {a, b}); }
Value operator<<(const Value& a, const Value& b) { return applied("bitwise_left_shift", {a, b}); }
Value operator>>(const Value& a, const Value& b) { return applied("bitwise_right_shift", {a, b}); }
Value operator==(const Value& a, const Value& b) { return applied("equal", {a, b}); }
Value operator!=(const Value& a, const Value& b) { return applied("not_equal", {a, b}); }
Value operator<(const Value& a, const Value& b) { return applied("less", {a, b}); }
Value operator<=(const Value& a, const Value& b) { return applied("less_equal", {a, b}); }
Value operator>(const Value& a, const Value& b) { return applied("greater", {a, b}); }
Value operator>=(const Value& a, const Value& b) { return applied("greater_equal", {a, b}); }
Value floor_divide(const Value& a, const Value& b) { return applied("floor_divide", {a, b}); }
Value minimum(const Value& a, const Value& b) { return applied("minimum", {a, b}); }
Value maximum(const Value& a, const Value& b) { return applied("maximum", {a, b}); }
Value atan2(const Value& a, const Value& b) { return applied("atan2", {a, b}); }
Value hypot(const Value& a, const Value& b) { return applied("hypot", {a, b}); }
Value operator-(const Value& x) { return applied("negative", {x}); }
Value operator~(const Value& x) { return applied("bitwise_invert", {x}); }
Value abs(const Value& x) { return applied("abs", {x}); }
Value floor(const Value& x) { return applied("floor", {x}); }
Value ceil(const Value& x) { return applied("ceil", {x}); }
Value round(const Value& x) { return applied("round", {x}); }
Value isnan(const Value& x) { return applied("isnan", {x}); }
Value sqrt(const Value& x) { return applied("sqrt", {x}); }
Value exp(const Value& x) { return applied("exp", {x}); }
Value log(const Value& x) { return applied("log", {x}); }
Value sin(const Value& x) { return applied("sin", {x}); }
Value cos(const Value& x) { return applied("cos", {x}); }
Value tanh(const Value& x) { return applied("tanh", {x}); }
Value erf(const Value& x) { return applied("erf", {x}); }
Value fma(const Value& a, const Value& b, const Value& c) { return applied("fma", {a, b, c}); }

Value pow(const Value& a, const Value& b) {
  if (Access::recording(b) || is_complex(b.dtype())) return applied("pow", {a, b});
  // As for arrays, the commonest plain exponents are one correctly rounded operation.
  const double exponent = to_double("pow", Access::literal(b));
  Value x = astype(a, promoted("pow", {a, b}));
  ops::check_exponent(x.dtype(), exponent);
  if (exponent == 1) return x;
  if (exponent == 2 && (x.dtype() == a.dtype() || !is_wide_integer(a.dtype()))) return x * x;
  if (exponent == -1) return 1.0 / a;
  if (exponent == 0.5) return where(applied("isinf", {x}), abs(x), abs(sqrt(x)));
  return applied("pow", {a, b});
}

Value where(const Value& condition, const Value& a, const Value& b) {
  if (condition.dtype() != bool_)
    fail<TypeError>("where: the condition must be bool, not {}; compare it with 0", name(condition.dtype()));
  Transcript& recording = recording_of("where", {condition, a, b});
  const DType dtype = promoted("where", {a, b});
  const math::Element first = recording.unwrap(a, dtype);
  const math::Element second = recording.unwrap(b, dtype);
  return recording.wrap(math::select(recording.unwrap(condition, bool_).real, first, second));
}

Value astype(const Value& x, DType dtype) {
  Transcript& recording = recording_of("astype", {x});
  return recording.wrap(recording.unwrap(x, dtype));
}

}  // namespace isobit::lanes
