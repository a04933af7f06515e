#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include "assignment.hpp"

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

nn::PerAxis per_axis(const ShapeLike& given) { return shape_of(given); }

void bind_convolutions(nb::module_& module) {
  using Optional = const std::optional<Input>&;
  using Steps = const ShapeLike&;
  for (const auto& [name, function] : {std::make_pair("conv1d", &nn::conv1d), {"conv3d", &nn::conv3d}}) {
    module.def(
        name,
        [convolve = function](const Input& x, const Input& weight, Optional bias, Steps stride,
                              const std::variant<std::string, ShapeLike>& padding, Steps dilation, std::int64_t groups,
                              std::string_view layout) {
          const auto* text = std::get_if<std::string>(&padding);
          const nn::PerAxis sides = text == nullptr                                    ? per_axis(std::get<1>(padding))
                                    : named<bool>("padding", *text, {"valid", "same"}) ? nn::PerAxis::same()
                                                                                       : 0;
          return convolve(x, weight,
                          {array_of(bias), per_axis(stride), sides, per_axis(dilation), groups, layout_of(layout)});
        },
        "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
        "groups"_a = 1, "layout"_a = "nchw", Unlocked(),
        "As `conv2d`. `padding` is one number, one for each axis, those before the axes and then those after, or "
        "'same'.");
  }
  for (const auto& [name, function] : {std::make_pair("conv_transpose1d", &nn::conv_transpose1d),
                                       {"conv_transpose2d", &nn::conv_transpose2d},
                                       {"conv_transpose3d", &nn::conv_transpose3d}}) {
    module.def(
        name,
        [convolve = function](const Input& x, const Input& weight, Optional bias, Steps stride, Steps padding,
                              Steps extra, Steps dilation, std::int64_t groups, std::string_view layout) {
          return convolve(x, weight,
                          {array_of(bias), per_axis(stride), per_axis(padding), per_axis(extra), per_axis(dilation),
                           groups, layout_of(layout)});
        },
        "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0,
        "output_padding"_a = 0, "dilation"_a = 1, "groups"_a = 1, "layout"_a = "nchw", Unlocked(),
        "The transposed convolution, with weights of shape (channels, outputs of a group, *window).");
  }
}

void bind_activations(nb::module_& module) {
  const auto plain = [&](const char* name, decltype(&nn::relu) function, const char* meaning) {
    module.def(
        name, [=](const Input& x) { return function(x); }, Unlocked(), meaning);
  };
  plain("relu", nn::relu, "`maximum(x, 0)`, with the gradient 0 at 0.");
  plain("elu", nn::elu, "`x` where it is positive, else `expm1(x)`.");
  module.def(
      "gelu",
      [](const Input& x, std::string_view approximate) {
        return nn::gelu(x, {named<nn::Approximation>("approximate", approximate, {"none", "tanh"})});
      },
      "x"_a, nb::kw_only(), "approximate"_a = "none", Unlocked(),
      "`x` times the normal distribution's share below it, or the 'tanh' formula for that.");
  plain("silu", nn::silu, "`x * sigmoid(x)`.");
  plain("softplus", nn::softplus, "`log(1 + exp(x))`.");
  module.def(
      "leaky_relu", [](const Input& x, double slope) { return nn::leaky_relu(x, slope); }, "x"_a,
      "negative_slope"_a = 0.01, Unlocked(), "`x`, times the slope where it is not positive.");
  const auto along = [&](const char* name, decltype(&nn::softmax) function, const char* meaning) {
    module.def(
        name, [=](const Input& x, int axis) { return function(x, {axis}); }, "x"_a, nb::kw_only(), "axis"_a = -1,
        Unlocked(), meaning);
  };
  along("softmax", nn::softmax, "`exp(x)` over its sum, with no overflow.");
  along("log_softmax", nn::log_softmax, "The logarithm of `softmax`, with no underflow.");
}

void bind_layers(nb::module_& module) {
  using Optional = const std::optional<Input>&;
  module.def(
      "linear",
      [](const Input& x, const Input& weights, Optional bias) { return nn::linear(x, weights, array_of(bias)); }, "x"_a,
      "weight"_a, "bias"_a = nb::none(), Unlocked(), "`x @ weight.T + bias`.");
  module.def(
      "embedding", [](const Input& indices, const Input& weight) { return nn::embedding(indices, weight); },
      "indices"_a, "weight"_a, Unlocked(), "The rows of `weight` that `indices` number.");
  // It keeps the GIL, which guards the generator.
  module.def(
      "dropout", [](const Input& x, double p, ib::Generator& generator) { return nn::dropout(x, p, generator); }, "x"_a,
      "p"_a, "generator"_a,
      "`x` with each element zeroed with probability `p`, and the others scaled to keep the mean.");
  module.def(
      "layer_norm",
      [](const Input& x, Optional weight, Optional bias, double eps) {
        return nn::layer_norm(x, {array_of(weight), array_of(bias), eps});
      },
      "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(), "eps"_a = 1e-5, Unlocked(),
      "`x` with the mean 0 and the variance 1 along its last axis.");
  module.def(
      "rms_norm",
      [](const Input& x, Optional weight, std::optional<double> eps) {
        return nn::rms_norm(x, {array_of(weight), eps});
      },
      "x"_a, "weight"_a = nb::none(), nb::kw_only(), "eps"_a = nb::none(), Unlocked(),
      "`x` over the root of its mean square along the last axis.");
  module.def(
      "group_norm",
      [](const Input& x, std::int64_t groups, Optional weight, Optional bias, double eps, std::string_view layout) {
        return nn::group_norm(x, groups, {array_of(weight), array_of(bias), eps, layout_of(layout)});
      },
      "x"_a, "groups"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(), "eps"_a = 1e-5,
      "layout"_a = "nchw", Unlocked(),
      "`x` with the mean 0 and the variance 1 in each of an example's groups of channels.");
  module.def(
      "rotary_embedding",
      [](const Input& x, const Value& positions, double base, bool interleaved, Optional frequencies) {
        return nn::rotary_embedding(x, positions.get(), {base, interleaved, array_of(frequencies)});
      },
      "x"_a, "positions"_a, nb::kw_only(), "base"_a = 10000.0, "interleaved"_a = false, "frequencies"_a = nb::none(),
      Unlocked(),
      "`x` with pairs along its last axis turned in proportion to `positions`, which broadcast to its other axes.");
  module.def(
      "one_hot",
      [](const Input& indices, std::int64_t classes, DTypeOption dtype) {
        return nn::one_hot(indices, classes, {dtype.value_or(ib::int64)});
      },
      "indices"_a, "classes"_a, nb::kw_only(), "dtype"_a = nb::none(), Unlocked(),
      "A new last axis, with 1 at each index and 0 elsewhere; by default int64.");
  module.def(
      "_batch_norm",
      [](const Input& x, const Input& mean, const Input& var, Optional weight, Optional bias, bool training,
         double momentum, double eps, std::string_view layout) {
        const nn::BatchNormResult result = nn::batch_norm(
            x, mean, var, {array_of(weight), array_of(bias), training, momentum, eps, layout_of(layout)});
        return std::tuple(result.output, result.running_mean, result.running_var);
      },
      "x"_a, "running_mean"_a, "running_var"_a, "weight"_a.none(), "bias"_a.none(), "training"_a, "momentum"_a, "eps"_a,
      "layout"_a, Unlocked());
  module.def(
      "scaled_dot_product_attention",
      [](const Input& query, const Input& key, const Input& value, Optional mask, bool is_causal,
         std::optional<double> scale, bool enable_gqa, const std::variant<std::int64_t, Input>& offset) {
        nn::AttentionOptions options{array_of(mask), is_causal, scale, enable_gqa};
        std::visit([&](const auto& given) { options.causal_offset = given; }, offset);
        return nn::scaled_dot_product_attention(query, key, value, options);
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), nb::kw_only(), "is_causal"_a = false,
      "scale"_a = nb::none(), "enable_gqa"_a = false, "causal_offset"_a = 0, Unlocked(),
      "`softmax(scale * query @ key.mT) @ value`. A mask says which keys a query sees, or is added to the scores.");
  module.def(
      "cross_entropy",
      [](const Input& logits, const Input& labels, std::string_view reduction, double smoothing,
         std::optional<std::int64_t> ignored) {
        return nn::cross_entropy(
            logits, labels,
            {smoothing, named<nn::Reduction>("reduction", reduction, {"mean", "sum", "none"}), ignored});
      },
      "logits"_a, "labels"_a, nb::kw_only(), "reduction"_a = "mean", "label_smoothing"_a = 0.0,
      "ignore_index"_a = nb::none(), Unlocked(),
      "The 'mean' or the 'sum' of the losses, or with 'none' each. The classes lie along the last axis, and the labels "
      "are integers or probabilities.");
}

template <class Optimizer>
nb::class_<Optimizer> bind_optimizer(nb::module_& module, const char* name, const char* meaning) {
  return nb::class_<Optimizer>(module, name, meaning)
      .def_ro("frozen", &Optimizer::frozen)
      .def("__repr__", fields_text)
      // By keywords, so that a stored pickle outlives the adding of a field.
      .def("__reduce__",
           [](nb::handle self) {
             const nb::dict fields = fields_of(self);
             return nb::make_tuple(nb::module_::import_("functools").attr("partial")(self.type(), **fields),
                                   nb::tuple());
           })
      .def(
          "init",
          [](const Optimizer& it, nb::handle parameters) {
            return unlocked([&, own = named_arrays(parameters)] { return it.init(own); });
          },
          "parameters"_a, Creates(), "The state before the first step, for a tree of parameters.")
      .def(
          "step",
          [](const Optimizer& it, nb::handle parameters, nb::handle gradients, const ib::NamedArrays& state,
             const Value& rate) {
            const auto [next, next_state] =
                unlocked([&, own = named_arrays(parameters), slopes = named_arrays(gradients)] {
                  return it.step(own, slopes, state, rate.get());
                });
            const nb::object arrays = nb::cast(next);
            mark_as_variables(arrays);
            return std::pair(
                nb::borrow<nb::any>(nb::module_::import_("isobit._trees").attr("with_named")(parameters, arrays)),
                next_state);
          },
          "parameters"_a, "gradients"_a, "state"_a, "learning_rate"_a, Creates(),
          "The next parameters, nested as they were, and the next state.");
}

void bind_training(nb::module_& module) {
  bind_optimizer<nn::SGD>(module, "SGD", "Stochastic gradient descent, with PyTorch's formulas.")
      .def(nb::init<double, double, bool, std::vector<std::string>>(), nb::kw_only(), "momentum"_a = 0.0,
           "weight_decay"_a = 0.0, "nesterov"_a = false, "frozen"_a = nb::tuple())
      .def_ro("momentum", &nn::SGD::momentum)
      .def_ro("weight_decay", &nn::SGD::weight_decay)
      .def_prop_ro("nesterov", [](const nn::SGD& it) -> bool { return it.nesterov; });
  const nn::AdamW usual;
  bind_optimizer<nn::AdamW>(module, "AdamW", "Adam with decoupled weight decay, with PyTorch's formulas.")
      .def(nb::init<double, double, double, double, std::vector<std::string>>(), nb::kw_only(), "beta1"_a = usual.beta1,
           "beta2"_a = usual.beta2, "eps"_a = usual.eps, "weight_decay"_a = usual.weight_decay,
           "frozen"_a = nb::tuple())
      .def_ro("beta1", &nn::AdamW::beta1)
      .def_ro("beta2", &nn::AdamW::beta2)
      .def_ro("eps", &nn::AdamW::eps)
      .def_ro("weight_decay", &nn::AdamW::weight_decay);
  module.def(
      "_clip_grad_norm",
      [](const ib::NamedArrays& gradients, double most) { return nn::clip_grad_norm(gradients, most); }, Unlocked());
  module.def(
      "_save_checkpoint",
      [](const std::filesystem::path& path, const nn::Checkpoint& checkpoint) {
        nn::save_checkpoint(path, checkpoint);
      },
      "path"_a, "checkpoint"_a, Unlocked());
  module.def(
      "_load_checkpoint",
      [](const std::filesystem::path& path, const DeviceOption& device) {
        return nn::load_checkpoint(path, {chosen(device)});
      },
      "path"_a, "device"_a.none(), Unlocked(), Creates());
}

}  // namespace

void bind_nn(nb::module_& package) {
  using Pair = Both<std::int64_t>;
  nb::module_ module = package.def_submodule("_nn");
  module.def(
      "conv2d",
      [](const Input& x, const Input& weights, const std::optional<Input>& bias, const Pair& stride,
         const PaddingLike& padding, const Pair& dilation, std::int64_t groups, std::string_view layout,
         std::optional<std::string_view> choice) {
        return nn::conv2d(x, weights,
                          {array_of(bias), size_of(stride), padding_of(padding), size_of(dilation), groups,
                           layout_of(layout), choice ? ib::tune::parse_choice(*choice) : ib::tune::Choice()});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "layout"_a = "nchw", "choice"_a = nb::none(), Unlocked(),
      "The cross-correlation with weights of shape (outputs, channels of a group, height, width), in either layout. "
      "`padding` is one number, (rows, columns), (top, left, bottom, right) or 'same'. `choice` forces a way to run "
      "it, as in 'winograd4' or 'direct texture tile_x=4'.");
  module.def(
      "max_pool2d",
      [](const Input& x, const Pair& size, const std::optional<Pair>& stride, const PaddingLike& padding,
         std::string_view layout, bool ceil_mode) {
        return nn::max_pool2d(x, size_of(size), pooling(stride, padding, layout, ceil_mode, true));
      },
      "x"_a, "kernel_size"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "layout"_a = "nchw",
      "ceil_mode"_a = false, Unlocked(), "The greatest pixel of each window. The stride is by default `kernel_size`.");
  module.def(
      "avg_pool2d",
      [](const Input& x, const Pair& size, const std::optional<Pair>& stride, const PaddingLike& padding,
         std::string_view layout, bool ceil_mode, bool count_include_pad) {
        return nn::avg_pool2d(x, size_of(size), pooling(stride, padding, layout, ceil_mode, count_include_pad));
      },
      "x"_a, "kernel_size"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "layout"_a = "nchw",
      "ceil_mode"_a = false, "count_include_pad"_a = true, Unlocked(),
      "The mean of each window. The stride is by default `kernel_size`.");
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
  bind_convolutions(module);
  bind_activations(module);
  bind_layers(module);
  bind_training(module);
}

}  // namespace bindings
