#include "arguments.hpp"

namespace bindings {
namespace {

namespace nn = ib::nn;

using PaddingLike = std::variant<Both<std::int64_t>, std::array<std::int64_t, 4>, std::string>;

nn::Padding padding_of(const PaddingLike& given) {
  if (const auto* text = std::get_if<std::string>(&given))
    return named<bool>("padding", *text, {"valid", "same"}) ? nn::Padding::same() : 0;
  if (const auto* sides = std::get_if<1>(&given)) return std::make_from_tuple<nn::Padding>(*sides);
  return std::make_from_tuple<nn::Padding>(pair_of(std::get<0>(given)));
}

nn::Layout layout_of(std::string_view text) { return named<nn::Layout>("layout", text, {"nchw", "nhwc"}); }

nn::Pool2dOptions pooling(const std::optional<Both<std::int64_t>>& stride, const PaddingLike& padding,
                          std::string_view layout, bool ceil_mode, bool count_include_pad) {
  return {stride ? std::optional(size_of(*stride)) : std::nullopt, padding_of(padding), layout_of(layout), ceil_mode,
          count_include_pad};
}

}  // namespace

void bind_nn(nb::module_& package) {
  using Pair = Both<std::int64_t>;
  nb::module_ module = package.def_submodule("_nn");
  module.def(
      "conv2d",
      [](const Input& x, const Input& weights, const std::optional<Input>& bias, const Pair& stride,
         const PaddingLike& padding, const Pair& dilation, std::int64_t groups, std::string_view layout,
         std::string_view choice) {
        return nn::conv2d(x, weights,
                          {array_of(bias), size_of(stride), padding_of(padding), size_of(dilation), groups,
                           layout_of(layout), choice.empty() ? ib::tune::Choice() : ib::tune::parse_choice(choice)});
      },
      "x"_a, "weights"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "layout"_a = "nchw", "choice"_a = "", Unlocked(),
      "The cross-correlation with weights of shape (outputs, channels of a group, height, width), in either layout. "
      "`padding` is one number, (rows, columns), (top, left, bottom, right) or 'same'. `choice` forces a way to run "
      "it, as in 'winograd4' or 'direct texture tile_x=4'.");
  module.def(
      "max_pool2d",
      [](const Input& x, const Pair& size, const std::optional<Pair>& stride, const PaddingLike& padding,
         std::string_view layout, bool ceil_mode) {
        return nn::max_pool2d(x, size_of(size), pooling(stride, padding, layout, ceil_mode, true));
      },
      "x"_a, "size"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "layout"_a = "nchw",
      "ceil_mode"_a = false, Unlocked(), "The greatest pixel of each window. The stride is by default the size.");
  module.def(
      "avg_pool2d",
      [](const Input& x, const Pair& size, const std::optional<Pair>& stride, const PaddingLike& padding,
         std::string_view layout, bool ceil_mode, bool count_include_pad) {
        return nn::avg_pool2d(x, size_of(size), pooling(stride, padding, layout, ceil_mode, count_include_pad));
      },
      "x"_a, "size"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "layout"_a = "nchw",
      "ceil_mode"_a = false, "count_include_pad"_a = true, Unlocked(),
      "The mean of each window. The stride is by default the size.");
  const auto global = [&](const char* name, decltype(&nn::global_max_pool2d) function, const char* meaning) {
    module.def(
        name,
        [=](const Input& x, std::string_view layout, bool keepdims) {
          return function(x, {layout_of(layout), keepdims});
        },
        "x"_a, nb::kw_only(), "layout"_a = "nchw", "keepdims"_a = false, Unlocked(), meaning);
  };
  global("global_max_pool2d", nn::global_max_pool2d, "The greatest pixel of each image's channel.");
  global("global_avg_pool2d", nn::global_avg_pool2d, "The mean of each image's channel.");
  module.def(
      "relu", [](const Input& x) { return nn::relu(x); }, "x"_a, Unlocked(), "`maximum(x, 0)`.");
}

}  // namespace bindings
