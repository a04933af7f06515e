// All that the CPU back end knows of one processor architecture.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace isobit::backend::cpu {

/// Wider than any element.
inline constexpr int no_masks = 16;

struct Target {
  std::string_view triple;
  /// LLVM's name for the architecture in `LLVMInitialize...Target`.
  std::string_view llvm_name;
  int vector_bytes = 16;
  /// The narrowest element that has masked loads and stores, or `no_masks`.
  int masked_element_bytes = 4;
  /// Whether one instruction turns a vector of conditions into the bits of an integer.
  bool has_mask_bits = true;
  /// Features to add to the host's, so that LLVM uses vectors of `vector_bytes`.
  std::string_view extra_features;
  /// The declaration and the call of the instruction that makes streaming stores visible to other threads, if any.
  std::string_view fence_declaration;
  std::string_view fence;
  /// On up to this many threads, prefetching the lines of a result is quicker than streaming stores.
  int most_threads_to_prefetch_stores = 0;
  /// Whether a kernel that reads many rows at once gains by prefetching each a page ahead.
  bool prefetches_in_tiles = false;
  /// The intrinsics that permute a register of f32 and one of f64 by a register of integers; empty if there is none.
  std::array<std::string_view, 2> permutations;
  /// The intrinsic that fills each 16 bytes of a vector from the same 16 of another, and gives 0 for a position of -1.
  std::string_view byte_shuffle;
  /// The length of its vectors.
  int byte_shuffle_bytes = 32;
  /// Whether that is much quicker than a shuffle across a whole register.
  bool shuffles_in_halves = false;
  /// A vector register in the constraints of inline assembly, where registers are so few that LLVM has to be told to
  /// interleave polynomials; else empty.
  std::string_view register_constraint;
  /// Whether LLVM converts a vector of 64-bit integers to float32 by way of float64.
  bool rounds_long_integers_twice = false;
  /// Whether LLVM turns a selection between two compared floats into a minimum or maximum that treats a signalling NaN,
  /// or zeros of both signs, in another way.
  bool misreads_selections = false;
  /// What the processor lacks for kernels that call no library; empty if nothing.
  std::string_view missing;
};

const Target& host_target();

/// An image of code and constants must run at a multiple of this, which every size of page is.
inline constexpr std::int64_t image_alignment = 4096;

/// Applies an ELF relocation to the four bytes at `place` in an image, so that they refer to `value`. Both are offsets
/// from the image's start. Returns false for a type that it does not know, or a value that the type cannot express.
bool relocate(std::uint32_t type, std::byte* image, std::int64_t place, std::int64_t value);

/// Tells the processor that the thread is waiting in a loop.
void spin_pause();

/// Whether this thread rounds to nearest, keeps subnormals and has no traps. It is much quicker than `fegetmode`.
bool has_default_float_mode();

}  // namespace isobit::backend::cpu
