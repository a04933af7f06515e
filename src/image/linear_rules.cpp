#include "image/linear_rules.hpp"

#include <algorithm>

#include <isobit/reduction.hpp>

namespace isobit::image {

LinearRules::LinearRules(const kernels::Filtering& filtering, const FilterOptions& options)
    : window_(filtering.window),
      working_(filtering.working),
      options_(for_batch(options)),
      rows_axis_(options.channels_last.value_or(false) ? -3 : -2) {
  options_.origin = {window_.top - window_.rows / 2, window_.left - window_.columns / 2};
}

Array LinearRules::bordered(const Array& x) const {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  widths.end()[rows_axis_] = {window_.top, window_.rows - 1 - window_.top};
  widths.end()[rows_axis_ + 1] = {window_.left, window_.columns - 1 - window_.left};
  return pad(astype(x, working_), widths, {pad_mode(options_.mode), options_.cval});
}

Array LinearRules::under(const Array& whole, std::int64_t tap) const {
  const std::int64_t row = tap / window_.columns;
  const std::int64_t column = tap % window_.columns;
  std::vector<Index> part{ellipsis, slice(row, whole.shape(rows_axis_) - (window_.rows - 1 - row)),
                          slice(column, whole.shape(rows_axis_ + 1) - (window_.columns - 1 - column))};
  if (rows_axis_ == -3) part.emplace_back(slice());
  return whole.at(part);
}

Array LinearRules::filtered(const Array& x, const Arrays& weights, const FilterOptions& options) {
  return weights.size() == 1 ? correlate(x, weights[0], options) : separable_filter(x, weights[0], weights[1], options);
}

Array LinearRules::vjp(const ops::Vjp& p) const {
  const Array g = astype(p.g, working_);
  if (p.input == 0) {
    // The cotangent spreads over the bordered image by the turned weights, and the border folds back.
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(g.shape().size());
    widths.end()[rows_axis_].second = window_.rows - 1;
    widths.end()[rows_axis_ + 1].second = window_.columns - 1;
    Arrays turned(p.inputs.begin() + 1, p.inputs.end());
    for (Array& weights : turned) weights = flip(weights);
    const Array spread =
        filtered(pad(g, widths), turned,
                 {Border::constant, 0, {(window_.rows - 1) / 2, (window_.columns - 1) / 2}, options_.channels_last});
    return ops::vjp_through([&](const Array& x) { return bordered(x); }, p[0], spread);
  }
  const Array whole = ops::barrier(bordered(p[0]));
  Arrays taps(window_.area());
  for (int tap = 0; tap < window_.area(); ++tap) taps[tap] = sum(under(whole, tap) * g);
  Array matrix = reshape(stack(taps), {window_.rows, window_.columns});
  if (p.inputs.size() == 2) return matrix;
  return p.input == 1 ? sum(matrix * p[2], {.axis = 1}) : sum(matrix * p[1].at(slice(), newaxis), {.axis = 0});
}

Array LinearRules::batch(const ops::Batched& batch) const {
  if (std::count(batch.has_axis.begin() + 1, batch.has_axis.end(), true) == 0)
    return filtered(batch[0], {batch.inputs.begin() + 1, batch.inputs.end()}, options_);
  const Array whole = bordered(batch[0]);
  Shape spread(whole.shape().size() + 1, 1);
  spread.front() = batch.size;
  spread.back() = window_.area();
  const Array weights = reshape(
      batch.inputs.size() == 2 ? batch[1] : batch[1].at(ellipsis, newaxis) * batch[2].at(slice(), newaxis), spread);
  Array sums = under(whole, 0) * weights.at(ellipsis, 0);
  for (int tap = 1; tap < window_.area(); ++tap) sums = fma(under(whole, tap), weights.at(ellipsis, tap), sums);
  return is_floating(options_.dtype.value_or(working_)) ? sums : round(sums);
}

}  // namespace isobit::image
