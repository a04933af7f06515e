#include "ops/base/primitives.hpp"

#include <algorithm>
#include <numeric>

#include <isobit/manipulation.hpp>

#include <isobit/elementwise.hpp>
#include "backend/registry.hpp"
#include "backend/release.hpp"
#include "graph/run/evaluate.hpp"
#include "graph/strides.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {

using graph::Kind;
using graph::Node;
using graph::NodeRef;

namespace {

/// A node with the type and the device of `model`, and `model` as its first input.
NodeRef derived(Kind kind, const Array& model, Shape shape) {
  NodeRef node = make_node(kind, model.dtype(), std::move(shape), *node_of(model).device);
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
    fail<ValueError>(R"({}: the arrays are on "{}" and "{}"; move one of them with to())", function, a.device->name(),
                     b.device->name());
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
  NodeRef node = make_node(Kind::scalar, dtype, shape, device);
  node->bits = convert(function, value, dtype);
  return finish(function, std::move(node));
}

Array constant(std::string_view function, const Shape& shape, const Scalar& value, DType dtype,
               backend::Device& device) {
  return Access::array(constant_node(function, shape, value, dtype, device));
}

Array uninitialized(std::string_view function, const Shape& shape, DType dtype, backend::Device& device) {
  check_shape(function, shape);
  device.check_usable();
  NodeRef node = finish(function, make_node(Kind::buffer, dtype, shape, device));
  node->storage = allocate_storage(*node);
  node->evaluated = true;
  return Access::array(std::move(node));
}

Array positions(const Shape& shape, backend::Device& device) {
  NodeRef node = make_node(Kind::position, element_count(shape) <= INT32_MAX ? int32 : int64, shape, device);
  node->cost = 1;
  return finished(std::move(node));
}

AxisMaps identity_maps(std::size_t rank) {
  AxisMaps axes(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) axes[axis].axis = static_cast<int>(axis);
  return axes;
}

Array view(const Array& x, Shape shape, AxisMaps axes) {
  NodeRef node = derived(Kind::view, x, std::move(shape));
  node->axes = std::move(axes);
  for (AxisMap& map : node->axes) {
    // A step that is never taken may be as large as the user likes.
    if (map.axis != AxisMap::fixed && node->shape[map.axis] == 1) map.step = 1;
    node->cost += map.wraps ? 1 : 0;
  }
  return finished(std::move(node));
}

Array reshaped(const Array& x, Shape shape) {
  return shape == x.shape() ? x : finished(derived(Kind::reshape, x, std::move(shape)));
}

Array packed(const Array& x) {
  eval(x);
  if (x.size() == 0 || is_packed(x.shape(), node_of(x).storage)) return x;
  Array moved = copy(x);
  eval(moved);
  return moved;
}

Array barrier(const Array& x) {
  NodeRef node = derived(Kind::reshape, x, x.shape());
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
  return view(x, shape, std::move(axes));
}

Array checked(std::string_view function, const Array& indices, std::int64_t extent, bool counts_from_start) {
  if (!is_integer(indices.dtype()))
    fail<TypeError>("{}: an index array must hold integers, not {}", function, name(indices.dtype()));
  if (extent == 0 && indices.size() != 0) fail<IndexError>("{}: an axis of size 0 has no valid index", function);
  NodeRef node = derived(Kind::check, counts_from_start ? astype(indices, uint64) : indices, indices.shape());
  node->counts_from_start = counts_from_start;
  node->dtype = extent <= INT32_MAX ? int32 : int64;
  node->extent = extent;
  node->cost = 3;
  return finished(std::move(node));
}

Array gather(const Array& x, const std::vector<Array>& indices, AxisMaps axes) {
  NodeRef node = derived(Kind::gather, x, indices[0].shape());
  node->axes = std::move(axes);
  node->cost = 2;
  return finished(std::move(node), indices);
}

Array scatter(const Array& base, const Array& values, const std::vector<Array>& indices, AxisMaps axes,
              bool keeps_max) {
  if (values.size() == 0) return base;
  NodeRef node = derived(Kind::scatter, base, base.shape());
  node->inputs.push_back(ref_of(values));
  node->axes = std::move(axes);
  node->keeps_max = keeps_max;
  return finished(std::move(node), indices);
}

std::vector<Array> call(kernels::Routine routine, const std::vector<Array>& inputs, backend::Device& device) {
  for (std::size_t i = routine.inputs.size(); i < inputs.size(); ++i) routine.inputs.push_back(inputs[i].dtype());
  const auto bound = std::make_shared<graph::Call>(graph::Call{std::move(routine), {}});
  const auto output_node = [&](Kind kind, const kernels::Routine::Output& output) {
    check_shape(bound->routine.name, output.shape);
    return make_node(kind, output.dtype, output.shape, device);
  };
  const std::vector<kernels::Routine::Output>& outputs = bound->routine.outputs;
  for (std::size_t i = 0; outputs.size() > 1 && i < outputs.size(); ++i)
    bound->results.push_back(output_node(Kind::buffer, outputs[i]));
  NodeRef node = output_node(Kind::call, outputs.size() == 1 ? outputs[0] : kernels::Routine::Output{bool_, {}});
  node->call = bound;
  const Array whole = finished(std::move(node), inputs);
  if (outputs.size() == 1) return {whole};
  std::vector<Array> results;
  for (const kernels::Routine::Output& output : outputs) {
    NodeRef result = output_node(Kind::result, output);
    result->extent = std::ssize(results);
    results.push_back(finished(std::move(result), {whole}));
  }
  return results;
}

Array reduced(std::string_view function, kernels::Reduction reduction, const Array& x, AxisSet axes, Shape shape,
              const std::optional<Array>& positions) {
  NodeRef node = derived(Kind::reduce, x, std::move(shape));
  node->reduction = reduction;
  node->reduced = axes;
  node->cost = positions ? 12 : kernels::is_scaled(reduction, x.dtype()) ? 6 : 2;
  if (positions) {
    node->inputs.push_back(ref_of(*positions));
    node->dtype = positions->dtype();
  }
  return made(function, std::move(node));
}

Array spare_sum(const Array& squares, AxisSet axes, Shape shape, const Array& plain, double scale) {
  NodeRef node = derived(Kind::reduce, squares, std::move(shape));
  node->reduced = axes;
  return finished(std::move(node), {plain, constant("sum", {}, scale, squares.dtype(), *node_of(squares).device)});
}

Array guarded(const Array& x, const Array& verdicts, graph::Fault::Raise raise) {
  if (verdicts.size() == 0) return x;
  NodeRef node = derived(Kind::guard, x, x.shape());
  node->call = std::make_shared<graph::Call>(graph::Call{{"guard", 0}, {}, std::move(raise)});
  // A copy has a buffer to itself, and the reshape keeps a constant from being an argument.
  return finished(std::move(node), {copy(reshaped(astype(verdicts, int32), {verdicts.size()}))});
}

Strided strided(const Array& x) {
  backend::Device& device = *node_of(x).device;
  const backend::ReleaseHold hold;
  const std::lock_guard lock(device.queue_mutex());
  const auto [base, storage] = graph::strided_base(node_of(x));
  return {Access::array(base), storage.offset, storage.strides};
}

Array patch(const Shape& shape, const std::optional<Array>& base, const std::vector<Array>& pieces, AxisMaps axes) {
  if (pieces[0].shape() == shape) return pieces[0];
  NodeRef node = make_node(Kind::patch, pieces[0].dtype(), shape, *node_of(pieces[0]).device);
  if (base) node->inputs.push_back(ref_of(*base));
  node->has_base = base.has_value();
  node->axes = std::move(axes);
  node->cost = 2 * static_cast<int>(std::min<std::size_t>(pieces.size(), 64));
  return finished(std::move(node), pieces);
}

}  // namespace isobit::ops
