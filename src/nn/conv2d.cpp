#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>

#include "nn/algorithms.hpp"
#include "nn/choices.hpp"
#include "nn/rules.hpp"
#include "nn/windows.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::nn {
namespace {

Convolution checked_convolution(const Array& x, const Array& weights, const Conv2dOptions& options) {
  if (weights.ndim() != 4)
    fail<ValueError>("conv2d: the weights' shape is {}, but must be (outputs, channels of a group, height, width)",
                     describe(weights.shape()));
  const std::int64_t channels = x.shape(channel_axis_of("conv2d", x, options.layout));
  if (options.groups < 1 || channels % options.groups != 0 || weights.shape(0) % options.groups != 0)
    fail<ValueError>("conv2d: {} groups do not divide {} channels and {} outputs", options.groups, channels,
                     weights.shape(0));
  if (weights.shape(1) != channels / options.groups) {
    fail<ValueError>(
        "conv2d: the images {} have {} channels in a group, as {}, but the weights {} have {}; in both layouts those "
        "are (outputs, channels of a group, height, width)",
        describe(x.shape()), channels / options.groups, options.layout == Layout::nchw ? "nchw" : "nhwc",
        describe(weights.shape()), weights.shape(1));
  }
  if (options.bias && options.bias->shape() != Shape{weights.shape(0)})
    fail<ValueError>("conv2d: the bias's shape is {}, but must be ({},), for the outputs",
                     describe(options.bias->shape()), weights.shape(0));
  Convolution convolution = windows_over("conv2d", x, options.layout, {weights.shape(2), weights.shape(3)},
                                         options.stride, options.dilation, options.padding);
  convolution.outputs = weights.shape(0);
  convolution.groups = options.groups;
  check_shape("conv2d", convolution.output_shape());
  return convolution;
}

struct Conv2d {
  static constexpr std::string_view name = "conv2d";
  Convolution convolution;
  tune::Choice forced;

  Array lower(const Array& x, const Array& weights) const {
    backend::Device& device = *node_of(x).device;
    const auto offer = [&] { return space_of(convolution, device); };
    // A choice that only `fast` would make is granted to those who name it, unless they want the same bits at any
    // price.
    const Numerics mode = current_numerics();
    const bool is_free = mode == Numerics::fast ||
                         (mode != Numerics::reproducible && forced != tune::Choice() && !fits(offer(), forced));
    const auto chosen = [&] {
      const NumericsScope choosing(is_free ? Numerics::fast : mode);
      return tune::choose(device, workload_of(convolution), offer, forced);
    }();
    return convolved(convolution, x, weights, *chosen, !is_free);
  }
  Array vjp(const ops::Vjp& p) const { return vjp_of_convolution(convolution, p); }
  Array batch(const ops::Batched& b) const { return batch_convolution(convolution, b); }
};

}  // namespace

Array sums_of(const Convolution& convolution, const Array& x, const Array& weights, const tune::Choice& forced) {
  if (x.size() == 0 || weights.size() == 0) return zeros(convolution.output_shape(), {convolution.dtype, x.device()});
  return ops::perform(Conv2d{convolution, forced}, x, weights);
}

Array conv2d(const Array& x, const Array& weight, const Conv2dOptions& options) {
  ops::check_same_device("conv2d", node_of(x), node_of(weight));
  DType dtype = promote("conv2d", x.dtype(), weight.dtype());
  if (options.bias) {
    ops::check_same_device("conv2d", node_of(x), node_of(*options.bias));
    dtype = promote("conv2d", dtype, options.bias->dtype());
  }
  const Array images = astype(x, dtype);
  const Convolution convolution = checked_convolution(images, weight, options);
  // Integer weights take the result's type first, whatever the kernel sums in.
  Array result =
      sums_of(convolution, images, is_floating(weight.dtype()) ? weight : astype(weight, dtype), options.choice);
  if (options.bias)
    result = result +
             (convolution.channels_last() ? *options.bias : ops::reshaped(*options.bias, {convolution.outputs, 1, 1}));
  return astype(result, dtype);
}

}  // namespace isobit::nn
