#pragma once

#include <algorithm>
#include <cmath>

#include <isobit/dtype.hpp>

namespace tool::ulp {

/// The values of a float type, or of a complex type's parts, as doubles. Exponents are as `frexp` counts them.
struct Grid {
  explicit Grid(isobit::DType of)
      : dtype(of == isobit::complex64    ? isobit::float32
              : of == isobit::complex128 ? isobit::float64
                                         : of),
        digits(dtype == isobit::float64   ? 53
               : dtype == isobit::float32 ? 24
               : dtype == isobit::float16 ? 11
                                          : 8),
        max_exponent(dtype == isobit::float64   ? 1024
                     : dtype == isobit::float16 ? 16
                                                : 128),
        min_exponent(3 - max_exponent) {}

  double least() const { return std::ldexp(1.0, min_exponent - digits); }
  double least_normal() const { return std::ldexp(0.5, min_exponent); }
  double greatest() const { return std::ldexp(1 - std::ldexp(1.0, -digits), max_exponent); }

  /// The last place of the finite `x`.
  double unit(double x) const {
    return std::ldexp(1.0, std::clamp(std::ilogb(x), min_exponent - 1, max_exponent - 1) + 1 - digits);
  }

  /// The nearest value.
  double round(double x) const {
    const double near = std::isfinite(x) ? std::nearbyint(x / unit(x)) * unit(x) : x;
    return std::abs(near) > greatest() ? std::copysign(INFINITY, x) : near;
  }

  /// C's `nextafter`.
  double next(double x, double towards) const {
    if (std::isnan(x) || std::isnan(towards)) return NAN;
    if (x == towards) return towards;
    if (std::isinf(x)) return std::copysign(greatest(), x);
    const double beside = std::nextafter(x, towards);
    const double step = unit(std::min(std::abs(x), std::abs(beside)));
    return std::copysign(round(towards > x ? x + step : x - step), beside);
  }

  isobit::DType dtype;
  int digits;
  int max_exponent;
  int min_exponent;
};

}  // namespace tool::ulp
