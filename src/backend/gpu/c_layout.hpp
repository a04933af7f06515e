// How a program's lanes are laid over threads and blocks, and the start of a kernel that finds its place there.
#pragma once

#include "backend/gpu/c_printer.hpp"

namespace isobit::backend::gpu {

/// The most that a thread reads or writes at once.
inline constexpr int vector_bytes = 16;

ThreadLayout choose_layout(const ir::Program& program, const Dialect& dialect, int most_threads);

/// Whether a block is one team of a routine.
bool is_one_team(const ir::Program& program, const ThreadLayout& layout);

/// The kernel's head, and the statements that name its arguments and find the thread's place.
std::string opening(const ir::Program& program, const ThreadLayout& layout);

}  // namespace isobit::backend::gpu
