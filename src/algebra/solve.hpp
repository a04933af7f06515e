#pragma once

#include "algebra/blocked.hpp"

namespace isobit::algebra {

/// A column of the powers of two to take out of each row before an elimination, whose multipliers would otherwise
/// underflow. They are 0 unless a matrix's rows differ vastly in size.
Array row_exponents(const Array& x);

/// `x` with those taken out.
Array lowered_rows(const Array& x, const Array& exponents);

/// It has no gradient.
PackedLu packed_lu(std::string_view function, const Array& x);

/// The solution for the sides `b`. Zero pivots are not checked for.
Array solved_by_factors(std::string_view function, const PackedLu& lu, const Array& b);

Array inverted(std::string_view function, const Array& x);

}  // namespace isobit::algebra
