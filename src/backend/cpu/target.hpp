// All that the CPU back end knows of one processor architecture.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace isobit::backend::cpu {

struct Target {
  std::string_view triple;
  /// LLVM's name for the architecture in `LLVMInitialize...Target`.
  std::string_view llvm_name;
  int vector_bytes = 16;
  /// The narrowest element that has masked loads and stores.
  int masked_element_bytes = 4;
  /// Features to add to the host's, so that LLVM uses the widest vectors.
  std::string_view extra_features;
  /// The declaration and the call of the instruction that makes streaming stores visible to other threads.
  std::string_view fence_declaration;
  std::string_view fence;
  /// On up to this many threads, prefetching the lines of a result is quicker than streaming stores.
  int most_threads_to_prefetch_stores = 0;
  /// Whether a kernel that reads many rows at once gains by prefetching each a page ahead.
  bool prefetches_in_tiles = false;
  /// The intrinsics that permute a register of f32 and one of f64 by a register of integers; empty if there is none.
  std::array<std::string_view, 2> permutations;
  /// The intrinsic that fills each half of 32 bytes from the same half of others, and gives 0 for a negative position.
  std::string_view byte_shuffle;
  /// Whether that is much quicker than a shuffle across a whole register.
  bool shuffles_in_halves = false;
  /// A vector register in the constraints of inline assembly, where registers are so few that LLVM has to be told to
  /// interleave polynomials; else empty.
  std::string_view register_constraint;
  /// What the processor lacks for kernels that call no library; empty if nothing.
  std::string_view missing;
};

const Target& host_target();

/// Applies an ELF relocation at `place` for the address `value`. Returns false for a type that it does not know.
bool relocate(std::uint32_t type, std::byte* place, const std::byte* value);

/// Tells the processor that the thread is waiting in a loop.
void spin_pause();

}  // namespace isobit::backend::cpu
