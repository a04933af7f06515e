#include "ops/base/formulas.hpp"

namespace isobit::ops::formulas {
namespace {

/// `a + b` or `a - b`. Under Numerics::fast, a product on either side is contracted into it.
Value sum(Value a, Value b, bool subtracts, Numerics numerics) {
  ir::Builder& builder = a.builder();
  if (numerics == Numerics::fast && ir::is_float(a.type())) {
    const ir::Instruction left = builder.definition(a);
    const ir::Instruction right = builder.definition(b);
    if (left.op == ir::Op::mul) return fma(builder.value(left.a), builder.value(left.b), subtracts ? -b : b);
    if (right.op == ir::Op::mul)
      return fma(subtracts ? -builder.value(right.a) : builder.value(right.a), builder.value(right.b), a);
  }
  return subtracts ? a - b : a + b;
}

Element sum(const FunctionCall& call, bool subtracts) {
  const auto& [a, b, c, d] = call.operands;
  return math::rounded({call.result, sum(a.real, b.real, subtracts, call.numerics),
                        is_complex(call.result) ? sum(a.imag, b.imag, subtracts, call.numerics) : Value()});
}

}  // namespace

Element add(const FunctionCall& call) { return sum(call, false); }

Element subtract(const FunctionCall& call) { return sum(call, true); }

Element cast(const FunctionCall& call) { return math::cast(call.operands[0], call.result); }

Element where(const FunctionCall& call) {
  return math::select(call.operands[2].real, call.operands[0], call.operands[1]);
}

}  // namespace isobit::ops::formulas
