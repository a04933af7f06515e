// How integers are written in C, so that two faults of NVIDIA's compilers (CUDA 13.0) find nothing to act on.
//
// - The compiler can forget to sign-extend 8-bit arithmetic that it does in 16-bit registers. So an 8- or 16-bit
//   integer is held in 32 bits, whose upper ones arithmetic leaves unspecified, and it is extended by an instruction
//   that the compiler cannot see into, wherever its whole value matters.
// - The assembler for Hopper drops the negation in `max(max(b, -a), c)`, and likewise for `min`. It finds negations
//   itself, as in `d - (a + d)`, and maxima in comparisons, so no way of writing `-a` is safe. Instead, a signed
//   operand of a comparison gets a zero added that is only known at run time. That is mostly free: an addition takes
//   three terms.
#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"

namespace isobit::backend::gpu {

/// The type of the C variables that hold values of `type`.
ir::Type register_type(ir::Type type);

/// Prepares the integer operands of one program's instructions.
class IntegerOperands {
 public:
  explicit IntegerOperands(const ir::Program& program);

  /// What `reader` must use for its operand `id`, which is held in the variable `text`.
  std::string prepared(const ir::Instruction& reader, ir::Id id, std::string text) const;

 private:
  /// What may be true of a value, as a set of the bits below.
  using Facts = unsigned;
  static constexpr Facts loose_bits = 1;  ///< The bits above its type's width are unspecified.
  static constexpr Facts negation = 2;    ///< A compiler might simplify it to the negation of another value.
  static constexpr Facts run_time = 4;    ///< It depends on the launch, so unrolling a loop does not make it constant.

  Facts of_result(const ir::Instruction& instruction) const;

  const ir::Program& program_;
  std::vector<Facts> facts_;
};

}  // namespace isobit::backend::gpu
