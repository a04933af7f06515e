#pragma once

#include <string>

#include "ir/program.hpp"

namespace isobit::backend::gpu {

/// The value of `type` whose bits are the low ones of the unsigned expression `bits`.
std::string from_bits(ir::Type type, const std::string& bits);

/// The bits of `value`, as an unsigned expression of at least 32 bits.
std::string to_bits(ir::Type type, const std::string& value);

/// A constant, written by its bits, so that no locale or parser can change it.
std::string c_constant(ir::Type type, std::uint64_t bits);

/// An arithmetic instruction whose first operand has type `source`. Its operands need no parentheses.
std::string c_expression(const ir::Instruction& instruction, ir::Type source,
                         const std::array<std::string, 3>& operands);

}  // namespace isobit::backend::gpu
