#include "ir/simplify.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/float_mode.hpp"
#include "ir/arithmetic.hpp"

namespace isobit::ir {
namespace {

std::optional<std::uint64_t> constant_of(const Program& program, Id id) {
  if (id == no_value || program[id].op != Op::constant) return std::nullopt;
  return program[id].immediate;
}

bool commutes(Op op) { return op == Op::add || op == Op::mul || (op >= Op::min && op <= Op::bit_xor); }

bool fold(const Program& program, Instruction& instruction) {
  std::array<std::uint64_t, 3> words{};
  for (std::size_t i = 0; i < words.size(); ++i) {
    const Id operand = instruction.operands()[i];
    if (operand != no_value && program[operand].op != Op::constant) return false;
    words[i] = constant_of(program, operand).value_or(0);
  }
  const DefaultFloatMode mode;
  std::uint64_t result = 0;
  compute(instruction, program[instruction.a].type, {words.data(), &words[1], &words[2], &result, 1});
  instruction = {.op = Op::constant, .type = instruction.type, .immediate = result};
  return true;
}

Id integer_identity(const Instruction& instruction, std::uint64_t b) {
  const bool zero = b == 0;
  const bool full = b == bit_mask(instruction.type);
  switch (instruction.op) {
    case Op::add:
    case Op::sub:
    case Op::bit_xor:
    case Op::shl:
    case Op::shr: return zero ? instruction.a : no_value;
    case Op::mul: return b == 1 ? instruction.a : zero ? instruction.b : no_value;
    case Op::bit_and: return full ? instruction.a : zero ? instruction.b : no_value;
    case Op::bit_or: return zero ? instruction.a : full ? instruction.b : no_value;
    default: return no_value;
  }
}

}  // namespace

Id simplify(const Program& program, Instruction& instruction) {
  if (!is_arithmetic(instruction.op) || instruction.op == Op::builtin || fold(program, instruction)) return no_value;
  if (instruction.op == Op::select) {
    if (instruction.b == instruction.c) return instruction.b;
    const auto condition = constant_of(program, instruction.a);
    return !condition ? no_value : *condition != 0 ? instruction.b : instruction.c;
  }
  const Instruction& source = program[instruction.a];
  if (instruction.op == Op::bitcast && source.op == Op::bitcast && program[source.a].type == instruction.type)
    return source.a;
  if (is_float(instruction.type)) return no_value;
  if (commutes(instruction.op) && source.op == Op::constant) std::swap(instruction.a, instruction.b);
  const auto b = constant_of(program, instruction.b);
  return b ? integer_identity(instruction, *b) : no_value;
}

void remove_dead_code(Program& program) {
  std::vector<bool> live(program.code.size());
  // A loop can assign a variable after its last read, so one backward sweep may not reach everything.
  for (bool changed = true; changed;) {
    changed = false;
    std::vector<Id> open_ends;
    const auto mark = [&](Id id) {
      if (id == no_value || live[id]) return;
      live[id] = true;
      changed = true;
    };
    for (Id id = program.size() - 1; id >= 0; --id) {
      const Instruction& instruction = program[id];
      if (instruction.op == Op::end) {
        open_ends.push_back(id);
        continue;
      }
      if (instruction.op == Op::loop || instruction.op == Op::branch) {
        if (live[open_ends.back()]) mark(id);
        open_ends.pop_back();
      }
      const bool writes = instruction.op >= Op::store && instruction.op <= Op::barrier;
      if (writes || (instruction.op == Op::assign && live[instruction.a])) mark(id);
      if (instruction.op == Op::exit_unless && live[open_ends.back()]) mark(id);
      if (!live[id]) continue;
      for (const Id operand : instruction.operands()) mark(operand);
      if (!open_ends.empty() && instruction.op > Op::parameter) mark(open_ends.back());
    }
  }

  std::vector<Id> renamed(program.code.size(), no_value);
  Id kept = 0;
  for (Id id = 0; id < program.size(); ++id) {
    if (!live[id]) continue;
    Instruction instruction = program[id];
    for (Id* operand : {&instruction.a, &instruction.b, &instruction.c}) {
      if (*operand != no_value) *operand = renamed[*operand];
    }
    renamed[id] = kept;
    program.code[kept++] = instruction;
  }
  program.code.resize(kept);
}

}  // namespace isobit::ir
