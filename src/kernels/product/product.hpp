#pragma once

#include "kernels/product/tiled.hpp"

namespace isobit::kernels {

/// Where the elements of a factor lie in its buffer. Its lines are the left one's rows and the right one's columns.
struct Factor {
  std::int64_t offset = 0;
  std::int64_t line_stride = 0;
  std::int64_t depth_stride = 0;
  Strides batch_strides;
  bool is_padded = false;  ///< Its lines start at multiples of 16 bytes, and zeros follow each up to the next.
  /// Its depth stride is -1, and it counts as lying along the depth. Only the left factor of an update on the host may.
  bool descends = false;
};

/// Products of strided matrices, with packed results.
struct Product {
  ProductSizes sizes;
  Shape batch;  ///< No two neighbours of these axes can be walked as one.
  Factor left;
  Factor right;
  DType result = sizes.dtype;  ///< Of 16-bit floats, it may be float32.
  /// Where the results go, if the output is not fused; their rows are its lines. Parts follow each other, packed.
  std::optional<Factor> target = {};
  bool conjugates_left = false;

  /// Whether the left factor (0) or the right one (1) can be copied in aligned pieces of 16 bytes.
  bool has_pieces(int side) const;
};

/// Whether float64 is quicker on tensor cores, which give the same bits.
bool has_tensor_way(const Machine& machine, const ProductSizes& sizes);
/// The same, if each factor can be copied along one of its axes.
bool suits_tensors(const Machine& machine, const Product& product);

/// The generated routine, whose fused output has `shape` and so many `row_axes`. No input has more than `largest_input`
/// elements.
Routine multiply(const Machine& machine, const Product& product, const ProductTiles& tiles, const Shape& shape,
                 int row_axes, std::int64_t largest_input);

}  // namespace isobit::kernels
