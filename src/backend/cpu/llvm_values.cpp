#include "backend/cpu/llvm_values.hpp"

#include "backend/cpu/target.hpp"
#include "ir/arithmetic.hpp"

namespace isobit::backend::cpu {

using ir::Type;

LlvmValues::LlvmValues(const ir::Program& lane_program, int group_width)
    : program(lane_program),
      width(group_width),
      forms(ir::analyze_lanes(program, width)),
      steps(program.code.size()),
      names(program.code.size()) {
  constexpr std::uint64_t longest_step = 8;
  for (ir::Id id = 0; id < program.size(); ++id) {
    const ir::Instruction& it = program[id];
    if (it.op == ir::Op::mul && forms[it.a].consecutive && program[it.b].op == ir::Op::constant &&
        program[it.b].immediate <= longest_step)
      steps[id] = static_cast<int>(program[it.b].immediate);
    if (it.op == ir::Op::add) steps[id] = forms[it.a].uniform() ? steps[it.b] : forms[it.b].uniform() ? steps[it.a] : 0;
  }
}

void LlvmValues::append(fmt::string_view format, fmt::format_args args) {
  body += "  " + fmt::vformat(format, args) + '\n';
}

std::string LlvmValues::define(fmt::string_view format, fmt::format_args args) {
  std::string name = fmt::format("%v{}", counter_++);
  body += "  " + name + " = " + fmt::vformat(format, args) + '\n';
  return name;
}

std::string LlvmValues::new_label() { return fmt::format("b{}", counter_++); }

void LlvmValues::start_block(const std::string& label) {
  body += label + ":\n";
  block = label;
}

void LlvmValues::branch_likely(const std::string& condition, const std::string& expected, const std::string& other) {
  line("br i1 {}, label %{}, label %{}, !prof !0", condition, expected, other);
}

std::string LlvmValues::stack_slot(const std::string& type) {
  std::string name = fmt::format("%s{}", counter_++);
  stack += fmt::format("  {} = alloca {}, align 64\n", name, type);
  return name;
}

std::string LlvmValues::intrinsic(const std::string& name, const std::string& result,
                                  const std::vector<std::pair<std::string, std::string>>& arguments) {
  std::string types;
  std::string values;
  for (const auto& [type, value] : arguments) {
    types += fmt::format("{}{}", types.empty() ? "" : ", ", type);
    values += fmt::format("{}{} {}", values.empty() ? "" : ", ", type, value);
  }
  const std::string declaration = fmt::format("declare {} @llvm.{}({})\n", result, name, types);
  if (declarations.find(declaration) == std::string::npos) declarations += declaration;
  if (result != "void") return let("call {} @llvm.{}({})", result, name, values);
  line("call void @llvm.{}({})", name, values);
  return {};
}

std::string LlvmValues::type_name(Type type, int count) {
  const std::string scalar = type == Type::f32   ? "float"
                             : type == Type::f64 ? "double"
                                                 : fmt::format("i{}", ir::bit_width(type));
  return count == 1 ? scalar : fmt::format("<{} x {}>", count, scalar);
}

std::string LlvmValues::mangled(Type type, int count) {
  return fmt::format("{}{}{}", count == 1 ? "" : fmt::format("v{}", count), ir::is_float(type) ? 'f' : 'i',
                     ir::bit_width(type));
}

std::string LlvmValues::repeated(const std::string& type, const std::string& element, int count) {
  if (count == 1) return element;
  std::string text = "<";
  for (int lane = 0; lane < count; ++lane) text.append(lane == 0 ? "" : ", ").append(type).append(" ").append(element);
  return text + ">";
}

std::string LlvmValues::constant(Type type, std::uint64_t bits, int count) {
  if (bits == 0) return "zeroinitializer";
  const std::string scalar = type == Type::b1    ? "true"
                             : type == Type::f64 ? fmt::format("0x{:016X}", bits)
                             : type == Type::f32 ? fmt::format("bitcast (i32 {} to float)", ir::widen(bits, Type::i32))
                                                 : fmt::format("{}", ir::widen(bits, ir::signed_type(type)));
  return repeated(type_name(type), scalar, count);
}

std::string LlvmValues::shuffle(const std::string& a, const std::string& b, Type type, int count,
                                const std::vector<int>& lanes) {
  if (lanes.size() == 1) return let("extractelement {} {}, i32 {}", type_name(type, count), a, lanes[0]);
  std::string mask;
  for (const int lane : lanes) mask += fmt::format("{}i32 {}", mask.empty() ? "" : ", ", lane);
  return let("shufflevector {0} {1}, {0} {2}, <{3} x i32> <{4}>", type_name(type, count), a, b, lanes.size(), mask);
}

std::string LlvmValues::splat(const std::string& scalar, Type type, int count) {
  if (count == 1) return scalar;
  const std::string first =
      let("insertelement {} undef, {} {}, i32 0", type_name(type, count), type_name(type), scalar);
  return let("shufflevector {0} {1}, {0} undef, <{2} x i32> zeroinitializer", type_name(type, count), first, count);
}

std::string LlvmValues::ramp(const std::string& first, Type type, int count, int step) {
  if (count == 1) return first;
  std::string offsets;
  for (int lane = 0; lane < count; ++lane)
    offsets += fmt::format("{}{} {}", lane == 0 ? "" : ", ", type_name(type), lane * step);
  return let("add {} {}, <{}>", type_name(type, count), splat(first, type, count), offsets);
}

/// Between blocks, LLVM takes a mask that no register can hold apart into single lanes.
bool LlvmValues::is_held_as_bytes(ir::Id id) const {
  const ir::Instruction& it = program[id];
  return it.type == Type::b1 && ir::is_arithmetic(it.op) && forms[id].count > host_target().vector_bytes;
}

void LlvmValues::set(ir::Id id, const std::string& name) {
  const int count = forms[id].count;
  names[id] = is_held_as_bytes(id)
                  ? let("sext {} {} to {}", type_name(Type::b1, count), name, type_name(Type::i8, count))
                  : name;
}

std::string LlvmValues::get(ir::Id id, int count) {
  const ir::Instruction& instruction = program[id];
  const ir::LaneForm form = forms[id];
  if (instruction.op == ir::Op::constant) return constant(instruction.type, instruction.immediate, count);
  if (form.consecutive) return ramp(names[id], instruction.type, count, width / count);
  if (steps[id] != 0) return ramp(names[id], instruction.type, count, steps[id] * width / count);
  std::string held = is_held_as_bytes(id)
                         ? let("icmp slt {} {}, zeroinitializer", type_name(Type::i8, form.count), names[id])
                         : names[id];
  if (form.count == count) return held;
  if (form.count == 1) return splat(names[id], instruction.type, count);
  std::vector<int> lanes(count);
  for (int lane = 0; lane < count; ++lane) lanes[lane] = lane * form.count / count;
  return shuffle(held, "undef", instruction.type, form.count, lanes);
}

std::string LlvmValues::folded(const char* operation, const std::string& mask, int count) {
  const std::string type = type_name(Type::u8, count);
  const std::string bytes = let("sext {} {} to {}", type_name(Type::b1, count), mask, type);
  return let("icmp ne i8 {}, 0",
             intrinsic(fmt::format("vector.reduce.{}.{}", operation, mangled(Type::u8, count)), "i8", {{type, bytes}}));
}

std::string LlvmValues::any(const std::string& mask, int count) {
  if (count > 1 && !host_target().has_mask_bits) return folded("umax", mask, count);
  return count == 1 ? mask : let("icmp ne i{} {}, 0", count, let("bitcast <{0} x i1> {1} to i{0}", count, mask));
}

std::string LlvmValues::all(const std::string& mask, int count) {
  if (count > 1 && !host_target().has_mask_bits) return folded("umin", mask, count);
  return count == 1 ? mask : let("icmp eq i{} {}, -1", count, let("bitcast <{0} x i1> {1} to i{0}", count, mask));
}

}  // namespace isobit::backend::cpu
