#include "ir/lanes.hpp"

#include <algorithm>
#include <bit>

namespace isobit::ir {
namespace {

int known_zeros(const Program& program, const Instruction& instruction, int a, int b) {
  switch (instruction.op) {
    case Op::add:
    case Op::sub:
    case Op::min:
    case Op::max: return std::min(a, b);
    case Op::mul: return std::min(a + b, 64);
    case Op::bit_and: return std::max(a, b);
    case Op::convert: return is_integer(program[instruction.a].type) ? a : 0;
    default: return 0;
  }
}

LaneForm arithmetic_form(const Program& program, const Instruction& instruction, const std::vector<LaneForm>& forms,
                         int width) {
  const LaneForm a = forms[instruction.a];
  const LaneForm b = instruction.b == no_value ? LaneForm() : forms[instruction.b];
  const int group_bits = std::countr_zero(static_cast<unsigned>(width));
  const int zeros = is_integer(instruction.type) ? known_zeros(program, instruction, a.zeros, b.zeros) : 0;

  const bool adds = instruction.op == Op::add || instruction.op == Op::sub;
  if ((adds && a.consecutive && b.uniform()) || (instruction.op == Op::add && a.uniform() && b.consecutive))
    return {1, true, zeros};
  if (a.consecutive && instruction.op == Op::convert && is_integer(instruction.type) &&
      bit_width(instruction.type) >= 32) {
    // A group that starts at a multiple of its width cannot straddle the narrower type's overflow.
    if (bit_width(instruction.type) <= bit_width(program[instruction.a].type) || a.zeros >= group_bits)
      return {1, true, zeros};
  }
  if (a.consecutive && instruction.op == Op::shr && program[instruction.b].op == Op::constant) {
    return {width >> std::min({static_cast<int>(program[instruction.b].immediate), a.zeros, group_bits})};
  }

  // A whole group lies on one side of a multiple of its width, and within one aligned run of at least that length.
  if (a.consecutive && a.zeros >= group_bits && b.uniform()) {
    if (instruction.op == Op::lt && b.zeros >= group_bits) return {};
    const Instruction& mask = program[instruction.b == no_value ? instruction.a : instruction.b];
    if (instruction.op == Op::bit_and && mask.op == Op::constant && std::countr_one(mask.immediate) >= group_bits)
      return a;
  }
  LaneForm form;
  for (const Id operand : instruction.operands()) {
    if (operand != no_value)
      form.count = std::max(form.count, forms[operand].consecutive ? width : forms[operand].count);
  }
  // What is known of a consecutive value holds for its first lane only.
  if (is_integer(instruction.type))
    form.zeros = known_zeros(program, instruction, a.consecutive ? 0 : a.zeros, b.consecutive ? 0 : b.zeros);
  return form;
}

}  // namespace

std::vector<LaneForm> analyze_lanes(const Program& program, int width) {
  std::vector<LaneForm> forms(program.code.size());
  // A variable is as varied as anything that is assigned to it, which a later instruction may show.
  for (bool settled = false; !settled;) {
    settled = true;
    const auto spread = [&](Id id) { return id == no_value ? 1 : forms[id].consecutive ? width : forms[id].count; };
    for (Id id = 0; id < program.size(); ++id) {
      const Instruction& instruction = program[id];
      LaneForm& form = forms[id];
      switch (instruction.op) {
        case Op::constant: form.zeros = std::countr_zero(instruction.immediate); break;
        case Op::lane_x: form = {1, width > 1, std::countr_zero(static_cast<unsigned>(width))}; break;
        case Op::load:
          form.count = forms[instruction.a].uniform() ? 1 : std::max(spread(instruction.a), spread(instruction.b));
          if (instruction.c != no_value) form.count = width;
          break;
        case Op::load_run:
        case Op::pick:
        case Op::read: form.count = spread(instruction.a); break;
        case Op::variable: form.count = std::max(form.count, spread(instruction.a)); break;
        case Op::assign:
          if (spread(instruction.b) > forms[instruction.a].count) {
            forms[instruction.a].count = spread(instruction.b);
            settled = false;
          }
          break;
        case Op::lower_half:
        case Op::upper_half: form.count = std::min<int>(instruction.count, width); break;
        case Op::partner:
          // Runs of equal lanes that were as long as the distance are now twice as long.
          form.count = spread(instruction.a);
          if (form.count > 1 && form.count * instruction.count == width) form.count /= 2;
          break;
        case Op::matrix:
        case Op::peers:
        case Op::fetch_add:
        case Op::fetch_max:
        case Op::slide:
        case Op::permute: form.count = width; break;
        default:
          if (is_arithmetic(instruction.op)) form = arithmetic_form(program, instruction, forms, width);
      }
    }
  }
  return forms;
}

Profile profile(const Program& program) {
  constexpr int width = 16;
  constexpr int typical_builtin = 40;
  const std::vector<LaneForm> forms = analyze_lanes(program, width);
  Profile result;
  std::vector<bool> rare{false};
  for (Id id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    if (instruction.op == Op::loop || instruction.op == Op::branch)
      rare.push_back(rare.back() || (instruction.op == Op::branch && instruction.count == 0));
    if (instruction.op == Op::end) rare.pop_back();
    if (rare.back()) continue;
    const bool varies = forms[id].count > 1;
    const bool accesses = instruction.op >= Op::load && instruction.op <= Op::atomic_max;
    if (is_arithmetic(instruction.op) && varies)
      result.arithmetic += instruction.op == Op::builtin ? typical_builtin : 1;
    if (is_float(instruction.type) && varies)
      result.widest_float = std::max(result.widest_float, byte_width(instruction.type));
    if (accesses && !forms[instruction.a].uniform())
      result.widest_memory = std::max(result.widest_memory, byte_width(instruction.type));
    if (instruction.op == Op::shr && forms[instruction.a].consecutive)
      result.sharing = std::max(result.sharing, width / forms[id].count);
    if (instruction.op == Op::load_run && varies)
      result.run_bytes = std::max(result.run_bytes, instruction.count * byte_width(instruction.type));
    result.has_loops = result.has_loops || instruction.op == Op::loop;
  }
  return result;
}

}  // namespace isobit::ir
