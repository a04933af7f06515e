// One function for each kind of node. They trust their arguments: the public functions check them first.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <isobit/creation.hpp>

#include "ops/base/access.hpp"

namespace isobit::ops {

using graph::AxisMap;
using AxisMaps = std::vector<AxisMap>;

/// The device that was asked for, or the default one.
backend::Device& device_or_default(const std::optional<Device>& device);

/// Throws a ValueError that names both devices if they differ.
void check_same_device(std::string_view function, const graph::Node& a, const graph::Node& b);

/// The axes that `axes` lists, each once; all of them if it lists nothing.
std::vector<int> listed_axes(std::string_view function, const Axes& axes, std::size_t rank);
AxisSet axis_set(std::span<const int> axes);

Array constant(std::string_view function, const Shape& shape, const Scalar& value, DType dtype,
               backend::Device& device);
graph::NodeRef constant_node(std::string_view function, const Shape& shape, const Scalar& value, DType dtype,
                             backend::Device& device);

/// A stored array whose memory is still to be written.
Array uninitialized(std::string_view function, const Shape& shape, DType dtype, backend::Device& device);

/// Each element's row-major position, as int32 if that holds them and otherwise as int64.
Array positions(const Shape& shape, backend::Device& device);

/// Those of a view, a gather, a patch or a scatter.
inline AxisMaps maps_of(const graph::Node& node) { return {node.axes().begin(), node.axes().end()}; }

/// The maps that read an array of `rank` axes as it is.
AxisMaps identity_maps(std::size_t rank);

/// `axes` has an entry for each axis of `x`.
Array view(const Array& x, const Shape& shape, const AxisMaps& axes);

/// The elements in the same order under a shape of the same size.
Array reshaped(const Array& x, const Shape& shape);

/// The same values, evaluated, in row-major order with no gaps.
Array packed(const Array& x);

/// The same values, stored before anything reads them.
Array barrier(const Array& x);

/// `x` repeated to fill `shape`, or a ValueError naming `function`.
Array broadcast_to(std::string_view function, const Array& x, const Shape& shape);

/// `indices` as positions along an axis of `extent`. Reading a result of one that is outside throws an IndexError.
/// With `counts_from_start` a negative one is outside too.
Array checked(std::string_view function, const Array& indices, std::int64_t extent, bool counts_from_start = false);

/// A view in which some maps take their coordinates from `indices`, which are in range and have the result's shape.
Array gather(const Array& x, const std::vector<Array>& indices, const AxisMaps& axes);

/// `base` with `values` written through `axes`. The indices have the values' shape. Where they repeat, any of the
/// values is written, or with `keeps_max` the greatest.
Array scatter(const Array& base, const Array& values, const std::vector<Array>& indices, const AxisMaps& axes,
              bool keeps_max);

/// `x` reduced over `axes`, to `shape`. An argmin or argmax takes each element's position among those of its result.
Array reduced(std::string_view function, kernels::Reduction reduction, const Array& x, AxisSet axes, const Shape& shape,
              const std::optional<Array>& positions);

/// The sum of `squares`, which are `plain` ones times `scale` squared, for use where the sum of those is out of range.
/// A kernel that has that sum too computes this one only there. It has no rules, so it belongs in an operation's
/// lowering.
Array spare_sum(const Array& squares, AxisSet axes, const Shape& shape, const Array& plain, double scale);

/// The outputs of `routine`. Neither they nor the inputs may be empty.
std::vector<Array> call(kernels::Routine routine, const std::vector<Array>& inputs, backend::Device& device);

/// The same for a callee, which may be a procedure. Its arrays may be empty.
std::vector<Array> call(const std::shared_ptr<const graph::Callee>& callee, const std::vector<Array>& inputs,
                        backend::Device& device);

/// A routine's, on the device of the first input.
inline std::vector<Array> call(kernels::Routine routine, const std::vector<Array>& inputs) {
  return call(std::move(routine), inputs, *node_of(inputs[0]).device);
}

/// `x`, of rank 1 or more. Reading it, or what is derived from it, calls `raise` if some of `verdicts` is not 0.
Array guarded(const Array& x, const Array& verdicts, graph::Fault::Raise raise);

/// An array as a routine can read it with no copy: by strides, from an input that arrives packed.
struct Strided {
  Array base;
  std::int64_t offset;
  Strides strides;
};
Strided strided(const Array& x);

/// Throws a TypeError that names `function` if the device of `x` lacks `dtype`.
inline void check_supported(std::string_view function, const Array& x, DType dtype) {
  constant_node(function, {}, false, dtype, *node_of(x).device);
}

/// How the device of `x` runs lanes.
inline const kernels::Machine& machine_of(const Array& x) { return node_of(x).device->traits().machine; }

/// An array of `shape` made of pieces, each placed by its own run of `axes`, and elsewhere of `base`.
Array patch(const Shape& shape, const std::optional<Array>& base, const std::vector<Array>& pieces,
            const AxisMaps& axes);

}  // namespace isobit::ops
