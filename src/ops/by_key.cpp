// The public reductions and scans by key, with their rules.
#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "ops/rules/operation.hpp"
#include "ops/scan.hpp"
#include "ops/segments.hpp"

namespace isobit {
namespace {

using kernels::Reduction;

/// In a type that lanes can combine.
Array foldable(const Array& x) { return x.dtype() == bool_ ? astype(x, uint8) : ops::widened(x); }

struct ReduceByKey {
  std::string_view name;
  Reduction reduction;
  std::int64_t count;
  bool is_sorted;

  Array keys_of(const Array& ids) const { return ops::checked(name, ids, count, true); }

  Array lower(const Array& values, const Array& ids) const {
    if (is_sorted) return ops::fold_sorted(name, reduction, {values}, ids, count);
    const Array keys = keys_of(ids);
    if (std::optional<Array> found = ops::fold_on_host(reduction, values, keys, count)) return *std::move(found);
    const Array order = argsort(keys);
    return ops::fold_sorted(name, reduction, {values, order}, ops::barrier(ops::slices_at(keys, order)), count);
  }

  Array vjp(const ops::Vjp& p) const {
    const Array keys = keys_of(p[1]);
    if (reduction == Reduction::sum) return ops::slices_at(p.g, keys);
    if (reduction == Reduction::prod) ops::refuse_gradient(name);
    const Array wins = (p[0] == ops::slices_at(p.y, keys)) | isnan(p[0]);
    const Array winners =
        ops::perform(ReduceByKey{name, Reduction::sum, count, is_sorted}, astype(wins, p.y.dtype()), keys);
    return where(wins, ops::slices_at(p.g / maximum(winners, 1), keys), 0);
  }

  Array batch(const ops::Batched& b) const {
    if (!b.has_axis[1]) return moveaxis(ops::perform(*this, moveaxis(b[0], 0, -1), b.inputs[1]), -1, 0);
    const std::int64_t all = b.size * count;
    const Array firsts =
        astype(ops::positions({b.size, 1}, *node_of(b[1]).device), all > INT32_MAX ? int64 : int32) * count;
    Shape shape = b[0].shape();
    Shape merged(shape.begin() + 1, shape.end());
    merged[0] *= b.size;
    shape[1] = count;
    if (b.size == 0) return zeros(shape, {b[0].dtype(), b[0].device()});
    return reshape(ops::perform(ReduceByKey{name, reduction, all, is_sorted}, reshape(b[0], merged),
                                reshape(keys_of(b[1]) + firsts, {-1})),
                   shape);
  }
};

Array reduced_by_key(std::string_view function, Reduction reduction, const Array& data, const Array& ids,
                     const SegmentOptions& options) {
  ops::check_same_device(function, node_of(data), node_of(ids));
  if (!is_integer(ids.dtype())) fail<TypeError>("{}: the ids must be integers, not {}", function, name(ids.dtype()));
  if (data.ndim() == 0 || ids.shape() != Shape{data.shape(0)})
    fail<ValueError>("{}: there must be one id for each slice along the first axis, but the shapes are {} and {}",
                     function, describe(data.shape()), describe(ids.shape()));
  const bool orders = reduction > Reduction::prod;
  if (orders) ops::check_ordered(function, data.dtype());
  const DType dtype = orders ? data.dtype() : ops::total_type(data.dtype());
  Shape shape = data.shape();
  shape[0] = options.num_segments ? *options.num_segments
             : ids.size() == 0    ? 0
                                  : std::llround(std::clamp(max(ids).item<double>(), 0.0, 0x1p62)) + 1;
  check_shape(function, shape);
  if (shape[0] == 0 && ids.size() != 0) fail<IndexError>("{}: there are ids, but no segments", function);
  if (data.size() == 0) return full(shape, ops::of_no_elements(reduction, dtype), {dtype, data.device()});
  const Array totals = ops::perform(ReduceByKey{function, reduction, shape[0], options.indices_are_sorted},
                                    foldable(astype(data, dtype)), ids);
  // The identity of a sum is -0, but the sum of no elements is +0.
  return astype(reduction == Reduction::sum ? totals + 0 : totals, dtype);
}

/// Of vectors. The first element restarts.
struct ScanByKey {
  static constexpr std::string_view name = "a scan by key";
  Reduction reduction;
  std::int64_t longest;
  bool is_exclusive;

  Array lower(const Array& x, const Array& restarts) const {
    return ops::scan_segments(reduction, x, restarts, longest, is_exclusive);
  }

  Array vjp(const ops::Vjp& p) const {
    const Array ends = roll(p[1], -1);
    if (reduction == Reduction::sum) return flip(ops::perform(*this, flip(p.g), flip(ends)));
    if (reduction == Reduction::prod) ops::refuse_gradient("cumulative_prod by key");
    const Array& x = p[0];
    const Array leads = (x == ops::perform(ScanByKey{reduction, longest, false}, x, p[1])) | isnan(x);
    const Array leaders = cumulative_max(where(leads, ops::positions_along(x, 0, x.size()), 0));
    return segment_sum(is_exclusive ? where(ends, 0, roll(p.g, -1)) : p.g, leaders, {x.size(), true});
  }

  Array batch(const ops::Batched& b) const {
    if (b.size == 0) return b[0];
    return reshape(ops::perform(*this, reshape(b[0], {-1}), reshape(b[1], {-1})), b[0].shape());
  }
};

}  // namespace

Array ops::scanned_by_key(std::string_view function, Reduction reduction, const Array& x, const Array& keys, int axis,
                          bool is_exclusive) {
  check_same_device(function, node_of(x), node_of(keys));
  if (keys.shape() != x.shape() && keys.shape() != Shape{x.shape(axis)})
    fail<ValueError>("{}: the keys have the shape {}, but must have {} or ({},)", function, describe(keys.shape()),
                     describe(x.shape()), x.shape(axis));
  if (x.size() == 0) return x;
  const Array lines = moveaxis(foldable(x), axis, -1);
  const Array own = keys.ndim() == 1 ? keys : moveaxis(keys, axis, -1);
  const Array restarts = (own != roll(own, 1, {-1})) | (positions({x.shape(axis)}, *node_of(x).device) == 0);
  const Array flat = perform(ScanByKey{reduction, x.shape(axis), is_exclusive}, reshape(lines, {-1}),
                             reshape(isobit::broadcast_to(restarts, lines.shape()), {-1}));
  const bool may_be_empty = is_exclusive && reduction == Reduction::sum;
  return astype(moveaxis(reshape(may_be_empty ? flat + 0 : flat, lines.shape()), -1, axis), x.dtype());
}

Array segment_sum(const Array& data, const Array& segment_ids, const SegmentOptions& options) {
  return reduced_by_key("segment_sum", Reduction::sum, data, segment_ids, options);
}

Array segment_prod(const Array& data, const Array& segment_ids, const SegmentOptions& options) {
  return reduced_by_key("segment_prod", Reduction::prod, data, segment_ids, options);
}

Array segment_min(const Array& data, const Array& segment_ids, const SegmentOptions& options) {
  return reduced_by_key("segment_min", Reduction::min, data, segment_ids, options);
}

Array segment_max(const Array& data, const Array& segment_ids, const SegmentOptions& options) {
  return reduced_by_key("segment_max", Reduction::max, data, segment_ids, options);
}

}  // namespace isobit
