#include "ir/text.hpp"

#include <fmt/core.h>

namespace isobit::ir {
namespace {

constexpr std::array op_names{
    "constant", "parameter",     "lane_x",     "lane_y",     "add",        "sub",      "mul",         "div",
    "mul_high", "dot_pair",      "neg",        "abs",        "sqrt",       "fma",      "floor",       "ceil",
    "trunc",    "rint",          "min",        "max",        "bit_and",    "bit_or",   "bit_xor",     "shl",
    "shr",      "leading_zeros", "count_ones", "eq",         "ne",         "lt",       "le",          "select",
    "convert",  "bitcast",       "builtin",    "to_half",    "from_half",  "load",     "load_run",    "pick",
    "store",    "atomic_add",    "fetch_add",  "fetch_max",  "atomic_max", "prefetch", "copy",        "commit",
    "await",    "barrier",       "variable",   "read",       "assign",     "loop",     "exit_unless", "branch",
    "end",      "join",          "matrix",     "lower_half", "upper_half", "partner",  "peers",       "slide",
    "permute"};
static_assert(op_names.size() == static_cast<std::size_t>(Op::permute) + 1);

}  // namespace

std::string_view type_name(Type type) {
  return std::array{"b1", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"}[static_cast<int>(type)];
}

std::string to_text(const Program& program) {
  std::string text;
  std::size_t depth = 0;
  for (Id id = 0; id < program.size(); ++id) {
    const Instruction& it = program[id];
    if (it.op == Op::end) --depth;
    text += fmt::format("{}v{} = {} {}", std::string(2 * depth, ' '), id, op_names[static_cast<std::size_t>(it.op)],
                        type_name(it.type));
    if (it.op == Op::constant) text += fmt::format(" {:#x}", it.immediate);
    if (it.op == Op::parameter || it.op == Op::partner || (it.op >= Op::load && it.op <= Op::copy) ||
        it.op == Op::matrix)
      text += fmt::format(" #{}", it.immediate);
    for (const Id operand : it.operands()) text += operand == no_value ? "" : fmt::format(" v{}", operand);
    text += it.count == 0 ? "\n" : fmt::format(" x{}\n", it.count);
    if (it.op == Op::loop || it.op == Op::branch) ++depth;
  }
  return text;
}

}  // namespace isobit::ir
