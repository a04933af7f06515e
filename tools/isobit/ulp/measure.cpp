#include "ulp/measure.hpp"

#include <isobit/testing.hpp>

namespace tool::ulp {

bool may_cancel(const Subject& subject, double argument) {
  return subject.trait == Trait::cancels || (subject.trait == Trait::cancels_if_negative && argument < 0);
}

double real_error(const Subject& subject, const Grid& grid, double argument, double result, long double exact) {
  if (may_cancel(subject, argument) && exact != 0 && std::abs(exact) < 1 && std::isfinite(result))
    return static_cast<double>(std::ldexp(std::abs(result - exact), grid.digits));
  return ib::testing::ulp_error(result, exact, grid.dtype);
}

bool keeps_special_value(double result, long double exact) {
  if (exact == 0 || std::abs(exact) == 1) return result == exact;
  return result != 0 || std::signbit(result) == std::signbit(exact);
}

double complex_error(const Subject& subject, const Grid& grid, WideComplex a, WideComplex b, WideComplex result,
                     WideComplex exact) {
  // A power is exp(b log(a)), whose error grows with that exponent, and is counted for each unit of it.
  const bool is_power = subject.real.arity == 2;
  const long double growth = is_power ? std::abs(b * std::log(a)) : 1;
  if (!(growth < 80)) return 0;

  const auto size = [&](long double part) {
    return std::isnan(part) ? 0 : std::min<long double>(std::abs(part), grid.greatest());
  };
  const double unit = grid.unit(static_cast<double>(std::max(size(exact.real()), size(exact.imag()))));
  // C leaves signs open beside a NaN, and where a limit has no direction: exp(-inf + i NaN), say.
  const bool aimless = !std::isfinite(a.real()) && !std::isfinite(a.imag()) && (exact.real() == 0 || exact.imag() == 0);
  const bool open_sign = is_power || aimless || std::isnan(exact.real()) || std::isnan(exact.imag());
  const auto error = [&](long double part, long double wanted) {
    if (open_sign && (wanted == 0 || std::isinf(wanted))) wanted = std::copysign(wanted, part);
    const double alone = ib::testing::ulp_error(static_cast<double>(part), wanted, grid.dtype);
    const bool plain = std::isfinite(part) && std::isfinite(wanted) && part != wanted;
    return plain ? std::min(alone, static_cast<double>(std::abs(part - wanted) / unit)) : alone;
  };
  return std::max(error(result.real(), exact.real()), error(result.imag(), exact.imag())) /
         std::max(1.0, static_cast<double>(growth));
}

}  // namespace tool::ulp
