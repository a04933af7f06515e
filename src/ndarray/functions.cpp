// Element-wise functions: NumPy's names and types for the rows of the function table.
#include <cmath>

#include "ndarray/calls.hpp"
#include "ndarray/promotion.hpp"
#include "ndarray/rows.hpp"
#include "ndarray/writes.hpp"
#include "ops/base/function_table.hpp"
#include "ops/base/squaring.hpp"

namespace isobit::numpy {

struct Rule {
  /// What becomes of bools and integers.
  enum class Whole : std::uint8_t {
    kept,
    no_bools,
    bools_as_int8,
    smallest_float,
    as_float64,
  };

  std::string_view name;
  std::size_t arity;
  Whole whole;
  ops::Named row;
  ops::Named row_for_bools = row;
};

namespace {

using enum Rule::Whole;
using ops::Row;

constexpr auto rules = std::to_array<Rule>({
    {"add", 2, kept, "add", "bitwise_or"},
    {"subtract", 2, no_bools, "subtract"},
    {"multiply", 2, kept, "multiply", "bitwise_and"},
    {"divide", 2, as_float64, "divide"},
    {"floor_divide", 2, bools_as_int8, "floor_divide"},
    {"remainder", 2, bools_as_int8, "remainder"},
    {"fmod", 2, bools_as_int8, "fmod"},
    {"power", 2, bools_as_int8, "pow"},
    {"negative", 1, no_bools, "negative"},
    {"positive", 1, no_bools, "positive"},
    {"absolute", 1, kept, "abs", "copy"},
    {"sign", 1, no_bools, "sign"},
    {"square", 1, bools_as_int8, "square"},
    {"reciprocal", 1, bools_as_int8, "reciprocal"},
    {"conjugate", 1, bools_as_int8, "conj"},
    {"minimum", 2, kept, "minimum"},
    {"maximum", 2, kept, "maximum"},
    {"floor", 1, kept, "floor", "copy"},
    {"ceil", 1, kept, "ceil", "copy"},
    {"trunc", 1, kept, "trunc", "copy"},
    {"rint", 1, smallest_float, "round"},
    {"equal", 2, kept, "equal"},
    {"not_equal", 2, kept, "not_equal"},
    {"less", 2, kept, "less"},
    {"less_equal", 2, kept, "less_equal"},
    {"greater", 2, kept, "greater"},
    {"greater_equal", 2, kept, "greater_equal"},
    {"isnan", 1, kept, "isnan"},
    {"isinf", 1, kept, "isinf"},
    {"isfinite", 1, kept, "isfinite"},
    {"signbit", 1, kept, "signbit"},
    {"logical_and", 2, kept, "logical_and", "bitwise_and"},
    {"logical_or", 2, kept, "logical_or", "bitwise_or"},
    {"logical_xor", 2, kept, "logical_xor", "bitwise_xor"},
    {"logical_not", 1, kept, "logical_not"},
    {"bitwise_and", 2, kept, "bitwise_and"},
    {"bitwise_or", 2, kept, "bitwise_or"},
    {"bitwise_xor", 2, kept, "bitwise_xor"},
    {"invert", 1, kept, "bitwise_invert"},
    {"left_shift", 2, bools_as_int8, "bitwise_left_shift"},
    {"right_shift", 2, bools_as_int8, "bitwise_right_shift"},
    {"sqrt", 1, smallest_float, "sqrt"},
    {"cbrt", 1, smallest_float, "cbrt"},
    {"copysign", 2, smallest_float, "copysign"},
    {"nextafter", 2, smallest_float, "nextafter"},
    {"exp", 1, smallest_float, "exp"},
    {"exp2", 1, smallest_float, "exp2"},
    {"expm1", 1, smallest_float, "expm1"},
    {"log", 1, smallest_float, "log"},
    {"log2", 1, smallest_float, "log2"},
    {"log10", 1, smallest_float, "log10"},
    {"log1p", 1, smallest_float, "log1p"},
    {"logaddexp", 2, smallest_float, "logaddexp"},
    {"hypot", 2, smallest_float, "hypot"},
    {"sin", 1, smallest_float, "sin"},
    {"cos", 1, smallest_float, "cos"},
    {"tan", 1, smallest_float, "tan"},
    {"arcsin", 1, smallest_float, "asin"},
    {"arccos", 1, smallest_float, "acos"},
    {"arctan", 1, smallest_float, "atan"},
    {"arctan2", 2, smallest_float, "atan2"},
    {"sinh", 1, smallest_float, "sinh"},
    {"cosh", 1, smallest_float, "cosh"},
    {"tanh", 1, smallest_float, "tanh"},
    {"arcsinh", 1, smallest_float, "asinh"},
    {"arccosh", 1, smallest_float, "acosh"},
    {"arctanh", 1, smallest_float, "atanh"},
});

constexpr const Row& row_of(ops::Named function) { return ops::function_table[function.number]; }

void check_output(std::string_view function, DType result, const NdArray& out) {
  check_writable(out.window());
  if (result != out.dtype() && kind(result) > kind(out.dtype())) {
    fail<TypeError>("Cannot cast ufunc '{}' output from dtype('{}') to dtype('{}') with casting rule 'same_kind'",
                    function, name(result), name(out.dtype()));
  }
}

NdArray called(std::string_view function, std::initializer_list<Argument> operands) {
  return Function(function)(operands);
}

DType type_of(const Argument& x) { return x.array != nullptr ? x.array->dtype() : x.number.dtype(); }

NdArray as_array(const Argument& x, DType dtype) {
  if (x.array == nullptr) return full({}, x, dtype);
  return x.array->dtype() == dtype ? *x.array : astype(*x.array, dtype);
}

/// The commonest plain exponents are one correctly rounded operation.
std::optional<NdArray> special_power(const Argument& base, const Argument& exponent, DType dtype) {
  if (is_signed_integer(dtype) && is_signed_integer(type_of(exponent))) {
    if (base.array == nullptr) element_of(base, dtype);
    const bool is_negative =
        exponent.array == nullptr
            ? to_integer("power", exponent.number) < 0
            : !detail::is_transforming() &&
                  to_integer("power", reduce(Reduction::any, called("less", {exponent, 0})).item()) != 0;
    if (is_negative) fail<ValueError>("Integers to negative integer powers are not allowed.");
  }
  if (exponent.array != nullptr || is_complex(type_of(exponent))) return {};
  const double power = to_double("power", exponent.number);
  if (power == 2) return called("square", {as_array(base, dtype)});
  if (power == 1) return astype(as_array(base, dtype), dtype);
  if (power == -1) return called("reciprocal", {as_array(base, dtype)});
  if (power == 0.5) return called("sqrt", {as_array(base, dtype)});
  if (!is_complex(dtype) || power == 0 || std::abs(power) > 16 || power != std::round(power)) return {};
  const NdArray product = ops::repeated_product(
      as_array(base, dtype), static_cast<int>(std::abs(power)), [](const NdArray& x) { return called("square", {x}); },
      [](const NdArray& a, const NdArray& b) {
        return called("multiply", {a, b});
      });
  return power < 0 ? called("reciprocal", {product}) : product;
}

/// Integers compare exactly, even where no integer type holds both.
std::optional<NdArray> special_comparison(std::string_view function, std::span<const Argument> operands, DType dtype) {
  const auto is_whole = [](const Argument& x) { return x.strength == Strength::huge || !is_floating(type_of(x)); };
  if (!is_whole(operands[0]) || !is_whole(operands[1])) return {};
  const auto ordered = [&](int side, const Argument& own, const Argument& other) {
    return side == 0 ? called(function, {own, other}) : called(function, {other, own});
  };
  for (const int side : {0, 1}) {
    const Argument& own = operands[side];
    const Argument& other = operands[1 - side];
    if (own.strength != Strength::typed && dtype != bool_ && !bracket(own.number, dtype).is_exact) {
      // Every element is on one side of it.
      const Dims shape = other.array != nullptr ? other.array->shape() : Dims();
      const Argument zero =
          other.strength == Strength::typed ? Argument(0.0) : Argument(to_double(function, other.number));
      const NdArray answer = ordered(side, to_double(function, own.number), zero);
      return full(shape, {answer.item(), Strength::typed}, bool_,
                  other.array != nullptr ? std::optional(other.array->device()) : std::nullopt);
    }
    if (dtype == float64 && is_signed_integer(type_of(own))) {
      const NdArray wrapped = as_array(own, uint64);
      return where(called("less", {own, 0}), ordered(side, -1, 0), ordered(side, wrapped, other));
    }
  }
  return {};
}

/// Complex numbers are ordered by their real parts, and then by their imaginary ones.
NdArray complex_order(std::string_view function, const NdArray& a, const NdArray& b) {
  if (function == "minimum" || function == "maximum") {
    const NdArray first = complex_order(function == "minimum" ? "less_equal" : "greater_equal", a, b);
    return where(called("logical_or", {first, called("isnan", {a})}), a, b);
  }
  const NdArray is_number = called("logical_not", {called("logical_or", {called("isnan", {a}), called("isnan", {b})})});
  return called("logical_and",
                {is_number, where(called("equal", {real(a), real(b)}), called(function, {imag(a), imag(b)}),
                                  called(function, {real(a), real(b)}))});
}

/// What no row of the table computes as NumPy does.
std::optional<NdArray> special(const Rule& rule, const Row& row, std::span<const Argument> operands, DType dtype) {
  if (&row == &row_of("pow")) return special_power(operands[0], operands[1], dtype);
  if (&row == &row_of("reciprocal") && is_integer(dtype)) {
    const NdArray x = as_array(operands[0], dtype);
    return where(called("equal", {called("absolute", {x}), 1}), x, 0);
  }
  if (&row == &row_of("exp2") && is_complex(dtype)) return called("power", {2, operands[0]});
  if (rule.arity != 2) return {};
  const bool orders = row.typing == ops::Typing::order_test || row.typing == ops::Typing::ordered;
  if (orders && is_complex(dtype))
    return complex_order(rule.name, as_array(operands[0], dtype), as_array(operands[1], dtype));
  if (row.typing == ops::Typing::test || row.typing == ops::Typing::order_test)
    return special_comparison(rule.name, operands, dtype);
  return {};
}

NdArray apply_rule(const Rule& rule, std::span<const Argument> operands, const NdArray* out);

/// The result of operands that are all in Fortran's order is so too, as in NumPy.
std::optional<NdArray> by_columns(const Rule& rule, std::span<const Argument> operands) {
  const auto has_rows = [](const Argument& x) { return x.array != nullptr && x.array->shape().size() > 1; };
  const auto model = std::ranges::find_if(operands, has_rows);
  if (model == operands.end() || model->array->strides().front() >= model->array->strides().back()) return {};
  std::array<std::optional<NdArray>, 2> arrays;
  std::array<Argument, 2> turned{operands.front(), operands.back()};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const NdArray* const x = operands[i].array;
    if (x == nullptr || x->shape().empty()) continue;
    if (!std::ranges::equal(x->shape(), model->array->shape()) || x->window().is_packed() ||
        !arrays[i].emplace(transpose(*x)).window().is_packed())
      return {};
    turned[i] = *arrays[i];
  }
  return transpose(apply_rule(rule, std::span(turned).first(operands.size()), nullptr));
}

NdArray apply_rule(const Rule& rule, std::span<const Argument> operands, const NdArray* out) {
  if (operands.size() != rule.arity)
    fail<TypeError>("{}: it takes {} operands, not {}", rule.name, rule.arity, operands.size());
  if (std::optional<NdArray> result = in_one_loop(row_of(rule.row), operands, out)) return *std::move(result);
  if (std::optional<NdArray> result = out == nullptr ? by_columns(rule, operands) : std::nullopt)
    return *std::move(result);
  const Row* row = &row_of(rule.row);
  DType dtype = row->typing == ops::Typing::logical ? bool_ : promoted(operands, rule.whole == smallest_float);
  if (rule.whole == as_float64 && !is_floating(dtype)) dtype = float64;
  if (dtype == bool_ && rule.whole == no_bools)
    fail<TypeError>("{}: it does not take bools; use ^, ~ or astype", rule.name);
  if (dtype == bool_ && rule.whole == bools_as_int8) dtype = int8;
  if (dtype == bool_) row = &row_of(rule.row_for_bools);
  if (std::optional<NdArray> result = special(rule, *row, operands, dtype)) {
    if (out == nullptr) return *std::move(result);
    check_output(rule.name, result->dtype(), *out);
    assign(out->window(), *result);
    return *out;
  }
  ops::operand_type(*row, dtype);
  const DType result = ops::result_of(row->typing, dtype);
  if (out != nullptr) check_output(rule.name, result, *out);
  if (row == &row_of("floor_divide") && is_floating(dtype)) row = &floor_quotient;
  if (row == &row_of("pow") && is_complex(dtype)) row = &complex_power;
  return perform({rule.name, *row, operands, {dtype, dtype}, result}, out);
}

}  // namespace

Function::Function(std::string_view name) : rule_(std::ranges::find(rules, name, &Rule::name)) {
  if (rule_ == rules.end()) fail<ValueError>("there is no element-wise function \"{}\"", name);
}

std::size_t Function::arity() const { return rule_->arity; }

NdArray Function::operator()(std::span<const Argument> operands) const { return apply_rule(*rule_, operands, nullptr); }

void Function::into(const NdArray& out, std::span<const Argument> operands) const {
  apply_rule(*rule_, operands, &out);
}

NdArray where(const Argument& condition, const Argument& a, const Argument& b) {
  const std::array operands{a, b, condition};
  const DType dtype = promoted(std::span(operands).first(2));
  return perform({"where", ops::where_function, operands, {dtype, dtype, bool_}, dtype}, nullptr);
}

}  // namespace isobit::numpy
