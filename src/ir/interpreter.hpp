#pragma once

#include <cstdint>

#include "ir/program.hpp"

namespace isobit::ir {

/// Runs `program` on the lanes of `block`, a tile of them at a time. It is the reference for the compiled back ends,
/// so it shares none of their analysis: every lane computes every value. It needs the default floating-point mode.
void interpret(const Program& program, void* const* buffers, const std::uint64_t* parameters, const LaneRange& block);

}  // namespace isobit::ir
