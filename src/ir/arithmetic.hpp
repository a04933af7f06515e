// The meaning of every arithmetic instruction, in plain C++. The interpreter and the constant folder both run this.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/program.hpp"

namespace isobit::ir {

/// `count` lanes of each operand and of the result. A lane is a word with the value in its low bits, and zeros above.
struct LaneWords {
  const std::uint64_t* a;
  const std::uint64_t* b;
  const std::uint64_t* c;
  std::uint64_t* result;
  std::size_t count;
};

/// Computes an arithmetic instruction whose first operand has type `source`. It needs the default floating-point mode.
void compute(const Instruction& instruction, Type source, const LaneWords& lanes);

/// The word of an integer of `type`, widened by its sign if it has one.
constexpr std::int64_t widen(std::uint64_t word, Type type) {
  const int spare = is_signed(type) ? 64 - bit_width(type) : 0;
  return static_cast<std::int64_t>(word << spare) >> spare;
}

}  // namespace isobit::ir
