// The generated matrix products. They are told how to read their factors, so a convolution can be one too.
//
// Every kernel has the one order of docs/numerics.md: the depth is cut into chunks, each is a chain of fused
// multiply-adds from +0, and their totals are added in turn, in groups of `total_fan`, and so on with the groups'
// totals.
#pragma once

#include <functional>

#include "kernels/routine.hpp"

namespace isobit::kernels {

inline constexpr int chunk_terms = 256;
/// 16-bit factors on tensor cores have longer chunks.
inline constexpr int tensor_chunk_terms = 4096;
inline constexpr int total_fan = 64;

/// `batch` products of `rows` lines with `columns` lines, each of `depth` elements.
struct ProductSizes {
  DType dtype = float32;
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
  /// Of each factor, whether the elements of a line are neighbours in memory.
  std::array<bool, 2> along_depth = {};
  /// The terms, a chunk at most, are taken off the results that are there. Fewer go on with each result's chain.
  bool is_update = false;
  bool is_upper = false;  ///< The results left of the diagonal are not needed.

  /// A whole chunk is summed first, so that a large result does not swallow its small terms one by one.
  bool subtracts_total() const { return is_update && depth == chunk_terms; }
};

/// How one of the products reads a factor.
struct FactorReader {
  /// It is zero, or on the host unspecified, where the mask fails.
  std::function<Element(Value line, Value depth, Value mask)> read;
  /// Only if the factor is stored along the depth: a few elements of a line at once.
  std::function<std::vector<Element>(Value line, Value depth, int count)> read_run = {};
  /// Only if it is stored: its buffer, where an element is in that, and how many aligned neighbours a copy may take.
  int buffer = -1;
  std::function<Value(Value line, Value depth)> at = {};
  int piece = 1;
  /// If the depth descends in memory: the element at the depth `-steps`, so that neighbouring lanes make one load.
  std::function<Element(Value line, Value steps, Value mask)> read_behind = {};
};

struct ProductAccess {
  FactorReader rows;
  FactorReader columns;
  /// The row and the column of the routine's output that a result goes to.
  std::function<std::array<Value, 2>(Value row, Value column)> place;
  /// In place of that, if the routine's output is not fused: where in it a part's result is.
  std::function<Value(Value part, Value row, Value column)> target = {};
};

/// Writes the instructions that find the product with that number. It may capture what a routine's body may.
using OpenProduct = std::function<ProductAccess(Scope& scope, Value number)>;

/// How a product is cut up. Only a host's slice that is not a chunk changes its bits.
struct ProductTiles {
  enum class Kernel : int {
    tiled,   ///< Tiles of results in registers.
    thin,    ///< For a few rows or columns, where the time goes into reading the other factor.
    direct,  ///< A lane for each result.
    tensor,  ///< The matrix instruction.
    staged,  ///< Tiles, of factors that the device copies into local memory by itself.
  };

  Kernel kernel = Kernel::tiled;
  int rows = 1;     ///< Of a thread; with the matrix instruction, of a warp.
  int columns = 1;  ///< Of a lane; on the host, the vectors across; with the matrix instruction, of a warp.
  int slice = 1;    ///< The depth that is staged at once.
  int down = 16;    ///< The threads of a GPU's block; with the matrix instruction, its warps.
  int across = 16;
  int splits = 0;  ///< 1 if each chunk is computed apart, which fills a device that has few results to compute.
  int stages = 2;  ///< The slices in local memory, where copies bring them.
  int residents = 0;
  int idle = 0;  ///< The warps of a matrix instruction that get no rows, so that more processors share a small product.
};

/// The quickest way without the matrix instruction, and that of the tiled kernel.
ProductTiles usual_product(const Machine& machine, const ProductSizes& sizes);
ProductTiles usual_tiles(const Machine& machine, const ProductSizes& sizes);
/// Those of the staged kernel, if it is quicker than that for factors that lie along one of their axes.
std::optional<ProductTiles> staged_tiles(const Machine& machine, const ProductSizes& sizes);
/// For 16-bit floats or float64.
ProductTiles usual_tensor_tiles(const Machine& machine, const ProductSizes& given);

/// Whether the device has the threads and the local memory that the tiled kernel needs.
bool fits(const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles);

inline bool keeps_order(const Machine& machine, const ProductTiles& tiles) {
  return !machine.is_host() || tiles.kernel != ProductTiles::Kernel::tiled || tiles.slice == chunk_terms;
}

/// Into how many parts the depth is cut, whose totals are stored.
std::int64_t part_count(const ProductSizes& sizes, const ProductTiles& tiles);

/// Gives `routine`, which has its output, a grid and a body. With several parts, a fused output gets a first axis for
/// them, and the type of the sums.
void tile_product(Routine& routine, const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                  const OpenProduct& open);

/// Adds each `total_fan` of the input's `parts`. The fused output is one row, and is left to the caller.
Routine add_parts(const Machine& machine, std::int64_t parts, std::int64_t results);

}  // namespace isobit::kernels
