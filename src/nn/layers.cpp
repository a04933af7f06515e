// Activations, and the layers that hold weights.
#include <cmath>
#include <numbers>

#include "algebra/common.hpp"
#include "nn/common.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::nn {
namespace {

/// `x` times a gate that rises from 0 to 1.
struct Gated {
  std::string_view name;
  Array (*gate)(const Array& x);
  Array (*slope)(const Array& x, const Array& gate);

  Array lower(const Array& x) const { return x * gate(x); }
  Array vjp(const ops::Vjp& p) const {
    const Array open = gate(p.x());
    return p.g * (open + p.x() * slope(p.x(), open));
  }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
  Array operator()(const Array& x) const {
    return in_wide(name, x, [&](const Array& wide) { return ops::perform(*this, wide); });
  }
};

constexpr double root_of_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double cubic_share = 0.044715;

/// Half of `1 + tanh(u)` is `sigmoid(2 * u)`, which keeps its digits for a negative `u`. This is that `2 * u`.
Array doubled_argument(const Array& x) {
  return x * fma(square(x), 2 * root_of_two_over_pi * cubic_share, 2 * root_of_two_over_pi);
}

constexpr Gated exact_gelu{"gelu", [](const Array& x) { return 0.5 * erfc(x * (-std::numbers::sqrt2 / 2)); },
                           [](const Array& x, const Array&) {
                             return exp(-0.5 * square(x)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
                           }};
constexpr Gated tanh_gelu{"gelu", [](const Array& x) { return sigmoid(doubled_argument(x)); },
                          [](const Array& x, const Array& gate) {
                            // Past the bound the gate is flat, and the square might overflow.
                            const Array rise = fma(minimum(square(x), 1e6), 6 * root_of_two_over_pi * cubic_share,
                                                   2 * root_of_two_over_pi);
                            return gate * sigmoid(-doubled_argument(x)) * rise;
                          }};
constexpr Gated sigmoid_unit{"silu", [](const Array& x) { return sigmoid(x); },
                             [](const Array& x, const Array& gate) { return gate * sigmoid(-x); }};

/// Its inputs have one type. As one operation, it gets a 16-bit cotangent as it is, and not widened for the bias.
struct Linear {
  static constexpr std::string_view name = "linear";

  static Array lower(const Array& x, const Array& weight, const Array& bias) {
    return astype(algebra::unrounded_product(x, matrix_transpose(weight)) + bias, x.dtype());
  }
  static ops::Cotangents vjp(const ops::Pullback& p) {
    const Array g = p.g(0);
    const Array x = p.inputs[0].ndim() == 1 ? expand_dims(p.inputs[0], 0) : p.inputs[0];
    ops::Cotangents pulled = algebra::pull_back_product(x, transpose(p.inputs[1]), g, p.wanted);
    if (pulled[0]) pulled[0] = ops::reshaped(*pulled[0], p.inputs[0].shape());
    if (pulled[1]) pulled[1] = transpose(*pulled[1]);
    pulled.emplace_back(p.wanted[2] ? std::optional(ops::unbroadcast(g, p.inputs[2].shape())) : std::nullopt);
    return pulled;
  }
  static Array batch(const ops::Batched& b) {
    if (!b.has_axis[1] && !b.has_axis[2]) return linear(b[0], b.inputs[1], b.inputs[2]);
    Shape shape = b[0].shape();
    const Array rows =
        reshape(b[0], {b.size, element_count(Extents(shape).subspan(1, shape.size() - 2)), shape.back()});
    shape.back() = b[2].shape(1);
    return reshape(lower(rows, b[1], expand_dims(b[2], 1)), shape);
  }
};

struct Relu {
  static constexpr std::string_view name = "relu";

  static Array lower(const Array& x) { return maximum(x, 0); }
  static Array vjp(const ops::Vjp& p) { return where(p.y <= 0, 0, p.g); }
  static Array batch(const ops::Batched& b) { return relu(b[0]); }
};

}  // namespace

// The rule reads the result, so what came before need not be stored.
Array relu(const Array& x) { return ops::perform(Relu(), x); }

Array leaky_relu(const Array& x, double negative_slope) { return where(x > 0, x, x * negative_slope); }

Array elu(const Array& x) { return where(x > 0, x, expm1(where(x > 0, 0, x))); }

Array gelu(const Array& x, const GeluOptions& options) {
  return (options.approximate == Approximation::tanh ? tanh_gelu : exact_gelu)(x);
}

Array silu(const Array& x) { return sigmoid_unit(x); }

Array softplus(const Array& x) { return logaddexp(x, 0); }

Array linear(const Array& x, const Array& weight, const std::optional<Array>& bias) {
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1))
    fail<ValueError>(
        "linear: the weight's shape is {}, but must be (outputs, inputs), with the inputs along the last axis of {}",
        describe(weight.shape()), describe(x.shape()));
  if (!bias) return matmul(x, transpose(weight));
  if (is_half(x.dtype()) && weight.dtype() == x.dtype() && bias->dtype() == x.dtype())
    return ops::perform(Linear(), x, weight,
                        reshape(by_channel("linear", "bias", *bias, weight, 0), {weight.shape(0)}));
  const Array y = algebra::unrounded_product(x, transpose(weight));
  const Array sums = y + by_channel("linear", "bias", *bias, y, y.ndim() - 1);
  const DType product = promote("linear", x.dtype(), weight.dtype());
  return is_half(product) ? astype(sums, promote("linear", product, bias->dtype())) : sums;
}

Array embedding(const Array& indices, const Array& weight) {
  if (!is_integer(indices.dtype()))
    fail<TypeError>("embedding: the indices come first, and must be integers, not {}", name(indices.dtype()));
  if (weight.ndim() != 2)
    fail<ValueError>("embedding: the weight must be a matrix, not of shape {}", describe(weight.shape()));
  return take(weight, from_start("embedding", indices, weight.shape(0)), {0});
}

Array one_hot(const Array& indices, std::int64_t classes, const OneHotOptions& options) {
  if (!is_integer(indices.dtype()))
    fail<TypeError>("one_hot: the indices must be integers, not {}", name(indices.dtype()));
  if (classes < 1) fail<ValueError>("one_hot: there must be a class, not {}", classes);
  const Array all = arange(classes, {classes <= INT32_MAX ? int32 : int64, indices.device()});
  return astype(from_start("one_hot", indices, classes).at(ellipsis, newaxis) == all, options.dtype);
}

Array rotary_embedding(const Array& x, const Operand& given_positions, const RotaryOptions& options) {
  constexpr std::string_view function = "rotary_embedding";
  const int axis = normalize_axis(function, -1, x.shape().size());
  const std::optional<Array>& given = options.frequencies;
  const std::int64_t pairs = given ? given->size() : x.shape(axis) / 2;
  if (!given && x.shape(axis) % 2 != 0)
    fail<ValueError>("{}: the last axis of {} must be even", function, describe(x.shape()));
  if (given && (given->ndim() != 1 || 2 * pairs > x.shape(axis)))
    fail<ValueError>("{}: the frequencies {} must be a vector, at most half as long as the last axis of {}", function,
                     describe(given->shape()), describe(x.shape()));
  if (!(options.base > 0)) fail<ValueError>("{}: the base is {}, but must be positive", function, options.base);
  const Array* array = Access::array(given_positions);
  const Array positions = array != nullptr ? *array : full({}, Access::scalar(given_positions), {.device = x.device()});
  ops::check_same_device(function, node_of(x), node_of(positions));
  ops::check_ordered(function, positions.dtype());
  ops::broadcast_to(function, positions, Shape(x.shape().begin(), x.shape().end() - 1));
  return in_wide(function, x, [&](const Array& wide) {
    const Array steps = arange(pairs, {wide.dtype(), x.device()});
    const Array frequencies = given ? astype(*given, wide.dtype()) : 1 / pow(options.base, steps / pairs);
    const Array angles = astype(positions, wide.dtype()).at(ellipsis, newaxis) * frequencies;
    const Array a = wide.at(ellipsis, options.interleaved ? slice(0, 2 * pairs, 2) : slice(0, pairs));
    const Array b = wide.at(ellipsis, options.interleaved ? slice(1, 2 * pairs, 2) : slice(pairs, 2 * pairs));
    const Array cosines = cos(angles);
    const Array sines = sin(angles);
    Shape shape = x.shape();
    shape.back() = 2 * pairs;
    const Array turned =
        reshape(stack({a * cosines - b * sines, b * cosines + a * sines}, {options.interleaved ? -1 : -2}), shape);
    return shape == x.shape() ? turned : concat({turned, wide.at(ellipsis, slice(2 * pairs, none))}, {-1});
  });
}

Array dropout(const Array& x, double p, Generator& generator) {
  if (!(p >= 0 && p <= 1)) fail<ValueError>("dropout: p is {}, but must be from 0 to 1", p);
  return in_wide("dropout", x, [&](const Array& wide) {
    return where(generator.uniform(x.shape(), {.device = x.device()}) < p, 0, wide * (p == 1 ? 0 : 1 / (1 - p)));
  });
}

}  // namespace isobit::nn
