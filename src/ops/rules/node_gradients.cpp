// The cotangents of each kind of node's inputs.
#include <algorithm>
#include <numeric>

#include <isobit/histogram.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/reduction.hpp>
#include <isobit/scan.hpp>

#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"
#include "ops/base/primitives.hpp"
#include "ops/base/scaling.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {
namespace {

using graph::Kind;
using graph::Node;
using kernels::Reduction;

Array vjp_of_function(const Node& node, const Vjp& p) {
  const Row& row = function_of(node);
  if (row.derivative == nullptr) refuse_gradient(row.name);
  if (!is_half(node.dtype) || row.typing == Typing::given) return row.derivative(p);
  // A rule's steps, and the result that they read, may leave a 16-bit type's range where the gradient does not.
  Arrays wide = p.inputs;
  Inputs inputs;
  for (Array& x : wide) inputs.push_back(ref_of(x = widened(x)));
  const Array y = row.original == nullptr ? apply_exactly(row, float32, node.shape, std::move(inputs)) : [&] {
    const Operand a(wide[0]);
    const Operand b(wide[1]);
    return apply(*row.original, {&a, &b});
  }();
  return row.derivative({wide, y, astype(p.g, float32), p.input});
}

/// What `axes` reads of `x`, as a gather does if there are indices and a view if there are none.
Array read_through(const Array& x, const Shape& shape, const Arrays& indices, const AxisMaps& axes) {
  return indices.empty() ? view(x, shape, axes) : gather(x, indices, axes);
}

/// Whether the node is a view that does not vary along the axes from `first` on.
bool is_constant_from(const Node& node, int first) {
  return node.kind() == Kind::view &&
         std::ranges::all_of(node.axes(), [&](const AxisMap& map) { return map.axis < first; });
}

/// Adds each cotangent at the place that its element was read from.
Array vjp_of_scattered(const Node& node, const Vjp& p) {
  const Array& x = p[0];
  const Arrays indices(p.inputs.begin() + 1, p.inputs.end());
  // Whole rows, as an embedding takes, need only one place each.
  const int lead = p.g.ndim() - (x.ndim() - 1);
  const auto is_kept = [&, axis = 0](const AxisMap& map) mutable {
    ++axis;
    return map.index < 0 && map.axis == lead + axis - 1 && map.start == 0 && map.step == 1 &&
           x.shape(axis) == p.g.shape(map.axis);
  };
  if (x.ndim() > 1 && lead >= 0 && node.axes()[0].index == 0 && is_constant_from(node_of(indices[0]), lead) &&
      std::all_of(node.axes().begin() + 1, node.axes().end(), is_kept)) {
    std::vector<Index> first(lead, slice());
    first.resize(p.g.ndim(), 0);
    return add_at(zeros_like(x), {indices[0].at(first)}, p.g);
  }
  const Array places = read_through(positions(x.shape(), *node.device), node.shape, indices, maps_of(node));
  return reshaped(add_at(zeros({x.size()}, {x.dtype(), x.device()}), {places}, p.g), x.shape());
}

Array vjp_of_view(const Node& node, const Vjp& p) {
  const Shape& shape = p[0].shape();
  AxisSet read = 0;
  for (const AxisMap& map : node.axes()) {
    if (map.axis == AxisMap::fixed) continue;
    if (contains(read, map.axis)) return vjp_of_scattered(node, p);
    read |= AxisSet{1} << map.axis;
  }
  std::vector<int> copies;
  for (int axis = 0; axis < p.g.ndim(); ++axis) {
    if (!contains(read, axis) && p.g.shape(axis) != 1) copies.push_back(axis);
  }
  const Array total = copies.empty() ? p.g : sum(p.g, {.axis = copies, .keepdims = true});
  // The cotangent in the input's order and direction, and its place there.
  Shape extents;
  AxisMaps back(node.shape.size());
  AxisMaps place = identity_maps(shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisMap& map = node.axes()[axis];
    extents.push_back(map.axis == AxisMap::fixed ? 1 : node.shape[map.axis]);
    const std::int64_t last = map.step < 0 ? extents.back() - 1 : 0;
    if (map.wraps) {
      back[map.axis] = {axis, shape[axis] - map.start, 1, true};
      continue;
    }
    if (map.axis != AxisMap::fixed) back[map.axis] = {axis, last, map.step < 0 ? -1 : 1};
    place[axis] = {axis, map.start + last * map.step, std::abs(map.step)};
  }
  const auto stays = [axis = 0](const AxisMap& map) mutable {
    return map.axis == axis++ && map.step == 1 && !map.wraps;
  };
  const Array piece = extents == total.shape() && std::ranges::all_of(back, stays) ? total : view(total, extents, back);
  return patch(shape, zeros_like(p[0]), {piece}, place);
}

Array vjp_of_patch(const Node& node, const Vjp& p) {
  const std::size_t first = node.has_base() ? 1 : 0;
  if (p.input < first) {
    Arrays holes(p.inputs.begin() + 1, p.inputs.end());
    for (Array& hole : holes) hole = zeros_like(hole);
    return patch(node.shape, p.g, holes, maps_of(node));
  }
  const auto rank = std::ssize(node.shape);
  const auto maps = node.axes().begin() + static_cast<std::ptrdiff_t>(p.input - first) * rank;
  return view(p.g, p.x().shape(), {maps, maps + rank});
}

Array vjp_of_scatter(const Node& node, const Vjp& p) {
  const Arrays indices(p.inputs.begin() + 2, p.inputs.end());
  if (p.input == 0) return scatter(p.g, zeros_like(p[1]), indices, maps_of(node), false);
  // Values with one place are equal, and only the last of them counts.
  const Array turns = positions(p[1].shape(), *node.device);
  const Array last = scatter(zeros(node.shape, {turns.dtype(), turns.device()}), turns, indices, maps_of(node), true);
  return where(gather(last, indices, maps_of(node)) == turns, gather(p.g, indices, maps_of(node)), 0);
}

/// For each element, `g` times the product of the others along `axes`. With no division, zeros need no care.
Array vjp_of_product(const Array& x, const Array& g, const std::vector<int>& axes) {
  std::vector<int> front(axes.size());
  std::iota(front.begin(), front.end(), 0);
  const Array moved = moveaxis(x, axes, front);
  const Balanced lines = balanced(reshape(moved, {element_count(Extents(moved.shape()).first(axes.size())), -1}), 0);
  const auto before = [](const Array& it) { return cumulative_prod(it, {.axis = 0, .exclusive = true}); };
  const auto in_place = [&](const Array& it) { return moveaxis(reshaped(it, moved.shape()), front, axes); };
  return ldexp(g * in_place(before(lines.factors) * flip(before(flip(lines.factors, {0})), {0})),
               in_place(lines.totals.at(-1) - lines.exponents));
}

Array vjp_of_reduction(const Node& node, const Vjp& p) {
  const Array& x = p[0];
  std::vector<int> axes;
  Shape kept = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (contains(node.as<graph::op::Reduce>().axes, axis)) kept[axes.emplace_back(axis)] = 1;
  }
  const Array g = reshaped(p.g, kept);
  if (node.as<graph::op::Reduce>().reduction == Reduction::sum) return broadcast_to("sum", g, x.shape());
  if (node.as<graph::op::Reduce>().reduction == Reduction::prod) return vjp_of_product(x, g, axes);
  const Array wins = (x == reshaped(p.y, kept)) | isnan(x);
  return where(wins, g / sum(wins, {.axis = axes, .keepdims = true, .dtype = x.dtype()}), 0);
}

}  // namespace

Array vjp_of_node(const Vjp& vjp) {
  const Node& node = node_of(vjp.y);
  switch (node.kind()) {
    case Kind::apply: return vjp_of_function(node, vjp);
    case Kind::view: return vjp_of_view(node, vjp);
    case Kind::gather: return vjp_of_scattered(node, vjp);
    case Kind::patch: return vjp_of_patch(node, vjp);
    case Kind::scatter: return vjp_of_scatter(node, vjp);
    case Kind::reduce: return vjp_of_reduction(node, vjp);
    case Kind::reshape:
    case Kind::guard: return reshaped(vjp.g, vjp.x().shape());
    case Kind::buffer:
    case Kind::scalar:
    case Kind::position:
    case Kind::check:
    case Kind::call:
    case Kind::result: break;
  }
  internal_error("a node with a gradient");
}

}  // namespace isobit::ops
