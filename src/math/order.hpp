// Real numbers as integers that compare in the same order, where one instruction finds the lesser of two.
#pragma once

#include "math/element.hpp"

namespace isobit::math {

/// Where the NaNs go.
enum class Nans : std::uint8_t { first, last };

/// The bits of a floating type's fraction, as a mask; 0 for the other types.
std::uint64_t fraction_mask(DType dtype);

/// A float as a signed integer with -0 below +0; an integer as it is.
Value to_ordered(Value x, Nans nans);
/// The reverse, to the bit.
Value from_ordered(Value key, ir::Type type, Nans nans);

}  // namespace isobit::math
