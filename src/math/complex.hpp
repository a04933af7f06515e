// Complex arithmetic as fixed formulas on pairs of f32 or f64, so that no device's own complex type is involved.
#pragma once

#include "ir/builder.hpp"

namespace isobit::math {

using ir::Value;

struct Complex {
  Value real;
  Value imag;
};

Complex complex_multiply(Complex a, Complex b);
/// Scaled, so that it neither overflows nor underflows on the way to a result that does not.
Complex complex_divide(Complex a, Complex b);
Complex complex_sqrt(Complex z);
/// `z / |z|`, and 0 for 0.
Complex complex_sign(Complex z);

}  // namespace isobit::math
