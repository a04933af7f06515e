#include <numbers>

#include <isobit/numbers.hpp>
#include <isobit/reduction.hpp>

#include "math/division.hpp"
#include "math/scaling.hpp"
#include "math/toolkit.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"
#include "ops/base/formulas.hpp"
#include "ops/base/scaling.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {
namespace digits {

using ir::Type;
using ir::Value;
using kernels::FunctionCall;
using math::Element;
using ops::Row;
using ops::Typing;
using ops::Vjp;
using ops::formulas::exact;
using ops::formulas::rounded;

/// Unsigned, so that the least integer of a type has one too.
Value size_of(Value x) { return convert(math::magnitude(x), unsigned_type(x.type())); }

/// Euclid's algorithm, which takes at most 1.44 turns for each bit.
Value common_divisor(Value a, Value b) {
  const ir::Variable greater(size_of(a));
  const ir::Variable lesser(size_of(b));
  a.builder().loop(3 * bit_width(a.type()) / 2 + 2, [&](Value /*turn*/) {
    const Value x = greater.get();
    const Value y = lesser.get();
    a.builder().exit_unless(y != 0);
    greater.set(select(y != 0, y, x));
    lesser.set(math::fmod(x, y));
  });
  return convert(greater.get(), a.type());
}

Value common_multiple(Value a, Value b) {
  const Value divisor = convert(common_divisor(a, b), unsigned_type(a.type()));
  return convert(math::floor_divide(size_of(a), divisor) * size_of(b), a.type());
}

Element ones_in(const FunctionCall& call) {
  const Value size = size_of(call.operands[0].real);
  const Value low = count_ones(convert(size, Type::u32));
  const Value all = bit_width(size.type()) == 64 ? low + count_ones(convert(size >> 32, Type::u32)) : low;
  return math::cast({uint32, all}, uint8);
}

Element exponent_in(const FunctionCall& call) {
  const Value size = abs(call.operands[0].real);
  const math::toolkit::Format format = math::toolkit::format_of(size);
  const Value is_subnormal = size < format.least_normal();
  const Value normal = select(is_subnormal, size * std::ldexp(1.0, format.fraction), size);
  const Value field = convert(math::toolkit::to_bits(normal) >> format.fraction, Type::i32);
  const Value exponent = select(is_subnormal, field - format.fraction, field) - (format.bias - 1);
  return {int32, select((size > 0) & (size < math::toolkit::infinity), exponent, 0)};
}

template <Value (*Choose)(Value, Value)>
Value past_nan(Value a, Value b) {
  return ir::is_float(a.type()) ? select(math::isnan(a), b, select(math::isnan(b), a, Choose(a, b))) : Choose(a, b);
}

/// Equal inputs share the gradient.
Array of_choice(const Vjp& p) { return where(p.x() == p.y, where(p[0] == p[1], p.g * 0.5, p.g), 0); }

Value step(Value x, Value at_zero) { return select(x == 0, at_zero, select(x < 0, 0, select(x > 0, 1, x))); }

Value log2_of_sum(Value a, Value b) {
  // Two equal infinities have no difference.
  const Value gap = select(a == b, 0, -abs(a - b));
  return fma(math::log1p(math::exp2(gap)), std::numbers::log2e, math::maximum(a, b));
}

constexpr Row gcd_row("gcd", Typing::integer, exact<common_divisor>, nullptr);
constexpr Row lcm_row("lcm", Typing::integer, exact<common_multiple>, nullptr);
constexpr Row count_row("bitwise_count", ones_in);
constexpr Row exponent_row("frexp", exponent_in);
constexpr Row fmin_row("fmin", Typing::ordered, exact<past_nan<math::minimum>>, of_choice);
constexpr Row fmax_row("fmax", Typing::ordered, exact<past_nan<math::maximum>>, of_choice);
constexpr Row heaviside_row("heaviside", Typing::real_floating, exact<step>,
                            [](const Vjp& p) { return p.input == 0 ? zeros_like(p.g) : where(p[0] == 0, p.g, 0); });
constexpr Row logaddexp2_row("logaddexp2", Typing::real_floating, rounded<log2_of_sum>, [](const Vjp& p) {
  return p.g * sigmoid(where(p[0] == p[1], 0, p.x() - p[1 - p.input]) * std::numbers::ln2);
});

}  // namespace digits

Array closeness(std::string_view function, const Array& a, const Operand& b, const CloseOptions& options) {
  if (!is_floating(a.dtype()))
    fail<TypeError>("{}: it compares floats, not {}; use == or astype", function, name(a.dtype()));
  if (!(options.rtol >= 0 && options.atol >= 0))
    fail<ValueError>("{}: rtol and atol cannot be negative, but are {} and {}", function, options.rtol, options.atol);
  if (const Array* array = Access::array(b)) {
    ops::check_same_device(function, node_of(a), node_of(*array));
    broadcast(function, a.shape(), array->shape());
  }
  const Array wide = ops::widened(a);
  const Array other = add(zeros({}, {wide.dtype(), a.device()}), b);
  const Array is_near = (abs(subtract(wide, b)) <= options.atol + options.rtol * abs(other)) & isfinite(other);
  return is_near | equal(wide, b) | (isnan(wide) & isnan(other) & options.equal_nan);
}

}  // namespace

Array gcd(const Operand& a, const Operand& b) { return ops::apply(digits::gcd_row, {&a, &b}); }
Array lcm(const Operand& a, const Operand& b) { return ops::apply(digits::lcm_row, {&a, &b}); }
Array fmin(const Operand& a, const Operand& b) { return ops::apply(digits::fmin_row, {&a, &b}); }
Array fmax(const Operand& a, const Operand& b) { return ops::apply(digits::fmax_row, {&a, &b}); }
Array heaviside(const Operand& a, const Operand& b) { return ops::apply(digits::heaviside_row, {&a, &b}); }
Array logaddexp2(const Operand& a, const Operand& b) { return ops::apply(digits::logaddexp2_row, {&a, &b}); }

Array bitwise_count(const Array& x) {
  if (is_floating(x.dtype())) fail<TypeError>("bitwise_count: it takes integers or bools, not {}", name(x.dtype()));
  if (x.dtype() == bool_) return astype(x, uint8);
  return ops::apply_exactly(digits::count_row, uint8, x.shape(), {ref_of(x)});
}

Array ldexp(const Array& x, const Operand& exponent) {
  ops::check_floats("ldexp", x);
  const Array* array = Access::array(exponent);
  const DType given = array != nullptr ? array->dtype() : Access::scalar(exponent).dtype();
  if (is_floating(given)) fail<TypeError>("ldexp: the exponent must be an integer, not {}", name(given));
  const Array powers = array != nullptr ? *array : full({}, Access::scalar(exponent), {given, x.device()});
  ops::check_same_device("ldexp", node_of(x), node_of(powers));
  return astype(ops::ldexp(ops::widened(x), given == uint64 ? minimum(powers, INT32_MAX) : powers), x.dtype());
}

FrexpResult frexp(const Array& x) {
  ops::check_floats("frexp", x);
  const Array exponent = ops::apply_exactly(digits::exponent_row, int32, x.shape(), {ref_of(x)});
  return {ldexp(x, -exponent), exponent};
}

Array spacing(const Array& x) {
  ops::check_floats("spacing", x);
  const Array away = full_like(x, HUGE_VAL);
  return nextafter(x, where(x < 0, -away, away)) - x;
}

Array isclose(const Array& a, const Operand& b, const CloseOptions& options) {
  return closeness("isclose", a, b, options);
}

bool allclose(const Array& a, const Operand& b, const CloseOptions& options) {
  return all(closeness("allclose", a, b, options)).item<bool>();
}

}  // namespace isobit
