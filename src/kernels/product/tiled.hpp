// The one generated matrix product. It is told how to read its factors, so a convolution can be one too.
//
// Each result is one chain of fused multiply-adds from +0, in ascending depth, whatever the tiles are.
#pragma once

#include <functional>

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// `batch` products of `rows` lines with `columns` lines, each of `depth` elements.
struct ProductSizes {
  DType dtype = float32;
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
};

/// How one of the products reads a factor.
struct FactorReader {
  /// It is zero, or on the host unspecified, where the mask fails.
  std::function<Element(Value line, Value depth, Value mask)> read;
  /// Only if the elements of a line are neighbours in memory: a few of them at once.
  std::function<std::vector<Element>(Value line, Value depth, int count)> read_run = {};
};

struct ProductAccess {
  FactorReader rows;
  FactorReader columns;
  std::function<void(Value row, Value column, const Element& result, Value mask)> finish;
};

/// Writes the instructions that find the product with that number. It may capture what a routine's body may.
using OpenProduct = std::function<ProductAccess(Scope& scope, Value number)>;

/// How a product is cut up.
struct ProductTiles {
  int rows;     ///< Of a thread.
  int columns;  ///< Of a lane; on the host, the vectors across.
  int slice;    ///< The depth that is staged at once.
};

ProductTiles usual_tiles(const Machine& machine, const ProductSizes& sizes);

/// Whether the device has the local memory that these need.
bool fits(const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles);

/// Gives `routine` its grid and its body.
void tile_product(Routine& routine, const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                  const OpenProduct& open);

}  // namespace isobit::kernels
