#pragma once

#include <cstdint>
#include <string>

#include "ir/program.hpp"

namespace isobit::backend::cpu {

/// A compiled lane program. `block.x_begin` is a multiple of its width. With `stream`, whole vectors of results go
/// past the caches.
using EntryPoint = void (*)(void* const* buffers, const std::uint64_t* words, const ir::LaneRange* block, bool stream);

inline constexpr int max_width = 128;

/// The lanes that the compiled program runs at once: a power of two, and at most `max_width`.
int choose_width(const ir::Program& program);

/// An LLVM module with the EntryPoint of `program`, in explicit vectors.
std::string print_llvm(const ir::Program& program);

}  // namespace isobit::backend::cpu
