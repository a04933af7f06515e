#pragma once

#include "algebra/blocked.hpp"

namespace isobit::algebra {

/// Matrices with powers of two taken out of their rows and columns, where an elimination would otherwise leave the
/// range. The exponents are 0 for ordinary matrices.
struct Equilibrated {
  Array matrices;
  Array rows;     ///< A column of exponents,
  Array columns;  ///< and a row of them.
};

Equilibrated equilibrated(const Array& x);

/// `x` over 2 to the `exponents`, which broadcast with it.
Array scaled_down(const Array& x, const Array& exponents);

PackedLu packed_lu(std::string_view function, const Array& x);

/// The solution for the sides `b`. Zero pivots are not checked for.
Array solved_by_factors(std::string_view function, const PackedLu& lu, const Array& b);

Array inverted(std::string_view function, const Array& x);

}  // namespace isobit::algebra
