#include "kernels/fused/terms.hpp"

#include <algorithm>
#include <bit>

#include "core/check.hpp"
#include "core/types.hpp"
#include "kernels/fused/reducer.hpp"

namespace isobit::kernels {

using ir::Type;
using math::Element;

namespace {

Value as_unsigned(Value x) { return convert(x, ir::unsigned_type(x.type())); }

/// Any count above 1, as one run or as two that overlap.
std::vector<Value> load_elements(int buffer, Value index, int count) {
  const auto whole = static_cast<int>(std::bit_floor(static_cast<unsigned>(count)));
  std::vector<Value> elements = index.builder().load_run(buffer, index, whole);
  if (whole == count) return elements;
  const int rest = std::max(2, static_cast<int>(std::bit_ceil(static_cast<unsigned>(count - whole))));
  const std::vector<Value> last = index.builder().load_run(buffer, index + (count - rest), rest);
  elements.insert(elements.end(), last.end() - (count - whole), last.end());
  return elements;
}

}  // namespace

Value divide(Value index, Value multiplier, Value shift) {
  const Value n = as_unsigned(index);
  return convert((mul_high(n, as_unsigned(multiplier)) + n) >> as_unsigned(shift), index.type());
}

Terms::Terms(ir::Builder& builder, const Signature& signature)
    : builder_(builder), signature_(signature), slots_(signature.terms.size()) {
  std::size_t functions = 0;
  for (std::size_t id = 0; id < slots_.size(); ++id) {
    const Term& term = signature.terms[id];
    Slot& slot = slots_[id];
    for (const TermId input : term.operands) {
      if (input != no_term) slot.phase = std::max(slot.phase, slots_[input].phase);
    }
    if (term.kind == TermKind::reduced) slot.phase = Phase::inside;
    if (term.kind == TermKind::reduce || term.kind >= TermKind::store) slot.phase = Phase::after;
    if (term.kind == TermKind::apply) slot.function = signature.functions[functions++];
    declare(term, slot);
  }
}

void Terms::declare(const Term& term, Slot& slot) {
  const Type index = builder_.index_type();
  switch (term.kind) {
    case TermKind::offset:
    case TermKind::scaled:
      // The mask changes nothing, but it shows the back end that whole vectors are aligned.
      slot.parameters[0] = builder_.parameter(index) & -(1 << term.detail);
      break;
    case TermKind::quotient: slot.parameters = {builder_.parameter(index), builder_.parameter(index)}; break;
    case TermKind::remainder:
    case TermKind::wrapped:
    case TermKind::within: slot.parameters[0] = builder_.parameter(index); break;
    case TermKind::scalar:
      slot.parameters[0] = builder_.parameter(math::memory_type(term.dtype));
      if (term.dtype == complex128) slot.parameters[1] = builder_.parameter(Type::f64);
      break;
    case TermKind::checked:
      slot.parameters[0] = builder_.parameter(index);
      slot.buffer = builder_.buffer(Type::i64);
      break;
    case TermKind::store:
      if (term.operands[2] != no_term) {
        slot.buffer = slots_[term.operands[2]].buffer;
        break;
      }
      [[fallthrough]];
    case TermKind::load:
    case TermKind::load_row:
    case TermKind::load_run:
    case TermKind::store_max:
      slot.buffer = term.kind != TermKind::load_run && term.detail != 0
                        ? builder_.texture()
                        : builder_.buffer(math::memory_type(term.dtype));
      break;
    default: break;
  }
}

Value Terms::operand(const Term& term, std::size_t i) const {
  return term.operands[i] == no_term ? Value() : slots_[term.operands[i]].value.real;
}

void Terms::compute(Phase phase, const Place& place) {
  for (std::size_t id = 0; id < slots_.size(); ++id) {
    const TermKind kind = signature_.terms[id].kind;
    if (slots_[id].phase == phase && kind != TermKind::reduce && kind != TermKind::best)
      compute(static_cast<TermId>(id), place);
  }
}

void Terms::compute(TermId id, const Place& place) {
  const Term& term = signature_.terms[id];
  Slot& slot = slots_[id];
  slot.value =
      term.kind <= TermKind::within ? Element{.real = index_or_mask(term, slot, place)} : element(term, slot, place);
}

void Terms::prefetch(TermId id, Value distance) {
  builder_.prefetch(slots_[id].buffer, operand(signature_.terms[id], 0) + distance, builder_.typed(Type::b1, true));
}

Value Terms::index_or_mask(const Term& term, const Slot& slot, const Place& place) {
  const Value a = operand(term, 0);
  const Value b = operand(term, 1);
  const Value argument = slot.parameters[0];
  switch (term.kind) {
    case TermKind::x: return place.x;
    case TermKind::y: return place.y;
    case TermKind::reduced: return place.reduced;
    case TermKind::part: return place.part;
    case TermKind::offset: return argument;
    case TermKind::plus: return a + b;
    case TermKind::scaled: return a + b * argument;
    case TermKind::stepped: return a + b * term.detail;
    case TermKind::quotient: return divide(a, argument, slot.parameters[1]);
    case TermKind::remainder: return a - b * argument;
    // Below the extent the difference wraps round to a huge number.
    case TermKind::wrapped: return convert(min(as_unsigned(a), as_unsigned(a - argument)), a.type());
    case TermKind::index_of: return convert(a, builder_.index_type());
    case TermKind::within: return both(as_unsigned(a) < as_unsigned(argument), b);
    default: internal_error("an index term");
  }
}

Element Terms::element(const Term& term, Slot& slot, const Place& place) {
  const Value a = operand(term, 0);
  const Value b = operand(term, 1);
  const auto input = [&](std::size_t i) {
    return term.operands[i] == no_term ? Element() : slots_[term.operands[i]].value;
  };
  switch (term.kind) {
    case TermKind::scalar: return math::decode(term.dtype, slot.parameters[0], slot.parameters[1]);
    case TermKind::position: return {term.dtype, convert(a, math::lane_type(term.dtype))};
    case TermKind::load: return math::load(builder_, term.dtype, slot.buffer, a, both(b, place.live));
    case TermKind::load_row:
      if (place.row == 0) slot.run = load_elements(slot.buffer, a, signature_.schedule.tile);
      return math::decode(term.dtype, slot.run[place.row]);
    case TermKind::load_run:
      // A lane with no element reads the buffer's start. Unlike a choice, the product is known to be aligned.
      slot.run = load_elements(slot.buffer, place.live.present() ? a * convert(place.live, a.type()) : a, term.detail);
      return math::decode(term.dtype, slot.run[0]);
    case TermKind::picked: return math::decode(term.dtype, slots_[term.operands[0]].run[term.detail]);
    case TermKind::apply:
      if (signature_.schedule.builtins && term.numerics == Numerics::fast && !slot.function->builtin.empty() &&
          is_real_floating(term.dtype))
        return math::rounded({term.dtype, builder_.builtin(slot.function->builtin, a, b)});
      return slot.function->build({{input(0), input(1), input(2), input(3)}, term.dtype, term.numerics});
    case TermKind::combine: {
      const Reducer reducer{static_cast<Reduction>(term.detail), term.dtype, term.dtype};
      const State state = reducer.combine({a, input(0).imag}, {b, input(1).imag});
      return {term.dtype, state[0], state[1]};
    }
    case TermKind::tied: return input(0);
    case TermKind::choose: return math::select(a, input(1), input(2));
    case TermKind::checked: {
      const Type wide = ir::bit_width(a.type()) == 64 || a.type() == Type::u32 ? Type::i64 : builder_.index_type();
      const Value extent = convert(slot.parameters[0], wide);
      const Value given = convert(a, wide);
      const Value position = ir::is_signed(a.type()) ? ir::select(given < 0, given + extent, given) : given;
      const Value valid = as_unsigned(position) < as_unsigned(extent);
      const Value faulty = both(!valid, both(b, place.live));
      builder_.branch(faulty, [&] { builder_.store(slot.buffer, 0, convert(given, Type::i64), faulty); });
      return {term.dtype, convert(ir::select(valid, position, 0), math::lane_type(term.dtype))};
    }
    case TermKind::store: {
      const Value index = a.present() ? a : operand(term, 2) + 1;
      math::store(slot.buffer, index, input(1), place.live);
      return {.real = index};
    }
    case TermKind::store_max: builder_.atomic_max(slot.buffer, a, b); return {};
    default: internal_error("an element term");
  }
}

}  // namespace isobit::kernels
