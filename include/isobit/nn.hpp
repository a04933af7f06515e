// The layers of networks, as plain functions of their parameters, and optimisers. A short element-wise expression
// of a generated convolution or a pooling, such as an activation or a residual sum, runs in its kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include <isobit/array.hpp>
#include <isobit/image.hpp>
#include <isobit/io.hpp>
#include <isobit/random.hpp>
#include <isobit/transforms.hpp>
#include <isobit/tune.hpp>

#pragma GCC visibility push(default)
namespace isobit::nn {

/// The size of a window or a step.
using image::Size;

/// The order of a batch's axes: images, channels, height and width.
enum class Layout : std::uint8_t {
  nchw,  ///< Channels before the pixels, as in PyTorch.
  nhwc,  ///< Channels last.
};

/// The pixels that are added around an image.
struct Padding {
  /// So many on every side.
  constexpr Padding(std::int64_t all = 0) : Padding(all, all) {}
  /// So many rows above and below, and columns left and right.
  constexpr Padding(std::int64_t rows, std::int64_t columns) : Padding(rows, columns, rows, columns) {}
  /// In the order of ONNX's `pads`.
  constexpr Padding(std::int64_t above, std::int64_t before, std::int64_t below, std::int64_t after)
      : top(above), left(before), bottom(below), right(after) {}
  /// The least that gives a result for every stride's worth of pixels. An odd one goes to the bottom or the right.
  static constexpr Padding same() {
    Padding padding;
    padding.is_same_ = true;
    return padding;
  }

  std::int64_t top;     ///< Rows above.
  std::int64_t left;    ///< Columns before.
  std::int64_t bottom;  ///< Rows below.
  std::int64_t right;   ///< Columns after.

 private:
  friend struct detail::Access;
  bool is_same_ = false;  // The four numbers are left to the call.
};

/// The options of `conv2d`.
struct Conv2dOptions {
  std::optional<Array> bias = {};  ///< One number for each output channel, added before the result is rounded.
  Size stride = 1;                 ///< From one window to the next.
  Padding padding = 0;             ///< Of zeros.
  Size dilation = 1;               ///< From one pixel of a window to the next.
  std::int64_t groups = 1;         ///< Each group of outputs reads its own share of the channels.
  Layout layout = Layout::nchw;    ///< Of the images and of the result.
  tune::Choice choice = {};        ///< Forces an algorithm, a storage or knobs.
};

/// The cross-correlation that networks call convolution. In both layouts the weight's axes are outputs, channels of a
/// group, height and width. 16-bit floats are accumulated in float32.
Array conv2d(const Array& x, const Array& weight, const Conv2dOptions& options = {});

/// One number for all the axes of a window, or one for each.
struct PerAxis {
  /// The same for all.
  PerAxis(std::int64_t all) : values{all} {}
  /// One for each axis. A padding may instead have one before each axis, and then one after each.
  PerAxis(std::vector<std::int64_t> each) : values(std::move(each)) {}
  /// As above.
  PerAxis(std::initializer_list<std::int64_t> each) : values(each) {}
  /// As `Padding::same`.
  static PerAxis same() {
    PerAxis padding = 0;
    padding.is_same = true;
    return padding;
  }

  std::vector<std::int64_t> values;  ///< As they were given.
  bool is_same = false;              ///< The padding is left to the call.
};

/// The options of `conv1d` and `conv3d`, as in `Conv2dOptions`.
struct ConvOptions {
  std::optional<Array> bias = {};  ///< One number for each output channel.
  PerAxis stride = 1;              ///< From one window to the next.
  PerAxis padding = 0;             ///< Of zeros.
  PerAxis dilation = 1;            ///< From one element of a window to the next.
  std::int64_t groups = 1;         ///< Each group of outputs reads its own share of the channels.
  Layout layout = Layout::nchw;    ///< The channels are axis 1, or the last.
};

/// `conv2d` along one axis.
Array conv1d(const Array& x, const Array& weight, const ConvOptions& options = {});
/// `conv2d` along three axes.
Array conv3d(const Array& x, const Array& weight, const ConvOptions& options = {});

/// The options of the transposed convolutions.
struct ConvTransposeOptions {
  std::optional<Array> bias = {};  ///< One number for each output channel.
  PerAxis stride = 1;              ///< In the result, from one element's window to the next.
  PerAxis padding = 0;             ///< Is taken off the result.
  PerAxis output_padding = 0;      ///< Is added at the result's end.
  PerAxis dilation = 1;            ///< From one element of a window to the next.
  std::int64_t groups = 1;         ///< Each group of outputs reads its own share of the channels.
  Layout layout = Layout::nchw;    ///< The channels are axis 1, or the last.
};

/// The gradient of `conv1d` by its input. The weight's axes are channels, outputs of a group, and the window.
Array conv_transpose1d(const Array& x, const Array& weight, const ConvTransposeOptions& options = {});
/// The same for `conv2d`.
Array conv_transpose2d(const Array& x, const Array& weight, const ConvTransposeOptions& options = {});
/// The same for `conv3d`.
Array conv_transpose3d(const Array& x, const Array& weight, const ConvTransposeOptions& options = {});

/// The options of `max_pool2d` and `avg_pool2d`.
struct Pool2dOptions {
  std::optional<Size> stride = {};  ///< By default the window's size.
  Padding padding = 0;              ///< Less than the window on each side.
  Layout layout = Layout::nchw;     ///< Of the images and of the result.
  Flag ceil_mode = false;           ///< A last window may reach past the padding, unless it starts past the image.
  Flag count_include_pad = true;    ///< The padding counts as zeros in a mean.
};

/// The greatest pixel of each window, or NaN if it has one.
Array max_pool2d(const Array& x, const Size& kernel_size, const Pool2dOptions& options = {});
/// The mean of each window.
Array avg_pool2d(const Array& x, const Size& kernel_size, const Pool2dOptions& options = {});

/// The options of `global_max_pool2d` and `global_avg_pool2d`.
struct GlobalPool2dOptions {
  Layout layout = Layout::nchw;  ///< Of the images.
  Flag keepdims = false;         ///< The height and the width stay, as axes of 1.
};

/// The greatest pixel of each image's channel.
Array global_max_pool2d(const Array& x, const GlobalPool2dOptions& options = {});
/// The mean of each image's channel.
Array global_avg_pool2d(const Array& x, const GlobalPool2dOptions& options = {});

/// `maximum(x, 0)`, with the gradient 0 at 0.
Array relu(const Array& x);
/// `x`, times `negative_slope` where it is not positive.
Array leaky_relu(const Array& x, double negative_slope = 0.01);
/// `x` where it is positive, else `expm1(x)`.
Array elu(const Array& x);

/// How `gelu` finds the normal distribution's share.
enum class Approximation : std::uint8_t {
  none,  ///< By `erfc`.
  tanh,  ///< As `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`, which GPT-2 was trained with.
};

/// The options of `gelu`.
struct GeluOptions {
  Approximation approximate = Approximation::none;  ///< Its formula.
};

/// `x` times the normal distribution's share below it.
Array gelu(const Array& x, const GeluOptions& options = {});
/// `x * sigmoid(x)`.
Array silu(const Array& x);
/// `log(1 + exp(x))`.
Array softplus(const Array& x);

/// The options of `softmax` and `log_softmax`.
struct SoftmaxOptions {
  int axis = -1;  ///< Along which the results sum to 1.
};

/// `exp(x)` over its sum, with no overflow.
Array softmax(const Array& x, const SoftmaxOptions& options = {});
/// Its logarithm, with no underflow.
Array log_softmax(const Array& x, const SoftmaxOptions& options = {});

/// What becomes of the examples' losses.
enum class Reduction : std::uint8_t {
  mean,  ///< Their mean.
  sum,   ///< Their sum.
  none,  ///< They are returned, in the shape of the labels.
};

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  double label_smoothing = 0;             ///< The share of each label that is spread over all classes.
  Reduction reduction = Reduction::mean;  ///< Over all examples.
  /// An example with this label, such as -100, has the loss 0 and does not count in a mean.
  std::optional<std::int64_t> ignore_index = {};
};

/// The examples' mean loss. The classes lie along the last axis of `logits`, and `labels` has an integer for each row,
/// or a probability for each logit.
Array cross_entropy(const Array& logits, const Array& labels, const CrossEntropyOptions& options = {});

/// The options of `one_hot`.
struct OneHotOptions {
  DType dtype = int64;  ///< Of the result.
};

/// A last axis of `classes` is added, with 1 at each index and 0 elsewhere.
Array one_hot(const Array& indices, std::int64_t classes, const OneHotOptions& options = {});

/// `x` times the transpose of `weight`, whose axes are outputs and inputs, plus `bias`.
Array linear(const Array& x, const Array& weight, const std::optional<Array>& bias = {});

/// The rows of `weight` that `indices` number.
Array embedding(const Array& indices, const Array& weight);

/// `x` with each element zeroed with probability `p`, and the others scaled to keep the mean. It takes one draw.
Array dropout(const Array& x, double p, Generator& generator);

/// The options of `layer_norm`.
struct LayerNormOptions {
  std::optional<Array> weight = {};  ///< Multiplies the last axis.
  std::optional<Array> bias = {};    ///< Is added after that.
  double eps = 1e-5;                 ///< Is added to the variance.
};

/// `x` with the mean 0 and the variance 1 along its last axis.
Array layer_norm(const Array& x, const LayerNormOptions& options = {});

/// The options of `rms_norm`.
struct RmsNormOptions {
  std::optional<Array> weight = {};  ///< Multiplies the last axis.
  std::optional<double> eps = {};    ///< Is added to the mean square; by default the epsilon of float32, or of float64.
};

/// `x` over the root of its mean square along the last axis.
Array rms_norm(const Array& x, const RmsNormOptions& options = {});

/// The options of `group_norm`.
struct GroupNormOptions {
  std::optional<Array> weight = {};  ///< Multiplies each channel.
  std::optional<Array> bias = {};    ///< Is added after that.
  double eps = 1e-5;                 ///< Is added to the variance.
  Layout layout = Layout::nchw;      ///< The channels are axis 1, or the last.
};

/// `x` with the mean 0 and the variance 1 in each of an example's groups of neighbouring channels.
Array group_norm(const Array& x, std::int64_t groups, const GroupNormOptions& options = {});

/// The options of `batch_norm`.
struct BatchNormOptions {
  std::optional<Array> weight = {};  ///< Multiplies each channel.
  std::optional<Array> bias = {};    ///< Is added after that.
  Flag training = false;             ///< The batch's own statistics are used, and move the running ones.
  double momentum = 0.1;             ///< The batch's share of the new running statistics.
  double eps = 1e-5;                 ///< Is added to the variance.
  Layout layout = Layout::nchw;      ///< The channels are axis 1, or the last.
};

/// The result of `batch_norm`.
struct BatchNormResult {
  Array output;        ///< The normalised batch.
  Array running_mean;  ///< For the next call. After training these two have 32 bits or more, and no gradient.
  Array running_var;   ///< Unbiased.
};

/// `x`, of two or more axes, with each channel's mean and variance taken out.
BatchNormResult batch_norm(const Array& x, const Array& running_mean, const Array& running_var,
                           const BatchNormOptions& options = {});

/// The options of `scaled_dot_product_attention`.
struct AttentionOptions {
  std::optional<Array> attn_mask = {};  ///< Which keys each query sees, or floats to add to the scores.
  Flag is_causal = false;               ///< A query sees no key after its own position.
  std::optional<double> scale = {};     ///< The factor on the scores; by default `1 / sqrt(width)`.
  /// The keys may have fewer heads than the queries, along the third axis from the end. Neighbouring heads share one.
  Flag enable_gqa = false;
  /// With `is_causal`, the position of the first query: the number of keys that a cache held before it. An array of
  /// integers has no axes or all those before the tokens, and may change between the calls of a captured function.
  std::variant<std::int64_t, Array> causal_offset = std::int64_t{0};
};

/// `softmax(scale * query @ key') @ value`. Leading axes broadcast. A query that sees no key gives zeros.
/// It takes memory in proportion to the number of tokens, and so does its gradient.
Array scaled_dot_product_attention(const Array& query, const Array& key, const Array& value,
                                   const AttentionOptions& options = {});

/// The options of `rotary_embedding`.
struct RotaryOptions {
  double base = 10000;       ///< Of `n` pairs, pair `i` turns by `base^(-i / n)` for each position.
  Flag interleaved = false;  ///< A pair is two neighbours, and not an element of each half.
  /// In place of `base`, the angle of each pair for each position. Elements past twice their number stay as they are.
  std::optional<Array> frequencies = {};
};

/// `x` with pairs of elements along its last axis turned by angles in proportion to `positions`, which broadcast to its
/// other axes.
Array rotary_embedding(const Array& x, const Operand& positions, const RotaryOptions& options = {});

/// All the gradients scaled alike, so that their norm as one vector is at most `max_norm`; and that norm before.
std::pair<NamedArrays, Array> clip_grad_norm(const NamedArrays& gradients, double max_norm);
/// The same for a tree.
template <detail::Nested Tree>
std::pair<Tree, Array> clip_grad_norm(const Tree& gradients, double max_norm) {
  const auto [clipped, norm] = clip_grad_norm(tree::named(gradients), max_norm);
  return {tree::with_named(gradients, clipped), norm};
}

/// Stochastic gradient descent, with PyTorch's formulas.
struct SGD {
  double momentum = 0;      ///< The share of the velocity that lasts.
  double weight_decay = 0;  ///< So much of each parameter is added to its gradient.
  Flag nesterov = false;    ///< The step looks ahead along the velocity.
  /// The paths of parameters, or of whole branches, that stay as they are. They have no state, and need no gradient.
  std::vector<std::string> frozen = {};

  /// The state before the first step.
  NamedArrays init(const NamedArrays& parameters) const;
  /// The next parameters and the next state. Inside `capture`, a learning rate that changes must be an array.
  std::pair<NamedArrays, NamedArrays> step(const NamedArrays& parameters, const NamedArrays& gradients,
                                           const NamedArrays& state, const Operand& learning_rate) const;

  /// `init` and `step` for parameters and gradients in trees. The state names their arrays by their paths.
  template <detail::Nested Tree>
  NamedArrays init(const Tree& parameters) const {
    return init(tree::named(parameters));
  }
  /// As above.
  template <detail::Nested Tree>
  std::pair<Tree, NamedArrays> step(const Tree& parameters, const Tree& gradients, const NamedArrays& state,
                                    const Operand& learning_rate) const {
    auto [next, next_state] = step(tree::named(parameters), tree::named(gradients), state, learning_rate);
    return {tree::with_named(parameters, next), std::move(next_state)};
  }
};

/// Adam with decoupled weight decay, with PyTorch's formulas.
struct AdamW {
  double beta1 = 0.9;                    ///< The share of the gradients' mean that lasts.
  double beta2 = 0.999;                  ///< The same for their squares.
  double eps = 1e-8;                     ///< Is added to the root of those.
  double weight_decay = 0.01;            ///< Times the learning rate, the share of each parameter that a step removes.
  std::vector<std::string> frozen = {};  ///< As for SGD.

  /// The state before the first step.
  NamedArrays init(const NamedArrays& parameters) const;
  /// As for SGD.
  std::pair<NamedArrays, NamedArrays> step(const NamedArrays& parameters, const NamedArrays& gradients,
                                           const NamedArrays& state, const Operand& learning_rate) const;

  /// `init` and `step` for parameters and gradients in trees. The state names their arrays by their paths.
  template <detail::Nested Tree>
  NamedArrays init(const Tree& parameters) const {
    return init(tree::named(parameters));
  }
  /// As above.
  template <detail::Nested Tree>
  std::pair<Tree, NamedArrays> step(const Tree& parameters, const Tree& gradients, const NamedArrays& state,
                                    const Operand& learning_rate) const {
    auto [next, next_state] = step(tree::named(parameters), tree::named(gradients), state, learning_rate);
    return {tree::with_named(parameters, next), std::move(next_state)};
  }
};

/// Groups of arrays by their names, such as the parameters, the optimiser's state and a generator's key.
using Checkpoint = std::map<std::string, NamedArrays>;

/// Writes a safetensors file whose arrays are called "group/name", all at once or not at all.
void save_checkpoint(const std::string& path, const Checkpoint& checkpoint);
/// Reads one.
Checkpoint load_checkpoint(const std::string& path, const LoadOptions& options = {});

}  // namespace isobit::nn
#pragma GCC visibility pop
