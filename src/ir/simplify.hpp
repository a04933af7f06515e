#pragma once

#include "ir/program.hpp"

namespace isobit::ir {

/// Returns the value of `program` that `instruction` is equal to, if a rule finds one. Otherwise it may rewrite the
/// instruction to a constant or to a standard form. No rule changes a bit of any result: `x * 0` stays for floats.
Id simplify(const Program& program, Instruction& instruction);

/// Removes the instructions that no store depends on.
void remove_dead_code(Program& program);

}  // namespace isobit::ir
