// The rules of the element-wise functions. Each input has the result's shape, or is a constant.
// Factors are taken in an order that leaves the type's range only if the gradient does.
#pragma once

#include <numbers>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>

#include "core/types.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops::derivatives {

Array digamma(const Array& given);

/// `a * (b / c)`, or those in another order where that quotient leaves the normal range.
Array times_over(const Array& a, const Array& b, const Array& c);

/// Of a function that is constant between its steps.
inline Array flat(const Vjp& p) { return zeros_like(p.x()); }

inline Array of_copy(const Vjp& p) { return p.g; }
inline Array of_nextafter(const Vjp& p) { return p.input == 0 ? p.g : flat(p); }
inline Array of_subtract(const Vjp& p) { return p.input == 0 ? p.g : -p.g; }
inline Array of_multiply(const Vjp& p) { return p.g * p[1 - p.input]; }
inline Array of_divide(const Vjp& p) { return p.input == 0 ? p.g / p[1] : -times_over(p.y, p.g, p[1]); }
inline Array of_remainder(const Vjp& p) { return p.input == 0 ? p.g : -p.g * round((p[0] - p.y) / p[1]); }
inline Array of_negative(const Vjp& p) { return -p.g; }
inline Array of_abs(const Vjp& p) { return p.g * conj(sign(p.x())); }
inline Array of_square(const Vjp& p) { return 2 * (p.g * p.x()); }
inline Array of_reciprocal(const Vjp& p) { return -p.g * p.y * p.y; }
inline Array of_sqrt(const Vjp& p) { return p.g / (2 * p.y); }
inline Array of_copysign(const Vjp& p) { return p.input == 0 ? p.g * sign(p[0]) * sign(p.y) : flat(p); }
inline Array of_fma(const Vjp& p) { return p.input == 2 ? p.g : p.g * p[1 - p.input]; }
inline Array of_complex(const Vjp& p) { return p.input == 0 ? real(p.g) : -imag(p.g); }
inline Array of_imag(const Vjp& p) { return is_complex(p.x().dtype()) ? complex(0, -p.g) : flat(p); }
inline Array of_conj(const Vjp& p) { return conj(p.g); }
inline Array of_exp(const Vjp& p) { return p.g * p.y; }
inline Array of_exp2(const Vjp& p) { return p.g * (p.y * std::numbers::ln2); }
inline Array of_expm1(const Vjp& p) { return p.g * exp(p.x()); }
inline Array of_sigmoid(const Vjp& p) { return p.g * (p.y * sigmoid(-p.x())); }
inline Array of_log(const Vjp& p) { return p.g / p.x(); }
inline Array of_log2(const Vjp& p) { return p.g * std::numbers::log2e / p.x(); }
inline Array of_log10(const Vjp& p) { return p.g * std::numbers::log10e / p.x(); }
inline Array of_log1p(const Vjp& p) { return p.g / (1 + p.x()); }
inline Array of_rsqrt(const Vjp& p) { return -0.5 * p.g * p.y / p.x(); }
inline Array of_cbrt(const Vjp& p) { return p.g / (3 * square(p.y)); }
inline Array of_sin(const Vjp& p) { return p.g * cos(p.x()); }
inline Array of_cos(const Vjp& p) { return -p.g * sin(p.x()); }
inline Array of_tan(const Vjp& p) { return p.g * (1 + square(p.y)); }
inline Array of_asin(const Vjp& p) { return p.g / sqrt((1 - p.x()) * (1 + p.x())); }
inline Array of_acos(const Vjp& p) { return -of_asin(p); }
inline Array of_sinh(const Vjp& p) { return p.g * cosh(p.x()); }
inline Array of_cosh(const Vjp& p) { return p.g * sinh(p.x()); }
inline Array of_asinh(const Vjp& p) {
  return p.g / (is_complex(p.y.dtype()) ? sqrt(1 + square(p.x())) : hypot(p.x(), 1));
}
inline Array of_acosh(const Vjp& p) { return p.g / (sqrt(p.x() - 1) * sqrt(p.x() + 1)); }
inline Array of_atanh(const Vjp& p) { return p.g / (1 - p.x()) / (1 + p.x()); }
inline Array of_erf(const Vjp& p) { return p.g * (exp(-square(p.x())) * (2 * std::numbers::inv_sqrtpi)); }
inline Array of_erfc(const Vjp& p) { return -of_erf(p); }
inline Array of_lgamma(const Vjp& p) { return p.g * digamma(p.x()); }
inline Array of_tgamma(const Vjp& p) { return p.g * (p.y * digamma(p.x())); }

/// Of `minimum` and `maximum`.
Array of_choice(const Vjp& p);
Array of_sign(const Vjp& p);
Array of_hypot(const Vjp& p);
Array of_atan(const Vjp& p);
Array of_tanh(const Vjp& p);
/// Of `times_over`.
Array of_times_over(const Vjp& p);
Array of_logaddexp(const Vjp& p);
Array of_pow(const Vjp& p);
Array of_atan2(const Vjp& p);

}  // namespace isobit::ops::derivatives
