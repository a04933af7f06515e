#include <algorithm>
#include <cmath>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

double epsilon_of(const Call& c) { return c.number("epsilon", 1e-5F); }

/// `x` with the mean 0 and the variance 1 over the axes from `axis` on.
Array standardized(const Call& c, const Array& x, int axis) {
  const nn::LayerNormOptions options{.eps = epsilon_of(c)};
  return axis + 1 == x.ndim() ? nn::layer_norm(x, options)
                              : reshape(nn::layer_norm(as_matrix(x, axis), options), x.shape());
}

Arrays layer_normalization(const Call& c) {
  const Array x = at_least_float32(c[0]);
  const int axis = c.axis(-1);
  const Array scaled = standardized(c, x, axis) * c[1];
  Arrays results{astype(c.has(2) ? scaled + c[2] : scaled, c.dtype(0))};
  if (!c.wants(1) && !c.wants(2)) return results;
  const std::vector<int> axes = axes_from(axis, x.ndim());
  for (const Array& moment : {mean(x, {axes, true}), rsqrt(var(x, {axes, true}) + epsilon_of(c))})
    results.push_back(astype(moment, c.type("stash_type", float32)));
  return results;
}

Array rms_normalization(const Call& c) {
  const Array x = at_least_float32(c[0]);
  const Array y = nn::rms_norm(as_matrix(x, c.axis(-1)), {.eps = epsilon_of(c)});
  return astype(reshape(y, x.shape()) * c[1], c.dtype(1));
}

Array group_normalization(const Call& c, std::int64_t groups) {
  const Array x = c[0];
  const Array y =
      reshape(standardized(c, reshape(x, {x.shape(0), groups, as_matrix(x, 1).shape(1) / groups}), 2), x.shape());
  // Before opset 21 there is a scale and a bias for each group.
  const auto of_channels = [&](const Array& it) {
    return along(it.size() == x.shape(1) ? it : repeat(it, x.shape(1) / groups), 1, x.ndim());
  };
  return y * of_channels(c[1]) + of_channels(c[2]);
}

Arrays batch_normalization(const Call& c) {
  const Array x = c[0];
  if (!c.flag("spatial", true)) fail<ValueError>("isobit lacks spatial=0; export the model with opset 9 or later");
  const auto of_channels = [&](const Array& it) { return along(it, std::min(1, x.ndim() - 1), x.ndim()); };
  const auto normal = [&](const Array& centre, const Array& variance) {
    return astype((x - of_channels(centre)) * of_channels(c[1] / sqrt(variance + epsilon_of(c))) + of_channels(c[2]),
                  c.dtype(0));
  };
  if (!c.flag("training_mode") && !c.wants(1)) return {normal(at_least_float32(c[3]), at_least_float32(c[4]))};
  std::vector<int> axes = axes_from(2, x.ndim());
  axes.push_back(0);
  const Array centre = mean(at_least_float32(x), {axes});
  const Array variance = var(at_least_float32(x), {axes});
  const double kept = c.number("momentum", 0.9F);
  const auto moved = [&](std::size_t i, const Array& own) {
    return astype(c[i] * kept + own * (1 - kept), c.dtype(i));
  };
  return {normal(centre, variance), moved(3, centre), moved(4, variance)};
}

Array mean_variance_normalization(const Call& c) {
  const Array x = c[0];
  const std::vector<int> axes = axes_in(c.get<Integers>("axes", Integers{0, 2, 3}), x.shape().size());
  return (x - mean(x, {axes, true})) / (isobit::std(x, {axes, true}) + c.number("epsilon", 1e-9F));
}

Array lp_normalization(const Call& c) {
  const Array norm = linalg::vector_norm(c[0], {c.axis(-1), true, static_cast<double>(c.count("p", 2))});
  return c[0] / where(norm == 0, 1, norm);
}

Array local_response_normalization(const Call& c) {
  const Array x = c[0];
  const std::int64_t size = c.count("size");
  Widths widths(x.ndim());
  const auto [before, after] = widths.at(1) = {std::min((size - 1) / 2, x.shape(1)), std::min(size / 2, x.shape(1))};
  const Array windows = positions(x.shape(1), 0, 2, c.device()) + positions(before + 1 + after, 1, 2, c.device());
  const Array squares = sum(take(resized(square(x), widths), windows, {1}), {2});
  return x / pow(c.number("bias", 1) + c.number("alpha", 1e-4F) / static_cast<double>(size) * squares,
                 c.number("beta", 0.75));
}

}  // namespace

Operators normalization_operators() {
  constexpr Operator::Kind widening = Operator::widening;
  return {
      {"BatchNormalization", "epsilon momentum spatial training_mode", batch_normalization},
      {"GroupNormalization", "epsilon num_groups stash_type",
       [](const Call& c) { return group_normalization(c, c.count("num_groups")); }, widening},
      {"InstanceNormalization", "epsilon",
       [](const Call& c) { return group_normalization(c, in_range("number of channels", c.shape(0).at(1), 1)); },
       widening},
      {"LRN", "alpha beta bias size", local_response_normalization, widening},
      {"LayerNormalization", "axis epsilon stash_type", layer_normalization},
      {"LpNormalization", "axis p", lp_normalization, widening},
      {"MeanVarianceNormalization", "axes epsilon", mean_variance_normalization, widening},
      {"RMSNormalization", "axis epsilon stash_type", rms_normalization},
  };
}

}  // namespace isobit::onnx
