// `top_k` and `median`, which read their rows a few times and sort little or nothing. Both work on unsigned keys.
#include <bit>
#include <cmath>

#include <isobit/isobit.hpp>

#include "kernels/order/count.hpp"
#include "kernels/order/sort.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/rules/operation.hpp"

namespace isobit {
namespace {

/// The bits of a float32 or float64, so that they ascend with it.
constexpr ops::Row float_key_function("order_key", [](const kernels::FunctionCall& call) {
  const ir::Value x = call.operands[0].real;
  const ir::Type type = ir::unsigned_type(x.type());
  const ir::Value negative = bitcast(bitcast(x, ir::signed_type(type)) >> (ir::bit_width(type) - 1), type);
  return math::Element{call.result, bitcast(x, type) ^ (negative | (ir::bit_mask(type) / 2 + 1))};
});

Array greatest_key(const Array& keys) { return full({}, iinfo(keys.dtype()).max, {keys.dtype(), keys.device()}); }

/// Keys that ascend as `x` does, or descends. NaN has the greatest either way.
Array keys_of(const Array& x, bool descending) {
  const DType dtype = itemsize(x.dtype()) == 8 ? uint64 : uint32;
  if (is_floating(x.dtype())) {
    const Array wide = ops::widened(x);
    const Array keys = ops::apply_exactly(float_key_function, dtype, x.shape(), {ref_of(descending ? -wide : wide)});
    return where(isnan(wide), greatest_key(keys), keys);
  }
  const Array keys = astype(x, dtype);
  const Array ascending = is_signed_integer(x.dtype()) ? keys ^ (std::uint64_t{1} << (8 * itemsize(dtype) - 1)) : keys;
  return descending ? ~ascending : ascending;
}

/// For each row of a matrix, the positions of its `k` least keys, in order. Of equal ones the earliest comes first.
Array least_positions(const Array& keys, std::int64_t k) {
  const kernels::SortRows rows{keys.shape(0), keys.shape(1)};
  const kernels::Machine& machine = ops::machine_of(keys);
  const bool suits_groups = rows.length >= 16 * k && rows.length > 16 && keys.size() > 1 << 13;
  if (suits_ranking(machine, rows) && !(suits_groups && machine.is_host()))
    return ops::call(rank_rows(machine, rows, k), {keys})[0];
  if (!suits_groups) return argsort(keys).at(slice(), slice(0, k));
  // They lie in the `k` groups of neighbours whose own least keys come first.
  const auto width =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::sqrt(2 * rows.length / k))));
  const std::int64_t count = ceil_div(rows.length, width);
  const Array padded =
      pad(keys, {{0, 0}, {0, count * width - rows.length}}, {.constant_values = iinfo(keys.dtype()).max});
  const Array groups = reshape(padded, {rows.rows, count, width});
  const Array best = least_positions(min(groups, {.axis = 2}), k);
  const auto picked = [](const Array& x, const Array& places) {
    return ops::gather(x, {places}, {{.axis = 0}, {.index = 0}});
  };
  const Array chosen = k == 1 ? best : picked(best, least_positions(best, k));
  const Array candidates = ops::gather(groups, {broadcast_to(expand_dims(chosen, 2), {rows.rows, k, width})},
                                       {{.axis = 0}, {.index = 0}, {.axis = 2}});
  const Array found = least_positions(reshape(candidates, {rows.rows, k * width}), k);
  return picked(chosen, floor_divide(found, width)) * width + found % width;
}

/// Along the last axis.
struct TopPositions {
  static constexpr std::string_view name = "top_k";
  std::int64_t k;
  bool largest;

  Array lower(const Array& x) const {
    Shape shape = x.shape();
    shape.back() = k;
    if (element_count(shape) == 0) return zeros(shape, {int64, x.device()});
    // The two zeros tie.
    const Array keys = keys_of(is_floating(x.dtype()) ? where(x == 0, 0, x) : x, largest);
    return copy(reshape(least_positions(reshape(keys, {-1, x.shape(-1)}), k), shape));
  }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

/// Whether each element comes no later in its row's order than the one of that rank, or ties with it. That one's key is
/// found digit by digit, each from a histogram of the keys that start as it does.
struct UpToRank {
  static constexpr std::string_view name = "median";
  std::int64_t rank;

  Array lower(const Array& x) const {
    const kernels::Machine& machine = ops::machine_of(x);
    const Array keys = keys_of(x, false);
    const std::int64_t length = x.shape(1);
    const int most_bits = length >= 1 << 15 && kernels::most_local_bins(machine) >= 2048 ? 11 : 8;
    Array prefix = zeros({x.shape(0), 1}, {keys.dtype(), x.device()});
    Array left = full({x.shape(0), 1}, rank, {int32, x.device()});
    for (int shift = 8 * static_cast<int>(itemsize(keys.dtype())); shift > 0;) {
      const int bits = std::min(most_bits, shift);
      const std::int64_t bins = 1 << bits;
      shift -= bits;
      prefix = prefix << bits;
      const Array digits = astype(minimum((keys >> shift) ^ prefix, bins), int32);
      kernels::Routine routine("digit_counts", x.size());
      count_bins(routine, machine, {x.shape(0), length, counting_span(machine, length, bins), bins},
                 {[](kernels::Scope&, const math::Element& digit) { return digit.real; }});
      const Array counts = sum(ops::call(std::move(routine), {digits})[0], {.axis = 1, .dtype = int32});
      const Array is_before = cumulative_sum(counts, {.axis = 1, .dtype = int32}) <= left;
      prefix = prefix + sum(is_before, {1, true, keys.dtype()});
      left = left - sum(where(is_before, counts, 0), {1, true, int32});
    }
    return keys <= prefix;
  }
  Array batch(const ops::Batched& b) const {
    const Array all = b[0];
    return reshape(ops::perform(*this, reshape(all, {-1, all.shape(2)})), all.shape());
  }
};

/// The two middle elements of each row, which are one if its length is odd, and a third that is NaN if any is.
std::array<Array, 3> middle_of(const Array& given) {
  const std::int64_t count = given.shape(1);
  // Of elements that tie, only a sort gives the gradient to one.
  if (ops::Tape::carries_gradient(given) || count < 1024 || count > 1 << 30 || given.size() == 0) {
    const Array rows = sort(given);
    return {rows.at(slice(), (count - 1) / 2), rows.at(slice(), count / 2), rows.at(slice(), -1)};
  }
  const Array rows = given.dtype() == bool_ ? astype(given, uint8) : given;
  const bool is_real = is_floating(rows.dtype());
  const Array is_low = ops::perform(UpToRank{(count - 1) / 2}, rows);
  const Array low =
      max(where(is_low, rows, is_real ? Scalar(-HUGE_VAL) : Scalar(iinfo(rows.dtype()).min)), {.axis = 1});
  const Array next =
      min(where(is_low, is_real ? Scalar(HUGE_VAL) : Scalar(iinfo(rows.dtype()).max), rows), {.axis = 1});
  return {low, where(sum(is_low, {.axis = 1, .dtype = int32}) > count / 2, low, next), next};
}

}  // namespace

TopKResult top_k(const Array& x, std::int64_t k, const TopKOptions& options) {
  const int axis = normalize_axis("top_k", options.axis, x.shape().size());
  if (k < 0 || k > x.shape(axis))
    fail<ValueError>("top_k: k is {}, and axis {} of {} has {} elements", k, axis, describe(x.shape()), x.shape(axis));
  ops::check_ordered("top_k", x.dtype());
  const Array indices = moveaxis(ops::perform(TopPositions{k, options.largest}, moveaxis(x, axis, -1)), -1, axis);
  return {take_along_axis(x, indices, {axis}), indices};
}

Array median(const Array& x, const ReduceOptions& options) {
  ops::check_ordered("median", x.dtype());
  const AxisSet reduced = ops::axis_set(ops::listed_axes("median", options.axis, x.shape().size()));
  std::vector<int> kept;
  std::vector<int> last;
  Shape shape;
  std::int64_t count = 1;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const bool goes = contains(reduced, axis);
    (goes ? last : kept).push_back(axis);
    if (goes) count *= x.shape(axis);
    if (!goes || options.keepdims) shape.push_back(goes ? 1 : x.shape(axis));
  }
  const DType dtype = ops::statistics_type(x.dtype());
  ops::converted_for("median", x, dtype);
  if (count == 0) return full(shape, std::numeric_limits<float>::quiet_NaN(), {dtype, x.device()});
  kept.insert(kept.end(), last.begin(), last.end());
  const auto [first, second, last_or_nan] = middle_of(reshape(permute_dims(x, kept), {element_count(shape), count}));
  if (is_wide_integer(x.dtype())) return reshape(mean(stack({first, second}), {.axis = 0}), shape);
  const DType wide = is_half(dtype) ? float32 : dtype;
  const Array low = astype(first, wide);
  const Array high = astype(second, wide);
  const Array middle = where(isinf(low + high), low * 0.5 + high * 0.5, (low + high) * 0.5);
  return reshape(astype(where(isnan(last_or_nan), astype(last_or_nan, wide), middle), dtype), shape);
}

}  // namespace isobit
