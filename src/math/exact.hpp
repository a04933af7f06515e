// Arithmetic and comparisons whose operands do not fit in the result's type, such as int64 less a double as float32.
// The operands keep their own real types. The result is the exact one, rounded once.
#pragma once

#include <array>
#include <cstdint>

#include "math/element.hpp"

namespace isobit::math {

enum class Arithmetic : std::uint8_t { add, subtract, multiply, divide };

/// `a` and `b` combined, in the real float type `result`. It needs f64.
Element rounded_once(Arithmetic operation, const Element& a, const Element& b, DType result);

/// The same bits from integer instructions alone, which is several times slower. A float64 operand may be held as the
/// u64 of its bits.
Element rounded_once_in_integers(Arithmetic operation, const Element& a, const Element& b, DType result);

/// A number from 2^-60 to 2^60 in size, as three f32 that add up to it. Each is the nearest to what the earlier left.
using ThreeWords = std::array<Value, 3>;

/// A 16-bit float combined with such a number, in f32 alone. With `is_reversed` the number is the first operand.
Element rounded_once(Arithmetic operation, const Element& x, const ThreeWords& words, bool is_reversed);

/// Two floats that compare as `a` and `b` do, of which one is an integer and the other of any type.
std::array<Value, 2> comparable(const Element& a, const Element& b);

/// Two f64 with the sign of the 64-bit integer `x`, which add up to it. The second is 0 if one can hold it.
std::array<Value, 2> split_integer(Value x);

}  // namespace isobit::math
