#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include <isobit/array.hpp>

// isobit.hpp leaves this header out, so that `using namespace isobit` does not clash with GoogleTest's `testing`.
#pragma GCC visibility push(default)
namespace isobit::testing {

/// `|result - exact|` in units of the gap between the two floats of `dtype` around `exact`, which must be unrounded.
/// At a power of two the unit is the smaller gap. It is infinite unless NaN meets NaN, an exact infinity meets itself
/// and an exact zero has its sign. Any other infinite result is right if `exact` rounds to it, and otherwise counts as
/// the power of two after the greatest float.
double ulp_error(double result, long double exact, DType dtype);

/// The least `ulp_error` that `result` can have, if all that is known of the exact value is that it rounds to
/// `rounded`: half a ULP less than the distance between the two. The zeros are alike, and a rounded infinity matches
/// only itself.
double ulp_error_from_rounded(double result, double rounded, DType dtype);

/// What `compare` found.
struct Comparison {
  bool passed = true;       ///< Whether every element is within the bound.
  double max_ulp = 0;       ///< The greatest error.
  Shape worst = {};         ///< The index of the first element with that error.
  std::int64_t failed = 0;  ///< The elements that are past the bound.
  std::string message;      ///< All that in words, with the worst element in decimal and hexadecimal.

  /// `passed`.
  explicit operator bool() const { return passed; }
};

/// Writes the message.
std::ostream& operator<<(std::ostream& stream, const Comparison& comparison);

/// Compares two float or complex arrays of one shape, on any devices, in ULPs of the type of `actual`; complex numbers
/// part by part. An `expected` of a more precise type is taken as exact. One of the same type is taken as rounded,
/// which allows half a ULP more and either sign of a zero.
Comparison compare(const Array& actual, const Array& expected, double max_ulp);

}  // namespace isobit::testing
#pragma GCC visibility pop
