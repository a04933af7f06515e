// The matrix instruction and the copies that feed it, as PTX inside CUDA's C.
#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"

namespace isobit::backend::gpu {

/// What the statements below call.
std::string matrix_functions();

/// The expressions of one matrix instruction's operands: the lanes of each block in turn, or a tile's first index.
struct MatrixText {
  std::string name;  ///< Lane `i` of the sums will be this, an underscore and `i`.
  std::array<std::vector<std::string>, 2> factors;
  std::vector<std::string> sums;  ///< None for zeros.
};

/// Statements that any GPU from Ampere on has, for a warp.
std::vector<std::string> multiply_in_warp(const ir::MatrixForm& form, const MatrixText& text);

/// Hopper's own, for four warps and 16-bit factors. They only start the work.
std::vector<std::string> start_in_warpgroup(const ir::MatrixForm& form, const MatrixText& text);
/// The statement that waits for it, while `later` ones go on.
std::string await_warpgroup(const ir::MatrixForm& form, const std::string& name, int later);

}  // namespace isobit::backend::gpu
