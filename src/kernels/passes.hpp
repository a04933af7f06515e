// An algorithm of many launches that work in place, such as a factorisation. As nodes of the graph, those would take
// the host longer to plan than a GPU to run. So they are listed once for each size, and one routine runs the list.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

struct Passes {
  /// The first routine with each key.
  struct Kernel {
    Routine routine;
    Signature signature;
    Hash key;
    std::int64_t work = 0;  ///< Of all its passes.

    ir::Program generate() const { return routine.generate({&signature, 1}); }
  };

  struct Pass {
    std::size_t kernel;
    std::vector<int> buffers;
    std::vector<std::uint64_t> words;
    ir::Grid grid;
    std::int64_t work;
  };

  /// A buffer of the whole routine, which numbers the inputs that are passed and then the outputs.
  struct Operand {
    int buffer;
    DType dtype;
  };

  /// Appends a launch of a routine that fuses nothing. One buffer may be both read and written.
  void add(Routine routine, const std::vector<Operand>& read, const std::vector<Operand>& written);

  std::vector<Kernel> kernels;
  std::vector<Pass> list;
  /// Of the whole routine.
  std::vector<Routine::Output> outputs;
};

}  // namespace isobit::kernels
