// The matrix instruction, which a GPU runs on its tensor cores.
//
// A thread has two lanes, so one value of a warp is a block of 8 x 8 numbers, row by row. Each warp adds a product of
// 16 rows to its sums. These are listed from left to right, each upper block before the lower one.
//
// A factor in registers is a list of blocks whose rows are its lines, in ascending depth: for the left factor in pairs,
// like the sums. In a block of float64, column `c` has the depth `c / 2 + 4 * (c % 2)`. A 16-bit factor's lanes are
// f32, which the instruction rounds.
//
// A factor in local memory is a tile of 16-bit numbers. Four neighbouring warps name the same tile, and of a left
// factor each takes 16 of its 64 lines. Only a left factor of 16 bits has both forms: a right one is always a tile.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace isobit::ir {

inline constexpr int matrix_lanes = 2;
inline constexpr int matrix_warp_lanes = 64;
inline constexpr int tile_width = 64;

/// Where a tile keeps an element. It is cut into panels of `tile_width` columns, which are `panel` elements apart, and
/// starts at a multiple of 512. Each row has its runs of 8 in another order, so that a column lies in all banks.
template <class Index>
Index place_in_tile(Index row, Index column, int panel) {
  return (column >> 6) * panel + row * tile_width + (((column >> 3) ^ row) & 7) * 8 + (column & 7);
}

struct MatrixFactor {
  int buffer = -1;          ///< The local buffer of its tile; -1 if it is in registers.
  bool along_depth = true;  ///< The tile's columns are the depth and its rows the lines, not the reverse.
  int panel = 0;

  bool is_local() const { return buffer >= 0; }
  bool operator==(const MatrixFactor&) const = default;
};

struct MatrixForm {
  enum class Numbers : std::uint8_t { float16, bfloat16, float64 };

  Numbers numbers;  ///< Of the factors. The sums of 16-bit ones are f32.
  int columns;      ///< A multiple of 8 up to 256; of float64, 8.
  int depth;        ///< A multiple of 16; of float64, 8.
  std::array<MatrixFactor, 2> factors = {};

  bool operator==(const MatrixForm&) const = default;
};

/// Runs the instruction for one warp, whose number is `warp`, in the arithmetic of Hopper's tensor cores. An operand is
/// the lanes of each block in turn, or else its tile.
struct MatrixOperand {
  std::span<const std::uint64_t> lanes;
  const std::uint16_t* tile;
};
void multiply_matrices(const MatrixForm& form, int warp, const std::array<MatrixOperand, 2>& factors,
                       std::span<std::uint64_t> sums);

}  // namespace isobit::ir
