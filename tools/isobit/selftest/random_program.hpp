#pragma once

#include <cstdint>
#include <vector>

#include "selftest/program.hpp"

namespace tool::selftest {

/// Program `number` of a seed's endless list: fused steps and routines, of which about half are under `grad`, `vmap`,
/// `capture` or several. Its inputs have `operand_types`, all its values have `supported` ones, and the interpreter can
/// run it.
Program random_program(const std::vector<ib::DType>& operand_types, const std::vector<ib::DType>& supported,
                       std::uint64_t seed, std::int64_t number);

}  // namespace tool::selftest
