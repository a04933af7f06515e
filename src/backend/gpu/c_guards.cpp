#include "backend/gpu/c_guards.hpp"

#include <fmt/core.h>

#include <bit>
#include <utility>

#include "backend/gpu/c_expression.hpp"
#include "ir/lanes.hpp"
#include "ir/text.hpp"

namespace isobit::backend::gpu {
namespace {

constexpr std::uint64_t small_magnitude = 1 << 16;

bool is_narrow(ir::Type type) { return ir::is_integer(type) && ir::bit_width(type) < 32; }

bool is_argument(ir::Op op) { return op == ir::Op::load || op == ir::Op::pick || op == ir::Op::parameter; }

/// The same value, of which a compiler knows no bit.
std::string with_zero(ir::Type type, const std::string& text) {
  return from_bits(type, to_bits(type, text) + " | hidden_zero");
}

/// Whether converting from `source` to `type` changes no value. A float must be in range anyway.
bool holds(ir::Type type, ir::Type source) {
  return !ir::is_integer(source) ||
         (ir::bit_width(source) < ir::bit_width(type) && (ir::is_signed(type) || !ir::is_signed(source)));
}

/// Whether a compiler can make a minimum or a maximum of it. Floats that come from integers are compared as those.
bool compares(const ir::Instruction& it) {
  using enum ir::Op;
  return it.op == min || it.op == max || it.op == lt || it.op == le || it.op == loop ||
         (it.op == convert && ir::is_float(it.type));
}

/// Whether the low bits of the result depend on the upper bits of the operand `id`, of type `source`.
bool reads_whole_value(const ir::Instruction& it, ir::Id id, ir::Type source) {
  using enum ir::Op;
  return compares(it) || it.op == eq || it.op == ne || it.op == div || it.op == shr || (it.op == shl && id == it.b) ||
         (it.op == convert && ir::bit_width(it.type) > ir::bit_width(source));
}

/// Whether `it` is a comparison that its float32 operand `id` could make true of all numbers of one sign.
bool may_hold_for_one_sign(const ir::Instruction& it, ir::Id id, const ir::Program& program) {
  if (it.op != ir::Op::lt && it.op != ir::Op::le) return false;
  if (program[id].op != ir::Op::constant) return true;
  const auto bound = std::bit_cast<float>(static_cast<std::uint32_t>(program[id].immediate));
  if (bound == 0) return it.op == ir::Op::le;
  return id == it.a ? bound < 0 : bound > 0 && program[it.a].op != ir::Op::abs;
}

}  // namespace

ir::Type register_type(ir::Type type) {
  return !is_narrow(type) ? type : ir::is_signed(type) ? ir::Type::i32 : ir::Type::u32;
}

OperandGuards::OperandGuards(const ir::Program& program) : program_(program), facts_(program.code.size()) {
  const std::vector<ir::LaneForm> forms = ir::analyze_lanes(program, ir::warp_threads);
  // A variable has the facts of all that is assigned to it, which a later instruction may show.
  for (bool settled = false; !settled;) {
    settled = true;
    for (ir::Id id = 0; id < program.size(); ++id) {
      const ir::Instruction& it = program[id];
      // The lane's own position, give or take what all lanes share, is no negation whatever that is.
      const bool is_position = forms[id].consecutive;
      Facts& known = facts_[it.op == ir::Op::assign ? it.a : id];
      const Facts both = known | (is_position ? run_time : of_result(it));
      settled = settled && both == known;
      known = both;
    }
  }
}

OperandGuards::Facts OperandGuards::of_float_arithmetic(const ir::Instruction& it) const {
  using enum ir::Op;
  // Integers can fold, as in `x ^ x`, but are never NaN.
  if (it.op == convert && !ir::is_float(program_[it.a].type)) return is_argument(program_[it.a].op) ? 0 : known_float;
  Facts shared = known_float | known_sign;
  for (const ir::Id id : it.operands()) {
    if (id != ir::no_value && program_[id].op != constant) shared &= facts_[id];
  }
  const bool gives_sign = it.op == abs || it.op == sqrt || it.op == builtin || it.op == min || it.op == max ||
                          ((it.op == mul || it.op == fma) && it.a == it.b);
  return shared | (gives_sign ? known_sign : 0);
}

OperandGuards::Facts OperandGuards::of_result(const ir::Instruction& it) const {
  using enum ir::Op;
  if (it.type == ir::Type::b1) return 0;
  if (ir::is_float(it.type) && ir::is_arithmetic(it.op) && it.op != select && it.op != bitcast)
    return of_float_arithmetic(it);
  Facts inherited = 0;
  for (const ir::Id id : it.operands()) inherited |= id == ir::no_value ? 0 : facts_[id];
  const Facts overflow = is_narrow(it.type) ? loose_bits : 0;
  // Offsetting or masking by a constant negates nothing, but it could make a -1 that something is multiplied by.
  if ((it.op == add || it.op == sub || it.op == bit_and) && program_[it.b].op == constant &&
      (facts_[it.a] & run_time) != 0)
    return facts_[it.a] | (it.op == bit_and ? 0 : overflow);

  switch (it.op) {
    case constant:
      if (ir::is_float(it.type)) return known_float;
      return it.immediate > ir::bit_mask(it.type) / 2 && ir::bit_mask(it.type) - it.immediate < small_magnitude
                 ? negation
                 : 0;
    case loop: return 0;
    case parameter:
    case lane_x:
    case lane_y: return run_time;
    case load:
    case load_run:
      // A compiler may pass on what the thread itself has stored.
      return run_time | overflow | (program_.buffers[it.immediate].written ? negation : 0);
    case add: return inherited | overflow;
    case mul:
      // Large factors can wrap round to -1.
      return inherited | overflow |
             (program_[it.b].op == constant && program_[it.b].immediate >= small_magnitude ? negation : 0);
    case sub:
    case shl: return inherited | overflow | negation;
    case min:
    case max: return inherited & ~loose_bits & ~(ir::is_signed(it.type) ? negation : 0);
    case div:
    case shr: return inherited & ~loose_bits;
    case convert: return (inherited & ~loose_bits) | (holds(it.type, program_[it.a].type) ? 0 : overflow);
    case bitcast: return inherited | known_sign;
    default: return inherited;
  }
}

std::string OperandGuards::guarded(const ir::Instruction& reader, ir::Id id, std::string text) const {
  if (id == ir::no_value) return text;
  const ir::Type type = program_[id].type;
  if (type == ir::Type::f32 && (facts_[id] & known_float) != 0 && may_hold_for_one_sign(reader, id, program_) &&
      (facts_[id == reader.a ? reader.b : reader.a] & known_sign) != 0)
    return with_zero(type, text);
  if (program_[id].op == ir::Op::constant) return text;
  if (compares(reader) && ir::is_signed(type) && (facts_[id] & negation) != 0)
    text = from_bits(register_type(type), to_bits(type, text) + " + hidden_zero");
  if ((facts_[id] & loose_bits) != 0 && reads_whole_value(reader, id, type))
    return fmt::format("extend_{}({})", ir::type_name(type), text);
  return reader.op == ir::Op::convert ? guarded_source(reader.type, id, std::move(text)) : text;
}

std::string OperandGuards::guarded_source(ir::Type result, ir::Id id, std::string text) const {
  const ir::Instruction& source = program_[id];
  const int width = ir::bit_width(source.type);
  if (source.op == ir::Op::bitcast && (facts_[id] & known_float) != 0) text = with_zero(source.type, text);
  if (is_argument(source.op)) return text;
  if (ir::is_float(source.type) || ir::is_float(result)) {
    return width < 64
               ? text
               : from_bits(source.type, fmt::format("{0} | ({0} >> 32 & hidden_zero)", to_bits(source.type, text)));
  }
  return width == 32 && ir::bit_width(result) == 64 ? fmt::format("({})opaque({})", ir::type_name(source.type), text)
                                                    : text;
}

}  // namespace isobit::backend::gpu
