#include "ir/arithmetic.hpp"

#include <bit>
#include <cmath>
#include <type_traits>

#include "core/check.hpp"
#include "core/types.hpp"

namespace isobit::ir {
namespace {

using Word = std::uint64_t;

template <class F>
F real(Word word) {
  if constexpr (sizeof(F) == 4) {
    return std::bit_cast<F>(static_cast<std::uint32_t>(word));
  } else {
    return std::bit_cast<F>(word);
  }
}

Word word_of(float value) { return std::bit_cast<std::uint32_t>(value); }
Word word_of(double value) { return std::bit_cast<Word>(value); }
Word word_of(bool value) { return value ? 1 : 0; }

template <class Function>
void each(LaneWords lanes, Function function) {
  for (std::size_t i = 0; i < lanes.count; ++i) lanes.result[i] = function(lanes.a[i], lanes.b[i], lanes.c[i]);
}

template <class F>
void compute_float(const Instruction& instruction, const LaneWords& lanes) {
  const auto one = [&](auto function) {
    each(lanes, [=](Word a, Word, Word) { return word_of(function(real<F>(a))); });
  };
  const auto two = [&](auto function) {
    each(lanes, [=](Word a, Word b, Word) { return word_of(function(real<F>(a), real<F>(b))); });
  };
  switch (instruction.op) {
    case Op::add: return two([](F a, F b) { return a + b; });
    case Op::sub: return two([](F a, F b) { return a - b; });
    case Op::mul: return two([](F a, F b) { return a * b; });
    case Op::div: return two([](F a, F b) { return a / b; });
    case Op::min: return two([](F a, F b) { return std::isnan(a) || a < b || (a == b && std::signbit(a)) ? a : b; });
    case Op::max: return two([](F a, F b) { return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b; });
    case Op::eq: return two([](F a, F b) { return a == b; });
    case Op::ne: return two([](F a, F b) { return a != b; });
    case Op::lt: return two([](F a, F b) { return a < b; });
    case Op::le: return two([](F a, F b) { return a <= b; });
    case Op::neg: return one([](F a) { return -a; });
    case Op::abs: return one([](F a) { return std::abs(a); });
    case Op::sqrt: return one([](F a) { return std::sqrt(a); });
    case Op::floor: return one([](F a) { return std::floor(a); });
    case Op::ceil: return one([](F a) { return std::ceil(a); });
    case Op::trunc: return one([](F a) { return std::trunc(a); });
    case Op::rint: return one([](F a) { return std::nearbyint(a); });
    case Op::fma:
      return each(lanes, [](Word a, Word b, Word c) { return word_of(std::fma(real<F>(a), real<F>(b), real<F>(c))); });
    case Op::to_half: return each(lanes, [](Word a, Word, Word) { return convert("to_half", real<F>(a), float16)[0]; });
    case Op::convert: break;
    default: internal_error("an instruction for floats");
  }
  if (instruction.type == Type::f32) return one([](F a) { return static_cast<float>(a); });
  if (instruction.type == Type::f64) return one([](F a) { return static_cast<double>(a); });
  each(lanes, [mask = bit_mask(instruction.type)](Word a, Word, Word) {
    const F x = real<F>(a);
    if (x >= 0 && x < F{0x1p64}) return static_cast<Word>(x) & mask;
    return x >= F{-0x1p63} && x < 0 ? static_cast<Word>(static_cast<std::int64_t>(x)) & mask : 0;
  });
}

/// `T` is the 64-bit type with the operands' signedness.
template <class T>
void compute_integer(const Instruction& instruction, Type source, const LaneWords& lanes) {
  const Word mask = bit_mask(instruction.type);
  const int width = bit_width(source);
  const int spare = std::is_signed_v<T> ? 64 - width : 0;
  const auto wide = [=](Word word) { return static_cast<T>(word << spare) >> spare; };
  const auto bitwise = [&](auto function) { each(lanes, [=](Word a, Word b, Word) { return function(a, b) & mask; }); };
  const auto valued = [&](auto function) {
    bitwise([=](Word a, Word b) { return static_cast<Word>(function(wide(a), wide(b))); });
  };
  switch (instruction.op) {
    case Op::add: return bitwise([](Word a, Word b) { return a + b; });
    case Op::sub: return bitwise([](Word a, Word b) { return a - b; });
    case Op::mul: return bitwise([](Word a, Word b) { return a * b; });
    case Op::bit_and: return bitwise([](Word a, Word b) { return a & b; });
    case Op::bit_or: return bitwise([](Word a, Word b) { return a | b; });
    case Op::bit_xor: return bitwise([](Word a, Word b) { return a ^ b; });
    case Op::shl: return bitwise([](Word a, Word b) { return a << (b & 63U); });
    case Op::eq: return bitwise([](Word a, Word b) { return word_of(a == b); });
    case Op::ne: return bitwise([](Word a, Word b) { return word_of(a != b); });
    case Op::mul_high: return bitwise([=](Word a, Word b) { return static_cast<Word>((__uint128_t{a} * b) >> width); });
    case Op::dot_pair:
      return valued(
          [](T a, T b) { return static_cast<std::int16_t>(a) * static_cast<std::int16_t>(b) + (a >> 16) * (b >> 16); });
    case Op::count_ones: return bitwise([](Word a, Word) { return static_cast<Word>(std::popcount(a)); });
    case Op::leading_zeros:
      return bitwise([=](Word a, Word) { return static_cast<Word>(std::countl_zero(a)) - 64 + width; });
    case Op::shr: return valued([](T a, T b) { return a >> (b & 63); });
    case Op::min: return valued([](T a, T b) { return a < b ? a : b; });
    case Op::max: return valued([](T a, T b) { return a < b ? b : a; });
    case Op::lt: return valued([](T a, T b) { return a < b; });
    case Op::le: return valued([](T a, T b) { return a <= b; });
    case Op::div:
      return valued([](T a, T b) {
        return b == 0 ? 0 : std::is_signed_v<T> && b == T(-1) ? 0 - static_cast<Word>(a) : static_cast<Word>(a / b);
      });
    case Op::from_half:
      return bitwise([](Word a, Word) { return convert("from_half", Scalar(&a, float16), float32)[0]; });
    case Op::convert: break;
    default: internal_error("an instruction for integers");
  }
  if (instruction.type == Type::f32) return valued([](T a, T) { return word_of(static_cast<float>(a)); });
  if (instruction.type == Type::f64) return valued([](T a, T) { return word_of(static_cast<double>(a)); });
  valued([](T a, T) { return a; });
}

}  // namespace

void compute(const Instruction& instruction, Type source, const LaneWords& lanes) {
  if (instruction.op == Op::select) return each(lanes, [](Word a, Word b, Word c) { return a != 0 ? b : c; });
  if (instruction.op == Op::bitcast) return each(lanes, [](Word a, Word, Word) { return a; });
  if (source == Type::f32) return compute_float<float>(instruction, lanes);
  if (source == Type::f64) return compute_float<double>(instruction, lanes);
  if (is_signed(source)) return compute_integer<std::int64_t>(instruction, source, lanes);
  compute_integer<Word>(instruction, source, lanes);
}

}  // namespace isobit::ir
