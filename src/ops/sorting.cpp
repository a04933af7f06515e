#include <isobit/isobit.hpp>

#include "kernels/order/sort.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"
#include "ops/scan.hpp"

namespace isobit {
namespace {

/// Shorter rows would leave most of a radix sort's tile empty.
constexpr std::int64_t shortest_radix_row = 512;

/// Runs a pass that moves `arrays`, and may read one more.
std::vector<Array> moved(kernels::Routine routine, std::vector<Array> arrays, const std::optional<Array>& more = {}) {
  const auto count = std::ssize(arrays);
  for (const Array& array : arrays) routine.outputs.push_back({array.dtype(), array.shape()});
  if (more) arrays.push_back(*more);
  const std::vector<Array> results = ops::call(std::move(routine), arrays);
  return {results.end() - count, results.end()};
}

std::vector<Array> radix_sorted(std::vector<Array> arrays, const kernels::SortRows& rows, const kernels::Order& order) {
  const int bytes = static_cast<int>(itemsize(order.dtype));
  std::optional<Array> starts;
  if (spans_tiles(rows, order)) {
    const DType dtype = rows.length <= INT32_MAX ? int32 : int64;
    const Array counts = ops::call(count_digits(ops::machine_of(arrays[0]), rows, order), {arrays[0]})[0];
    starts = cumulative_sum(reshape(sum(counts, {.axis = 1, .dtype = dtype}), {rows.rows, bytes, -1}),
                            {.axis = 2, .dtype = dtype, .exclusive = true});
  }
  for (int byte = 0; byte < bytes; ++byte) arrays = moved(place_by_digit(rows, order, byte), arrays, starts);
  return arrays;
}

/// Sorts along the last axis, and gives the values or their positions.
Array sorted_rows(const Array& x, bool descending, bool positions) {
  if (x.size() == 0 || x.shape(-1) == 1) return positions ? zeros_like(x, {int64}) : x;
  backend::Device& device = *node_of(x).device;
  const kernels::SortRows rows{x.size() / x.shape(-1), x.shape(-1)};
  if (device.traits().sorts) {
    const backend::SortRequest request{x.dtype(), descending, positions, rows.rows, rows.length};
    kernels::Routine routine("sort", 0);
    routine.outputs = {{positions ? int64 : x.dtype(), x.shape()}};
    routine.native = [&device, request](std::span<void* const> blocks) { device.sort(request, blocks[0], blocks[1]); };
    return ops::call(std::move(routine), {x})[0];
  }

  const kernels::Order order{x.dtype(), descending, positions};
  std::vector<Array> arrays{x};
  if (positions) arrays.push_back(copy(broadcast_to(ops::positions({rows.length}, device), x.shape())));
  if (device.traits().machine.has_warps() && rows.length >= shortest_radix_row) {
    arrays = radix_sorted(arrays, rows, order);
  } else {
    for (std::int64_t run = 1; run < rows.length; run *= 2) arrays = moved(merge_runs(rows, order, run), arrays);
  }
  return positions ? astype(arrays[1], int64) : arrays[0];
}

struct Sort {
  std::string_view name;
  int axis;
  bool descending;
  bool positions;

  Array lower(const Array& x) const {
    return moveaxis(sorted_rows(moveaxis(x, axis, -1), descending, positions), -1, axis);
  }
  Array vjp(const ops::Vjp& p) const {
    return take_along_axis(p.g, argsort(argsort(p.x(), {axis, descending}), {axis}), {axis});
  }
  Array batch(const ops::Batched& b) const { return ops::perform(Sort{name, axis + 1, descending, positions}, b[0]); }
};

Array sorted_along(std::string_view function, const Array& x, const SortOptions& options, bool positions) {
  ops::check_ordered(function, x.dtype());
  const int axis = normalize_axis(function, options.axis, x.shape().size());
  return ops::perform(Sort{function, axis, options.descending, positions}, x);
}

/// Both inputs have one type. Under `vmap` the line may have leading axes, with which the values then begin too.
struct SearchSorted {
  static constexpr std::string_view name = "searchsorted";
  Side side;

  Array lower(const Array& line, const Array& wanted) const {
    if (wanted.size() == 0) return zeros_like(wanted, {int64});
    const std::int64_t length = line.shape(-1);
    const bool after = side == Side::right;
    return ops::call(kernels::search_sorted(line.size() / length, length, wanted.shape(), line.dtype(), after),
                     {line, wanted})[0];
  }
  Array batch(const ops::Batched& b) const {
    return ops::perform(*this, b.has_axis[0] || b.inputs[0].ndim() > 1 ? b[0] : b.inputs[0], b[1]);
  }
};

Array places_in(const Array& line, const Array& wanted, Side side) {
  if (line.size() == 0 || wanted.size() == 0) return zeros_like(wanted, {int64});
  return ops::perform(SearchSorted{side}, line, wanted);
}

/// `values` in the type of `line`, so that none of that type lies between the two. NaN becomes the greatest.
Array next_to(const Array& line, const Operand& values) {
  const DType dtype = line.dtype();
  if (const Array* array = Access::array(values)) {
    const Array near = ops::saturated(*array, dtype);
    return is_floating(dtype) ? near : where(isnan(*array), iinfo(dtype).max, near);
  }
  if (is_floating(dtype)) return ops::assignable("searchsorted", line, values);
  const Bracket around = bracket(Access::scalar(values), dtype);
  return ops::assignable("searchsorted", line, around.below.value_or(around.above.value_or(iinfo(dtype).max)));
}

}  // namespace

Array sort(const Array& x, const SortOptions& options) { return sorted_along("sort", x, options, false); }

Array argsort(const Array& x, const SortOptions& options) { return sorted_along("argsort", x, options, true); }

Array searchsorted(const Array& sorted, const Operand& values, const SearchsortedOptions& options) {
  constexpr std::string_view function = "searchsorted";
  if (sorted.ndim() != 1)
    fail<ValueError>("{}: it searches a vector, not the shape {}", function, describe(sorted.shape()));
  if (options.sorter && options.sorter->shape() != sorted.shape())
    fail<ValueError>("{}: the sorter has the shape {}, not {}", function, describe(options.sorter->shape()),
                     describe(sorted.shape()));
  const Array* array = Access::array(values);
  const DType given = array != nullptr ? array->dtype() : Access::scalar(values).dtype();
  for (const DType dtype : {sorted.dtype(), given}) ops::check_ordered(function, dtype);
  const Array ordered = options.sorter ? take(sorted, *options.sorter) : sorted;
  if (array == nullptr ? ops::takes_as_own(ordered.dtype(), Access::scalar(values)) : given == ordered.dtype())
    return places_in(ordered, ops::assignable(function, ordered, values), options.side);
  if (array != nullptr) {
    ops::check_same_device(function, node_of(sorted), node_of(*array));
    const auto [low, high] = std::minmax({ordered.dtype(), given});
    const DType common = is_signed_integer(low) && high == uint64 ? low : promote(function, low, high);
    if (is_floating(common) ? holds(common, low) : common != low)
      return places_in(astype(ordered, common), astype(*array, common), options.side);
  }
  // No type holds both. A value goes on the one side or the other of its neighbour in the vector's type.
  const Array line = ordered.dtype() == bool_ ? astype(ordered, uint8) : ordered;
  const Array near = next_to(line, values);
  const Array is_after = options.side == Side::left ? !((near >= values) | isnan(near)) : !(near > values);
  return where(is_after, places_in(line, near, Side::right), places_in(line, near, Side::left));
}

std::vector<Array> nonzero(const Array& x) {
  if (x.ndim() == 0) fail<ValueError>("nonzero: an array of no axes has no coordinates; reshape it to a vector");
  const Array flat = ops::true_positions(astype(x, bool_));
  if (x.ndim() == 1 || flat.size() == 0) return std::vector(x.shape().size(), astype(flat, int64));
  std::vector<Array> coordinates;
  for (const std::int64_t stride : packed_strides(x.shape()))
    coordinates.push_back(astype(floor_divide(flat, stride) % x.shape()[coordinates.size()], int64));
  return coordinates;
}

}  // namespace isobit
