#include "ulp/subjects.hpp"

#include <limits>
#include <numbers>
#include <vector>

#include <isobit/elementwise.hpp>

#include "ulp/real.hpp"

namespace tool::ulp {
namespace {

using ib::Array;
using Z = WideComplex;
using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

/// Enough for the few steps of a reference that MPFR lacks, and for the exact sum of two like doubles.
constexpr mpfr_prec_t ample = 160;

/// Calls `compute(result)`, which rounds towards zero, and sets one more bit if that was inexact.
template <class Compute>
long double rounded_to_odd(Compute compute) {
  constexpr int digits = std::numeric_limits<long double>::digits;
  Real result(digits - 1);
  if (compute(result.get()) != 0) {
    mpfr_prec_round(result.get(), digits, MPFR_RNDN);
    (mpfr_signbit(result.get()) ? mpfr_nextbelow : mpfr_nextabove)(result.get());
  }
  return mpfr_get_ld(result.get(), MPFR_RNDA);
}

Definition one(Array (*function)(const Array&), Unary exact, double (*screen)(double)) {
  return {1, [=](const Array& a, const Array&) { return function(a); },
          [=](double a, double, const Grid&) {
            return rounded_to_odd([&](mpfr_ptr result) { return exact(result, Real(53, a).get(), MPFR_RNDZ); });
          },
          screen};
}

Definition two(Array (*function)(const ib::Operand&, const ib::Operand&), Binary exact) {
  return {2, function, [=](double a, double b, const Grid&) {
            return rounded_to_odd(
                [&](mpfr_ptr result) { return exact(result, Real(53, a).get(), Real(53, b).get(), MPFR_RNDZ); });
          }};
}

/// IEEE 754 and C keep the sign of a zero, where MPFR gives +infinity for both.
int exact_rsqrt(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  return mpfr_zero_p(x) ? mpfr_ui_div(result, 1, x, mode) : mpfr_rec_sqrt(result, x, mode);
}

int exact_lgamma(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  int sign = 0;
  return mpfr_lgamma(result, &sign, x, mode);
}

int exact_sigmoid(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t mode) {
  Real sum(ample);
  mpfr_neg(sum.get(), x, MPFR_RNDN);
  mpfr_exp(sum.get(), sum.get(), MPFR_RNDN);
  mpfr_add_ui(sum.get(), sum.get(), 1, MPFR_RNDN);
  return mpfr_ui_div(result, 1, sum.get(), mode);
}

int exact_logaddexp(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_rnd_t mode) {
  Real step(ample);
  if (!mpfr_equal_p(a, b)) mpfr_sub(step.get(), a, b, MPFR_RNDN);
  mpfr_setsign(step.get(), step.get(), 1, MPFR_RNDN);
  mpfr_exp(step.get(), step.get(), MPFR_RNDN);
  mpfr_log1p(step.get(), step.get(), MPFR_RNDN);
  return mpfr_add(result, mpfr_less_p(a, b) ? b : a, step.get(), mode);
}

int exact_floored_remainder(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_rnd_t mode) {
  Real rest(ample);
  mpfr_fmod(rest.get(), a, b, MPFR_RNDN);
  const bool crosses = mpfr_regular_p(rest.get()) && mpfr_signbit(rest.get()) != mpfr_signbit(b);
  return crosses ? mpfr_add(result, rest.get(), b, mode) : mpfr_copysign(result, rest.get(), b, mode);
}

Z wide_expm1(Z z, Z /*unused*/) {
  const Z whole = std::exp(z);
  const long double half = std::sin(z.imag() / 2);
  return {std::abs(z.real()) < 1 ? std::expm1(z.real()) * std::cos(z.imag()) + (0 - 2 * half * half) : whole.real() - 1,
          whole.imag()};
}

/// The zero that the Array API gives `tanh` at an infinite real part. C takes its sign from `sin(2y)`.
long double side_zero(long double y) { return y < 0 || (y == 0 && std::signbit(y)) ? -0.0L : 0.0L; }

Z wide_log1p(Z z, Z /*unused*/) {
  const Z whole = std::log(Z(1 + z.real(), z.imag()));
  return {std::abs(z) < 0.5 ? std::log1p(2 * z.real() + std::norm(z)) / 2 : whole.real(), whole.imag()};
}

std::vector<Subject> make_subjects() {
  using enum Trait;
  using L = DriverLimits;
  constexpr double rounded = 0.5;
  // The limits are those of the OpenCL full profile and of the CUDA programming guide.
  // clang-format off
  return {
      {"add", two(ib::add, mpfr_add), rounded},
      {"divide", two(ib::divide, mpfr_div), rounded},
      {"sqrt", one(ib::sqrt, mpfr_sqrt, sqrt), rounded, {}, positive, [](Z a, Z) { return std::sqrt(a); }, 3},
      {"rsqrt", one(ib::rsqrt, exact_rsqrt, [](double x) { return 1 / sqrt(x); }), 1, L{2, 2, 2, 1}, positive},
      {"cbrt", one(ib::cbrt, mpfr_cbrt, cbrt), 1, L{2, 2, 1, 1}},
      {"hypot", two(ib::hypot, mpfr_hypot), 1, L{4, 4, 3, 2}},
      {"exp", one(ib::exp, mpfr_exp, exp), 1, L{3, 3, 2, 1}, none, [](Z a, Z) { return std::exp(a); }, 3},
      {"exp2", one(ib::exp2, mpfr_exp2, exp2), 1, L{3, 3, 2, 1}},
      {"expm1", one(ib::expm1, mpfr_expm1, expm1), 1, L{3, 3, 1, 1}, none, wide_expm1, 6},
      {"sigmoid", one(ib::sigmoid, exact_sigmoid, [](double x) { return 1 / (1 + exp(-x)); })},
      {"log", one(ib::log, mpfr_log, log), 1, L{3, 3, 1, 1}, positive, [](Z a, Z) { return std::log(a); }, 1},
      {"log2", one(ib::log2, mpfr_log2, log2), 1, L{3, 3, 1, 1}, positive,
       [](Z a, Z) { return std::log(a) * std::numbers::log2e_v<long double>; }, 3},
      {"log10", one(ib::log10, mpfr_log10, log10), 1, L{3, 3, 2, 1}, positive,
       [](Z a, Z) { return std::log(a) * std::numbers::log10e_v<long double>; }, 3},
      {"log1p", one(ib::log1p, mpfr_log1p, log1p), 1, L{2, 2, 1, 1}, none, wide_log1p, 3},
      {"logaddexp", two(ib::logaddexp, exact_logaddexp), 1, {}, cancels},
      {"pow", two(ib::pow, mpfr_pow), 1, L{16, 16, 4, 2}, none, [](Z a, Z b) { return std::pow(a, b); }, 6},
      {"sin", one(ib::sin, mpfr_sin, sin), 1, L{4, 4, 2, 2}, circular, [](Z a, Z) { return std::sin(a); }, 3},
      {"cos", one(ib::cos, mpfr_cos, cos), 1, L{4, 4, 2, 2}, circular, [](Z a, Z) { return std::cos(a); }, 3},
      {"tan", one(ib::tan, mpfr_tan, tan), 1, L{5, 5, 4, 2}, circular, [](Z a, Z) { return std::isinf(a.imag()) ? Z(side_zero(a.real()), std::copysign(1.0L, a.imag())) : std::tan(a); }, 6},
      {"asin", one(ib::asin, mpfr_asin, asin), 1, L{4, 4, 2, 2}, none, [](Z a, Z) { return std::asin(a); }, 6},
      {"acos", one(ib::acos, mpfr_acos, acos), 1, L{4, 4, 2, 2}, none, [](Z a, Z) { return std::acos(a); }, 6},
      {"atan", one(ib::atan, mpfr_atan, atan), 1, L{5, 5, 2, 2}, none, [](Z a, Z) { return std::atan(a); }, 6},
      {"atan2", two(ib::atan2, mpfr_atan2), 1, L{6, 6, 3, 2}},
      {"sinh", one(ib::sinh, mpfr_sinh, sinh), 1, L{4, 4, 3, 2}, none, [](Z a, Z) { return std::sinh(a); }, 3},
      {"cosh", one(ib::cosh, mpfr_cosh, cosh), 1, L{4, 4, 2, 1}, none, [](Z a, Z) { return std::cosh(a); }, 3},
      {"tanh", one(ib::tanh, mpfr_tanh, tanh), 1, L{5, 5, 2, 1}, none, [](Z a, Z) { return std::isinf(a.real()) ? Z(std::copysign(1.0L, a.real()), side_zero(a.imag())) : std::tanh(a); }, 6},
      {"asinh", one(ib::asinh, mpfr_asinh, asinh), 1, L{4, 4, 3, 3}, none, [](Z a, Z) { return std::asinh(a); }, 6},
      {"acosh", one(ib::acosh, mpfr_acosh, acosh), 1, L{4, 4, 4, 3}, positive, [](Z a, Z) { return std::acosh(a); }, 6},
      {"atanh", one(ib::atanh, mpfr_atanh, atanh), 1, L{5, 5, 3, 2}, none, [](Z a, Z) { return std::atanh(a); }, 6},
      {"erf", one(ib::erf, mpfr_erf, erf), 1, L{16, 16, 2, 2}},
      {"erfc", one(ib::erfc, mpfr_erfc, erfc), 1, L{16, 16, 4, 5}},
      {"lgamma", one(ib::lgamma, exact_lgamma, [](double x) { int sign = 0; return lgamma_r(x, &sign); }), 1,
       L{-1, -1, 6, 4}, cancels_if_negative},
      {"tgamma", one(ib::tgamma, mpfr_gamma, tgamma), 1, L{16, 16, 5, 10}},
      {"fmod", two(ib::fmod, mpfr_fmod), 0, L{0, 0, 0, 0}},
      {"ieee_remainder", two(ib::ieee_remainder, mpfr_remainder), 0, L{0, 0, 0, 0}},
      {"remainder", two(ib::remainder, exact_floored_remainder), rounded},
      {"nextafter", {2, ib::nextafter, [](double a, double b, const Grid& grid) { return grid.next(a, b); }}, 0},
      {"copysign", {2, ib::copysign, [](double a, double b, const Grid&) { return std::copysign(a, b); }}, 0},
  };
  // clang-format on
}

}  // namespace

std::optional<double> Subject::bound_on(const ib::Device& device, ib::DType dtype, ib::Numerics numerics) const {
  if (kind(dtype) == ib::DTypeKind::complex_floating) return complex_bound;
  const std::string& backend = device.info().backend;
  if (numerics != ib::Numerics::fast || !limits || itemsize(dtype) < 4) return bound;
  if (backend == "cuda") return (dtype == ib::float32 ? limits->cuda_float32 : limits->cuda_float64) + 0.5;
  if (backend != "opencl") return bound;
  const double limit = dtype == ib::float32 ? limits->opencl_float32 : limits->opencl_float64;
  return limit < 0 ? std::nullopt : std::optional(limit);
}

bool Subject::covers(double argument, const ib::Device& device, ib::DType dtype, ib::Numerics numerics) const {
  if (trait != Trait::cancels_if_negative || numerics != ib::Numerics::fast || device.info().backend != "cuda")
    return true;
  return dtype == ib::float64 ? !(argument > -23.0001 && argument < -2.2637)
                              : !(argument > -10.001 && argument < -2.264);
}

std::span<const Subject> all_subjects() {
  static const std::vector<Subject> subjects = make_subjects();
  return subjects;
}

}  // namespace tool::ulp
