// Each pass has the shapes of the one before, and reads by computed positions, so that all passes share their kernels.
#include <isobit/folds.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/reduction.hpp>
#include <isobit/scan.hpp>
#include <isobit/sorting.hpp>

#include "ops/base/common.hpp"

namespace isobit {
namespace {

void check_has_slices(std::string_view function, const Array& x) {
  if (x.ndim() == 0) fail<ValueError>("{}: it works along the first axis, but the array has none", function);
}

void check_slice_numbers(std::string_view function, const Array& numbers, std::int64_t count) {
  if (!is_integer(numbers.dtype()))
    fail<TypeError>("{}: positions are integers, not {}", function, name(numbers.dtype()));
  if (numbers.shape() != Shape{count})
    fail<ValueError>("{}: the positions have the shape {}, but must be ({},)", function, describe(numbers.shape()),
                     count);
}

/// A vector, shaped to broadcast along the first axis of `x`.
Array for_each_slice(const Array& vector, const Array& x) {
  Shape shape(x.ndim(), 1);
  shape[0] = vector.size();
  return reshape(vector, shape);
}

/// For each slice, those from `firsts` up to it combined. No run is longer than `longest`.
Array folded_runs(Array x, const Array& firsts, std::int64_t longest, const Combine& combine) {
  const Array own = arange(x.shape(0), {int64, x.device()});
  for (std::int64_t reach = 1; reach < longest; reach *= 2) {
    const Array before = take(x, maximum(own - reach, 0), {0});
    x = ops::barrier(where(for_each_slice(own - reach >= firsts, x), combine(before, x), x));
  }
  return x;
}

}  // namespace

Array fold(const Array& x, const Combine& combine) {
  check_has_slices("fold", x);
  if (x.shape(0) == 0) fail<ValueError>("fold: the shape {} has no slices to combine", describe(x.shape()));
  Array rest = x;
  std::optional<Array> tail;
  for (std::int64_t count = x.shape(0); count > 1; count /= 2) {
    if (count % 2 != 0) tail = ops::barrier(tail ? combine(rest.at(count - 1), *tail) : rest.at(count - 1));
    rest = ops::barrier(combine(rest.at(slice(0, count - 1, 2)), rest.at(slice(1, count, 2))));
  }
  return tail ? combine(rest.at(0), *tail) : rest.at(0);
}

Array cumulative_fold(const Array& x, const Combine& combine) {
  check_has_slices("cumulative_fold", x);
  return folded_runs(x, zeros({}, {int64, x.device()}), x.shape(0), combine);
}

Array fold_ranges(const Array& x, const Array& starts, const Array& stops, const Combine& combine) {
  check_has_slices("fold_ranges", x);
  check_slice_numbers("fold_ranges", starts, starts.size());
  check_slice_numbers("fold_ranges", stops, starts.size());
  const std::int64_t count = x.shape(0);
  const Array firsts = astype(ops::checked("fold_ranges", starts, count, true), int64);
  Array total = take(x, firsts, {0});
  if (total.size() == 0) return total;
  // After its first slice, a range is a run of 2^k slices for each bit k that is set in the number of the others.
  const Array others = maximum(minimum(astype(stops, int64), count) - firsts - 1, 0);
  const auto most = max(others).item<std::int64_t>();
  const Array own = arange(count, {int64, x.device()});
  Array runs = x;
  for (std::int64_t length = 1; length <= most; length *= 2) {
    if (length > 1) runs = ops::barrier(combine(runs, take(runs, minimum(own + length / 2, count - 1), {0})));
    const Array next = take(runs, minimum(firsts + 1 + (others & (length - 1)), count - 1), {0});
    total = ops::barrier(where(for_each_slice((others & length) != 0, x), combine(total, next), total));
  }
  return total;
}

Array fold_at(const Array& x, const Array& places, const Array& values, const Combine& combine) {
  check_has_slices("fold_at", x);
  check_slice_numbers("fold_at", places, places.size());
  Shape shape = x.shape();
  shape[0] = places.size();
  const Array spread = ops::broadcast_to("fold_at", values, shape);
  if (spread.size() == 0) return x;
  const Array inside = ops::checked("fold_at", places, x.shape(0));
  const Array order = argsort(inside);
  const Array keys = take(inside, order);
  const Array runs = folded_runs(take(spread, order, {0}), searchsorted(keys, keys), places.size(), combine);
  const Array totals = take(runs, searchsorted(keys, keys, {Side::right}) - 1, {0});
  Array result = x;
  result.set({keys}, astype(combine(take(x, keys, {0}), totals), x.dtype()));
  return result;
}

}  // namespace isobit
