#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ir/program.hpp"

namespace isobit::kernels {

/// How a device runs lanes, which is all that the choice of an algorithm or a tile may depend on.
struct Machine {
  enum class Kind : std::uint8_t {
    vectors,  ///< The host: lanes are those of SIMD registers.
    warps,    ///< GPU threads, of which each 32 can exchange values.
    threads,  ///< GPU threads, or a driver's imitation of them, which meet in local memory only.
  };

  Kind kind = Kind::vectors;
  int vector_bytes = 64;  ///< Of one register; on a GPU, of one thread's widest access.

  int processors = 1;  ///< Of a GPU.

  bool orders_floats = false;  ///< The IR's `min` and `max` take f32.

  int texture_side = 0;        ///< The most texels across or down a texture; 0 if there are none.
  int most_threads = 256;      ///< Of a GPU's block.
  int local_bytes = 32 << 10;  ///< The most that a GPU's block can share.

  /// The arithmetic of the IR's matrix instruction on 16-bit floats, where there is one.
  enum class Tensors : std::uint8_t { none, ampere, hopper };
  Tensors tensors = Tensors::none;
  bool has_float64_tensors = false;

  bool is_host() const { return kind == Kind::vectors; }
  bool has_warps() const { return kind == Kind::warps; }
  /// The threads for a team that is a whole block, a power of two. A larger team runs too, but as longer code.
  int team_threads() const {
    return std::min(ir::block_threads, static_cast<int>(std::bit_floor(static_cast<unsigned>(most_threads))));
  }
};

/// An H100. The host can interpret a routine that was made for it.
inline constexpr Machine hopper_machine{Machine::Kind::warps,     16,  132, true, 0, 1024, 227 << 10,
                                        Machine::Tensors::hopper, true};

}  // namespace isobit::kernels
