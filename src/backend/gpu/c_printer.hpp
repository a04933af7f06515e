// Lane programs as C for GPUs. CUDA and OpenCL get the same text after a short prelude of their own.
//
// A thread runs a few neighbouring lanes, one after another, so that it reads and writes 16 bytes at a
// time. Every kernel is launched in one-dimensional blocks of one size, which it folds into a rectangle itself:
// a driver that compiles once for each block shape then compiles once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/program.hpp"

namespace isobit::backend::gpu {

inline constexpr const char* entry_name = "isobit_kernel";
using ir::block_threads;
/// No kernel asks for more.
inline constexpr int largest_block_threads = 1024;

struct Dialect {
  std::string prelude;
  /// Whether the prelude has `shuffle_xor` and `peers` for 32 neighbouring threads. Otherwise teams meet in local
  /// memory.
  bool has_shuffle = false;
  /// Whether it has `PREFETCH`, of an address into the second-level cache.
  bool has_prefetch = false;
  /// Whether `f32x4` and its kin must be declared as structs.
  bool declares_vectors = false;
  /// Whether a launch can give a kernel its local memory.
  bool has_given_memory = false;
  /// Whether matrix instructions are those of Hopper's groups of four warps.
  bool has_warpgroups = false;
  std::size_t max_argument_bytes = 1024;
};

Dialect cuda_dialect(bool has_warpgroups = false);
Dialect opencl_dialect(bool has_float64, bool is_nvidia, std::size_t max_argument_bytes);

/// What a launch must know of a printed kernel. Its arguments are the buffers, then the words, the grid's two sizes and
/// the block's shape, each in 8 bytes; or the buffers and a pointer to all of those, if they are `spilled`.
struct ThreadLayout {
  std::uint16_t lanes = 1;                ///< Of one thread.
  std::uint16_t widest = block_threads;   ///< The most threads across a block.
  std::uint16_t threads = block_threads;  ///< Of a block.
  bool is_fixed = false;                  ///< A block is always `widest` across.
  bool spilled = false;
  std::uint32_t local_bytes = 0;  ///< The local memory that the launch must give, as CUDA's dynamic shared memory.
};

struct Source {
  std::string text;
  ThreadLayout layout;
};

/// Where a block may have fewer threads than the program is made for, blocks are smaller, and a team that no longer
/// fits in one gives each thread more of its lanes. Neither changes a bit of the results.
Source print_c(const ir::Program& program, const Dialect& dialect, int most_threads = largest_block_threads);

/// The blocks that cover a grid.
struct Geometry {
  std::array<std::size_t, 3> blocks;
  int row_bits;  ///< A block is 2 to this power threads wide.
};

Geometry cover(const ir::Grid& grid, const ThreadLayout& layout);

}  // namespace isobit::backend::gpu
