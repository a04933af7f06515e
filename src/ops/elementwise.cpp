#include <algorithm>
#include <cmath>
#include <numeric>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/type_info.hpp>

#include "ops/base/common.hpp"
#include "ops/base/function_table.hpp"
#include "ops/base/mixed.hpp"
#include "ops/base/squaring.hpp"
#include "ops/rules/tape.hpp"

namespace isobit {
namespace {

using ops::Named;

template <class... Operands>
Array call(Named function, const Operands&... operands) {
  return ops::apply(ops::function_table[function.number], {&operands...});
}

Array unary(Named function, const Array& x) { return call(function, Operand(x)); }

/// A bound of `clip` in the type of `x`. One that the type lacks is rounded towards the range, so no result is past it.
Array clip_bound(const Array& x, const Operand& given, bool is_lower) {
  const DType dtype = x.dtype();
  const Array* array = Access::array(given);
  if (array == nullptr) {
    const Scalar& number = Access::scalar(given);
    if (is_complex(number.dtype()) || ops::takes_as_own(dtype, number)) return ops::assignable("clip", x, given);
    const Bracket around = bracket(number, dtype);
    const std::optional<Scalar>& inner = is_lower ? around.above : around.below;
    if (!inner) {
      fail<ValueError>("clip: {} has no value that is at {} {}; convert with astype", name(dtype),
                       is_lower ? "least" : "most", to_double("clip", number));
    }
    return ops::assignable("clip", x, *inner);
  }
  Array nearest = ops::assignable("clip", x, is_complex(array->dtype()) ? *array : ops::saturated(*array, dtype));
  if (array->dtype() == dtype || dtype == bool_) return nearest;
  const Array is_outside = is_lower ? nearest < *array : nearest > *array;
  if (is_floating(dtype)) return where(is_outside, nextafter(nearest, is_lower ? HUGE_VAL : -HUGE_VAL), nearest);
  const IntegerInfo range = iinfo(dtype);
  const Array moves = astype(is_outside & (is_lower ? nearest != range.max : nearest != range.min), dtype);
  return is_lower ? where(isnan(*array), range.min, nearest + moves) : where(isnan(*array), range.max, nearest - moves);
}

constexpr ops::Row astype_function("astype", ops::formulas::cast, [](const ops::Vjp& p) { return p.g; });

}  // namespace

Array negative(const Array& x) { return unary("negative", x); }
Array positive(const Array& x) { return unary("positive", x); }
Array abs(const Array& x) { return unary("abs", x); }
Array sign(const Array& x) { return unary("sign", x); }
Array square(const Array& x) { return unary("square", x); }
Array reciprocal(const Array& x) { return unary("reciprocal", x); }
Array sqrt(const Array& x) { return unary("sqrt", x); }
Array floor(const Array& x) { return unary("floor", x); }
Array ceil(const Array& x) { return unary("ceil", x); }
Array trunc(const Array& x) { return unary("trunc", x); }
Array round(const Array& x) { return unary("round", x); }
Array isnan(const Array& x) { return unary("isnan", x); }
Array isinf(const Array& x) { return unary("isinf", x); }
Array isfinite(const Array& x) { return unary("isfinite", x); }
Array signbit(const Array& x) { return unary("signbit", x); }
Array logical_not(const Array& x) { return unary("logical_not", x); }
Array bitwise_invert(const Array& x) { return unary("bitwise_invert", x); }
Array real(const Array& x) { return unary("real", x); }
Array imag(const Array& x) { return unary("imag", x); }
Array conj(const Array& x) { return unary("conj", x); }
Array exp(const Array& x) { return unary("exp", x); }
Array exp2(const Array& x) { return unary("exp2", x); }
Array expm1(const Array& x) { return unary("expm1", x); }
Array sigmoid(const Array& x) { return unary("sigmoid", x); }
Array log(const Array& x) { return unary("log", x); }
Array log2(const Array& x) { return unary("log2", x); }
Array log10(const Array& x) { return unary("log10", x); }
Array log1p(const Array& x) { return unary("log1p", x); }
Array rsqrt(const Array& x) { return unary("rsqrt", x); }
Array cbrt(const Array& x) { return unary("cbrt", x); }
Array sin(const Array& x) { return unary("sin", x); }
Array cos(const Array& x) { return unary("cos", x); }
Array tan(const Array& x) { return unary("tan", x); }
Array asin(const Array& x) { return unary("asin", x); }
Array acos(const Array& x) { return unary("acos", x); }
Array atan(const Array& x) { return unary("atan", x); }
Array sinh(const Array& x) { return unary("sinh", x); }
Array cosh(const Array& x) { return unary("cosh", x); }
Array tanh(const Array& x) { return unary("tanh", x); }
Array asinh(const Array& x) { return unary("asinh", x); }
Array acosh(const Array& x) { return unary("acosh", x); }
Array atanh(const Array& x) { return unary("atanh", x); }
Array erf(const Array& x) { return unary("erf", x); }
Array erfc(const Array& x) { return unary("erfc", x); }
Array lgamma(const Array& x) { return unary("lgamma", x); }
Array tgamma(const Array& x) { return unary("tgamma", x); }
Array copy(const Array& x) { return unary("copy", x); }

Array add(const Operand& a, const Operand& b) { return call("add", a, b); }
Array subtract(const Operand& a, const Operand& b) { return call("subtract", a, b); }
Array multiply(const Operand& a, const Operand& b) { return call("multiply", a, b); }
Array divide(const Operand& a, const Operand& b) { return call("divide", a, b); }
Array floor_divide(const Operand& a, const Operand& b) { return call("floor_divide", a, b); }
Array remainder(const Operand& a, const Operand& b) { return call("remainder", a, b); }
Array fmod(const Operand& a, const Operand& b) { return call("fmod", a, b); }
Array copysign(const Operand& a, const Operand& b) { return call("copysign", a, b); }
Array minimum(const Operand& a, const Operand& b) { return call("minimum", a, b); }
Array maximum(const Operand& a, const Operand& b) { return call("maximum", a, b); }
Array equal(const Operand& a, const Operand& b) { return call("equal", a, b); }
Array not_equal(const Operand& a, const Operand& b) { return call("not_equal", a, b); }
Array less(const Operand& a, const Operand& b) { return call("less", a, b); }
Array less_equal(const Operand& a, const Operand& b) { return call("less_equal", a, b); }
Array greater(const Operand& a, const Operand& b) { return call("greater", a, b); }
Array greater_equal(const Operand& a, const Operand& b) { return call("greater_equal", a, b); }
Array logical_and(const Operand& a, const Operand& b) { return call("logical_and", a, b); }
Array logical_or(const Operand& a, const Operand& b) { return call("logical_or", a, b); }
Array logical_xor(const Operand& a, const Operand& b) { return call("logical_xor", a, b); }
Array bitwise_and(const Operand& a, const Operand& b) { return call("bitwise_and", a, b); }
Array bitwise_or(const Operand& a, const Operand& b) { return call("bitwise_or", a, b); }
Array bitwise_xor(const Operand& a, const Operand& b) { return call("bitwise_xor", a, b); }
Array bitwise_left_shift(const Operand& a, const Operand& b) { return call("bitwise_left_shift", a, b); }
Array bitwise_right_shift(const Operand& a, const Operand& b) { return call("bitwise_right_shift", a, b); }
Array logaddexp(const Operand& a, const Operand& b) { return call("logaddexp", a, b); }
Array hypot(const Operand& a, const Operand& b) { return call("hypot", a, b); }
Array atan2(const Operand& a, const Operand& b) { return call("atan2", a, b); }
Array ieee_remainder(const Operand& a, const Operand& b) { return call("ieee_remainder", a, b); }
Array nextafter(const Operand& a, const Operand& b) { return call("nextafter", a, b); }
Array complex(const Operand& a, const Operand& b) { return call("complex", a, b); }
Array fma(const Operand& a, const Operand& b, const Operand& c) { return call("fma", a, b, c); }

Array pow(const Operand& a, const Operand& b) {
  const Array* base = Access::array(a);
  if (base == nullptr || Access::array(b) != nullptr || is_complex(Access::scalar(b).dtype()) || base->dtype() == bool_)
    return call("pow", a, b);
  // The commonest plain exponents are one correctly rounded operation.
  const double exponent = to_double("pow", Access::scalar(b));
  Array x = astype(*base, ops::common_type("pow", {&a, &b}));
  ops::check_exponent(x.dtype(), exponent);
  if (exponent == 1) return x;
  if (exponent == 2 && (x.dtype() == base->dtype() || !is_wide_integer(base->dtype()))) return square(x);
  if (is_complex(x.dtype()) && exponent != 0 && std::abs(exponent) <= 16 && exponent == std::round(exponent)) {
    const Array product = ops::repeated_product(x, static_cast<int>(std::abs(exponent)), square, multiply);
    return exponent < 0 ? reciprocal(product) : product;
  }
  if (exponent == -1 && is_real_floating(x.dtype()))
    return is_wide_integer(base->dtype()) ? 1.0 / *base : reciprocal(x);
  if (exponent == 0.5 && is_real_floating(x.dtype())) return where(isinf(x), abs(x), abs(sqrt(x)));
  return call("pow", a, b);
}

Array& detail::update(Array& a, const Array& result, std::string_view symbol) {
  const bool narrows = kind(result.dtype()) == kind(a.dtype()) || (is_integer(result.dtype()) && is_integer(a.dtype()));
  if (!narrows)
    fail<TypeError>("{}: a {} result cannot be stored in {}; write a = a {} b", symbol, name(result.dtype()),
                    name(a.dtype()), symbol.substr(0, symbol.size() - 1));
  if (result.shape() != a.shape())
    fail<ValueError>("{}: a result of shape {} cannot be stored in {}", symbol, describe(result.shape()),
                     describe(a.shape()));
  return a = astype(result, a.dtype());
}

Array& operator+=(Array& a, const Operand& b) { return detail::update(a, a + b, "+="); }
Array& operator-=(Array& a, const Operand& b) { return detail::update(a, a - b, "-="); }
Array& operator*=(Array& a, const Operand& b) { return detail::update(a, a * b, "*="); }
Array& operator/=(Array& a, const Operand& b) { return detail::update(a, a / b, "/="); }
Array& operator%=(Array& a, const Operand& b) { return detail::update(a, a % b, "%="); }
Array& operator&=(Array& a, const Operand& b) { return detail::update(a, a & b, "&="); }
Array& operator|=(Array& a, const Operand& b) { return detail::update(a, a | b, "|="); }
Array& operator^=(Array& a, const Operand& b) { return detail::update(a, a ^ b, "^="); }
Array& operator<<=(Array& a, const Operand& b) { return detail::update(a, a << b, "<<="); }
Array& operator>>=(Array& a, const Operand& b) { return detail::update(a, a >> b, ">>="); }

Array astype(const Array& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(x.dtype()) && !is_complex(dtype) && dtype != bool_) {
    fail<TypeError>("astype: converting {} to {} would drop the imaginary part; use real or abs", name(x.dtype()),
                    name(dtype));
  }
  return ops::apply_exactly(astype_function, dtype, x.shape(), {ref_of(x)});
}

constinit const ops::Row ops::where_function("where", ops::formulas::where, [](const ops::Vjp& p) {
  return p.input == 0 ? where(p[2], p.g, 0) : where(p[2], 0, p.g);
});

Array where(const Array& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != bool_)
    fail<TypeError>("where: the condition must be bool, not {}; compare it with 0", name(condition.dtype()));
  const bool plain = Access::array(a) == nullptr && Access::array(b) == nullptr;
  const DType dtype =
      plain ? promote(default_type(Access::scalar(a)), Access::scalar(b)) : ops::common_type("where", {&a, &b});
  ops::Aligned aligned = ops::align("where", {&a, &b}, dtype, &condition);
  aligned.inputs.push_back(ref_of(broadcast_to(condition, aligned.shape)));
  return ops::apply_exactly(ops::where_function, dtype, aligned.shape, std::move(aligned.inputs));
}

Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  if (is_complex(x.dtype())) fail<TypeError>("clip: it takes real values, not {}", name(x.dtype()));
  const auto is_number = [](const std::optional<Operand>& it) { return it && Access::array(*it) == nullptr; };
  if (is_integer(x.dtype()) && is_number(min) && is_number(max)) {
    const double low = to_double("clip", Access::scalar(*min));
    const double high = to_double("clip", Access::scalar(*max));
    if (low <= high && std::ceil(low) > high)
      fail<ValueError>("clip: {} has no value from {} to {}; convert with astype", name(x.dtype()), low, high);
  }
  const Array raised = min ? maximum(x, clip_bound(x, *min, true)) : x;
  return max ? minimum(raised, clip_bound(x, *max, false)) : raised;
}

Array ops::saturated(const Array& x, DType dtype) {
  if (!is_integer(x.dtype()) || !is_integer(dtype) || x.dtype() == dtype) return astype(x, dtype);
  const IntegerInfo own = iinfo(x.dtype());
  return astype(maximum(minimum(x, std::min(own.max, iinfo(dtype).max)), std::max(own.min, iinfo(dtype).min)), dtype);
}

Array add_n(const std::vector<Array>& arrays) {
  if (arrays.empty()) fail<ValueError>("add_n: the list is empty, so the sum has no shape; pass at least one array");
  const auto is_leaf = [](const Array& x) {
    return node_of(x).is_evaluated() || node_of(x).kind() == graph::Kind::scalar;
  };
  if (!std::ranges::all_of(arrays, is_leaf)) return std::accumulate(arrays.begin() + 1, arrays.end(), arrays[0]);
  // Lists of every length share the kernels for these many terms. One that has too few reads its last again, in vain.
  static constexpr std::array<std::size_t, 8> sizes{1, 2, 3, 4, 6, 8, 12, 16};
  // Each term is a node of its own, so that listing an array twice makes no new kernel.
  Array total = arrays[0];
  for (std::size_t done = 0; done + 1 < arrays.size(); done += sizes.back() - 1) {
    const std::size_t count = std::min(arrays.size() - done, sizes.back());
    const auto* const size = std::ranges::lower_bound(sizes, count);
    total = ops::distinct(done == 0 ? total : ops::barrier(total));
    for (std::size_t i = 1; i < *size; ++i) {
      const Array sum = total + ops::distinct(arrays[done + std::min(i, count - 1)]);
      total = i <= size[-1] ? sum : where(full({}, i < count, {bool_, sum.device()}), sum, total);
    }
  }
  return total;
}

}  // namespace isobit
