// Softmax, its logarithm, and the loss that is made of them.
#include "nn/common.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::nn {
namespace {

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
    // A row that is all masked is NaN, which must not spread if nothing reads it.
    const Array y = where(isnan(p.y) & (p.g == 0), 0, p.y);
    const Array others = where(y > 0.75, 0, y);
    return y *
           where(y > 0.75, p.g * total_of(others, axis) - total_of(p.g * others, axis), p.g - total_of(p.g * y, axis));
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
    return {g * where(is_near_one, -expm1(p.outputs[1]), 1) -
            exp(where(isnan(y) & (all == 0), -HUGE_VAL, y)) * where(is_near_one, all - g, all)};
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(LogSoftmax{axis + 1}, b[0]); }
};

Arrays log_probabilities(const Array& x, int axis) { return ops::perform(LogSoftmax{axis}, x); }

/// The negated logarithm at each row's label, which is in range. Its rule needs no sum over the cotangents.
struct LabelLosses {
  static constexpr std::string_view name = "cross_entropy";

  static Array lower(const Array& /*x*/, const Array& labels, const Array& y, const Array& /*greatest*/,
                     const Array& /*counts*/) {
    ops::AxisMaps axes = ops::identity_maps(y.ndim());
    axes.back() = {.index = 0};
    return -(ops::gather(y, {labels}, axes) + 0);
  }
  /// All of it goes straight to the scores, and none through their logarithms.
  static ops::Cotangents vjp(const ops::Pullback& p) {
    const Array& y = p.inputs[2];
    const Array is_label = p.inputs[1].at(ellipsis, newaxis) == ops::positions({y.shape(-1)}, *node_of(y).device);
    const Array share = exp(y);
    const Array less_one = where(y > -0.25, expm1(p.inputs[3]), share - 1);
    const Array g = p.g(0).at(ellipsis, newaxis);
    // An example that is ignored may have any scores.
    return {g * where(p.inputs[4].at(ellipsis, newaxis), where(is_label, less_one, share), 0)};
  }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0], b[1], b[2], b[3], b[4]); }
};

/// A class of probability 0 counts for nothing, even if its score is minus infinity.
Array soft_losses(const Array& logarithms, const Array& probabilities) {
  return -sum(probabilities * where((probabilities == 0) & isinf(logarithms), 0, logarithms), {.axis = -1});
}

}  // namespace

Array softmax(const Array& x, const SoftmaxOptions& options) {
  const int axis = normalize_axis("softmax", options.axis, x.shape().size());
  return in_wide("softmax", x, [&](const Array& wide) { return probabilities(wide, axis); });
}

Array log_softmax(const Array& x, const SoftmaxOptions& options) {
  const int axis = normalize_axis("log_softmax", options.axis, x.shape().size());
  return in_wide("log_softmax", x, [&](const Array& wide) { return log_probabilities(wide, axis)[0]; });
}

Array cross_entropy(const Array& logits, const Array& labels, const CrossEntropyOptions& options) {
  const bool is_soft = is_real_floating(labels.dtype());
  if (logits.ndim() == 0 || labels.shape() != Shape(logits.shape().begin(), logits.shape().end() - (is_soft ? 0 : 1))) {
    fail<ValueError>(
        "cross_entropy: the labels are {}{}; give integers in the shape of the logits {} without its last axis, or "
        "float probabilities in their shape",
        name(labels.dtype()), describe(labels.shape()), describe(logits.shape()));
  }
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1))
    fail<ValueError>("cross_entropy: label_smoothing is {}, but must be from 0 to 1", smoothing);
  ops::check_same_device("cross_entropy", node_of(logits), node_of(labels));
  if (is_soft && options.ignore_index)
    fail<ValueError>("cross_entropy: ignore_index needs integer labels; give a row of zeros instead");
  if (!is_soft && !is_integer(labels.dtype()))
    fail<TypeError>("cross_entropy: the labels must be integers or probabilities, not {}", name(labels.dtype()));
  return in_wide("cross_entropy", logits, [&](const Array& wide) {
    const Arrays logarithms = log_probabilities(wide, wide.ndim() - 1);
    const Array counts = options.ignore_index ? labels != *options.ignore_index : ones({}, {bool_, labels.device()});
    const Array own = is_soft ? soft_losses(logarithms[0], labels)
                              : ops::perform(LabelLosses(), wide,
                                             from_start("cross_entropy", where(counts, labels, 0), logits.shape(-1)),
                                             logarithms[0], logarithms[1], counts);
    const Array losses =
        where(counts, smoothing == 0 ? own : (1 - smoothing) * own - smoothing * mean(logarithms[0], {.axis = -1}), 0);
    if (options.reduction != Reduction::mean) return options.reduction == Reduction::sum ? sum(losses) : losses;
    return options.ignore_index ? mean(losses) / mean(counts, {.dtype = wide.dtype()}) : mean(losses);
  });
}

}  // namespace isobit::nn
