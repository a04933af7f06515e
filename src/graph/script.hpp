// A script is a compiled plan: the launches that evaluate every graph with one outline. Making one allocates and
// launches nothing. Its buffers are numbered slots, and its scalars and offsets are words that each run fills in.
#pragma once

#include <vector>

#include "graph/outline.hpp"
#include "graph/strides.hpp"

namespace isobit::graph {

struct Script {
  /// An array that the script is given, or stores.
  struct Value {
    DType dtype;
    Shape shape;
    int slot = -1;
    Strided place = {};
    int texture_axis = 0;
    std::vector<int> sources = {};  ///< The values whose faults it has too.
    std::string_view reason = {};   ///< Why it is stored.

    /// Whether it lies packed at the start of a buffer.
    bool is_plain() const { return texture_axis == 0 && place.offset.is_zero() && is_packed(shape, place.strides); }
  };

  /// One launch.
  struct Command {
    struct Operand {
      /// A verdict, or a routine's scratch memory, is `cleared` before the launch.
      enum class Use : std::uint8_t { read, written, cleared };
      int value;
      int slot;
      Use use;
    };

    Hash key;
    /// That of a fused kernel; or those of a routine's fused inputs, and then that of its epilogue.
    std::vector<kernels::Signature> signatures;
    int callee = -1;                    ///< Among the bindings,
    std::shared_ptr<const Callee> own;  ///< or one that lowering has added.
    std::vector<Operand> operands;
    /// What is fused has the first `words` of the launch. These are those that depend on parameters.
    std::size_t words = 0;
    std::vector<std::pair<std::size_t, Offset>> patches;
    std::int64_t work = 0;
    std::size_t bytes_written = 0;
    std::vector<int> computed;  ///< The outline's entries that it computes.

    /// Each run fills these in, under the queue's mutex.
    backend::Launch launch;
    backend::KernelRef kernel;
    std::vector<backend::KernelRef> pass_kernels;
  };

  /// Launches that happen together or not at all, and give some nodes their storage.
  struct Batch {
    /// A slot gets the buffer of one of the `donors` if nothing else can see that any more, and otherwise a new one.
    struct Allocation {
      int slot;
      std::vector<int> donors = {};
    };
    /// A value that has a fault of its own: an index that is outside `extent`, or the verdicts of a guard.
    struct Check {
      int value;
      std::int64_t extent = 0;
      bool is_unsigned = false;
      int guard = -1;
    };
    struct Result {
      int entry;
      int value;  ///< -1 for a call with several results, which are `parts`.
    };

    std::vector<Allocation> allocations;
    std::vector<Command> commands;
    int copy = -1;  ///< The command that copies a write's base, which is left out if that is donated.
    std::vector<Check> checks;
    std::vector<Result> results;
    std::vector<int> parts;
    int first_value = 0;  ///< Of those that it makes.
    int end_value = 0;
    std::vector<int> released;  ///< The slots that no later batch needs.
  };

  /// The first slots and values are the buffers of the bindings.
  std::size_t bound = 0;
  std::vector<backend::Block> slots;
  std::vector<Value> values;
  std::vector<Batch> batches;
  std::vector<int> roots;     ///< Their values.
  std::vector<int> computed;  ///< The entries of which it computes a good part.
  /// It serves only parameters for which these hold.
  std::vector<Assumption> assumptions;
  backend::Block largest;  ///< Of the slots that it allocates.
  bool has_checks = false;
};

}  // namespace isobit::graph
