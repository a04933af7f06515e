#include "ops/derivatives.hpp"

#include "ops/common.hpp"

namespace isobit::ops::derivatives {

// Negative arguments are reflected. The recurrence then moves the argument up to where Stirling's series has converged.
Array digamma(const Array& given) {
  constexpr int shift = 10;
  constexpr std::array series{1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12};
  const Array x = widened(given);
  const Array reflects = x < 0;
  const Array z = where(reflects, 1 - x, x);
  const Array inverse_square = reciprocal(square(z + shift));
  Array tail = zeros_like(x);
  for (const double coefficient : series) tail = (tail + coefficient) * inverse_square;
  Array result = log(z + shift) - 0.5 / (z + shift) - tail;
  for (int step = shift - 1; step >= 0; --step) result = result - reciprocal(z + step);
  const Array turn = where(reflects, x - round(x), 0.25) * std::numbers::pi;
  return where(reflects, result - std::numbers::pi / tan(turn), result);
}

// Equal operands share the cotangent. A NaN takes it.
Array of_choice(const Pull& p) { return where((p.x() == p.y) | isnan(p.x()), where(p[0] == p[1], p.g * 0.5, p.g), 0); }

Array of_sign(const Pull& p) {
  if (!is_complex(p.y.dtype())) return flat(p);
  const Array length = abs(p.x());
  return complex(0, imag(p.g * p.y) / where(length == 0, 1, length)) * conj(p.y);
}

// Two equal infinities have no difference to take.
Array of_logaddexp(const Pull& p) {
  return p.g * sigmoid(where(isinf(p[0]) & (p[0] == p[1]), 0, p.x() - p[1 - p.input]));
}

// Anything to the power 0 is constant, and so is 0 to a positive power. Neither may come out as 0 times infinity.
Array of_pow(const Pull& p) {
  if (p.input == 0) return p.g * (p[1] * pow(where((p[1] == 0) & (p[0] == 0), 1, p[0]), p[1] - 1));
  return p.g * (p.y * log(where(p[0] == 0, 1, p[0])));
}

Array of_atan2(const Pull& p) {
  const Array length = hypot(p[0], p[1]);
  const Array divisor = where(length == 0, 1, length);
  return p.g * ((p.input == 0 ? p[1] : -p[0]) / divisor / divisor);
}

}  // namespace isobit::ops::derivatives
