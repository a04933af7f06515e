// What the real functions are made of: the layout of a float, tables of constants, and first guesses.
// All of it serves f32 and f64 alike, so that each function is written once.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "ir/builder.hpp"

namespace isobit::math::toolkit {

using ir::Type;
using ir::Value;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The layout of f32 or f64.
struct Format {
  Type type;
  int width;
  int fraction;  ///< The number of bits below the exponent field.
  int bias;

  int precision() const { return fraction + 1; }
  std::uint64_t sign_mask() const { return std::uint64_t{1} << (width - 1); }
  std::uint64_t fraction_mask() const { return exponent_field(1) - 1; }
  std::uint64_t exponent_mask() const { return exponent_field(2 * bias + 1); }
  /// `field`, moved to the exponent's place.
  std::uint64_t exponent_field(int field) const { return static_cast<std::uint64_t>(field) << fraction; }
  double least_normal() const { return std::ldexp(1.0, 1 - bias); }
  /// A sum with this rounds to an integer and leaves it in the low bits, in two's complement, with no conversion.
  double rounder() const { return std::ldexp(1.5, fraction); }
  /// Whichever of the two is meant for this format.
  template <class T>
  T choose(T for_f32, T for_f64) const {
    return type == Type::f32 ? for_f32 : for_f64;
  }
};

/// The format of the float `x`.
Format format_of(Value x);

/// Constants in one version for each format.
template <std::size_t Singles, std::size_t Doubles, class T = double>
struct Table {
  std::array<T, Singles> f32;
  std::array<T, Doubles> f64;

  /// The version for the type of `x`.
  std::span<const T> of(Value x) const { return format_of(x).choose<std::span<const T>>(f32, f64); }
};

/// The polynomial with these coefficients, the constant term first, as one chain of FMAs.
Value horner(Value x, std::span<const double> coefficients);

/// The bits of a number, as an unsigned integer.
Value to_bits(Value x);
/// The float with the bits of this integer.
Value from_bits(Value bits);
/// `x`, negated where the top bit of the unsigned `bits` is set.
Value flip_sign(Value x, Value bits);
/// `magnitude`, whose sign bit must be clear, with the sign of `x`.
Value with_sign_of(Value x, Value magnitude);
/// The same where `x` may be NaN and the result not. A NaN's sign differs between devices, so it counts as positive.
Value with_side_of(Value x, Value magnitude);
/// An unsigned integer below `2^fraction` as the float of its width, less `offset`. It needs no conversion, which is
/// slow on GPUs and missing from AVX2 for 64 bits.
Value to_float(Value whole, int offset = 0);
/// 2^k for a normal power, where the low bits of the float `rounded` are k plus the bias: see `Format::rounder`.
Value power_of_two(Value rounded);

/// `x`, but no more than `limit`. NaN stays NaN.
Value at_most(Value x, double limit);
/// Whether `x` is finite and at least the positive `least`, in one unsigned comparison.
Value is_at_least(Value x, double least);

/// `1 / x` to within 5.1%, in one instruction, for an `x` far from both ends of the range.
Value rough_reciprocal(Value x);
/// `1 / x` to within 1 ULP, for an `x` far from both ends of the range.
Value reciprocal(Value x);
/// `1 / sqrt(x)` to half the precision, for any normal `x`. It is finite for 0.
Value inverse_root(Value x);

/// A power of two near a positive number, and its reciprocal. Both are normal, whatever the number.
struct Moderator {
  Value scale;
  Value inverse;
};

Moderator moderator(Value x);

/// A positive normal float as `mantissa * 2^exponent`, with the mantissa from sqrt(1/2) to sqrt(2).
struct Decomposed {
  Value mantissa;
  Value exponent;  ///< A float.
};

/// Takes `x` apart for a logarithm.
Decomposed decompose(Value x);

}  // namespace isobit::math::toolkit
