#pragma once

#include "kernels/fused/signature.hpp"

namespace isobit::kernels {

inline constexpr std::int64_t longest_held_row = std::int64_t{2} * chunk_length;

/// The schedule in which a team holds a row of `length`.
Schedule holding(std::int64_t length);

/// For each term of a kernel over rows, whether it differs along a row.
std::vector<bool> varying_terms(const Signature& signature);

/// The lane program of a signature with such a schedule. Any of its terms may use the results of its reductions.
ir::Program generate_held(const Signature& signature);

/// The same for a schedule that `rereads`, as a CPU does from its cache.
ir::Program generate_reread(const Signature& signature);

}  // namespace isobit::kernels
