// Faults of NVIDIA's compilers (CUDA 13.0), and how operands are written in C so that those find nothing to act on.
// Most of the guards use `hidden_zero`, a kernel argument that is always 0.
//
// - Arithmetic in 16-bit registers can lose its sign extension. So an 8- or 16-bit integer is held in 32 bits, whose
//   upper ones arithmetic leaves unspecified. Wherever its whole value matters, it is extended by an instruction that
//   the compiler cannot see into.
// - The assembler for Hopper drops the negation in `max(max(b, -a), c)`, and likewise for `min`. It finds negations
//   itself, as in `d - (a + d)`, and maxima in comparisons, so no way of writing `-a` is safe. Instead the zero is
//   added to a signed operand of a comparison. That is mostly free: an addition takes three terms.
// - The assembler takes float32 `abs(x) >= 0` to be true, though x may be NaN. So the zero hides such a bound.
// - It can fold conversions across a reinterpretation: the bits of a bool's 1.0f, widened to 64, come out as 1.
//   The zero stands between the two.
// - It can take a conversion of a 64-bit value for an earlier one whose lower half was the same, as that of 0.0 and
//   1.0 is. So the lower half is made to depend on the upper.
// - The compiler can widen one 32-bit result from another as if neither had wrapped: `(i64)~a` becomes `(i64)-a - 1`.
//   So what is widened passes through an instruction that it cannot see into.
#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"

namespace isobit::backend::gpu {

/// The type of the C variables that hold values of `type`.
ir::Type register_type(ir::Type type);

/// Guards the operands of one program's instructions.
class OperandGuards {
 public:
  explicit OperandGuards(const ir::Program& program);

  /// What `reader` must use for its operand `id`, which is held in the variable `text`.
  std::string guarded(const ir::Instruction& reader, ir::Id id, std::string text) const;

 private:
  /// What may be true of a value, as a set of the bits below.
  using Facts = unsigned;
  static constexpr Facts loose_bits = 1;   ///< The bits above its type's width are unspecified.
  static constexpr Facts negation = 2;     ///< A compiler might simplify it to the negation of another value.
  static constexpr Facts run_time = 4;     ///< It depends on the launch, so unrolling a loop does not make it constant.
  static constexpr Facts known_float = 8;  ///< A compiler might work out which float it is.
  static constexpr Facts known_sign = 16;  ///< Or the sign that it has unless it is NaN.

  Facts of_float_arithmetic(const ir::Instruction& it) const;
  Facts of_result(const ir::Instruction& it) const;
  /// For the operand of a conversion to `result`.
  std::string guarded_source(ir::Type result, ir::Id id, std::string text) const;

  const ir::Program& program_;
  std::vector<Facts> facts_;
};

}  // namespace isobit::backend::gpu
