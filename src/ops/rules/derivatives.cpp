#include "ops/rules/derivatives.hpp"

#include <isobit/type_info.hpp>

#include "math/toolkit.hpp"
#include "ops/base/apply.hpp"
#include "ops/base/common.hpp"

namespace isobit::ops::derivatives {
namespace {

constexpr ops::Row times_over_function(
    "times_over",
    [](const kernels::FunctionCall& call) {
      const math::Value a = call.operands[0].real;
      const math::Value b = call.operands[1].real;
      const math::Value c = call.operands[2].real;
      const auto is_normal = [](math::Value x) {
        return math::toolkit::is_at_least(abs(x), math::toolkit::format_of(x).least_normal());
      };
      const auto reordered = [&] { return select(is_normal(a * b), a * b / c, a / c * b); };
      return math::Element{call.result, rarely((b != 0) & !is_normal(b / c), reordered, a * (b / c))};
    },
    of_times_over);

}  // namespace

Array times_over(const Array& a, const Array& b, const Array& c) {
  if (is_complex(a.dtype()) || b.dtype() != a.dtype() || c.dtype() != a.dtype()) return a * (b / c);
  const std::array<Operand, 3> operands{a, b, c};
  Aligned aligned = align("grad", {operands.data(), &operands[1], &operands[2]}, a.dtype());
  return apply_exactly(times_over_function, a.dtype(), aligned.shape, std::move(aligned.inputs));
}

Array of_times_over(const Vjp& p) {
  return p.input == 2 ? -times_over(p.y, p.g, p[2]) : times_over(p.g, p[1 - p.input], p[2]);
}

// The result may have overflowed, and half of it cannot.
Array of_hypot(const Vjp& p) {
  const Array scale = where(isinf(p.y), full_like(p.y, 0.5), 1);
  const Array length = hypot(p[0] * scale, p[1] * scale);
  return p.g * (p.x() * scale / where(length == 0, 1, length));
}

Array of_atan(const Vjp& p) {
  if (is_complex(p.y.dtype())) return p.g / (1 + square(p.x()));
  const Array length = hypot(p.x(), 1);
  return p.g / length / length;
}

// 1 - tanh(x)^2 would cancel to nothing long before it underflows.
Array of_tanh(const Vjp& p) {
  const Array small = exp(-2 * where(real(p.x()) < 0, -p.x(), p.x()));
  return p.g * (4 * small / square(1 + small));
}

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
Array of_choice(const Vjp& p) { return where((p.x() == p.y) | isnan(p.x()), where(p[0] == p[1], p.g * 0.5, p.g), 0); }

Array of_sign(const Vjp& p) {
  if (!is_complex(p.y.dtype())) return flat(p);
  const Array length = abs(p.x());
  return complex(0, imag(p.g * p.y) / where(length == 0, 1, length)) * conj(p.y);
}

// Two equal infinities have no difference to take.
Array of_logaddexp(const Vjp& p) {
  return p.g * sigmoid(where(isinf(p[0]) & (p[0] == p[1]), 0, p.x() - p[1 - p.input]));
}

// Anything to the power 0 is constant, and so is 0 to a positive power. Neither may come out as 0 times infinity.
Array of_pow(const Vjp& p) {
  if (p.input == 1) return p.g * p.y * log(where(p[0] == 0, 1, p[0]));
  // The lower power may be out of range where the result is not.
  const Array has_result = isfinite(p.y) & (abs(p.y) >= finfo(p.y.dtype()).smallest_normal) & (p[0] != 0);
  const Array lower = pow(where(has_result | ((p[1] == 0) & (p[0] == 0)), 1, p[0]), p[1] - 1);
  return p[1] * times_over(p.g, where(has_result, p.y, lower), where(has_result & isfinite(p[0]), p[0], 1));
}

Array of_atan2(const Vjp& p) {
  const Array length = hypot(p[0], p[1]);
  const Array divisor = where(length == 0, 1, length);
  return times_over(p.g, (p.input == 0 ? p[1] : -p[0]) / divisor, divisor);
}

}  // namespace isobit::ops::derivatives
