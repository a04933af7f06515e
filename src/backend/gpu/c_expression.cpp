#include "backend/gpu/c_expression.hpp"

#include "backend/gpu/c_guards.hpp"
#include "core/check.hpp"
#include "ir/text.hpp"

namespace isobit::backend::gpu {

using ir::Op;
using ir::Type;
using ir::type_name;

namespace {

const char* word_type(Type type) { return ir::bit_width(type) == 64 ? "u64" : "u32"; }

}  // namespace

std::string from_bits(Type type, const std::string& bits) {
  if (ir::is_float(type)) return fmt::format("{}_of(({})({}))", type_name(type), word_type(type), bits);
  return fmt::format("(({})({}))", type_name(type), bits);
}

std::string to_bits(Type type, const std::string& value) {
  return ir::is_float(type) ? fmt::format("bits_of_{}({})", type_name(type), value)
                            : fmt::format("({}){}", word_type(type), value);
}

std::string c_constant(Type type, std::uint64_t bits) {
  return from_bits(type, fmt::format("{:#x}{}", bits, ir::bit_width(type) == 64 ? "ul" : "u"));
}

std::string c_expression(const ir::Instruction& instruction, Type source, const std::array<std::string, 3>& operands) {
  const std::string& a = operands[0];
  const std::string& b = operands[1];
  const std::string& c = operands[2];
  const auto plain = [&](const char* symbol) { return fmt::format("{} {} {}", a, symbol, b); };
  // C leaves signed overflow undefined, so integers wrap as unsigned ones.
  const auto wrapping = [&](const char* symbol) {
    return ir::is_float(source) ? plain(symbol)
                                : from_bits(register_type(source),
                                            fmt::format("{} {} {}", to_bits(source, a), symbol, to_bits(source, b)));
  };
  const auto call = [&](const char* function) { return fmt::format("{}({})", function, a); };
  const auto extreme = [&](const char* function) {
    return source == Type::f32
               ? fmt::format("{}_f32({}, {})", function, a, b)
               : fmt::format("{0}(({1}){2}, ({1}){3})", function, type_name(register_type(source)), a, b);
  };
  switch (instruction.op) {
    case Op::add: return wrapping("+");
    case Op::sub: return wrapping("-");
    case Op::mul: return wrapping("*");
    case Op::shl: return wrapping("<<");
    case Op::div: return plain("/");
    case Op::shr: return plain(">>");
    case Op::bit_and: return plain("&");
    case Op::bit_or: return plain("|");
    case Op::bit_xor: return plain("^");
    case Op::eq: return plain("==");
    case Op::ne: return plain("!=");
    case Op::lt: return plain("<");
    case Op::le: return plain("<=");
    case Op::min: return extreme("min");
    case Op::max: return extreme("max");
    case Op::select: return fmt::format("{} ? {} : {}", a, b, c);
    case Op::neg: return "-" + a;
    case Op::abs: return call("fabs");
    case Op::sqrt: return call("sqrt");
    case Op::floor: return call("floor");
    case Op::ceil: return call("ceil");
    case Op::trunc: return call("trunc");
    case Op::rint: return call("rint");
    case Op::to_half: return call("to_half");
    case Op::from_half: return call("from_half");
    case Op::fma: return fmt::format("fma({}, {}, {})", a, b, c);
    case Op::mul_high: return fmt::format("mul_high_{}({}, {})", type_name(source), a, b);
    case Op::count_ones: return fmt::format("popcount({})", a);
    case Op::leading_zeros: return fmt::format("leading_zeros_{}({})", type_name(source), a);
    case Op::convert: return fmt::format("({}){}", type_name(register_type(instruction.type)), a);
    case Op::bitcast: return from_bits(instruction.type, to_bits(source, a));
    default: internal_error("an arithmetic instruction");
  }
}

}  // namespace isobit::backend::gpu
