// Adding by index, with no atomics: the values are sorted by their places, and each place's run is added up in order.
#include <isobit/isobit.hpp>

#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"
#include "ops/base/mixed.hpp"
#include "ops/base/selection.hpp"
#include "ops/rules/operation.hpp"
#include "ops/segments.hpp"

namespace isobit {
namespace {

/// The matrix `x`, with each row of `values` added to the row that `places` names. Those are in range.
Array summed_by_runs(const Array& x, const Array& places, const Array& values) {
  const Array order = argsort(places);
  const Array keys = ops::barrier(ops::slices_at(places, order));
  const Array is_new = keys != concat({keys.at(slice(0, 1)), keys.at(slice(0, -1))});
  const Array runs = ops::barrier(cumulative_sum(is_new, {.dtype = places.size() > INT32_MAX ? int64 : int32}));
  const Array sums =
      ops::fold_sorted("add_at", kernels::Reduction::sum, {values, order}, runs, std::min(places.size(), x.shape(0)));
  // All the members of a run write the same value.
  const Array updated = astype(astype(ops::slices_at(x, keys), values.dtype()) + ops::slices_at(sums, runs), x.dtype());
  return ops::scatter(x, ops::barrier(updated), {broadcast_to(expand_dims(keys, 1), values.shape())},
                      {{.index = 0}, {.axis = 1}}, false);
}

struct AddRows {
  static constexpr std::string_view name = "add_at";

  static Array lower(const Array& x, const Array& places, const Array& values) {
    // The host keeps a sum for each place, unless few of them are named.
    if (x.size() <= 4 * values.size() + 4096) {
      if (const std::optional<Array> sums = ops::fold_on_host(kernels::Reduction::sum, values, places, x.shape(0)))
        return astype(astype(x, values.dtype()) + *sums, x.dtype());
    }
    return summed_by_runs(x, places, values);
  }
  static Array vjp(const ops::Vjp& p) { return p.input == 0 ? p.g : take(p.g, p[1], {0}); }
  Array batch(const ops::Batched& b) const {
    const Array tables = b[0];
    const Array firsts =
        astype(ops::positions({b.size, 1}, *node_of(tables).device), tables.size() > INT32_MAX ? int64 : int32) *
        tables.shape(1);
    const Shape rows{-1, tables.shape(2)};
    return reshape(ops::perform(*this, reshape(tables, rows), reshape(b[1] + firsts, {-1}), reshape(b[2], rows)),
                   tables.shape());
  }
};

/// `values` in the type that they are added to `x` in, which rounds neither.
Array as_terms(std::string_view function, const Array& x, const Operand& values) {
  const Array* array = Access::array(values);
  const DType given = array != nullptr ? array->dtype() : Access::scalar(values).dtype();
  if (!is_floating(x.dtype())) {
    if (is_floating(given))
      fail<TypeError>("{}: {} values cannot be added to {}; convert with astype", function, name(given),
                      name(x.dtype()));
    return ops::assignable(function, x, values);
  }
  const Array wide = ops::widened(x);
  if (array == nullptr || is_complex(given) != is_complex(x.dtype())) return ops::assignable(function, wide, values);
  const DType common = promote(function, wide.dtype(), given);
  ops::check_same_device(function, node_of(x), node_of(*array));
  return ops::converted_for(function, *array, ops::holding_type(common, common, given));
}

/// `places` has the row-major positions in `x` of the rows, each of which has the shape `row`.
Array with_added(std::string_view function, const Array& x, const Array& places, Extents row, const Operand& values) {
  if (x.dtype() == bool_) fail<TypeError>("{}: it adds numbers, not bool; convert with astype", function);
  Shape shape = places.shape();
  shape.insert(shape.end(), row.begin(), row.end());
  const Array spread = ops::broadcast_to(function, as_terms(function, x, values), shape);
  if (spread.size() == 0) return x;
  const std::int64_t width = element_count(row);
  return reshape(ops::perform(AddRows(), reshape(x, {-1, width}), reshape(places, {-1}), reshape(spread, {-1, width})),
                 x.shape());
}

Array places_along(std::string_view function, const Array& x, const Array& indices, int axis) {
  return ops::taken_along(function, ops::positions(x.shape(), *node_of(x).device), indices, axis);
}

}  // namespace

Array scatter(const Array& x, const Array& indices, const Operand& values, const ScatterOptions& options) {
  const Array places = places_along("scatter", x, indices, options.axis);
  const Array spread = ops::broadcast_to("scatter", ops::assignable("scatter", x, values), places.shape());
  return reshape(ops::with_written(reshape(x, {x.size()}), places, spread), x.shape());
}

Array scatter_add(const Array& x, const Array& indices, const Operand& values, const ScatterOptions& options) {
  return with_added("scatter_add", x, places_along("scatter_add", x, indices, options.axis), {}, values);
}

Array add_at(const Array& x, const std::vector<Index>& indices, const Operand& values) {
  const Array* only = indices.size() == 1 ? std::get_if<Array>(&Access::value(indices[0])) : nullptr;
  // Whole rows need only one place each.
  const std::size_t indexed = only != nullptr && only->dtype() != bool_ ? std::min(1, x.ndim()) : x.ndim();
  const Extents shape = x.shape();
  const Array all = ops::positions(Shape(shape.begin(), shape.begin() + indexed), *node_of(x).device);
  return with_added("add_at", x, all.at(indices), shape.subspan(indexed), values);
}

}  // namespace isobit
