// The complex elementary functions, with the special cases of C's Annex G.
#pragma once

#include "math/complex.hpp"

namespace isobit::math {

Complex complex_exp(Complex z);
Complex complex_expm1(Complex z);
Complex complex_log(Complex z);
Complex complex_log2(Complex z);
Complex complex_log10(Complex z);
Complex complex_log1p(Complex z);
/// `exp(b * log(a))`, except that a power of 0 is 1, and 0 to a power with a positive real part is 0.
Complex complex_pow(Complex a, Complex b);

Complex complex_sinh(Complex z);
Complex complex_cosh(Complex z);
Complex complex_tanh(Complex z);
Complex complex_sin(Complex z);
Complex complex_cos(Complex z);
Complex complex_tan(Complex z);

Complex complex_asin(Complex z);
Complex complex_acos(Complex z);
Complex complex_atan(Complex z);
Complex complex_asinh(Complex z);
Complex complex_acosh(Complex z);
Complex complex_atanh(Complex z);

}  // namespace isobit::math
