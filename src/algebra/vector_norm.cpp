// Vector norms, which leave their type's range only if the result does.
#include <cmath>

#include <isobit/linalg.hpp>

#include "algebra/common.hpp"
#include "math/toolkit.hpp"
#include "ops/base/apply.hpp"
#include "ops/rules/operation.hpp"
#include "ops/statistics.hpp"

namespace isobit::algebra {
namespace {

using math::Value;

// The squares are summed three times, as in Blue's algorithm: as they are, lifted and lowered by this power of two.
// The first sum is used unless it has overflowed, or is so small that its terms may have underflowed.
double norm_factor(ir::Type type) { return type == ir::Type::f32 ? 0x1p86 : 0x1p563; }
double norm_factor(Value x) { return norm_factor(x.type()); }

template <Value (*Scaled)(Value)>
math::Element scaled_square(const kernels::FunctionCall& call) {
  const auto squared = [](Value part) { return Scaled(part) * Scaled(part); };
  const math::Element& x = call.operands[0];
  return {call.result, is_complex(x.dtype) ? squared(x.real) + squared(x.imag) : squared(x.real)};
}

Value as_it_is(Value x) { return x; }
Value lifted(Value x) { return x * norm_factor(x); }
// The floor keeps the squares of ordinary numbers from being subnormal, which some processors are slow at.
Value lowered(Value x) {
  const double floor = math::toolkit::format_of(x).choose(0x1p23, 0x1p52);
  return select(abs(x) < floor, floor, x) * (1 / norm_factor(x));
}

/// One of three, by the plain sum.
Value by_range(Value plain, Value usual, Value if_small, Value if_large) {
  return select(plain == HUGE_VAL, if_large, select(plain < kernels::least_sound_sum(plain.type()), if_small, usual));
}

constexpr std::array square_functions{ops::Row("squared_size", scaled_square<as_it_is>),
                                      ops::Row("lifted_square", scaled_square<lifted>),
                                      ops::Row("lowered_square", scaled_square<lowered>)};

constexpr ops::Row root_function("root_of_sums", [](const kernels::FunctionCall& call) {
  const auto& [plain, small, large, unused] = call.operands;
  return math::Element{call.result, sqrt(by_range(plain.real, plain.real, small.real, large.real))};
});

constexpr ops::Row factor_function("norm_factor", [](const kernels::FunctionCall& call) {
  const Value plain = call.operands[0].real;
  return math::Element{call.result, by_range(plain, 1, like(plain, 1 / norm_factor(plain)), norm_factor(plain))};
});

/// `x / size`, part by part, and 0 where `size` is.
Array over_size(const Array& x, const Array& size) { return where(size == 0, 0, x / where(size == 0, 1, size)); }

/// The norm, and with `has_unit` also `x` over it, which is its gradient.
struct EuclideanNorm {
  static constexpr std::string_view name = "vector_norm";
  std::vector<int> axes;
  bool keepdims;
  bool has_unit;

  Arrays lower(const Array& x) const {
    const DType dtype = real_type(x.dtype());
    const auto squares = [&](int i) { return ops::apply_exactly(square_functions[i], dtype, x.shape(), {ref_of(x)}); };
    const Array plain = squares(0);
    ops::Inputs sums{ref_of(sum(plain, {axes, keepdims}))};
    for (const int i : {1, 2}) {
      const double scale = norm_factor(math::lane_type(dtype));
      sums.push_back(x.size() == 0 ? sums[0]
                                   : ref_of(ops::spare_sum(squares(i), ops::axis_set(axes), sums[0]->shape, plain,
                                                           i == 1 ? scale : 1 / scale)));
    }
    const Shape& shape = sums[0]->shape;
    const Array root = ops::apply_exactly(root_function, dtype, shape, sums);
    const Array factor = ops::apply_exactly(factor_function, dtype, shape, {sums[0]});
    if (!has_unit) return {root * factor};

    const Shape kept = ops::reduced_shape(x.shape(), axes, true);
    return {root * factor, over_size(x * ops::reshaped(reciprocal(factor), kept), ops::reshaped(root, kept))};
  }
  ops::Cotangents vjp(const ops::Pullback& p) const {
    const Shape kept = ops::reduced_shape(p.inputs[0].shape(), axes, true);
    const Array& unit = p.outputs[1];
    Array pulled = ops::reshaped(p.g(0), kept) * conj(unit);
    if (const std::optional<Array>& g = p.given[1])
      pulled += over_size(*g - conj(unit) * sum(real(*g * unit), {axes, true}), ops::reshaped(p.outputs[0], kept));
    return {pulled};
  }
  Arrays batch(const ops::Batched& b) const {
    return ops::perform(EuclideanNorm{ops::after_batch(axes), keepdims, true}, b[0]);
  }
};

Arrays euclidean(const Array& x, const std::vector<int>& axes, bool keepdims, bool has_unit) {
  return ops::perform(EuclideanNorm{axes, keepdims, has_unit}, x);
}

/// Whether powers of this order may leave the range of their bases.
bool is_steep(double ord) { return std::abs(ord) > 0.75; }

/// The magnitude that decides a norm of a steep order, or else 1.
Array leading_size(const Array& sizes, const std::vector<int>& axes, double ord) {
  const Array extreme = ord > 0 ? max(sizes, {axes, true}) : min(sizes, {axes, true});
  return where((extreme > 0) & isfinite(extreme), extreme, 1);
}

/// Of magnitudes, with the reduced axes kept.
struct PowerNorm {
  static constexpr std::string_view name = "vector_norm";
  std::vector<int> axes;
  double ord;

  bool scales(const Array& sizes) const { return is_steep(ord) && sizes.size() != 0; }
  Array lower(const Array& sizes) const {
    const auto norm_of = [&](const Array& x) { return pow(sum(pow(x, ord), {axes, true}), 1 / ord); };
    if (!scales(sizes)) return norm_of(sizes);
    const Array leading = leading_size(sizes, axes, ord);
    return norm_of(sizes / leading) * leading;
  }
  Array vjp(const ops::Vjp& p) const {
    const Array is_flat = (p.x() == 0) | (p.y == 0);
    const auto safe = [&](const Array& it) { return where(is_flat, 1, it); };
    const Array x = safe(p.x());
    if (!scales(p.x()))
      return where(is_flat, 0,
                   p.g * (ord < 0 ? pow(x / safe(p.y), ord - 1) : pow(x, ord - 1) * pow(safe(p.y), 1 - ord)));
    // The norm may overflow, and a ratio underflow, where the gradient does neither.
    const Array unit = leading_size(stop_gradient(p.x()), axes, ord);
    const Array rest = safe(ops::perform(*this, p.x() / unit));
    return where(is_flat, 0,
                 p.g * (is_steep(ord - 1) ? pow(x / unit / rest, ord - 1)
                                          : pow(x, ord - 1) * pow(unit, 1 - ord) * pow(rest, 1 - ord)));
  }
  Array batch(const ops::Batched& b) const { return ops::perform(PowerNorm{ops::after_batch(axes), ord}, b[0]); }
};

Array power_norm(const Array& sizes, const std::vector<int>& axes, double ord) {
  return ops::perform(PowerNorm{axes, ord}, sizes);
}

}  // namespace

Array extreme_size(std::string_view function, const Array& sizes, const ReduceOptions& options, bool greatest) {
  const Shape reduced = sizes_of(sizes, ops::listed_axes(function, options.axis, sizes.shape().size()));
  if (element_count(reduced) != 0) return greatest ? max(sizes, options) : min(sizes, options);
  if (!greatest) fail<ValueError>("{}: a negative order needs at least one element", function);
  return sum(sizes, {options.axis, options.keepdims});
}

}  // namespace isobit::algebra

namespace isobit::linalg {

Array vector_norm(const Array& x, const VectorNormOptions& options) {
  const double ord = options.ord;
  if (std::isnan(ord)) fail<ValueError>("vector_norm: the order is NaN");
  const std::vector<int> axes = ops::listed_axes("vector_norm", options.axis, x.shape().size());
  const Array z = algebra::as_working("vector_norm", x);
  const ReduceOptions along{axes, options.keepdims};
  const Array norm = ord == 2          ? algebra::euclidean(z, axes, options.keepdims, ops::Tape::is_recording())[0]
                     : ord == 1        ? sum(abs(z), {axes, options.keepdims})
                     : ord == 0        ? astype(count_nonzero(z, along), real_type(z.dtype()))
                     : std::isinf(ord) ? algebra::extreme_size("vector_norm", abs(z), along, ord > 0)
                                       : ops::reshaped(algebra::power_norm(abs(z), axes, ord),
                                                       ops::reduced_shape(x.shape(), axes, options.keepdims));
  return is_half(x.dtype()) ? astype(norm, x.dtype()) : norm;
}

}  // namespace isobit::linalg
