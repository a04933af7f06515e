#include "backend/gpu/c_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "backend/gpu/c_expression.hpp"
#include "core/shape.hpp"
#include "ir/lanes.hpp"
#include "ir/text.hpp"

namespace isobit::backend::gpu {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Type;
using ir::type_name;

/// CUDA lets a kernel declare no more.
constexpr int most_declared_bytes = 48 << 10;

/// The first `count` buffers' local memory. A tile for the matrix instruction must start at a multiple of 1024 bytes,
/// so those are declared first.
int local_bytes(const ir::Program& program, std::size_t count) {
  int bytes = 0;
  for (std::size_t i = 0; i < count; ++i)
    bytes += (program.buffers[i].local * ir::byte_width(program.buffers[i].element) + vector_bytes - 1) & -vector_bytes;
  return bytes;
}

int choose_lanes(const ir::Program& program) {
  if (program.group != 0) return program.group;
  const ir::Profile profile = ir::profile(program);
  // Long code waits for arithmetic, not for memory, and writing it out again would only slow the compiler.
  const int affordable = profile.arithmetic <= 64 ? 16 : profile.arithmetic <= 400 ? 4 : 1;
  const int lanes = std::max(profile.sharing, std::min(affordable, vector_bytes / profile.widest_memory));
  if (program.team > 1) return std::clamp(lanes, std::max(1, program.team / ir::warp_threads), 4);
  // The farther apart the runs of neighbouring threads lie, the more cache lines each load touches.
  if (profile.run_bytes != 0) return std::clamp(64 / profile.run_bytes, 1, std::min(lanes, 4));
  if (profile.has_loops) return std::min(lanes, 4);
  // Two blocks of random numbers in a thread share its start and the keys of their rounds. Each store then fills
  // half of a 32-byte sector, which costs short code more than that saves.
  const bool doubles = profile.sharing > 1 && program.buffers.size() == 1 && profile.arithmetic > 128 && affordable > 1;
  return doubles ? std::min(16, 2 * lanes) : lanes;
}

}  // namespace

ThreadLayout choose_layout(const ir::Program& program, const Dialect& dialect, int most_threads) {
  const bool is_fixed = program.block[0] != 0;
  int lanes = choose_lanes(program);
  int threads = std::min(block_threads, static_cast<int>(std::bit_floor(static_cast<unsigned>(most_threads))));
  int widest = 0;
  if (is_fixed) {
    widest = std::min(program.block[0], most_threads);
    threads = widest * std::min(program.block[1], most_threads / widest);
  } else {
    lanes = std::max(lanes, program.team / threads);
    // Local memory and barriers belong to a block, so a team that uses them must be alone in it.
    if (std::ranges::any_of(program.buffers, &ir::BufferSlot::local) ||
        std::ranges::count(program.code, Op::barrier, &Instruction::op) != 0)
      threads = program.team / lanes;
    // A transposing kernel needs neighbours along both axes in one warp.
    widest = std::min(threads, program.transposes ? 4 : program.strip != 0 ? program.strip / lanes : threads);
  }
  const int bytes = local_bytes(program, program.buffers.size());
  const bool is_given = dialect.has_given_memory && (bytes > most_declared_bytes || !program.matrices.empty());
  return {.lanes = static_cast<std::uint16_t>(lanes),
          .widest = static_cast<std::uint16_t>(widest),
          .threads = static_cast<std::uint16_t>(threads),
          .is_fixed = is_fixed,
          .spilled = 8 * (program.buffers.size() + program.parameters.size() + 3) > dialect.max_argument_bytes,
          .local_bytes = static_cast<std::uint32_t>(is_given ? bytes : 0)};
}

bool is_one_team(const ir::Program& program, const ThreadLayout& layout) {
  return program.team > 1 && program.group != 0 && program.team == layout.lanes * layout.threads;
}

std::string opening(const ir::Program& program, const ThreadLayout& layout) {
  std::vector<Type> types = program.parameters;
  types.insert(types.end(), {program.index_type, program.index_type, Type::u32});
  const std::size_t own = program.parameters.size();
  std::string arguments;
  std::string names = layout.local_bytes == 0 ? "" : "  extern __shared__ __align__(1024) u8 given[];\n";
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    if (const ir::BufferSlot& slot = program.buffers[i]; slot.local != 0) {
      names += layout.local_bytes == 0 ? fmt::format("  LOCAL {} m{}[{}] __attribute__((aligned(16)));\n",
                                                     type_name(slot.element), i, slot.local)
                                       : fmt::format("  {0}* const m{1} = ({0}*)(given + {2});\n",
                                                     type_name(slot.element), i, local_bytes(program, i));
      continue;
    }
    if (program.buffers[i].texture) {
      arguments += fmt::format("__{}_only image2d_t m{}, ", program.buffers[i].written ? "write" : "read", i);
      continue;
    }
    arguments += fmt::format("GLOBAL {}{}* m{}, ",
                             program.buffers[i].polled    ? "volatile "
                             : program.buffers[i].written ? ""
                                                          : "const ",
                             type_name(program.buffers[i].element), i);
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    const std::string name = i < own ? fmt::format("p{}", i) : std::array{"width", "height", "row_bits"}[i - own];
    const std::string word = layout.spilled ? fmt::format("words[{}]", i) : fmt::format("w{}", i);
    if (!layout.spilled) arguments += fmt::format("u64 {}{}", word, i + 1 < types.size() ? ", " : "");
    names += fmt::format("  const {} {} = {};\n", type_name(types[i]), name, from_bits(types[i], word));
    if (i + 1 == types.size()) names += fmt::format("  const u32 hidden_zero = (u32)({} >> 32);\n", word);
  }
  const std::string bounds = program.residents == 0
                                 ? fmt::format("KERNEL({})", layout.threads)
                                 : fmt::format("RESIDENT_KERNEL({}, {})", layout.threads, program.residents);
  const std::string head = fmt::format("{} void {}({}{}) {{\n{}", bounds, entry_name, arguments,
                                       layout.spilled ? "GLOBAL const u64* words" : "", names);
  if (is_one_team(program, layout))
    return head +
           fmt::format("  {0} x = THREAD * {1};\n  {0} y = BLOCK_Y;\n", type_name(program.index_type), layout.lanes);
  if (layout.is_fixed) {
    return head +
           fmt::format(
               "  {0} x = (({0})BLOCK_X * {1} + THREAD % {1}) * {3};\n  {0} y = ({0})BLOCK_Y * {2} + THREAD / {1};\n",
               type_name(program.index_type), layout.widest, layout.threads / layout.widest, layout.lanes);
  }
  return head + fmt::format(R"(  {0} x = ((({0})BLOCK_X << row_bits) + (THREAD & ((1u << row_bits) - 1))) * {1};
  {0} y = ({0})BLOCK_Y * ({2} >> row_bits) + (THREAD >> row_bits);
)",
                            type_name(program.index_type), layout.lanes, layout.threads);
}

Geometry cover(const ir::Grid& grid, const ThreadLayout& layout) {
  constexpr std::int64_t most_blocks_down = 65535;
  const std::int64_t threads = ceil_div(grid.x, layout.lanes);
  const std::int64_t widest = layout.widest;
  const auto row =
      layout.is_fixed ? widest
                      : static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::min(threads, widest))));
  const std::int64_t down = ceil_div(grid.y, layout.threads / row);
  const std::int64_t layers = ceil_div(down, most_blocks_down);
  return {{static_cast<std::size_t>(ceil_div(threads, row)), static_cast<std::size_t>(ceil_div(down, layers)),
           static_cast<std::size_t>(layers)},
          std::countr_zero(static_cast<std::uint64_t>(row))};
}

}  // namespace isobit::backend::gpu
