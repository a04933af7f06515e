// The generated FFT. A long transform is a few passes over memory, and a pass is a few stages in the team's memory.
// Every buffer is read as real numbers, so a real signal can be taken for a complex one of half the length.
#pragma once

#include <complex>
#include <vector>

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// Lengths with a greater prime factor have no passes.
inline constexpr int greatest_radix = 31;
/// A pass's rotations are the products of two tables: one for each of so many neighbours, and one for each such run.
inline constexpr int fine_rotations = 16;

/// A line of up to so many bytes is transformed in one pass.
inline constexpr int one_pass_bytes = 32 << 10;

using Radices = std::vector<int>;

/// The radices of each pass of a transform of `length`, from 2 up; none if it has a large prime factor. They decide the
/// bits of the result, so they must not depend on the device or the batch.
std::vector<Radices> plan_transform(DType dtype, std::int64_t length);

/// Transforms the axis `length` of `(outer, length, spread, inner)`, and rotates the result for the passes that
/// follow, which find it as `(outer, spread, length, inner)`.
struct FourierPass {
  DType dtype;  ///< The complex type.
  Radices radices;
  std::int64_t outer;
  std::int64_t spread;
  std::int64_t inner;
  bool backward;
  double scale;
  /// The work of a `RealPass` without mirrors, for a GPU's only pass over rows. It takes the scale, and its roots are
  /// the third and the fourth input.
  enum class Real : std::uint8_t { none, to_half, from_half };
  Real real = Real::none;
};

/// The inputs are the data, the `stage_roots`, and if `spread` is above 1 the coarse and the fine rotations. Those
/// have a row of `length` for each multiple of `fine_rotations` below `spread`, and for each number below that.
Routine fourier_pass(const Machine& machine, const FourierPass& pass);
std::vector<std::complex<double>> stage_roots(const Radices& radices);

/// Between the spectrum of `rows` real rows of `2 * half` points and that of the same memory taken as complex.
struct RealPass {
  enum class Kind : std::uint8_t { to_half, to_whole, from_half };

  Kind kind;
  DType dtype;
  std::int64_t rows;
  std::int64_t half;
  bool has_mirrors;  ///< Other axes are transformed too. The last input has the row of each row's opposite frequency.
  double scale;
};

inline constexpr int fine_real_roots = 1024;

/// The inputs are the data, and the roots of `2 * half` for each multiple of `fine_real_roots` and each number below.
Routine real_pass(const Machine& machine, const RealPass& pass);

}  // namespace isobit::kernels
