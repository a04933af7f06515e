// The thresholds of planning, lowering and flushing. None changes a bit of any result. Each names, in brackets, the
// benchmark or the test that shows it best.
#pragma once

#include <cstddef>
#include <cstdint>

namespace isobit::graph::costs {

/// What computing a value takes, from the stored arrays up.
struct Weight {
  int instructions = 0;
  int loads = 0;
  int nodes = 0;
  int streams = 0;  ///< The loads that are not of broadcasts.

  Weight& operator+=(const Weight& other) {
    instructions += other.instructions;
    loads += other.loads;
    nodes += other.nodes;
    streams += other.streams;
    return *this;
  }
  Weight times(std::int64_t count) const {
    const auto factor = static_cast<int>(count);
    return {instructions * factor, loads * factor, nodes * factor, streams * factor};
  }
  bool within(const Weight& limit) const {
    return instructions <= limit.instructions && loads <= limit.loads && nodes <= limit.nodes &&
           streams <= limit.streams;
  }
};

inline constexpr Weight one_load{2, 1, 0, 1};

// What is fused.

/// The most that one output's expression may hold. [Overhead_Compile, ElementWiseSum]
inline constexpr Weight budget{1024, 32, 192, 32};
/// What one kernel may hold with all its outputs. The buffers' pointers take half of OpenCL's 1024 bytes of arguments.
inline constexpr int most_instructions = 2048;
/// Each reduction of a GPU's kernel may bring barriers, and PoCL takes minutes to compile dozens of them.
inline constexpr int most_reductions_of_threads = 8;
inline constexpr int most_buffers = 64;
/// OpenCL promises no more written images to a kernel.
inline constexpr std::size_t most_textures = 8;
/// Up to so many instructions, computing a value again for each view of it is quicker than storing it, [Heat_M]
inline constexpr int cheap = 6;
/// and up to so many if the view reads a small part of it. [LatticeBoltzmann]
inline constexpr int cheap_in_part = 40;
/// A part is small up to this share of the whole.
inline constexpr int small_part = 8;
/// Past this, a second kernel loads a value and does not compute it again. [TrainingStep]
inline constexpr Weight worth_repeating{48, 8, 48, 3};
/// A later kernel computes so much from what a routine stores anyway, and the routine does not store that too. [models]
inline constexpr Weight worth_deriving{40, 8, 24, 2};
/// The most that is fused into a routine, whose code has many copies of it. [conv]
inline constexpr Weight worth_unrolling{128, 8, 64, 8};
/// The most instructions of what a filter computes again for each window that has a pixel. [Convolve]
inline constexpr int cheap_to_reread = 16;
/// A reduction of so few terms, which together weigh no more than this, is unrolled into its reader. [KMeans]
inline constexpr std::int64_t most_unrolled_terms = 16;
inline constexpr Weight worth_unrolling_terms{512, 32, 160, 32};
/// Each patch that is fused into a read adds a test and a load to every element. [LatticeBoltzmann]
inline constexpr int most_fused_pieces = 8;
/// From so many elements, a value that broadcasts made four times as large as its sources is never stored. [KMeans]
inline constexpr std::int64_t least_expansion = 1 << 16;

// Rows, whose kernel is unrolled over every element that a thread holds. [Softmax, LayerNorm, models]

inline constexpr int most_row_instructions = 160;
inline constexpr int most_row_nodes = 256;
/// The arrays of the rows' size that it reads and that it writes, and its buffers of any size.
inline constexpr int most_row_streams = 6;
inline constexpr int most_row_outputs = 3;
inline constexpr std::size_t most_row_buffers = 24;
/// It takes the work of steps that are no further away than this. [models]
inline constexpr int most_row_steps = 16;
/// Rows of up to this length are better off with a lane each, past so many elements in all.
inline constexpr std::int64_t short_row = 16;
inline constexpr std::int64_t few_in_short_rows = 1 << 16;
inline constexpr std::int64_t few_in_short_rows_on_host = 1 << 9;

// How work is laid over the lanes.

/// Rows shorter than this would leave most lanes idle, so x then runs over all the axes. [lines]
inline constexpr std::int64_t shortest_row = 32;
inline constexpr std::int64_t shortest_walked_row = 6;
/// A CPU moves up to so many interleaved channels by whole vectors, in a kernel for each number of them. [photos]
inline constexpr std::int64_t most_channels = 4;
/// The most instructions of a tile's rows together. [Transpose]
inline constexpr int tile_instructions = 384;
/// A reduction of no more elements than this is left to one lane. [lines]
inline constexpr std::int64_t longest_solo = 16;
/// From here on it is worth a kernel of its own for each of those lengths.
inline constexpr std::int64_t many_results = 1 << 14;
/// A team goes through so many chunks, if the device is busy or the reduction small. [ConjugateGradient]
inline constexpr std::int64_t most_walked_chunks = 4;
inline constexpr std::int64_t small_reduction = 1 << 16;
/// So many elements stay in a CPU's cache. [LayerNorm]
inline constexpr std::int64_t cached_elements = 1 << 21;
/// A reduced expression is unrolled up to the first, and gets a narrow team from the second. [Sum, MonteCarlo]
inline constexpr int light_instructions = 14;
inline constexpr int very_heavy_instructions = 400;

// Memory. [the tests of Growth]

/// Below this, looking for a buffer to write over costs more than it saves. [Overhead_Cached]
inline constexpr std::size_t least_reused_bytes = std::size_t{1} << 15;
/// From here on, memory matters more than a launch: work stays where the program has it among the products.
inline constexpr std::size_t large_bytes = std::size_t{1} << 18;
/// From so many elements, small parts of an array are copied out so that a write to it can happen in place.
inline constexpr std::int64_t least_overwritten = 256;
/// A result that is a view of a sixteenth or less of so large an array is copied, if nobody else has that array.
inline constexpr std::size_t least_pinned_bytes = std::size_t{1} << 16;

// Scripts. [Heat_128x128]

/// The memory of those that a device keeps, and how many of them may differ only in their assumptions.
inline constexpr std::size_t script_bytes = std::size_t{32} << 20;
inline constexpr std::size_t most_variants = 8;
/// After so many runs, a script of so many launches becomes a command graph, if it allocates no more than this.
inline constexpr int runs_until_hot = 4;
inline constexpr std::size_t least_graph_launches = 4;
inline constexpr std::size_t most_graph_bytes = std::size_t{4} << 20;
inline constexpr std::size_t most_hot_scripts = 8;
/// A traced function computes equal arrays of up to so many integers once. [models]
inline constexpr std::int64_t most_merged_elements = 4096;
/// About so many launches of a scan's steps are one command graph. [Heat_128x128_SCAN]
inline constexpr std::int64_t launches_of_loop_graph = 48;

// Flushing. [the tests of Loops]

/// With so many pending nodes, a loop's steps are run; and with so many, any graph is.
inline constexpr std::size_t soft_node_limit = 1024;
inline constexpr std::size_t hard_node_limit = 4096;
/// An evaluation looks for a loop if so many nodes have been made since the last one.
inline constexpr std::size_t least_loop_nodes = 256;
/// The steps of a loop are run in groups that cost about this much.
inline constexpr int group_cost = 256;
/// Memory that only pending nodes hold is freed from so many arrays of this size, or fewer with so many bytes.
inline constexpr std::size_t most_pinned_arrays = 64;
inline constexpr std::size_t least_weighed_bytes = 4096;
inline constexpr std::size_t many_pinned_arrays = 24;
inline constexpr std::size_t many_pinned_bytes = std::size_t{64} << 20;
/// After so many flushes in a row of graphs that are new, operations on so few elements get a launch each.
inline constexpr int most_novel_flushes = 2;
inline constexpr std::int64_t most_unfused_elements = 1 << 16;

}  // namespace isobit::graph::costs
