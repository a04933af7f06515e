// Means and variances. Sums are kept in range by powers of two, which change no rounding, and the pass that sums the
// squares also finds what the mean's own rounding left over.
#include "ops/statistics.hpp"

#include <algorithm>
#include <cmath>

#include <isobit/isobit.hpp>

#include "core/float_mode.hpp"
#include "math/scaling.hpp"
#include "math/toolkit.hpp"
#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::ops {
namespace {

using AxisList = std::vector<int>;

/// A power of two that brings the first operand near 1, and is at most the second.
constexpr Row moderating_function("moderate", [](const kernels::FunctionCall& call) {
  const math::Value inverse = math::magnitude_of(call.operands[0].real).inverse;
  return math::Element{call.result, select(inverse < call.operands[1].real, inverse, call.operands[1].real)};
});

/// The first sum over its count, or the second where the first has overflowed.
constexpr Row average_function("average", [](const kernels::FunctionCall& call) {
  const auto& [total, shrunk, count, shrunk_count] = call.operands;
  const math::Value fits = abs(total.real) < HUGE_VAL;
  return math::Element{call.result,
                       select(fits, total.real, shrunk.real) / select(fits, count.real, shrunk_count.real)};
});

/// The first operand times the second, over the third.
constexpr Row centring_function("centre", [](const kernels::FunctionCall& call) {
  return math::Element{call.result, call.operands[0].real * call.operands[1].real / call.operands[2].real};
});

/// From the offsets' squares' sum, their sum, their mean and the divisor.
constexpr Row variance_function("variance", [](const kernels::FunctionCall& call) {
  const auto& [squares, total, mean, divisor] = call.operands;
  const math::Value rest = squares.real - total.real * mean.real;
  return math::Element{call.result, select(rest < 0, 0, rest) / divisor.real};
});

/// From a scaled variance, its scale and eps. It is finite even where the variance is 0 and the scaled eps underflows.
constexpr Row normalising_function("normalise", [](const kernels::FunctionCall& call) {
  const auto& [variance, scale, eps, unused] = call.operands;
  const math::Value raised = variance.real + scale.real * eps.real * scale.real;
  const double least = math::toolkit::format_of(raised).least_normal();
  return math::Element{call.result, 1 / sqrt(select(raised < least, least, raised))};
});

/// `function` of arrays of one shape and type, and then of some numbers.
Array with_numbers(const Row& function, std::initializer_list<Array> arrays, std::initializer_list<double> numbers) {
  const Array& first = *arrays.begin();
  Inputs inputs;
  for (const Array& x : arrays) inputs.push_back(ref_of(x));
  for (const double number : numbers)
    inputs.push_back(constant_node(function.name, {}, number, first.dtype(), *node_of(first).device));
  return apply_exactly(function, first.dtype(), first.shape(), std::move(inputs));
}

double count_along(const Array& x, const AxisList& axes) {
  double count = 1;
  for (const int axis : axes) count *= static_cast<double>(x.shape(axis));
  return count;
}

/// A power of two by which so many terms cannot overflow.
double shrinking_for(double count) { return std::ldexp(1.0, -2 - std::ilogb(std::max(count, 1.0))); }

/// Of float32 or float64.
struct RealMean {
  static constexpr std::string_view name = "mean";
  AxisList axes;
  bool keepdims;

  Array lower(const Array& x) const {
    const double count = count_along(x, axes);
    const Array total = sum(x, {axes, keepdims});
    const Array shrunk = sum(x * shrinking_for(count), {axes, keepdims});
    return with_numbers(average_function, {total, shrunk}, {count, count * shrinking_for(count)});
  }
  Array vjp(const Vjp& p) const {
    const Shape& shape = p.x().shape();
    return isobit::broadcast_to(reshaped(p.g, reduced_shape(shape, axes, true)) / count_along(p.x(), axes), shape);
  }
  Array batch(const Batched& b) const { return perform(RealMean{after_batch(axes), keepdims}, b[0]); }
};

Array real_mean(const Array& x, const AxisList& axes, bool keepdims) { return perform(RealMean{axes, keepdims}, x); }

/// The halves of 64-bit integers are summed apart, so that none is rounded.
Array long_mean(const Array& x, const AxisList& axes, bool keepdims) {
  const Array low = astype(x, int32);
  const Array high = astype((x >> 32) + (low < 0), float64);
  return (sum(high, {axes, keepdims}) * 0x1p32 + sum(low, {axes, keepdims, float64})) / count_along(x, axes);
}

/// Both passes over a real array. All but `scale` are of the array times that.
struct Moments {
  Moments(const Array& x, const AxisList& axes, bool keepdims, double divisor, double most_scale = HUGE_VAL) {
    const double count = count_along(x, axes);
    const Array shrunk = x * shrinking_for(count);
    scale = with_numbers(moderating_function, {sum(abs(shrunk), {axes, true})}, {most_scale});
    lowered_mean = with_numbers(centring_function, {sum(shrunk, {axes, true}), scale}, {-count * shrinking_for(count)});
    offsets = fma(x, scale, lowered_mean);
    const Array total = sum(offsets, {axes, keepdims});
    correction = total / count;
    variance = with_numbers(variance_function, {sum(square(offsets), {axes, keepdims}), total, correction}, {divisor});
    scale = reshaped(scale, variance.shape());
  }

  Array mean() const { return (correction - reshaped(lowered_mean, scale.shape())) / scale; }

  Array scale;
  Array lowered_mean;  ///< The first pass's mean, negated.
  Array offsets;       ///< From that mean,
  Array correction;    ///< and their own mean.
  Array variance;
};

/// With a larger scale, eps would overflow.
double most_scale_for(double eps) { return eps > 0 ? std::ldexp(1.0, -std::ilogb(eps) / 2) : HUGE_VAL; }

Array normalised_values(const Moments& moments, double eps) {
  return (moments.offsets - moments.correction) *
         with_numbers(normalising_function, {moments.variance, moments.scale}, {eps});
}

struct RealVariance {
  static constexpr std::string_view name = "var";
  AxisList axes;
  bool keepdims;
  double divisor;
  bool has_mean;  ///< As a second output, for the gradient.

  Arrays lower(const Array& x) const {
    const Moments moments(x, axes, keepdims, divisor);
    const Array variance = moments.variance / moments.scale / moments.scale;
    return has_mean ? Arrays{variance, moments.mean()} : Arrays{variance};
  }
  Cotangents vjp(const Pullback& p) const {
    const Shape kept = reduced_shape(p.inputs[0].shape(), axes, true);
    // Halved, as a distance from the mean may overflow.
    const Array offsets = 0.5 * p.inputs[0] - reshaped(0.5 * stop_gradient(p.outputs[1]), kept);
    return {reshaped(p.g(0), kept) * (4 / divisor) * (offsets - real_mean(offsets, axes, true))};
  }
  Arrays batch(const Batched& b) const {
    const RealVariance each{after_batch(axes), keepdims, divisor, Tape::is_recording()};
    return {perform(each, b[0])[0], real_mean(b[0], each.axes, keepdims)};
  }
};

Array real_variance(const Array& x, const AxisList& axes, bool keepdims, double divisor) {
  return perform(RealVariance{axes, keepdims, divisor, Tape::is_recording()}, x)[0];
}

Array real_deviation(const Array& x, const AxisList& axes, bool keepdims, double divisor) {
  if (Tape::is_recording())
    return reshaped(standardized(x, axes, 0, divisor).deviation, reduced_shape(x.shape(), axes, keepdims));
  const Moments moments(x, axes, keepdims, divisor);
  return sqrt(moments.variance) / moments.scale;
}

DType floating_type(std::string_view function, const Array& x, std::optional<DType> given) {
  if (given && !is_floating(*given)) fail<TypeError>("{}: it works in a floating type, not {}", function, name(*given));
  return given.value_or(statistics_type(x.dtype()));
}

bool is_long_in(const Array& x, DType dtype) {
  return is_integer(x.dtype()) && itemsize(x.dtype()) == 8 && dtype == float64 && x.size() != 0;
}

/// `of_real` is one of the two above, and `joined` makes a complex number's from those of its parts.
Array spread(std::string_view function, const Array& x, const VarOptions& options, decltype(&real_variance) of_real,
             Array (*joined)(const Operand&, const Operand&)) {
  const DefaultFloatMode mode;
  const DType dtype = floating_type(function, x, options.dtype);
  const AxisList axes = listed_axes(function, options.axis, x.shape().size());
  const double divisor = std::max(count_along(x, axes) - options.correction, 0.0);
  // float64 holds the distances from the least element more nearly than it does the elements.
  const Array values =
      widened(converted_for(function, is_long_in(x, dtype) ? astype(x - min(x, {axes, true}), uint64) : x, dtype));
  const auto of = [&](const Array& part) { return of_real(part, axes, options.keepdims, divisor); };
  return astype(is_complex(dtype) ? joined(of(real(values)), of(imag(values))) : of(values), real_type(dtype));
}

}  // namespace

Shape reduced_shape(const Shape& shape, const std::vector<int>& axes, bool keepdims) {
  Shape reduced;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool goes = std::ranges::count(axes, axis) != 0;
    if (!goes || keepdims) reduced.push_back(goes ? 1 : shape[axis]);
  }
  return reduced;
}

Array standardized_values(const Array& x, const std::vector<int>& axes, double eps) {
  const DefaultFloatMode mode;
  const double count = count_along(x, axes);
  return Tape::is_recording() ? standardized(x, axes, eps, count).values
                              : normalised_values(Moments(x, axes, true, count, most_scale_for(eps)), eps);
}

Array over_root_mean_square(const Array& x, double eps) {
  const DefaultFloatMode mode;
  const auto count = static_cast<double>(x.shape(-1));
  const Array size = sum(abs(stop_gradient(x) * shrinking_for(count)), {-1, true});
  const Array scale = with_numbers(moderating_function, {size}, {most_scale_for(eps)});
  const Array scaled = x * scale;
  return scaled * rsqrt(sum(square(scaled), {-1, true}) / count + scale * eps * scale);
}

namespace {

struct Standardization {
  static constexpr std::string_view name = "standardize";
  AxisList axes;
  double eps;
  double divisor;

  Arrays lower(const Array& x) const {
    const DefaultFloatMode mode;
    const Moments moments(x, axes, true, divisor, most_scale_for(eps));
    const auto& [scale, variance] = std::tie(moments.scale, moments.variance);
    return {normalised_values(moments, eps),
            where(variance == 0, std::sqrt(eps), sqrt(variance + scale * eps * scale) / scale), moments.mean(),
            variance / scale / scale};
  }
  Cotangents vjp(const Pullback& p) const {
    const Array& y = p.outputs[0];
    const Array& deviation = p.outputs[1];
    std::optional<Array> pulled;
    if (const std::optional<Array>& g = p.given[0]) {
      const Array rest = *g - sum(*g, {axes, true}) / count_along(y, axes) - y * (sum(*g * y, {axes, true}) / divisor);
      pulled = rest * where(deviation == 0, 0, reciprocal(where(deviation == 0, 1, deviation)));
    }
    if (const std::optional<Array>& g = p.given[1]) pulled = pulled ? *pulled + y * (*g / divisor) : y * (*g / divisor);
    return {pulled};
  }
  Arrays batch(const Batched& b) const {
    const Standardized each = standardized(b[0], after_batch(axes), eps, divisor);
    return {each.values, each.deviation, each.mean, each.variance};
  }
};

}  // namespace

Standardized standardized(const Array& x, const std::vector<int>& axes, double eps, double divisor) {
  const Arrays all = perform(Standardization{axes, eps, divisor}, x);
  return {all[0], all[1], stop_gradient(all[2]), stop_gradient(all[3])};
}

}  // namespace isobit::ops

namespace isobit {

Array mean(const Array& x, const MeanOptions& options) {
  const DefaultFloatMode mode;
  const DType dtype = ops::floating_type("mean", x, options.dtype);
  const std::vector<int> axes = ops::listed_axes("mean", options.axis, x.shape().size());
  const Array values = ops::widened(ops::converted_for("mean", x, dtype));
  if (ops::is_long_in(x, dtype)) return ops::long_mean(x, axes, options.keepdims);
  if (is_complex(dtype))
    return complex(ops::real_mean(real(values), axes, options.keepdims),
                   ops::real_mean(imag(values), axes, options.keepdims));
  const bool may_overflow = is_floating(x.dtype()) && x.dtype() != float16 && dtype != float16;
  return astype(may_overflow ? ops::real_mean(values, axes, options.keepdims)
                             : sum(values, {axes, options.keepdims}) / ops::count_along(x, axes),
                dtype);
}

Array logsumexp(const Array& x, const ReduceOptions& options) {
  ops::check_ordered("logsumexp", x.dtype());
  const DType dtype = ops::statistics_type(x.dtype());
  const std::vector<int> axes = ops::listed_axes("logsumexp", options.axis, x.shape().size());
  const Shape shape = ops::reduced_shape(x.shape(), axes, options.keepdims);
  const Array values = ops::widened(ops::converted_for("logsumexp", x, dtype));
  if (x.size() == 0) return full(shape, -HUGE_VAL, {dtype, x.device()});
  const Array top = max(stop_gradient(values), {axes, true});
  const Array shift = where(isfinite(top), top, 0);
  const Array weights = exp(values - shift);
  const Array total = sum(weights, {axes, true});
  // Where one term is nearly all, the others would be lost beside its 1.
  const Array rest = sum(where(values == shift, weights - 1, weights), {axes, true});
  const Array logarithm = log1p(where(total < 1.5, rest, total - 1));
  return ops::reshaped(astype(where(total == 0, -HUGE_VAL, shift + logarithm), dtype), shape);
}

Array var(const Array& x, const VarOptions& options) { return ops::spread("var", x, options, ops::real_variance, add); }

Array std(const Array& x, const VarOptions& options) {
  return ops::spread("std", x, options, ops::real_deviation, hypot);
}

}  // namespace isobit
