// Each kind of node again, with a leading axis.
#include "ops/base/apply.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {
namespace {

using graph::Kind;

/// `maps` for a result that has the leading axis. With `leads`, the array that they go through has it too.
AxisMaps shifted(std::span<const AxisMap> maps, bool leads) {
  AxisMaps result(leads ? 1 : 0, {.axis = 0});
  for (const AxisMap& map : maps) result.emplace_back(map).axis += map.axis == AxisMap::fixed ? 0 : 1;
  return result;
}

Arrays all_from(const Batched& batch, std::size_t first) {
  Arrays arrays(batch.inputs.size() - first);
  for (std::size_t i = 0; i < arrays.size(); ++i) arrays[i] = batch[first + i];
  return arrays;
}

Array batch_function(const graph::Node& node, const Batched& batch, const Shape& shape) {
  Inputs inputs;
  for (std::size_t i = 0; i < batch.inputs.size(); ++i) {
    const graph::Node& input = node_of(batch.inputs[i]);
    inputs.push_back(ref_of(input.kind() == Kind::scalar && input.shape.empty() ? batch.inputs[i] : batch[i]));
  }
  return apply_exactly(function_of(node), node.dtype, shape, std::move(inputs));
}

Array batch_patch(const graph::Node& node, const Batched& batch, const Shape& shape) {
  AxisMaps axes;
  for (std::size_t first = 0; first < node.axes().size(); first += node.shape.size()) {
    for (const AxisMap& map : shifted(node.axes().subspan(first, node.shape.size()), true)) axes.push_back(map);
  }
  return patch(shape, node.has_base() ? std::optional(batch[0]) : std::nullopt,
               all_from(batch, node.has_base() ? 1 : 0), axes);
}

}  // namespace

Array batch_node(const Entry& entry, const Batched& batch) {
  const graph::Node& node = node_of(entry.outputs[0]);
  Shape shape = node.shape;
  shape.insert(shape.begin(), batch.size);
  check_shape("vmap", shape);
  switch (node.kind()) {
    case Kind::apply: return batch_function(node, batch, shape);
    case Kind::check:
      return checked("vmap", batch[0], node.as<graph::op::Check>().extent,
                     node.as<graph::op::Check>().counts_from_start);
    case Kind::view: return view(batch[0], shape, shifted(node.axes(), true));
    case Kind::reshape: return node.is_barrier ? barrier(batch[0]) : reshaped(batch[0], shape);
    case Kind::gather: return gather(batch.inputs[0], all_from(batch, 1), shifted(node.axes(), batch.has_axis[0]));
    case Kind::patch: return batch_patch(node, batch, shape);
    case Kind::scatter:
      return scatter(batch[0], batch[1], all_from(batch, 2), shifted(node.axes(), true),
                     node.as<graph::op::Scatter>().keeps_max);
    case Kind::guard: return guarded(batch[0], batch[1], node.as<graph::op::Guard>().raise);
    case Kind::reduce:
      return reduced(entry.name, node.as<graph::op::Reduce>().reduction, batch[0],
                     node.as<graph::op::Reduce>().axes << 1U, shape,
                     batch.inputs.size() == 2 ? std::optional(batch[1]) : std::nullopt);
    case Kind::buffer:
    case Kind::scalar:
    case Kind::position:
    case Kind::call:
    case Kind::result: break;
  }
  internal_error("a node with a rule for a batch");
}

}  // namespace isobit::ops
