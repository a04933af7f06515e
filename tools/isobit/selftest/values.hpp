// The elements that the self-test computes with.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "selftest/dice.hpp"
#include "selftest/program.hpp"

namespace tool::selftest {

enum class Range : std::uint8_t {
  special,  ///< Zeros, limits, powers of two and their neighbours, infinities and NaN.
  full,     ///< Random bits.
  small,    ///< Of a magnitude up to 20, so that sums and products stay finite.
  unit,     ///< Between 0 and 1, where all functions are defined; for integers, up to 3.
};

bool is_floating(ib::DType dtype);
bool is_complex(ib::DType dtype);

/// A vector on the interpreter, with an element from each of `ranges`. Where they have the same ranges, operands 0 and
/// 1 step through every pair of special values; other operands draw theirs.
ib::Array draw_values(ib::DType dtype, const std::vector<Range>& ranges, int operand, Dice& dice);

/// In row-major order.
std::vector<ib::Scalar> elements_of(const ib::Array& x);

/// Python for exactly this value.
std::string python_literal(const ib::Scalar& value);

}  // namespace tool::selftest
