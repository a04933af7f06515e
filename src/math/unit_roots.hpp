// Roots of unity, and short Fourier transforms as straight code.
#pragma once

#include <complex>
#include <vector>

#include "math/complex.hpp"

namespace isobit::math {

/// `exp(-2 pi i k / n)` for a `k` from 0 up. It comes from integer arithmetic, so every host gives the same bits.
std::complex<double> unit_root(std::int64_t k, std::int64_t n);

/// `z` times a root of unity.
Complex rotated(Complex z, Complex root);

/// The forward transform of a few points.
std::vector<Complex> short_transform(const std::vector<Complex>& x);

}  // namespace isobit::math
