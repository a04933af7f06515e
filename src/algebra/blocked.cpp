#include "algebra/blocked.hpp"

#include <isobit/product.hpp>

#include "kernels/product/elimination.hpp"

namespace isobit::algebra {
namespace {

constexpr std::int64_t panel_width = 32;

/// Where to cut `extent`, which is above one panel.
std::int64_t half_of(std::int64_t extent) { return ceil_div(extent, 2 * panel_width) * panel_width; }

Array part(const Array& x, Slice rows, Slice columns) { return x.at(ellipsis, rows, columns); }

kernels::Panels panels_of(const Array& x, std::int64_t lanes_otherwise) {
  const std::int64_t batch = element_count(batch_of(x));
  return {x.dtype(), batch, x.shape(-2), x.shape(-1), x.shape(-2) <= panel_width && batch >= lanes_otherwise};
}

/// A stack with `rank` axes of its own as the kernels take it, with one axis for the batch.
Array laid_out(const Array& x, const kernels::Panels& panels, int rank) {
  const Array flat = ops::reshaped(x, extended({panels.batch}, Shape(x.shape().end() - rank, x.shape().end())));
  return panels.interleaved ? moveaxis(flat, 0, -1) : flat;
}

Array restored(const Array& x, const kernels::Panels& panels, const Shape& batch) {
  const Array flat = panels.interleaved ? moveaxis(x, -1, 0) : x;
  return ops::reshaped(flat, extended(batch, Shape(flat.shape().begin() + 1, flat.shape().end())));
}

PackedLu factor_panel(const Array& x, bool pivots) {
  const kernels::Panels panels =
      panels_of(x, (ops::machine_of(x).is_host() ? 1 : 32) * std::max<std::int64_t>(x.shape(-2), 8));
  const Array columns = laid_out(matrix_transpose(x), panels, 2);
  kernels::Routine routine = (pivots ? kernels::lu_panel : kernels::cholesky_panel)(ops::machine_of(x), panels);
  routine.outputs = {{x.dtype(), columns.shape(), false, 0}};
  if (pivots)
    routine.outputs.push_back(
        {int32, panels.interleaved ? Shape{panels.rows, panels.batch} : Shape{panels.batch, panels.rows}});
  const std::vector<Array> results = ops::call(std::move(routine), {columns});
  return {matrix_transpose(restored(results[0], panels, batch_of(x))),
          pivots ? restored(results[1], panels, batch_of(x)) : Array()};
}

Array solve_panel(const Array& triangle, const Array& sides, bool unit_diagonal) {
  const kernels::Panels panels = panels_of(sides, sides.shape(-1) < 16 ? sides.shape(-1) + 1 : INT64_MAX);
  const Array given = laid_out(sides, panels, 2);
  kernels::Routine routine = kernels::substitute(panels, unit_diagonal);
  routine.outputs = {{sides.dtype(), given.shape(), false, 1}};
  return restored(ops::call(std::move(routine), {laid_out(triangle, panels, 2), given})[0], panels, batch_of(sides));
}

/// Stored, so that the levels above do not fuse into ever new kernels.
Array joined(const Array& first, const Array& second, int axis) {
  return ops::barrier(concat({first, second}, {axis}));
}

}  // namespace

Array reordered(const Array& x, const Array& order) {
  ops::AxisMaps maps = ops::identity_maps(x.shape().size());
  maps[maps.size() - 2] = {.index = 0};
  return ops::gather(x, {ops::broadcast_to("lu", order.at(ellipsis, newaxis), x.shape())}, maps);
}

PackedLu blocked_lu(const Array& x) {
  if (x.shape(-1) <= panel_width) return factor_panel(x, true);
  const std::int64_t cut = std::min(half_of(x.shape(-1)), x.shape(-2));
  const Slice before = slice(0, cut);
  const Slice after = slice(cut, none);
  const PackedLu left = blocked_lu(part(x, slice(), before));
  const Array corner = part(left.factors, before, slice());
  const Array right = reordered(part(x, slice(), after), left.order);
  const Array upper = blocked_solve(corner, part(right, before, slice()), {.lower = true, .unit_diagonal = true});
  const Array top = concat({corner, upper}, {-1});
  if (cut == x.shape(-2)) return {ops::barrier(top), left.order};

  const Array lower = part(left.factors, after, slice());
  const PackedLu rest = blocked_lu(part(right, after, slice()) - matmul(lower, upper));
  const Array later = reordered(left.order.at(ellipsis, after, newaxis), rest.order).at(ellipsis, 0);
  return {joined(top, concat({reordered(lower, rest.order), rest.factors}, {-1}), -2),
          joined(left.order.at(ellipsis, before), later, -1)};
}

Array blocked_cholesky(const Array& x) {
  const std::int64_t width = x.shape(-1);
  if (width <= panel_width) return factor_panel(x, false).factors;
  const std::int64_t cut = half_of(width);
  const Slice after = slice(cut, none);
  const Array left = blocked_cholesky(part(x, slice(), slice(0, cut)));
  const Array update = matmul(part(left, after, slice()), adjoint(part(left, slice(cut, width), slice())));
  const Array rest = blocked_cholesky(part(x, after, after) - update);
  const Array above = zeros(extended(batch_of(x), {cut, width - cut}), {x.dtype(), x.device()});
  return joined(left, concat({above, rest}, {-2}), -1);
}

Array blocked_solve(const Array& triangle, const Array& sides, Triangle form) {
  const std::int64_t size = triangle.shape(-1);
  if (size <= panel_width && form.lower) return solve_panel(triangle, sides, form.unit_diagonal);
  if (size <= panel_width)
    return flip(solve_panel(flip(triangle, {{-2, -1}}), flip(sides, {-2}), form.unit_diagonal), {-2});
  Slice first = slice(0, half_of(size));
  Slice second = slice(half_of(size), none);
  if (!form.lower) std::swap(first, second);
  const Array known = blocked_solve(part(triangle, first, first), part(sides, first, slice()), form);
  const Array rest = blocked_solve(part(triangle, second, second),
                                   part(sides, second, slice()) - matmul(part(triangle, second, first), known), form);
  return form.lower ? joined(known, rest, -2) : joined(rest, known, -2);
}

}  // namespace isobit::algebra
