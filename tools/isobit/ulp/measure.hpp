// The error of one call, with the documented exceptions.
#pragma once

#include "ulp/subjects.hpp"

namespace tool::ulp {

/// Whether the error at `argument` is counted in ULPs of 1 where the result is below 1 in size.
bool may_cancel(const Subject& subject, double argument);

double real_error(const Subject& subject, const Grid& grid, double argument, double result, long double exact);

/// Whether `result` is what C's Annex F asks of isobit beyond its bound: an exact 0 or 1 itself, and a zero's sign.
bool keeps_special_value(double result, long double exact);

/// In ULPs of the greater part of `exact`. Infinities, NaNs and zeros must match, but for the signs that C leaves open.
double complex_error(const Subject& subject, const Grid& grid, WideComplex a, WideComplex b, WideComplex result,
                     WideComplex exact);

}  // namespace tool::ulp
