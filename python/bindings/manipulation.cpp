#include <algorithm>
#include <array>

#include "assignment.hpp"

namespace bindings {
namespace {

using Widths = std::pair<std::int64_t, std::int64_t>;

ib::Array padded(const Input& x, const std::variant<std::int64_t, Widths, std::vector<Widths>>& widths,
                 std::string_view mode, const Number& value) {
  constexpr std::array<std::string_view, 5> modes{"constant", "edge", "reflect", "symmetric", "wrap"};
  const auto* const found = std::ranges::find(modes, mode);
  if (found == modes.end())
    throw ib::ValueError("pad: the mode is 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'");
  const ib::PadOptions options{static_cast<ib::PadMode>(found - modes.begin()), value};
  if (widths.index() == 0) return ib::pad(x, std::get<0>(widths), options);
  return ib::pad(x, widths.index() == 1 ? std::vector{std::get<1>(widths)} : std::get<2>(widths), options);
}

}  // namespace

void bind_manipulation(nb::module_& module) {
  using Arrays = std::vector<ib::Array>;
  using Axis = std::optional<int>;
  module.def(
      "copy", [](const Input& x) { return ib::copy(x); }, Unlocked(), Creates(),
      "The same values, which evaluation stores in memory of their own.");
  module.def(
      "reshape",
      [](const Input& x, const ShapeLike& shape, std::optional<bool> copy) {
        const nb::object result = nb::cast(unlocked([&] { return ib::reshape(x, shape_of(shape)); }));
        return nb::typed<nb::object, ib::Array>(copy == false ? as_view(result) : result);
      },
      "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(), Copies(),
      "The elements in the same order under another shape. With `copy=False`, the result cannot be written to.");
  module.def(
      "permute_dims", [](const Input& x, const AxesLike& axes) { return ib::permute_dims(x, *axes_of(axes).list()); },
      "x"_a, "axes"_a, Unlocked(), "`x` with its axes in the order `axes`.");
  module.def(
      "transpose", [](const Input& x) { return ib::transpose(x); }, Unlocked(), "`x` with its axes reversed.");
  module.def(
      "matrix_transpose", [](const Input& x) { return ib::matrix_transpose(x); }, Unlocked(),
      "`x` with its last two axes swapped.");
  module.def(
      "moveaxis",
      [](const Input& x, const AxesLike& source, const AxesLike& destination) {
        return ib::moveaxis(x, axes_of(source), axes_of(destination));
      },
      "x"_a, "source"_a, "destination"_a, Unlocked(), "`x` with the axes `source` moved to the places `destination`.");
  module.def(
      "expand_dims", [](const Input& x, const AxesLike& axis) { return ib::expand_dims(x, axes_of(axis)); }, "x"_a,
      "axis"_a = 0, Unlocked(), "`x` with axes of size 1 at these places of the result.");
  module.def(
      "squeeze", [](const Input& x, const AxesOption& axis) { return ib::squeeze(x, axes_of(axis)); }, "x"_a,
      "axis"_a = nb::none(), Unlocked(), Copies(), "`x` without these axes of size 1.");
  module.def(
      "broadcast_to", [](const Input& x, const ShapeLike& shape) { return ib::broadcast_to(x, shape_of(shape)); },
      "x"_a, "shape"_a, Unlocked(), "`x` repeated to fill `shape`.");
  module.def(
      "broadcast_shapes",
      [](const nb::args& given) {
        std::vector<ib::Shape> shapes;
        if (!nb::try_cast(given, shapes)) throw ib::TypeError("broadcast_shapes: it takes tuples of ints");
        return tuple_of(ib::broadcast_shapes(shapes));
      },
      "The shape that all of the shapes broadcast to.",
      nb::sig("def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]"));
  module.def(
      "concat", [](const Arrays& arrays, Axis axis) { return ib::concat(arrays, {axis}); }, "arrays"_a, nb::kw_only(),
      "axis"_a.none() = 0, Unlocked(), "The arrays joined along an axis that they have.");
  module.def(
      "stack", [](const Arrays& arrays, int axis) { return ib::stack(arrays, {axis}); }, "arrays"_a, nb::kw_only(),
      "axis"_a = 0, Unlocked(), "Arrays of one shape joined along a new axis.");
  module.def(
      "unstack", [](const Input& x, int axis) { return tuple_of(unlocked([&] { return ib::unstack(x, {axis}); })); },
      "x"_a, nb::kw_only(), "axis"_a = 0, "The slices of `x` along an axis.");
  module.def(
      "flip", [](const Input& x, const AxesOption& axis) { return ib::flip(x, {axes_of(axis)}); }, "x"_a, nb::kw_only(),
      "axis"_a = nb::none(), Unlocked(), "`x` with the order along some axes reversed.");
  module.def(
      "roll",
      [](const Input& x, const ShapeLike& shift, const AxesOption& axis) {
        return std::visit([&](const auto& by) { return ib::roll(x, by, {axes_of(axis)}); }, shift);
      },
      "x"_a, "shift"_a, nb::kw_only(), "axis"_a = nb::none(), Unlocked(),
      "`x` shifted towards higher positions; what leaves at the end comes in at the start.");
  module.def("pad", padded, "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(), "constant_values"_a = 0,
             Unlocked(), "`x` with elements added before and after each axis.");
  module.def(
      "tile", [](const Input& x, const ShapeLike& repetitions) { return ib::tile(x, shape_of(repetitions)); }, "x"_a,
      "repetitions"_a, Unlocked(), "`x` laid end to end along each axis.");
  module.def(
      "repeat",
      [](const Input& x, const std::variant<Input, std::int64_t>& repeats, Axis axis) {
        return std::visit([&](const auto& counts) { return ib::repeat(x, counts, {axis}); }, repeats);
      },
      "x"_a, "repeats"_a, nb::kw_only(), "axis"_a = nb::none(), Unlocked(), "`x` with each element repeated.");
  module.def(
      "take", [](const Input& x, const Input& indices, Axis axis) { return ib::take(x, indices, {axis}); }, "x"_a,
      "indices"_a, nb::kw_only(), "axis"_a = nb::none(), Unlocked(), "The slices of `x` at `indices`.");
  module.def(
      "take_along_axis",
      [](const Input& x, const Input& indices, int axis) { return ib::take_along_axis(x, indices, {axis}); }, "x"_a,
      "indices"_a, nb::kw_only(), "axis"_a = -1, Unlocked(),
      "One element of `x` for each of `indices`, which has the same rank.");
  module.def(
      "diff",
      [](const Input& x, int axis, int n, const std::optional<ib::Array>& prepend,
         const std::optional<ib::Array>& append) {
        return ib::diff(x, {axis, n, prepend, append});
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(), "append"_a = nb::none(), Unlocked(),
      "The `n`th differences of neighbours along an axis.");
}

}  // namespace bindings
