#include "algebra/blocked.hpp"

#include <list>

#include "kernels/factoring/elimination.hpp"
#include "kernels/factoring/factoring.hpp"

namespace isobit::algebra {
namespace {

constexpr std::int64_t panel_width = 32;

kernels::Panels panels_of(const Array& x, std::int64_t lanes_otherwise) {
  const std::int64_t batch = element_count(batch_of(x));
  return {x.dtype(), batch, x.shape(-2), x.shape(-1), x.shape(-2) <= panel_width && batch >= lanes_otherwise};
}

/// A stack of matrices as the kernels take it, with one axis for the batch.
Array laid_out(const Array& x, const kernels::Panels& panels) {
  const Array flat = ops::reshaped(x, {panels.batch, x.shape(-2), x.shape(-1)});
  return panels.interleaved ? moveaxis(flat, 0, -1) : flat;
}

Array restored(const Array& x, const kernels::Panels& panels, const Shape& batch) {
  const Array flat = panels.interleaved ? moveaxis(x, -1, 0) : x;
  return ops::reshaped(flat, extended(batch, Shape(flat.shape().begin() + 1, flat.shape().end())));
}

PackedLu factor_panel(const Array& x, bool pivots) {
  const kernels::Panels panels =
      panels_of(x, (ops::machine_of(x).is_host() ? 1 : 32) * std::max<std::int64_t>(x.shape(-2), 8));
  const Array columns = laid_out(matrix_transpose(x), panels);
  kernels::Routine routine =
      pivots ? kernels::lu_panel(ops::machine_of(x), panels) : kernels::cholesky_panel(ops::machine_of(x), panels);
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
  const Array given = laid_out(sides, panels);
  kernels::Routine routine = kernels::substitute(panels, unit_diagonal);
  routine.outputs = {{sides.dtype(), given.shape(), false, 1}};
  return restored(ops::call(std::move(routine), {laid_out(triangle, panels), given})[0], panels, batch_of(sides));
}

/// The matrices of `x` in one axis, with their rows as long as the passes want.
Array pitched(const Array& x, const kernels::Matrices& matrices) {
  const Array stack = ops::reshaped(x, {matrices.batch, x.shape(-2), x.shape(-1)});
  return matrices.pitch == x.shape(-1) ? stack : pad(stack, {{0, 0}, {0, 0}, {0, matrices.pitch - x.shape(-1)}});
}

/// The reverse, for a result of the shape of `like`.
Array unpitched(const Array& x, const Array& like) {
  return ops::reshaped(x, extended(batch_of(like), {x.shape(1), x.shape(2)})).at(ellipsis, slice(0, like.shape(-1)));
}

kernels::Matrices row_major(const Array& x) {
  return {x.dtype(), element_count(batch_of(x)), x.shape(-2), x.shape(-1), kernels::pitch_for(x.shape(-1))};
}

kernels::Matrices column_major(const Array& x) {
  kernels::Matrices matrices = row_major(x);
  matrices.pitch = matrices.rows < 64 ? matrices.rows : ceil_div(matrices.rows, 4) * 4;
  return matrices;
}

/// The host reads transposed or reversed triangles where they lie, since a copy would take as long as the solve. But
/// slices of a larger stack are copied, or a loop over them would list the passes anew for each offset.
ops::Strided for_substitution(const Array& triangles) {
  const std::int64_t size = triangles.shape(-1);
  if (ops::machine_of(triangles).is_host()) {
    ops::Strided seen = ops::strided(reshape(triangles, {-1, size, size}));
    if (seen.base.size() < 2 * triangles.size()) return seen;
  }
  return {triangles, 0, {size * size, size, 1}};
}

/// Calls the passes that `list` gives, which depend on the device, the name, `matrices`, `variant` and `place` alone.
Arrays in_passes(std::string_view name, const kernels::Matrices& matrices, std::int64_t variant, const Arrays& inputs,
                 const std::function<kernels::Passes(const kernels::Machine&)>& list,
                 const kernels::Placement& place = {}) {
  constexpr std::size_t most_kept = 16;
  using Key = std::tuple<const backend::Device*, std::string_view, kernels::Matrices, std::int64_t, kernels::Placement>;
  thread_local std::list<std::pair<Key, std::shared_ptr<const kernels::Passes>>> latest;
  const Key key{node_of(inputs[0]).device, name, matrices, variant, place};
  if (const auto known = std::ranges::find(latest, key, &decltype(latest)::value_type::first); known != latest.end()) {
    latest.splice(latest.begin(), latest, known);
  } else {
    latest.emplace_front(key, std::make_shared<kernels::Passes>(list(ops::machine_of(inputs[0]))));
    if (latest.size() > most_kept) latest.pop_back();
  }
  kernels::Routine routine(name, 0);
  routine.depends_on(matrices.rows, matrices.columns, variant, place);
  routine.passes = latest.front().second;
  for (const kernels::Passes::Kernel& kernel : routine.passes->kernels) routine.depends_on(kernel.key);
  routine.outputs = routine.passes->outputs;
  return ops::call(std::move(routine), inputs);
}

}  // namespace

Array reordered(const Array& x, const Array& order) {
  ops::AxisMaps maps = ops::identity_maps(x.shape().size());
  maps[maps.size() - 2] = {.index = 0};
  return ops::gather(x, {ops::broadcast_to("lu", order.at(ellipsis, newaxis), x.shape())}, maps);
}

Array order_after(const Array& pivots, const Shape& shape) {
  kernels::Routine follow = kernels::follow_pivots(pivots.shape(0), shape.back(), pivots.shape(1));
  follow.outputs = {{int32, shape}};
  return ops::call(std::move(follow), {pivots})[0];
}

PackedLu blocked_lu(const Array& x) {
  if (x.shape(-1) <= panel_width) return factor_panel(x, true);
  const kernels::Matrices matrices = row_major(x);
  const Arrays results = in_passes("lu", matrices, 0, {pitched(x, matrices)},
                                   [&](const auto& machine) { return lu_passes(machine, matrices); });
  return {unpitched(results[0], x), order_after(results[1], extended(batch_of(x), {x.shape(-2)}))};
}

Array blocked_cholesky(const Array& x) {
  if (x.shape(-1) <= panel_width) return tril(factor_panel(x, false).factors);
  const kernels::Matrices matrices = column_major(x);
  const Arrays results = in_passes("cholesky", matrices, 0, {pitched(matrix_transpose(x), matrices)},
                                   [&](const auto& machine) { return cholesky_passes(machine, matrices); });
  return matrix_transpose(unpitched(results[1], x));
}

Array blocked_solve(const Array& triangle, const Array& sides, Triangle form) {
  if (!form.lower)
    return flip(blocked_solve(flip(triangle, {{-2, -1}}), flip(sides, {-2}), {true, form.unit_diagonal}), {-2});
  if (triangle.shape(-1) <= panel_width) return solve_panel(triangle, sides, form.unit_diagonal);
  const kernels::Matrices matrices = row_major(sides);
  const auto [base, offset, strides] = for_substitution(triangle);
  const kernels::Placement place{offset, strides[0], strides[1], strides[2]};
  const auto list = [&](const auto& machine) { return solve_passes(machine, place, matrices, form.unit_diagonal); };
  return unpitched(in_passes("solve_triangular", matrices, form.unit_diagonal ? 1 : 0, {base, pitched(sides, matrices)},
                             list, place)[0],
                   sides);
}

std::array<Array, 2> blocked_qr(const Array& x, std::int64_t kept) {
  const kernels::Matrices matrices = column_major(x);
  const Array columns = matrix_transpose(x);
  const Array identity = eye(kept, matrices.pitch, {.dtype = x.dtype(), .device = x.device()});
  const Arrays results =
      in_passes("qr", matrices, kept, {pitched(columns, matrices), with_batch(identity, {matrices.batch})},
                [&](const auto& machine) { return qr_passes(machine, matrices, kept); });
  return {matrix_transpose(unpitched(results[1], columns)), matrix_transpose(unpitched(results[0], columns))};
}

}  // namespace isobit::algebra
