#include <algorithm>
#include <cmath>
#include <limits>

#include <isobit/error.hpp>
#include <isobit/testing.hpp>

#include "core/float_mode.hpp"

namespace isobit::testing {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A float type, with exponents as `frexp` counts them.
struct Grid {
  int digits;
  int min_exponent;
  int max_exponent;

  /// The gap between the floats around `size`; at a power of two, the one below.
  long double unit(long double size) const {
    int exponent = min_exponent;
    if (size != 0 && std::frexp(size, &exponent) == 0.5L) --exponent;
    return std::ldexp(1.0L, std::clamp(exponent, min_exponent, max_exponent) - digits);
  }

  long double past_greatest() const { return std::ldexp(1.0L, max_exponent); }
};

Grid grid_of(DType dtype) {
  switch (dtype) {
    case float16: return {11, -13, 16};
    case bfloat16: return {8, -125, 128};
    case float32: return {24, -125, 128};
    case float64: return {53, -1021, 1024};
    default: throw TypeError("ulp_error: it takes a real float type, not " + std::string(name(dtype)));
  }
}

}  // namespace

double ulp_error(double result, long double exact, DType dtype) {
  const DefaultFloatMode mode;
  const Grid grid = grid_of(dtype);
  if (std::isnan(result) || std::isnan(exact)) return std::isnan(result) && std::isnan(exact) ? 0 : infinity;
  const bool same_sign = std::signbit(result) == std::signbit(exact);
  if (std::isinf(exact)) return result == exact ? 0 : infinity;
  if (exact == 0 && !same_sign) return infinity;

  const long double unit = grid.unit(std::abs(exact));
  if (!std::isinf(result)) return static_cast<double>(std::abs(result - exact) / unit);
  if (same_sign && std::abs(exact) >= grid.past_greatest() - unit / 2) return 0;
  return static_cast<double>(std::abs(std::copysign(grid.past_greatest(), result) - exact) / unit);
}

double ulp_error_from_rounded(double result, double rounded, DType dtype) {
  const DefaultFloatMode mode;
  const Grid grid = grid_of(dtype);
  if (result == rounded) return 0;
  if (!std::isfinite(rounded) || std::isnan(result)) return ulp_error(result, rounded, dtype);
  const long double side = result > rounded ? infinity : -infinity;
  const long double gap = grid.unit(std::abs(std::nextafter(static_cast<long double>(rounded), side)));
  // Halfway from the greatest float is the one value that rounds to infinity as well.
  return std::max(0.5, ulp_error(result, rounded + std::copysign(gap / 2, side), dtype));
}

}  // namespace isobit::testing
