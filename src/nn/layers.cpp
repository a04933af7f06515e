// The layers that are compositions of array functions. 16-bit floats are widened for them, and rounded once.
#include <cmath>
#include <numbers>

#include <isobit/isobit.hpp>

#include "algebra/common.hpp"
#include "ops/base/common.hpp"
#include "ops/rules/operation.hpp"
#include "ops/statistics.hpp"

namespace isobit::nn {
namespace {

using ops::check_floats;
using ops::widened;

template <class Formula>
Array in_wide(std::string_view function, const Array& x, Formula formula) {
  check_floats(function, x);
  return astype(formula(widened(x)), x.dtype());
}

/// `x` less its greatest element along the axis, which does not change a softmax.
Array lowered(const Array& x, int axis) { return x.size() == 0 ? x : x - max(x, {.axis = axis, .keepdims = true}); }

Array total_of(const Array& x, int axis) { return sum(x, {.axis = axis, .keepdims = true}); }

// Where one probability is near 1, the usual rules cancel to nothing for it. So these take 1 - p from the others.
struct Softmax {
  static constexpr std::string_view name = "softmax";
  int axis;

  Array lower(const Array& x) const {
    const Array weights = exp(lowered(x, axis));
    return weights / total_of(weights, axis);
  }
  Array vjp(const ops::Vjp& p) const {
    const Array others = where(p.y > 0.75, 0, p.y);
    return p.y * where(p.y > 0.75, p.g * total_of(others, axis) - total_of(p.g * others, axis),
                       p.g - total_of(p.g * p.y, axis));
  }
  Array batch(const ops::Batched& b) const { return ops::perform(Softmax{axis + 1}, b[0]); }
};

Array probabilities(const Array& x, int axis) { return ops::perform(Softmax{axis}, x); }

/// The logarithms, and the greatest of them.
struct LogSoftmax {
  static constexpr std::string_view name = "log_softmax";
  int axis;

  Arrays lower(const Array& x) const {
    const Array low = lowered(x, axis);
    const Array weights = exp(low);
    const Array total = total_of(weights, axis);
    const Array logarithm = log1p(where(total < 1.5, total_of(where(low == 0, 0, weights), axis), total - 1));
    return {low - logarithm, -logarithm};
  }
  ops::Cotangents vjp(const ops::Pullback& p) const {
    const Array& y = p.outputs[0];
    Array g = p.g(0);
    if (const std::optional<Array>& of_greatest = p.given[1]) g = g + where(y > -0.25, *of_greatest, 0);
    const Array all = total_of(g, axis);
    const Array is_near_one = y > -0.25;
    return {g * where(is_near_one, -expm1(p.outputs[1]), 1) - exp(y) * where(is_near_one, all - g, all)};
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(LogSoftmax{axis + 1}, b[0]); }
};

Arrays log_probabilities(const Array& x, int axis) { return ops::perform(LogSoftmax{axis}, x); }

/// The negated logarithm at each row's label, and all the logarithms. Its rule needs no sum over the cotangents.
struct LabelLosses {
  static constexpr std::string_view name = "cross_entropy";

  static Array lower(const Array& /*x*/, const Array& is_label, const Array& y, const Array& /*greatest*/) {
    return -sum(where(is_label, y, 0), {.axis = -1});
  }
  /// All of it goes straight to the scores, and none through their logarithms.
  static ops::Cotangents vjp(const ops::Pullback& p) {
    const Array& y = p.inputs[2];
    const Array share = exp(y);
    return {p.g(0).at(ellipsis, newaxis) * where(p.inputs[1], where(y > -0.25, expm1(p.inputs[3]), share - 1), share)};
  }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0], b[1], b[2], b[3]); }
};

std::pair<Array, Array> label_losses(const Array& x, const Array& is_label) {
  const Arrays logarithms = log_probabilities(x, x.ndim() - 1);
  return {ops::perform(LabelLosses(), x, is_label, logarithms[0], logarithms[1]), logarithms[0]};
}

struct Gated {
  std::string_view name;
  Array (*gate)(const Array&);
  Array (*slope)(const Array&);

  Array lower(const Array& x) const { return x * gate(x); }
  Array vjp(const ops::Vjp& p) const { return p.g * (gate(p.x()) + p.x() * slope(p.x())); }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

Array gated(std::string_view name, const Array& x, Array (*gate)(const Array&), Array (*slope)(const Array&)) {
  return ops::perform(Gated{name, gate, slope}, x);
}

struct Relu {
  static constexpr std::string_view name = "relu";

  static Array lower(const Array& x) { return maximum(x, 0); }
  static Array vjp(const ops::Vjp& p) { return where(p.y <= 0, 0, p.g); }
  static Array batch(const ops::Batched& b) { return relu(b[0]); }
};

/// A vector with one number for each channel, shaped to broadcast.
Array by_channel(std::string_view function, std::string_view role, const Array& values, const Array& x, int axis) {
  if (values.shape() != Shape{x.shape(axis)})
    fail<ValueError>("{}: the shape of the {} is {}, but must be ({},) for {}", function, role,
                     describe(values.shape()), x.shape(axis), describe(x.shape()));
  Shape shape(x.ndim() - axis, 1);
  shape[0] = x.shape(axis);
  return ops::reshaped(values, shape);
}

template <class Options>
Array weighted(std::string_view function, Array y, int axis, const Options& options) {
  if (options.weight) y = y * by_channel(function, "weight", *options.weight, y, axis);
  return options.bias ? y + by_channel(function, "bias", *options.bias, y, axis) : y;
}

void check_eps(std::string_view function, double eps) {
  if (!(eps >= 0)) fail<ValueError>("{}: eps is {}, but must not be negative", function, eps);
}

/// An index may count from the end, but a negative label or token is a mistake.
Array from_start(std::string_view function, const Array& indices, std::int64_t extent) {
  return ops::checked(function, indices, extent, is_signed_integer(indices.dtype()));
}

}  // namespace

// The rule reads the result, so what came before need not be stored.
Array relu(const Array& x) { return ops::perform(Relu(), x); }

Array leaky_relu(const Array& x, double negative_slope) { return where(x > 0, x, x * negative_slope); }

Array elu(const Array& x) { return where(x > 0, x, expm1(where(x > 0, 0, x))); }

Array gelu(const Array& x) {
  return in_wide("gelu", x, [](const Array& wide) {
    return gated(
        "gelu", wide, [](const Array& it) { return 0.5 * erfc(it * (-std::numbers::sqrt2 / 2)); },
        [](const Array& it) { return exp(-0.5 * square(it)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2); });
  });
}

Array silu(const Array& x) {
  return in_wide("silu", x, [](const Array& wide) {
    return gated(
        "silu", wide, [](const Array& it) { return sigmoid(it); },
        [](const Array& it) { return sigmoid(it) * sigmoid(-it); });
  });
}

Array softplus(const Array& x) { return logaddexp(x, 0); }

Array softmax(const Array& x, const SoftmaxOptions& options) {
  const int axis = normalize_axis("softmax", options.axis, x.shape().size());
  return in_wide("softmax", x, [&](const Array& wide) { return probabilities(wide, axis); });
}

Array log_softmax(const Array& x, const SoftmaxOptions& options) {
  const int axis = normalize_axis("log_softmax", options.axis, x.shape().size());
  return in_wide("log_softmax", x, [&](const Array& wide) { return log_probabilities(wide, axis)[0]; });
}

Array cross_entropy(const Array& logits, const Array& labels, const CrossEntropyOptions& options) {
  if (logits.ndim() == 0 || labels.shape() != Shape(logits.shape().begin(), logits.shape().end() - 1))
    fail<ValueError>("cross_entropy: the labels {} must have the shape of the logits {} without its last axis",
                     describe(labels.shape()), describe(logits.shape()));
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1))
    fail<ValueError>("cross_entropy: label_smoothing is {}, but must be from 0 to 1", smoothing);
  ops::check_same_device("cross_entropy", node_of(logits), node_of(labels));
  const std::int64_t classes = logits.shape(-1);
  // Unlike a gather, a comparison has a gradient that needs no scatter.
  const Array is_label = from_start("cross_entropy", labels, classes).at(ellipsis, newaxis) ==
                         ops::positions({classes}, *node_of(logits).device);
  return in_wide("cross_entropy", logits, [&](const Array& wide) {
    const auto [own, logarithms] = label_losses(wide, is_label);
    const Array losses = smoothing == 0 ? own : (1 - smoothing) * own - smoothing * mean(logarithms, {.axis = -1});
    return options.reduction == Reduction::mean  ? mean(losses)
           : options.reduction == Reduction::sum ? sum(losses)
                                                 : losses;
  });
}

Array linear(const Array& x, const Array& weight, const std::optional<Array>& bias) {
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1))
    fail<ValueError>(
        "linear: the weight's shape is {}, but must be (outputs, inputs), with the inputs along the last axis of {}",
        describe(weight.shape()), describe(x.shape()));
  if (!bias) return matmul(x, transpose(weight));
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

Array dropout(const Array& x, double p, Generator& generator) {
  if (!(p >= 0 && p <= 1)) fail<ValueError>("dropout: p is {}, but must be from 0 to 1", p);
  return in_wide("dropout", x, [&](const Array& wide) {
    return where(generator.uniform(x.shape(), {.device = x.device()}) < p, 0, wide * (p == 1 ? 0 : 1 / (1 - p)));
  });
}

Array layer_norm(const Array& x, const LayerNormOptions& options) {
  const int axis = normalize_axis("layer_norm", -1, x.shape().size());
  check_eps("layer_norm", options.eps);
  return in_wide("layer_norm", x, [&](const Array& wide) {
    return weighted("layer_norm", ops::standardized_values(wide, {axis}, options.eps), axis, options);
  });
}

BatchNormResult batch_norm(const Array& x, const Array& running_mean, const Array& running_var,
                           const BatchNormOptions& options) {
  constexpr std::string_view function = "batch_norm";
  check_floats(function, x);
  if (x.ndim() < 2)
    fail<ValueError>("{}: the shape {} must have an axis for the batch and one for the channels", function,
                     describe(x.shape()));
  const int axis = options.layout == Layout::nchw ? 1 : x.ndim() - 1;
  const std::array known{widened(by_channel(function, "running mean", running_mean, x, axis)),
                         widened(by_channel(function, "running variance", running_var, x, axis))};
  check_eps(function, options.eps);
  const auto finished = [&](const Array& y) { return astype(weighted(function, y, axis, options), x.dtype()); };
  if (!options.training) {
    // Halved, as a distance from the mean may overflow.
    return {finished((0.5 * widened(x) - 0.5 * known[0]) * (2 * rsqrt(known[1] + options.eps))), running_mean,
            running_var};
  }

  const std::int64_t count = x.size() / std::max<std::int64_t>(x.shape(axis), 1);
  if (count < 2)
    fail<ValueError>("{}: training needs two values of each channel, and {} has {}", function, describe(x.shape()),
                     count);
  std::vector<int> others = algebra::range_of(0, x.ndim());
  std::erase(others, axis);
  const ops::Standardized batch = ops::standardized(widened(x), others, options.eps, static_cast<double>(count));
  const auto moved = [&](const Array& running, const Array& own) {
    const Array wide = widened(running);
    return stop_gradient(astype((1 - options.momentum) * wide + options.momentum * reshape(own, {-1}), wide.dtype()));
  };
  return {finished(batch.values), moved(running_mean, batch.mean),
          moved(running_var, batch.variance * (static_cast<double>(count) / static_cast<double>(count - 1)))};
}

}  // namespace isobit::nn
