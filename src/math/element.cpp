#include "math/element.hpp"

#include <array>
#include <cmath>

#include "core/types.hpp"

namespace isobit::math {
namespace {

using ir::Type;

Value to_bfloat(Value x) {
  const Value bits = bitcast(x, Type::u32);
  const Value nearest = bits + ((bits >> 16) & 1) + 0x7FFF;
  return convert(ir::select(x != x, bits | 0x400000, nearest) >> 16, Type::u16);  // NOLINT(misc-redundant-expression)
}

Value saturate(Value x, Type type) {
  const int value_bits = ir::bit_width(type) - (ir::is_signed(type) ? 1 : 0);
  const double past = std::ldexp(1.0, value_bits);
  const double least = ir::is_signed(type) ? -past : 0;
  if (ir::bit_width(type) <= 16) {
    // Both ends are floats, and these choices are a processor's maximum and minimum.
    const Value number = ir::is_signed(type) ? ir::select(x == x, x, 0) : x;  // NOLINT(misc-redundant-expression)
    const Value raised = ir::select(number > least, number, least);
    return convert(convert(ir::select(raised < past - 1, raised, past - 1), Type::i32), type);
  }
  const Value greatest = x.builder().bits(type, ~std::uint64_t{0} >> (64 - value_bits));
  const Value inside = convert(ir::select((x >= least) & (x < past), x, 0), type);
  return ir::select(x >= past, greatest, ir::select(x < least, ~greatest, inside));
}

/// `x` as an f32 whose last bit is set if it is inexact. Rounding that again to 16 bits equals rounding `x` once.
Value round_to_odd(Value x) {
  const Value nearest = convert(x, Type::f32);
  const Value back = x.type() == Type::f64 ? convert(nearest, Type::f64) : saturate(nearest, x.type());
  const Value overshot = ir::select(x < 0, back<x, back> x);
  const Value bits = bitcast(nearest, Type::u32) - convert(overshot, Type::u32);
  return bitcast(bits | convert((back < x) | (back > x), Type::u32), Type::f32);
}

/// A texture converts its own elements to and from f32.
bool is_texture(const ir::Builder& builder, int buffer) { return builder.program().buffers[buffer].texture; }

}  // namespace

Type lane_type(DType dtype) {
  using enum Type;
  return std::array{b1, i8, i16, i32, i64, u8, u16, u32, u64, f32, f32, f32, f64, f32, f64}[static_cast<int>(dtype)];
}

Type memory_type(DType dtype) {
  return dtype == bool_ ? Type::u8 : is_half(dtype) ? Type::u16 : dtype == complex64 ? Type::u64 : lane_type(dtype);
}

Element decode(DType dtype, Value word, Value second) {
  const auto low_float = [](Value bits) { return bitcast(convert(bits, Type::u32), Type::f32); };
  switch (dtype) {
    case bool_: return {dtype, word != 0};
    case float16: return {dtype, from_half(word)};
    case bfloat16: return {dtype, low_float(convert(word, Type::u32) << 16)};
    case complex64: return {dtype, low_float(word), low_float(word >> 32)};
    default: return {dtype, word, second};
  }
}

Value encode(const Element& element) {
  const auto wide_bits = [](Value x) { return convert(bitcast(x, Type::u32), Type::u64); };
  switch (element.dtype) {
    case bool_: return convert(element.real, Type::u8);
    case float16: return to_half(element.real);
    case bfloat16: return convert(bitcast(element.real, Type::u32) >> 16, Type::u16);
    case complex64: return wide_bits(element.real) | (wide_bits(element.imag) << 32);
    default: return element.real;
  }
}

Element load(ir::Builder& builder, DType dtype, int buffer, Value index, Value mask) {
  if (is_texture(builder, buffer)) return {dtype, builder.load(buffer, index, mask)};
  if (dtype != complex128) return decode(dtype, builder.load(buffer, index, mask));
  const auto [real, imag] = builder.load_pair(buffer, index, mask);
  return {dtype, real, imag};
}

std::vector<Element> load_run(DType dtype, int buffer, Value index, int count) {
  const int words = dtype == complex128 ? 2 : 1;
  const std::vector<Value> run = index.builder().load_run(buffer, index * words, count * words);
  std::vector<Element> elements(count);
  for (int i = 0, at = 0; i < count; ++i, at += words)
    elements[i] = is_texture(index.builder(), buffer) ? Element{dtype, run[at]}
                                                      : decode(dtype, run[at], words == 2 ? run[at + 1] : Value());
  return elements;
}

void store(int buffer, Value index, const Element& element, Value mask) {
  ir::Builder& builder = element.real.builder();
  if (element.dtype == complex128) return builder.store_pair(buffer, index, element.real, element.imag, mask);
  builder.store(buffer, index, is_texture(builder, buffer) ? element.real : encode(element), mask);
}

Element rounded(const Element& element) {
  if (!is_half(element.dtype)) return element;
  return decode(element.dtype, element.dtype == float16 ? to_half(element.real) : to_bfloat(element.real));
}

Element cast(const Element& element, DType dtype) {
  const Value x = element.real;
  const Type type = lane_type(dtype);
  if (dtype == element.dtype) return element;
  if (dtype == bool_) return {dtype, is_complex(element.dtype) ? (x != 0) | (element.imag != 0) : x != 0};
  if (is_integer(dtype)) return {dtype, is_floating(element.dtype) ? saturate(x, type) : convert(x, type)};
  if (is_half(dtype)) {
    const bool exact = x.type() == Type::f32 || ir::bit_width(x.type()) <= 16;
    return rounded({dtype, exact ? convert(x, type) : round_to_odd(x)});
  }
  if (!is_complex(dtype)) return {dtype, convert(x, type)};
  return {dtype, convert(x, type), is_complex(element.dtype) ? convert(element.imag, type) : x.builder().bits(type, 0)};
}

Element multiply_add(const Element& a, const Element& b, const Element& c) {
  if (!is_floating(c.dtype)) return {c.dtype, a.real * b.real + c.real};
  const Value real = fma(a.real, b.real, c.real);
  if (!is_complex(c.dtype)) return {c.dtype, real};
  return {c.dtype, fma(-a.imag, b.imag, real), fma(a.imag, b.real, fma(a.real, b.imag, c.imag))};
}

Element next_after(const Element& a, const Element& b) {
  const Value word = encode(a);
  const Type type = ir::unsigned_type(word.type());
  const Value bits = bitcast(word, type);
  const Value rises = b.real > a.real;
  const Value least = ir::select(rises, 1, like(bits, std::uint64_t{1} << (ir::bit_width(type) - 1) | 1));
  const Value moved = ir::select(a.real == 0, least, ir::select(rises ^ (a.real < 0), bits + 1, bits - 1));
  const Value next = decode(a.dtype, bitcast(moved, word.type())).real;
  return {a.dtype, ir::select(rises | (b.real < a.real), next, ir::select(a.real == b.real, b.real, a.real + b.real))};
}

Element select(Value condition, const Element& a, const Element& b) {
  return {a.dtype, ir::select(condition, a.real, b.real),
          a.imag.present() ? ir::select(condition, a.imag, b.imag) : Value()};
}

}  // namespace isobit::math
