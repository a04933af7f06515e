// Shuffles, and draws by weight. Weights become integers, whose running sums are exact in any order.
#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "ops/generator.hpp"

namespace isobit {
namespace {

/// The integer weight of the likeliest class. So many classes cannot overflow their sum.
constexpr double greatest_weight = 0x1p36;
constexpr std::int64_t most_classes = 1 << 27;

void check_classes(std::string_view function, std::int64_t classes) {
  if (classes < 1 || classes > most_classes)
    fail<ValueError>("{}: there are {} things to choose among, but there must be from 1 to 2^27", function, classes);
}

/// `shares` are from 0 to 1, and the greatest of each row is 1 unless the row is invalid.
Array running_weights(const Array& shares) {
  return cumulative_sum(astype(round(stop_gradient(shares) * greatest_weight), uint64), {.axis = -1});
}

/// `drawn`, which cannot be read if anything `is_wrong`.
Array unless(const Array& is_wrong, const Array& drawn, std::string problem) {
  if (drawn.size() == 0) return drawn;
  const auto raise = [problem = std::move(problem)](std::int64_t, std::int64_t) { throw ValueError(problem); };
  return reshape(ops::guarded(reshape(drawn, {-1}), is_wrong, raise), drawn.shape());
}

Array weighted_choice(Generator& generator, std::int64_t count, const Shape& shape, const Array& given, bool replace) {
  check_classes("choice", count);
  if (given.shape() != Shape{count})
    fail<ValueError>("choice: p has the shape {}, but must be ({},)", describe(given.shape()), count);
  ops::check_ordered("choice", given.dtype());
  const Array p = stop_gradient(ops::widened(astype(given, ops::statistics_type(given.dtype()))));
  const Array top = max(p);
  const Array is_invalid = !((min(p) >= 0) & (top > 0) & isfinite(top));
  const std::string invalid = "choice: p must be finite, not negative, and not all zero";
  if (replace) {
    const Array running = running_weights(p / top);
    const Array targets = ops::integers_up_to("choice", generator, broadcast_to(running.at(-1) - 1, shape));
    return unless(is_invalid, minimum(searchsorted(running, targets, {Side::right}), count - 1), invalid);
  }
  // Each thing waits for an exponential time at its own rate, and they are drawn as they arrive.
  const Array bits = ops::integers_up_to("choice", generator, full({count}, UINT64_MAX, {uint64, p.device()}));
  const Array waits = -log1p(-minimum((astype(bits, p.dtype()) + 1) * 0x1p-64, 1 - finfo(p.dtype()).eps));
  const Array first = top_k(log(p) - log(waits), element_count(shape)).indices;
  return unless(count_nonzero(p) < element_count(shape), unless(is_invalid, reshape(first, shape), invalid),
                "choice: without replacement, p must have as many nonzero weights as are drawn");
}

}  // namespace

Array Generator::permutation(std::int64_t count, const PermutationOptions& options) {
  if (count < 0) fail<ValueError>("permutation: the count {} is negative", count);
  return argsort(integers(0, UINT64_MAX, {count}, {uint64, options.device, true}));
}

Array Generator::permutation(const Array& x, const ShuffleOptions& options) {
  const int axis = normalize_axis("permutation", options.axis, x.shape().size());
  return take(x, permutation(x.shape(axis), {x.device()}), {axis});
}

Array Generator::choice(std::int64_t count, const Shape& shape, const ChoiceOptions& options) {
  check_shape("choice", shape);
  const std::int64_t drawn = element_count(shape);
  if (count < 0 || count < (options.replace ? std::min<std::int64_t>(drawn, 1) : drawn))
    fail<ValueError>("choice: {} cannot be drawn from {}{}", drawn, count,
                     options.replace ? "" : " without replacement");
  if (options.p)
    return weighted_choice(*this, count, shape, options.device ? options.p->to(*options.device) : *options.p,
                           options.replace);
  if (options.replace) return integers(0, std::max<std::int64_t>(count, 1), shape, {.device = options.device});
  const Array keys = integers(0, UINT64_MAX, {count}, {uint64, options.device, true});
  return reshape(top_k(keys, drawn, {.largest = false}).indices, shape);
}

Array Generator::choice(const Array& x, const Shape& shape, const ChoiceOptions& options) {
  const int axis = normalize_axis("choice", options.axis, x.shape().size());
  const Device device = options.device.value_or(x.device());
  return take(x.to(device), choice(x.shape(axis), shape, {options.replace, options.p, 0, device}), {axis});
}

Array Generator::categorical(const Array& logits, const CategoricalOptions& options) {
  ops::check_floats("categorical", logits);
  const int axis = normalize_axis("categorical", options.axis, logits.shape().size());
  check_classes("categorical", logits.shape(axis));
  const Array rows = stop_gradient(ops::widened(moveaxis(logits, axis, -1)));
  const Array top = max(rows, {.axis = -1, .keepdims = true});
  const Array running = running_weights(exp(rows - top));
  const Array targets = ops::integers_up_to("categorical", *this, running.at(ellipsis, slice(-1, none)) - 1);
  return unless(!isfinite(top), count_nonzero(running <= targets, {.axis = -1}),
                "categorical: a row of the logits has NaN or inf, or has only -inf");
}

}  // namespace isobit
