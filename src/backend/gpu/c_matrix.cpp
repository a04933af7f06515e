#include "backend/gpu/c_matrix.hpp"

#include <fmt/ranges.h>

namespace isobit::backend::gpu {
namespace {

using Numbers = ir::MatrixForm::Numbers;
using Texts = std::vector<std::string>;

const char* ptx_type(Numbers numbers) { return std::array{"f16", "bf16", "f64"}[static_cast<int>(numbers)]; }

/// The operands of an `asm` statement. Those that it writes must be added first.
class Operands {
 public:
  /// Returns how the statement's text names it.
  std::string add(std::string_view constraint, const std::string& expression) {
    Texts& list = constraint.size() == 2 ? written_ : read_;
    list.push_back(fmt::format("\"{}\"({})", constraint, expression));
    return fmt::format("%{}", written_.size() + read_.size() - 1);
  }

  /// The same for a list in braces, of the variables `name_first` and so on.
  std::string add(std::string_view constraint, const std::string& name, int first, int count) {
    Texts places;
    for (int i = first; i < first + count; ++i) places.push_back(add(constraint, fmt::format("{}_{}", name, i)));
    return fmt::format("{{{}}}", fmt::join(places, ", "));
  }

  std::string statement(const std::string& ptx, bool touches_memory) const {
    return fmt::format("asm volatile(\"{}\" : {} : {}{});", ptx, fmt::join(written_, ", "), fmt::join(read_, ", "),
                       touches_memory ? " : \"memory\"" : "");
  }

 private:
  Texts written_;
  Texts read_;
};

/// Declares the sums, and a register for each block of a 16-bit left factor that is in registers.
Texts declared(const ir::MatrixForm& form, const MatrixText& text) {
  Texts lines;
  for (int i = 0; i < form.columns / 2; ++i) {
    lines.push_back(fmt::format("{} {}_{} = {};", form.numbers == Numbers::float64 ? "f64" : "f32", text.name, i,
                                text.sums.empty() ? "0" : text.sums[i]));
  }
  if (form.numbers == Numbers::float64 || form.factors[0].is_local()) return lines;
  for (std::size_t i = 0; i < text.factors[0].size(); i += 2) {
    lines.push_back(fmt::format("u32 {}a_{} = pack_{}({}, {});", text.name, i / 2, ptx_type(form.numbers),
                                text.factors[0][i], text.factors[0][i + 1]));
  }
  return lines;
}

/// Reads `count` blocks of a tile into the registers `name_first` and so on. Each thread names one row of one block,
/// whose first line and depth are given.
void load_blocks(Texts& lines, const ir::MatrixFactor& factor, const std::string& start, const std::string& line,
                 const std::string& k, const std::string& name, int first, int count) {
  for (int i = first; i < first + count; ++i) lines.push_back(fmt::format("u32 {}_{};", name, i));
  Operands operands;
  const std::string registers = operands.add("=r", name, first, count);
  const std::string address =
      operands.add("r", fmt::format("local_address(m{} + {} + place_in_tile({} + THREAD % 8, {}, {}))", factor.buffer,
                                    start, factor.along_depth ? line : k, factor.along_depth ? k : line, factor.panel));
  lines.push_back(operands.statement(fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [{}];", count,
                                                 factor.along_depth ? "" : ".trans", registers, address),
                                     true));
}

/// Of the step that starts at depth `k`. Addresses and distances are in units of 16 bytes: the second field is from
/// one panel to the next, the third from 8 rows to the next 8, and the last says that runs are ordered as in a tile.
std::string descriptor(const ir::MatrixFactor& factor, const std::string& start, int k) {
  const int offset = factor.along_depth ? ir::place_in_tile(0, k, factor.panel) : ir::place_in_tile(k, 0, factor.panel);
  return fmt::format("(u64)((local_address(m{} + {}) >> 4 & 0x3fff) + {}u) | 64ul << 32 | 1ul << 62", factor.buffer,
                     start, offset / 8 + ((factor.along_depth ? 1 : factor.panel / 8) << 16));
}

}  // namespace

std::string matrix_functions() {
  return R"(#define local_address(pointer) ((u32)__cvta_generic_to_shared(pointer))
#define COPY(cache, bytes, target, source, wanted) asm volatile("cp.async." #cache ".shared.global [%0], [%1], " #bytes \
  ", %2;" :: "r"(local_address(target)), "l"(source), "r"((wanted) ? bytes : 0) : "memory")
#define COMMIT asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT(later) asm volatile("cp.async.wait_group " #later ";" ::: "memory")
#define TILE_FENCE asm volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define PACK(type) INLINE u32 pack_##type(f32 low, f32 high) { \
  u32 pair; asm("cvt.rn." #type "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low)); return pair; }
PACK(f16) PACK(bf16)
INLINE u32 place_in_tile(u32 row, u32 column, u32 panel) {
  return column / 64 * panel + row * 64 + ((column / 8 ^ row) & 7) * 8;
}
)";
}

Texts multiply_in_warp(const ir::MatrixForm& form, const MatrixText& text) {
  Texts lines = declared(form, text);
  if (form.numbers == Numbers::float64) {
    Operands operands;
    const std::string sums = operands.add("+d", text.name, 0, 4);
    for (const int lane : {0, 2, 1, 3}) operands.add("d", text.factors[0][lane]);
    for (const std::string& lane : text.factors[1]) operands.add("d", lane);
    lines.push_back(operands.statement(
        fmt::format("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {0}, {{%4, %5, %6, %7}}, {{%8, %9}}, {0};", sums),
        false));
    return lines;
  }
  for (int k = 0, next = 0; k < form.depth; k += 16) {
    if (form.factors[0].is_local()) {
      load_blocks(lines, form.factors[0], text.factors[0][0], "THREAD / 32 % 4 * 16 + (THREAD & 8)",
                  fmt::format("{} + (THREAD & 16) / 2", k), text.name + "a", k / 4, 4);
    }
    for (int column = 0; column < form.columns; column += 8, next += 2) {
      load_blocks(lines, form.factors[1], text.factors[1][0], std::to_string(column),
                  fmt::format("{} + (THREAD & 8)", k), text.name + "b", next, 2);
      Operands operands;
      const std::string sums = operands.add("+f", text.name, column / 2, 4);
      const std::string left = operands.add("r", text.name + "a", k / 4, 4);
      const std::string right = operands.add("r", text.name + "b", next, 2);
      lines.push_back(
          operands.statement(fmt::format("mma.sync.aligned.m16n8k16.row.col.f32.{0}.{0}.f32 {1}, {2}, {3}, {1};",
                                         ptx_type(form.numbers), sums, left, right),
                             false));
    }
  }
  return lines;
}

Texts start_in_warpgroup(const ir::MatrixForm& form, const MatrixText& text) {
  Texts lines = declared(form, text);
  const auto& [left, right] = form.factors;
  Operands operands;
  const std::string sums = operands.add(text.sums.empty() ? "=f" : "+f", text.name, 0, form.columns / 2);
  std::string ptx = "wgmma.fence.sync.aligned;";
  for (int k = 0; k < form.depth; k += 16) {
    const std::string a = left.is_local() ? operands.add("l", descriptor(left, text.factors[0][0], k))
                                          : operands.add("r", text.name + "a", k / 4, 4);
    const std::string b = operands.add("l", descriptor(right, text.factors[1][0], k));
    // The numbers say whether the sums are added to, each factor's sign, and whether each tile is transposed.
    ptx += fmt::format(" wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, {4}, {5:d}, 1, 1, {6}{7:d};",
                       form.columns, ptx_type(form.numbers), sums, a, b, k != 0 || !text.sums.empty(),
                       !left.is_local()   ? ""
                       : left.along_depth ? "0, "
                                          : "1, ",
                       !right.along_depth);
  }
  lines.push_back(operands.statement(ptx + " wgmma.commit_group.sync.aligned;", true));
  return lines;
}

std::string await_warpgroup(const ir::MatrixForm& form, const std::string& name, int later) {
  Operands operands;
  operands.add("+f", name, 0, form.columns / 2);
  return operands.statement(fmt::format("wgmma.wait_group.sync.aligned {};", later), true);
}

}  // namespace isobit::backend::gpu
