// Convolutions and pooling. Whatever its tiles are, an ordered kernel adds a result's terms in the order of a product,
// whose depth runs over channel, window row and window column, with the padding's zeros included.
#pragma once

#include "kernels/product/tiled.hpp"

namespace isobit::kernels {

/// How a window moves along one axis of an image.
struct Sweep {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;  ///< The padding.
  int after = 0;

  std::int64_t span() const { return std::int64_t{size - 1} * dilation + 1; }
  std::int64_t places(std::int64_t extent) const { return (extent + before + after - span()) / stride + 1; }
  bool is_padded() const { return before != 0 || after != 0; }
  auto operator<=>(const Sweep&) const = default;
};

struct Convolution {
  DType dtype = float32;
  int channel_axis = 1;  ///< 1 or 3.
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t outputs = 1;  ///< The result's channels.
  std::int64_t groups = 1;
  Sweep down = {};
  Sweep across = {};

  DType sum_type() const { return is_half(dtype) ? float32 : dtype; }
  bool channels_last() const { return channel_axis == 3; }
  std::int64_t out_height() const { return down.places(height); }
  std::int64_t out_width() const { return across.places(width); }
  std::int64_t pixels() const { return out_height() * out_width(); }
  std::int64_t group_channels() const { return channels / groups; }
  std::int64_t group_outputs() const { return outputs / groups; }
  std::int64_t taps() const { return std::int64_t{down.size} * across.size; }
  /// The terms of one result.
  std::int64_t depth() const { return group_channels() * taps(); }
  /// Whether a kernel with one total for each result can keep the order.
  bool is_shallow() const { return depth() <= std::int64_t{chunk_terms} * total_fan; }
  bool is_padded() const { return down.is_padded() || across.is_padded(); }
  bool is_depthwise() const { return groups == channels && groups == outputs; }
  /// Whether each result reads its own pixel alone.
  bool is_pointwise() const { return taps() == 1 && down.stride == 1 && across.stride == 1 && !is_padded(); }
  double multiplications() const {
    return static_cast<double>(batch * outputs * pixels()) * static_cast<double>(depth());
  }

  Shape shape_of(std::int64_t depth, std::int64_t rows, std::int64_t columns) const {
    return channels_last() ? Shape{batch, rows, columns, depth} : Shape{batch, depth, rows, columns};
  }
  Shape input_shape() const { return shape_of(channels, height, width); }
  Shape output_shape() const { return shape_of(outputs, out_height(), out_width()); }
  auto operator<=>(const Convolution&) const = default;
};

/// What a window's pixels come to.
/// A `sum` comes out times `pooling_scale`, so that it is in range if the mean is.
enum class Fold : int { weighted, sum, greatest };

/// The greatest power of two that is at most one over `taps`.
inline double pooling_scale(std::int64_t taps) {
  return 1 / static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(taps)));
}

/// A kernel with no shared memory, in which a lane walks the windows of a tile of results.
struct Direct {
  Fold fold = Fold::weighted;
  int tile_rows = 1;
  int tile_blocks = 1;  ///< Of 4 channels, or on the host with lanes along the channels, of a vector.
  int unrolled_channels = 1;
  int unrolled_taps = 9;  ///< A loop over the window that has no more steps is unrolled.
  int pixel_threads = 1;  ///< Of a GPU's block.
  int channel_threads = 1;
  bool along_channels = false;  ///< The lanes run along them, not along a row.
  bool is_ordered = false;
  std::array<bool, 2> textures = {};  ///< Whether the images and the weights arrive in textures.
};

/// The weights of a direct kernel are a matrix with a row for each term and a column for each output, padded with zeros
/// to so many channels and outputs.
std::array<std::int64_t, 2> padded_weights(const Machine& machine, const Convolution& convolution,
                                           const Direct& direct);

/// With `weights_by_image`, each image has a matrix of its own.
Routine convolve_directly(const Machine& machine, const Convolution& convolution, const Direct& direct,
                          bool weights_by_image = false);

/// The host's kernel for many outputs, in which the lanes are the outputs of a panel.
struct PanelTiles {
  int width;
  int pixels;  ///< Of a tile.
  int slice;   ///< The terms of a chain.
};

/// The images have no padding left to add. The weights' axes are image or group, panel, term and the panel's output.
/// An int32 stands for two terms of 16 bits.
Routine convolve_panels(const Convolution& convolution, const PanelTiles& panels, bool weights_by_image);

/// The sizes of the products that a convolution is.
ProductSizes as_products(const Convolution& convolution);

/// Where the channels of the images are for `convolve_as_product`. A GPU reads windows along their rows.
int product_channel_axis(const Machine& machine, const Convolution& convolution);

/// The weights are a matrix with a row for each term. The routine may give parts, as `tile_product` says.
Routine convolve_as_product(const Machine& machine, const Convolution& convolution, const ProductTiles& tiles);

}  // namespace isobit::kernels
