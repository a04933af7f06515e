// Random numbers as pure functions of (seed, counter, position). These streams never change between releases.
#pragma once

#include <array>

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

/// Philox4x32-10 of four u32 counter words and two u32 key words.
std::array<Value, 4> philox(const std::array<Value, 4>& counter, const std::array<Value, 2>& key);

/// Where a random element comes from.
struct Draw {
  Value seed;      ///< u64: the key, low word first.
  Value counter;   ///< u64: counter words 2 and 3.
  Value position;  ///< i32 or i64, not negative: the element's row-major position. Its block is words 0 and 1.
};

/// An f32 or f64 on [0, 1) that is a multiple of `2^-precision`: 8 and 11 for the 16-bit floats, 24 and 53 otherwise.
Value uniform(const Draw& draw, ir::Type type, int precision);

/// A finite f32 or f64 from the standard normal distribution.
Value normal(const Draw& draw, ir::Type type);

/// A u64 from 0 to the u64 `last`, both included.
Value uniform_integer(const Draw& draw, Value last);

}  // namespace isobit::math
