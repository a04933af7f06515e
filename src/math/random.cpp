// Every operation here is part of the streams' definition, and so is its order. That is why `normal` has a logarithm
// and a sine of its own: the elementary functions may change between releases.
//
// Neighbouring elements share a block. Back ends compute what depends only on `position >> k` once for 2^k lanes, so
// the low bits of the position enter as late as they can.
#include "math/random.hpp"

#include <numbers>

#include "core/check.hpp"
#include "math/coefficients.hpp"
#include "math/pair.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

Value low_word(Value x) { return convert(x, Type::u32); }

Value high_word(Value x) {
  return bit_width(x.type()) == 32 ? x.builder().typed(Type::u32, 0) : convert(x >> 32, Type::u32);
}

Value join(Value low, Value high) { return convert(low, Type::u64) | (convert(high, Type::u64) << 32); }

/// The block that `2^shift` neighbouring elements share.
std::array<Value, 4> block(const Draw& draw, int shift) {
  const Value number = draw.position >> shift;
  return philox({low_word(number), high_word(number), low_word(draw.counter), high_word(draw.counter)},
                {low_word(draw.seed), high_word(draw.seed)});
}

/// `(digits + offset) * 2^exponent` as the float of the width of `digits`, which fill half of it at most.
Value scaled(Value digits, double offset, int exponent) {
  const Format format = format_of(from_bits(digits));
  const int top = format.fraction + exponent;
  return from_bits(digits | format.exponent_field(format.bias + top)) -
         (std::ldexp(1.0, top) - std::ldexp(offset, exponent));
}

/// `(n + 1/2) / 2^width`, exactly, for the n with these halves. It is never 0 or 1, nor a multiple of 1/4.
Pair open_fraction(Value low, Value high) {
  const int width = bit_width(low.type());
  return {scaled(high, 0, -width / 2), scaled(low, 0.5, -width)};
}

/// `sqrt(-2 log(u))`.
Value radius(Pair u) {
  const Value sum = u.high + u.low;
  const auto [mantissa, k] = decompose(sum);
  // The mantissa less 1 is taken from the unrounded parts, or small radii would be coarse, and some 0.
  const Format format = format_of(sum);
  const Value scale = from_bits(to_bits(mantissa) - to_bits(sum) + format.exponent_field(format.bias));
  const Value f = fma(u.low, scale, fma(u.high, scale, -1));
  const Value slope = fma(horner(f, coefficients::normal_log.of(f)), f, -2);
  return sqrt(fma(slope, f, k * (-2 * std::numbers::ln2)));
}

/// The Box-Muller transform of two fractions: its cosine term where `even` holds, and its sine term elsewhere.
Value box_muller(Pair u, Pair turns, Value even) {
  const Format format = format_of(u.high);
  const Value rounded = fma(turns.high, 4, format.rounder());
  const Value t = fma(turns.low, 4, fma(turns.high, 4, format.rounder() - rounded));
  const Value square = t * t;
  const Value sine = horner(square, coefficients::normal_sin.of(t)) * t;
  const Value cosine = fma(horner(square, coefficients::normal_cos.of(t)), square, 1);

  // Bit 1 of the quadrant is a half turn, which negates both terms, and bit 0 is a quarter turn.
  const Value quadrant = to_bits(rounded);
  const Value length = flip_sign(radius(u), quadrant << (format.width - 2));
  const Value upright = (quadrant & 1) == 0;
  const Value x = length * select(upright, cosine, -sine);
  const Value y = length * select(upright, sine, cosine);
  return select(even, x, y);
}

}  // namespace

std::array<Value, 4> philox(const std::array<Value, 4>& counter, const std::array<Value, 2>& key) {
  constexpr std::array<std::uint32_t, 2> multiplier{0xD2511F53, 0xCD9E8D57};
  constexpr std::array<std::uint32_t, 2> key_step{0x9E3779B9, 0xBB67AE85};
  std::array<Value, 4> x = counter;
  for (std::uint32_t round = 0; round < 10; ++round) {
    x = {mul_high(x[2], multiplier[1]) ^ (x[1] ^ (key[0] + round * key_step[0])), x[2] * multiplier[1],
         mul_high(x[0], multiplier[0]) ^ (x[3] ^ (key[1] + round * key_step[1])), x[0] * multiplier[0]};
  }
  return x;
}

Value uniform(const Draw& draw, Type type, int precision) {
  const Value even = (draw.position & 1) == 0;
  if (type == Type::f32) {
    expect(precision > 0 && precision <= 24, "a precision that f32 can hold");
    const auto words = block(draw, 2);
    const Value first = select(even, words[0], words[1]);
    const Value word = select((draw.position & 2) == 0, first, select(even, words[2], words[3]));
    // Signed, which is the conversion that every device has.
    return convert(convert(word >> (32 - precision), Type::i32), type) * std::ldexp(1.0, -precision);
  }
  expect(type == Type::f64 && precision > 32 && precision <= 53, "a precision that needs f64 and that it can hold");
  const auto words = block(draw, 1);
  const Value low = convert(select(even, words[0], words[2]) >> (64 - precision), Type::u64);
  const Value high = convert(select(even, words[1], words[3]), Type::u64);
  return scaled(high, 0, -32) + scaled(low, 0, -precision);
}

Value normal(const Draw& draw, Type type) {
  const Value even = (draw.position & 1) == 0;
  if (type == Type::f32) {
    const auto words = block(draw, 2);
    const Value first_pair = ((draw.position >> 1) & 1) == 0;
    const auto fraction = [&](int i) {
      const Value word = select(first_pair, words[i], words[i + 2]);
      return open_fraction(word & 0xFFFF, word >> 16);
    };
    const Pair u = fraction(0);
    return box_muller(u, fraction(1), even);
  }
  expect(type == Type::f64, "f32 or f64");
  const auto words = block(draw, 1);
  const auto fraction = [&](int i) {
    return open_fraction(convert(words[i], Type::u64), convert(words[i + 1], Type::u64));
  };
  const Pair u = fraction(0);
  return box_muller(u, fraction(2), even);
}

// The top 64 bits of the 192 of `block * (last + 1)`. No value is likelier than another by more than 2^-64 of itself.
Value uniform_integer(const Draw& draw, Value last) {
  const auto words = block(draw, 0);
  const Value low = join(words[0], words[1]);
  const Value high = join(words[2], words[3]);
  const Value count = last + 1;
  const Value middle = high * count;
  const Value carry = convert(middle + mul_high(low, count) < middle, Type::u64);
  return select(count == 0, high, mul_high(high, count) + carry);
}

}  // namespace isobit::math
