#include "ops/base/primitives.hpp"

#include <algorithm>
#include <numeric>

#include <isobit/manipulation.hpp>

#include <isobit/elementwise.hpp>
#include "backend/registry.hpp"
#include "graph/run/flush.hpp"
#include "graph/strides.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {

namespace op = graph::op;
using graph::Node;
using graph::NodeRef;

namespace {

/// A node with the type and the device of `model`, and `model` as its first input.
NodeRef derived(graph::Op&& what, const Array& model, const Shape& shape) {
  NodeRef node = graph::make_node(std::move(what), model.dtype(), shape, *node_of(model).device);
  node->inputs.push_back(ref_of(model));
  return node;
}

Array finished(NodeRef node, const std::vector<Array>& more_inputs = {}) {
  for (const Array& input : more_inputs) node->inputs.push_back(ref_of(input));
  return made("array", std::move(node));
}

}  // namespace

backend::Device& device_or_default(const std::optional<Device>& device) {
  return device ? Access::state(*device) : backend::default_device();
}

void check_same_device(std::string_view function, const Node& a, const Node& b) {
  if (a.device != b.device) {
    fail<ValueError>(R"({}: the arrays are on "{}" and "{}"; move one of them with to(), in Python to_device())",
                     function, a.device->name(), b.device->name());
  }
}

std::vector<int> listed_axes(std::string_view function, const Axes& axes, std::size_t rank) {
  const std::optional<std::vector<int>>& given = axes.list();
  std::vector<int> list = given.value_or(std::vector<int>(rank));
  if (!given) std::iota(list.begin(), list.end(), 0);
  for (auto axis = list.begin(); axis != list.end(); ++axis) {
    *axis = normalize_axis(function, *axis, rank);
    if (std::find(list.begin(), axis, *axis) != axis) fail<ValueError>("{}: axis {} is listed twice", function, *axis);
  }
  return list;
}

AxisSet axis_set(std::span<const int> axes) {
  AxisSet set = 0;
  for (const int axis : axes) set |= AxisSet{1} << axis;
  return set;
}

NodeRef constant_node(std::string_view function, const Shape& shape, const Scalar& value, DType dtype,
                      backend::Device& device) {
  check_shape(function, shape);
  NodeRef node = graph::make_node(op::Scalar{convert(function, value, dtype)}, dtype, shape, device);
  return finish(function, std::move(node));
}

Array constant(std::string_view function, const Shape& shape, const Scalar& value, DType dtype,
               backend::Device& device) {
  return Access::array(constant_node(function, shape, value, dtype, device));
}

Array uninitialized(std::string_view function, const Shape& shape, DType dtype, backend::Device& device) {
  check_shape(function, shape);
  device.check_usable();
  NodeRef node = finish(function, graph::make_node(op::Buffer(), dtype, shape, device));
  settle(*node, allocate_storage(*node));
  return Access::array(std::move(node));
}

Array positions(const Shape& shape, backend::Device& device) {
  NodeRef node = graph::make_node(op::Position(), element_count(shape) <= INT32_MAX ? int32 : int64, shape, device);
  node->cost = 1;
  return finished(std::move(node));
}

AxisMaps identity_maps(std::size_t rank) {
  AxisMaps axes(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) axes[axis].axis = static_cast<int>(axis);
  return axes;
}

Array view(const Array& x, const Shape& shape, const AxisMaps& axes) {
  NodeRef node = derived(op::View{op::Axes(axes)}, x, shape);
  for (AxisMap& map : std::get<op::View>(node->op).axes) {
    // A step that is never taken may be as large as the user likes.
    if (map.axis != AxisMap::fixed && node->shape[map.axis] == 1) map.step = 1;
    node->cost += map.wraps ? 1 : 0;
  }
  return finished(std::move(node));
}

Array reshaped(const Array& x, const Shape& shape) {
  return shape == x.shape() ? x : finished(derived(op::Reshape(), x, shape));
}

Array packed(const Array& x) {
  eval(x);
  if (x.size() == 0 || is_packed(x.shape(), node_of(x).storage)) return x;
  Array moved = copy(x);
  eval(moved);
  return moved;
}

Array barrier(const Array& x) {
  NodeRef node = derived(op::Reshape(), x, x.shape());
  node->is_barrier = true;
  return finished(std::move(node));
}

Array broadcast_to(std::string_view function, const Array& x, const Shape& shape) {
  const Shape& own = x.shape();
  if (own == shape) return x;
  check_shape(function, shape);
  const auto lead = static_cast<std::ptrdiff_t>(shape.size() - own.size());
  if (lead < 0 || !std::equal(own.begin(), own.end(), shape.begin() + lead,
                              [](auto from, auto to) { return from == to || from == 1; })) {
    fail<ValueError>("{}: the shape {} does not broadcast to {}", function, describe(own), describe(shape));
  }
  AxisMaps axes(own.size());
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] != 1) axes[axis].axis = static_cast<int>(lead + axis);
  }
  return view(x, shape, axes);
}

Array checked(std::string_view function, const Array& indices, std::int64_t extent, bool counts_from_start) {
  if (!is_integer(indices.dtype()))
    fail<TypeError>("{}: an index array must hold integers, not {}", function, name(indices.dtype()));
  if (extent == 0 && indices.size() != 0) fail<IndexError>("{}: an axis of size 0 has no valid index", function);
  NodeRef node = derived(op::Check{extent, counts_from_start}, counts_from_start ? astype(indices, uint64) : indices,
                         indices.shape());
  node->dtype = extent <= INT32_MAX ? int32 : int64;
  node->cost = 3;
  return finished(std::move(node));
}

Array gather(const Array& x, const std::vector<Array>& indices, const AxisMaps& axes) {
  NodeRef node = derived(op::Gather{op::Axes(axes)}, x, indices[0].shape());
  node->cost = 2;
  return finished(std::move(node), indices);
}

Array scatter(const Array& base, const Array& values, const std::vector<Array>& indices, const AxisMaps& axes,
              bool keeps_max) {
  if (values.size() == 0) return base;
  NodeRef node = derived(op::Scatter{op::Axes(axes), keeps_max}, base, base.shape());
  node->inputs.push_back(ref_of(values));
  return finished(std::move(node), indices);
}

std::vector<Array> call(kernels::Routine routine, const std::vector<Array>& inputs, backend::Device& device) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::optional<DType>& dtype = routine.input(i).dtype;
    dtype = dtype.value_or(inputs[i].dtype());
  }
  return call(std::make_shared<graph::Callee>(graph::Callee{std::move(routine)}), inputs, device);
}

std::vector<Array> call(const std::shared_ptr<const graph::Callee>& callee, const std::vector<Array>& inputs,
                        backend::Device& device) {
  const std::vector<kernels::Routine::Output>& outputs = callee->routine.outputs;
  for (const kernels::Routine::Output& output : outputs) check_shape(callee->routine.name, output.shape);
  if (outputs.size() == 1 && !callee->procedure)
    return {finished(graph::make_node(op::Call{callee}, outputs[0].dtype, outputs[0].shape, device), inputs)};

  // The call must not run before it knows all its results.
  const graph::FlushHold hold;
  const Array whole =
      finished(graph::make_node(op::Call{callee, std::vector<Node*>(outputs.size())}, bool_, {}, device), inputs);
  std::vector<Array> results;
  results.reserve(outputs.size());
  for (const kernels::Routine::Output& output : outputs) {
    NodeRef result = graph::make_node(op::Result{results.size()}, output.dtype, output.shape, device);
    result->inputs.push_back(ref_of(whole));
    results.push_back(finished(std::move(result)));
  }
  return results;
}

Array reduced(std::string_view function, kernels::Reduction reduction, const Array& x, AxisSet axes, const Shape& shape,
              const std::optional<Array>& positions) {
  NodeRef node = derived(op::Reduce{reduction, axes}, x, shape);
  node->cost = positions ? 12 : kernels::is_scaled(reduction, x.dtype()) ? 6 : 2;
  if (positions) {
    node->inputs.push_back(ref_of(*positions));
    node->dtype = positions->dtype();
  }
  return made(function, std::move(node));
}

Array spare_sum(const Array& squares, AxisSet axes, const Shape& shape, const Array& plain, double scale) {
  NodeRef node = derived(op::Reduce{kernels::Reduction::sum, axes}, squares, shape);
  return finished(std::move(node), {plain, constant("sum", {}, scale, squares.dtype(), *node_of(squares).device)});
}

Array guarded(const Array& x, const Array& verdicts, graph::Fault::Raise raise) {
  if (verdicts.size() == 0) return x;
  NodeRef node = derived(op::Guard{std::move(raise)}, x, x.shape());
  // A copy has a buffer to itself, and the reshape keeps a constant from being an argument.
  return finished(std::move(node), {copy(reshaped(astype(verdicts, int32), {verdicts.size()}))});
}

Strided strided(const Array& x) {
  const auto [base, place] = graph::strided_base(node_of(x));
  return {Access::array(base), place.offset.constant, place.strides};
}

Array patch(const Shape& shape, const std::optional<Array>& base, const std::vector<Array>& pieces,
            const AxisMaps& axes) {
  if (pieces[0].shape() == shape) return pieces[0];
  NodeRef node = graph::make_node(op::Patch{op::Axes(axes), base.has_value()}, pieces[0].dtype(), shape,
                                  *node_of(pieces[0]).device);
  if (base) node->inputs.push_back(ref_of(*base));
  node->cost = 2 * static_cast<int>(std::min<std::size_t>(pieces.size(), 64));
  return finished(std::move(node), pieces);
}

}  // namespace isobit::ops
