// Reductions, scans, softmaxes and losses.
#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

using Reduce = Array (*)(const Array& x, const ReduceOptions& over);

Array total(const Array& x, const ReduceOptions& over) { return sum(x, {over.axis, over.keepdims}); }
Array total_magnitude(const Array& x, const ReduceOptions& over) { return total(abs(x), over); }
Array total_square(const Array& x, const ReduceOptions& over) { return total(square(x), over); }
Array log_total(const Array& x, const ReduceOptions& over) { return log(total(x, over)); }
Array product(const Array& x, const ReduceOptions& over) { return prod(x, {over.axis, over.keepdims}); }
Array average(const Array& x, const ReduceOptions& over) { return mean(x, {over.axis, over.keepdims}); }
Array length(const Array& x, const ReduceOptions& over) { return linalg::vector_norm(x, {over.axis, over.keepdims}); }

/// The extreme of no elements is the other end of the type.
Array greatest(const Array& x, const ReduceOptions& over) {
  return x.size() == 0 ? full_like(any(x, over), lowest(x.dtype()), {x.dtype()}) : max(x, over);
}

Array least(const Array& x, const ReduceOptions& over) {
  if (x.size() != 0) return min(x, over);
  return is_floating(x.dtype()) ? -greatest(x, over) : ~greatest(x, over);
}

Array log_sum_exp(const Array& x, const ReduceOptions& over) {
  return logsumexp(is_integer(x.dtype()) ? astype(x, float64) : x, over);
}

template <Reduce function>
Array reduced(const Call& c) {
  const Integers axes = c.list("axes", 1).value_or(Integers());
  const Axes chosen = axes.empty() && !c.flag("noop_with_empty_axes") ? Axes() : axes_in(axes, c.shape(0).size());
  return astype(function(c[0], {chosen, c.flag("keepdims", true)}), c.dtype(0));
}

template <Array (*function)(const Array&, const ArgReduceOptions&)>
Array place_of(const Call& c) {
  const int axis = c.axis(0);
  const ArgReduceOptions options{axis, c.flag("keepdims", true)};
  if (!c.flag("select_last_index")) return function(c[0], options);
  return c.shape(0)[axis] - 1 - function(flip(c[0], {axis}), options);
}

template <Array (*function)(const Array&, const CumulativeOptions&)>
Array running(const Call& c) {
  const int axis = axis_in(c.integer(1), c.shape(0).size());
  const auto turned = [&](const Array& x) { return c.flag("reverse") ? flip(x, {axis}) : x; };
  return turned(function(turned(c[0]), {.axis = axis, .dtype = c.dtype(0), .exclusive = c.flag("exclusive")}));
}

/// No one shift suits all the prefixes, so each pass doubles the span that an element has taken in.
Array running_log_sum_exp(const Call& c) {
  Array x = c[0];
  const int axis = c.axis(0);
  for (std::int64_t span = 1; span < x.shape(axis); span *= 2) {
    Widths widths(x.ndim());
    widths[axis] = {span, -span};
    x = logaddexp(x, resized(x, widths, {.constant_values = -infinity}));
  }
  return x;
}

Array hardmax(const Array& x, const nn::SoftmaxOptions& along) {
  return astype(argmax(x, {along.axis, true}) == positions(x.shape(along.axis), along.axis, x.ndim(), x.device()),
                x.dtype());
}

/// Before opset 13, these work on all the axes from theirs on.
template <Array (*function)(const Array&, const nn::SoftmaxOptions&)>
Array normalized(const Call& c) {
  const int axis = c.axis(c.step.opset < 13 ? 1 : -1);
  if (c.step.opset >= 13 || axis + 1 == std::ssize(c.shape(0))) return function(c[0], {axis});
  return reshape(function(as_matrix(c[0], axis), {1}), c.shape(0));
}

Array likelihood_loss(const Call& c, const Array& logarithms) {
  const Array counts = c.has("ignore_index") ? c[1] != c.integer("ignore_index") : ones_like(c[1], {bool_});
  // A negative label is out of range, and must not count from the end.
  const Array labels = where(counts, where(c[1] < 0, logarithms.shape(1), c[1]), 0);
  const Array weights = where(counts, c.has(2) ? take(c[2], labels) : ones({}, c.as(logarithms.dtype())), 0);
  const Array losses =
      where(counts, -squeeze(take_along_axis(logarithms, expand_dims(labels, 1), {1}), 1) * weights, 0);
  const std::string_view reduction = c.word("reduction", {"mean", "sum", "none"});
  return reduction == "none" ? losses : reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

Arrays cross_entropy_loss(const Call& c) {
  const Array logarithms = nn::log_softmax(c[0], {1});
  return {likelihood_loss(c, logarithms), logarithms};
}

}  // namespace

Operators reduction_operators() {
  constexpr std::string_view over = "axes keepdims noop_with_empty_axes";
  constexpr Operator::Kind widening = Operator::widening;
  return {
      {"ArgMax", "axis keepdims select_last_index", place_of<argmax>},
      {"ArgMin", "axis keepdims select_last_index", place_of<argmin>},
      {"CumProd", "exclusive reverse", running<cumulative_prod>},
      {"CumSum", "exclusive reverse", running<cumulative_sum>},
      {"Hardmax", "axis", normalized<hardmax>},
      {"LogCumSumExp", "axis", running_log_sum_exp, widening},
      {"LogSoftmax", "axis", normalized<nn::log_softmax>},
      {"NegativeLogLikelihoodLoss", "ignore_index reduction", [](const Call& c) { return likelihood_loss(c, c[0]); },
       widening},
      {"ReduceL1", over, reduced<total_magnitude>},
      {"ReduceL2", over, reduced<length>},
      {"ReduceLogSum", over, reduced<log_total>, widening},
      {"ReduceLogSumExp", over, reduced<log_sum_exp>, widening},
      {"ReduceMax", over, reduced<greatest>},
      {"ReduceMean", over, reduced<average>},
      {"ReduceMin", over, reduced<least>},
      {"ReduceProd", over, reduced<product>},
      {"ReduceSum", over, reduced<total>},
      {"ReduceSumSquare", over, reduced<total_square>, widening},
      {"Softmax", "axis", normalized<nn::softmax>},
      {"SoftmaxCrossEntropyLoss", "ignore_index reduction", cross_entropy_loss, widening},
  };
}

}  // namespace isobit::onnx
