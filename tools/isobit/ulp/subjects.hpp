// The functions that the audit measures, each with its references and its bounds.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include <isobit/array.hpp>
#include <isobit/control.hpp>

#include "ulp/grid.hpp"

namespace tool::ulp {

namespace ib = isobit;

using WideComplex = std::complex<long double>;

/// What the two drivers promise of their own function, in ULPs. A negative number promises nothing.
struct DriverLimits {
  double opencl_float32;
  double opencl_float64;
  double cuda_float32;  ///< CUDA's count from the rounded value.
  double cuda_float64;
};

enum class Trait : std::uint8_t {
  none,
  positive,             ///< It is NaN for most negative arguments.
  circular,             ///< It is hardest next to the multiples of pi/2.
  cancels,              ///< A result below 1 in size is measured in ULPs of 1,
  cancels_if_negative,  ///< or is so only for a negative argument.
};

/// A function and its references. Those of one argument ignore the second.
struct Definition {
  int arity;
  std::function<ib::Array(const ib::Array&, const ib::Array&)> call;
  /// MPFR's value, rounded to odd so that it stays in the exact value's binade.
  std::function<long double(double, double, const Grid&)> exact;
  /// The C library's float64 function, which finds the worst of all float32 arguments for MPFR to measure.
  double (*screen)(double) = nullptr;
};

struct Subject {
  std::string_view name;
  Definition real;
  double bound = 1;
  std::optional<DriverLimits> limits = {};  ///< Where `Numerics::fast` uses the driver's function.
  Trait trait = Trait::none;
  /// The complex form in `long double`, if there is one, and the bound on its error in ULPs of the greater part.
  WideComplex (*complex)(WideComplex, WideComplex) = nullptr;
  double complex_bound = 0;

  /// The most that the error may be; nothing where a driver promises nothing.
  std::optional<double> bound_on(const ib::Device& device, ib::DType dtype, ib::Numerics numerics) const;
  /// Whether the bound holds for this first argument. CUDA's for `lgamma` leaves out the stretch that has its zeros.
  bool covers(double argument, const ib::Device& device, ib::DType dtype, ib::Numerics numerics) const;
};

std::span<const Subject> all_subjects();

}  // namespace tool::ulp
