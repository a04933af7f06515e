// The layers of convolutional networks. What is computed element by element from a convolution or a pooling, such as
// an activation or a residual sum, runs in its kernel.
#pragma once

#include <cstdint>
#include <optional>

#include <isobit/array.hpp>
#include <isobit/image.hpp>
#include <isobit/tune.hpp>

#pragma GCC visibility push(default)
namespace isobit::nn {

using image::Size;

/// The order of a batch's axes: images, channels, height and width.
enum class Layout : std::uint8_t { nchw, nhwc };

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
    padding.is_same = true;
    return padding;
  }

  std::int64_t top;      ///< Rows above.
  std::int64_t left;     ///< Columns before.
  std::int64_t bottom;   ///< Rows below.
  std::int64_t right;    ///< Columns after.
  bool is_same = false;  ///< The four numbers are left to the call.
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

/// The cross-correlation that networks call convolution. In both layouts the weights' axes are outputs, channels of a
/// group, height and width. 16-bit floats are accumulated in float32.
Array conv2d(const Array& x, const Array& weights, const Conv2dOptions& options = {});

/// The options of `max_pool2d` and `avg_pool2d`.
struct Pool2dOptions {
  std::optional<Size> stride = {};  ///< By default the window's size.
  Padding padding = 0;              ///< Less than the window on each side.
  Layout layout = Layout::nchw;     ///< Of the images and of the result.
  Flag ceil_mode = false;           ///< A last window may reach past the padding, unless it starts past the image.
  Flag count_include_pad = true;    ///< The padding counts as zeros in a mean.
};

/// The greatest pixel of each window, or NaN if it has one.
Array max_pool2d(const Array& x, const Size& size, const Pool2dOptions& options = {});
/// The mean of each window.
Array avg_pool2d(const Array& x, const Size& size, const Pool2dOptions& options = {});

/// The options of `global_max_pool2d` and `global_avg_pool2d`.
struct GlobalPool2dOptions {
  Layout layout = Layout::nchw;  ///< Of the images.
  Flag keepdims = false;         ///< The height and the width stay, as axes of 1.
};

/// The greatest pixel of each image's channel.
Array global_max_pool2d(const Array& x, const GlobalPool2dOptions& options = {});
/// The mean of each image's channel.
Array global_avg_pool2d(const Array& x, const GlobalPool2dOptions& options = {});

/// `maximum(x, 0)`.
Array relu(const Array& x);

}  // namespace isobit::nn
#pragma GCC visibility pop
