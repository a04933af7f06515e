// Operators that make arrays, or rearrange them without looking at an index.
#include <algorithm>
#include <cmath>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

template <class Number>
Value literal(const Call& c, const std::vector<Number>& numbers, const Shape& shape) {
  return constant_value(numbers.data(), shape, dtype_of<Number>(), c.run.device);
}

Values constant(const Call& c) {
  if (c.has("value_int")) return {literal(c, Integers{c.integer("value_int")}, {})};
  if (c.has("value_float")) return {literal(c, std::vector{static_cast<float>(c.number("value_float", 0))}, {})};
  if (c.has("value_ints")) {
    const auto integers = c.get<Integers>("value_ints");
    return {literal(c, integers, {std::ssize(integers)})};
  }
  if (c.has("value_floats")) {
    const auto numbers = c.get<std::vector<double>>("value_floats");
    return {literal(c, std::vector<float>(numbers.begin(), numbers.end()), {std::ssize(numbers)})};
  }
  return {c.run.constants[c.get<proto::Tensor>("value").number]};
}

Array constant_of_shape(const Call& c) {
  if (!c.has("value")) return zeros(c.integers(0), c.as(float32));
  const Scalar value = scalar_of(c.run.constants[c.get<proto::Tensor>("value").number].any());
  return full(c.integers(0), value, c.as(value.dtype()));
}

Values shape_of(const Call& c) {
  const Shape& shape = c.shape(0);
  const auto place = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const std::int64_t first = place(c.integer("start", 0));
  const Integers part(shape.begin() + first, shape.begin() + std::max(first, place(c.integer("end", INT32_MAX))));
  return {literal(c, part, {std::ssize(part)})};
}

Array range(const Call& c) {
  const DType dtype = c.dtype(0);
  if (is_integer(dtype)) return arange(c.integer(0), c.integer(1), c.integer(2), c.as(dtype));
  const auto number = [&](std::size_t i) { return c.read(i).item<double>(); };
  const double count = std::ceil((number(1) - number(0)) / number(2));
  if (!std::isfinite(count) || count > 0x1p60) fail<ValueError>("it would have {} elements", count);
  const Array start = at_least_float32(reshape(c[0], {}));
  return astype(start + arange(static_cast<std::int64_t>(std::max(count, 0.0)), c.as(start.dtype())) * c[2], dtype);
}

Array reshaped(const Call& c) {
  Shape shape = c.integers(1);
  for (std::size_t axis = 0; axis < shape.size() && !c.flag("allowzero"); ++axis) {
    if (shape[axis] == 0) shape[axis] = c.shape(0).at(axis);
  }
  return reshape(c[0], shape);
}

Array flattened(const Call& c) {
  const auto rank = static_cast<int>(c.shape(0).size());
  return as_matrix(c[0], c.integer("axis", 1) == rank ? rank : c.axis(1));
}

Array squeezed(const Call& c) {
  const Integers axes = c.list("axes", 1).value_or(Integers());
  return axes.empty() ? squeeze(c[0]) : squeeze(c[0], axes_in(axes, c.shape(0).size()));
}

Array unsqueezed(const Call& c) {
  const Integers axes = c.has("axes") ? c.get<Integers>("axes") : c.integers(1);
  return expand_dims(c[0], axes_in(axes, c.shape(0).size() + axes.size()));
}

Array transposed(const Call& c) {
  return c.has("perm") ? permute_dims(c[0], axes_in(c.get<Integers>("perm"), c.shape(0).size())) : transpose(c[0]);
}

/// The axes that a list of `count` entries is for: by default the first ones.
std::vector<int> listed_axes(const Call& c, std::size_t input, std::size_t count) {
  const std::optional<Integers> given = c.list("axes", input);
  std::vector<int> axes = given ? axes_in(*given, c.shape(0).size()) : axes_from(0, static_cast<int>(count));
  if (axes.size() != count || count > c.shape(0).size())
    fail<ValueError>("its lists do not suit its {} axes", axes.size());
  return axes;
}

Array sliced(const Call& c) {
  const Integers starts = c.has("starts") ? c.get<Integers>("starts") : c.integers(1);
  const Integers ends = c.has("ends") ? c.get<Integers>("ends") : c.integers(2);
  const Integers steps = c.has(4) ? c.integers(4) : Integers(starts.size(), 1);
  const std::vector<int> axes = listed_axes(c, 3, starts.size());
  std::vector<Index> indices(c.shape(0).size(), slice());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // Unlike in Python, a backward slice that starts before the axis takes its first element.
    indices[axes[i]] = slice(std::max(starts[i], -c.shape(0)[axes[i]]), ends.at(i), steps.at(i));
  }
  return c[0].at(indices);
}

Arrays split(const Call& c) {
  const int axis = c.axis(0);
  const std::int64_t length = c.shape(0)[axis];
  const std::int64_t parts = std::max<std::int64_t>(std::ssize(c.step.outputs), 1);
  const Integers sizes = c.list("split", 1).value_or(Integers());
  require(c.integer("num_outputs", parts) == parts, "as many outputs as num_outputs");
  Arrays results;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < parts; ++i) {
    const std::int64_t size =
        !sizes.empty() ? in_range("split", sizes.at(i), 0) : std::min(ceil_div(length, parts), length - first);
    results.push_back(at_axis(c[0], axis, slice(first, first + size)));
    first += size;
  }
  if (first != length) fail<ValueError>("its parts have {} elements in all, but the axis has {}", first, length);
  return results;
}

Array padded(const Call& c) {
  const Integers pads = c.has("pads") ? c.get<Integers>("pads") : c.integers(1);
  const std::vector<int> axes = listed_axes(c, 3, pads.size() / 2);
  require(pads.size() == 2 * (c.has(3) ? axes.size() : c.shape(0).size()), "two pads for each axis");
  Widths widths(c.shape(0).size());
  for (std::size_t i = 0; i < axes.size(); ++i) widths[axes[i]] = {pads[i], pads[i + axes.size()]};
  const std::string_view mode = c.word("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant")
    return resized(c[0], widths,
                   {mode == "reflect" ? PadMode::reflect
                    : mode == "edge"  ? PadMode::edge
                                      : PadMode::wrap});
  // A value that is computed may have a gradient.
  if (c.has(2) && !c.value(2).on_host)
    return where(resized(ones_like(c[0], {bool_}), widths), resized(c[0], widths), reshape(c[2], {}));
  const Scalar value = c.has(2) ? scalar_of(c.read(2)) : c.has("value") ? Scalar(c.number("value", 0)) : Scalar(false);
  return resized(c[0], widths, {.constant_values = value});
}

Array centred(const Call& c) {
  const Integers sizes = c.integers(1);
  const std::vector<int> axes = listed_axes(c, 2, sizes.size());
  Widths widths(c.shape(0).size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t growth = in_range("shape", sizes[i], 0) - c.shape(0)[axes[i]];
    widths[axes[i]] = {growth / 2, growth - growth / 2};
  }
  return resized(c[0], widths);
}

Array depth_to_space(const Call& c) {
  const Array x = c[0];
  const std::int64_t side = c.count("blocksize");
  const std::int64_t channels = x.shape(1) / side / side;
  const Array blocks =
      c.word("mode", {"DCR", "CRD"}) == "DCR"
          ? permute_dims(reshape(x, {x.shape(0), side, side, channels, x.shape(2), x.shape(3)}), {0, 3, 4, 1, 5, 2})
          : permute_dims(reshape(x, {x.shape(0), channels, side, side, x.shape(2), x.shape(3)}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.shape(0), channels, x.shape(2) * side, x.shape(3) * side});
}

Array space_to_depth(const Call& c) {
  const Array x = c[0];
  const std::int64_t side = c.count("blocksize");
  const Array blocks = reshape(x, {x.shape(0), x.shape(1), x.shape(2) / side, side, x.shape(3) / side, side});
  const bool is_dcr = c.word("mode", {"DCR", "CRD"}) == "DCR";
  return reshape(permute_dims(blocks, is_dcr ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4}),
                 {x.shape(0), x.shape(1) * side * side, x.shape(2) / side, x.shape(3) / side});
}

Array tiled(const Call& c) {
  require(c.integers(1).size() == c.shape(0).size(), "a count for each axis");
  return tile(c[0], c.integers(1));
}

Array triangle(const Call& c) {
  const TriangleOptions options{c.has(1) ? c.integer(1) : 0};
  return c.flag("upper", true) ? triu(c[0], options) : tril(c[0], options);
}

Array eye_like(const Call& c) {
  return eye(c.shape(0).at(0), c.shape(0).at(1), {c.integer("k", 0), c.type("dtype", c.dtype(0)), c.device()});
}

}  // namespace

Operators shape_operators() {
  return {
      {"CenterCropPad", "axes", centred},
      {"Concat", "axis", [](const Call& c) { return concat(c.all(), {c.axis(none)}); }},
      {"Constant", "value value_float value_floats value_int value_ints", constant},
      {"ConstantOfShape", "value", constant_of_shape},
      {"DepthToSpace", "blocksize mode", depth_to_space},
      {"Expand", "",
       [](const Call& c) {
         return broadcast_to(c[0], broadcast_shapes({c.shape(0), c.integers(1)}));
       }},
      {"EyeLike", "dtype k", eye_like},
      {"Flatten", "axis", flattened},
      {"Identity", "", [](const Call& c) { return Values{c.value(0)}; }},
      {"Pad", "mode pads value", padded},
      {"Range", "stash_type", range},
      {"Reshape", "allowzero", reshaped},
      {"Shape", "start end", shape_of},
      {"Size", "", [](const Call& c) { return Values{literal(c, Integers{element_count(c.shape(0))}, {})}; }},
      {"Slice", "axes ends starts", sliced},
      {"SpaceToDepth", "blocksize mode", space_to_depth},
      {"Split", "axis num_outputs split", split},
      {"Squeeze", "axes", squeezed},
      {"Tile", "", tiled},
      {"Transpose", "perm", transposed},
      {"Trilu", "upper", triangle},
      {"Unsqueeze", "axes", unsqueezed},
  };
}

}  // namespace isobit::onnx
