#include "ulp/arguments.hpp"

#include <array>
#include <numbers>
#include <random>
#include <utility>

#include "ulp/real.hpp"

namespace tool::ulp {
namespace {

using Values = std::vector<double>;
using Point = std::array<double, 2>;

/// Seeded numbers that are the same with every standard library. One expression draws at most once, since compilers
/// differ in the order of operands.
class Sampler {
 public:
  explicit Sampler(const Grid& grid) : grid_(grid) {}

  /// From 0 up to `count`, which it never is.
  int below(int count) { return static_cast<int>(engine_() % count); }

  /// Spread evenly from `-limit` to `limit`.
  double within(double limit) { return static_cast<double>(static_cast<std::int64_t>(engine_())) * 0x1p-63 * limit; }

  /// Of either sign, with each binade from `2^low` to `2^high` as likely as any other.
  double sized(int low, int high) {
    const double part = within(1);
    return std::ldexp(part + std::copysign(1, part), low + below(high - low));
  }

  double any() { return sized(grid_.min_exponent - grid_.digits, grid_.max_exponent); }

  /// Off from `centre` by anything from its last place to half of it.
  double near(double centre) { return centre * (1 + sized(-grid_.digits, -1)); }

  /// Where the functions are used, change their method, and overflow.
  double typical() {
    const double reach = 0.75 * grid_.max_exponent;
    switch (below(8)) {
      case 0: return any();
      case 1: return sized(-grid_.digits - 4, grid_.digits + 12);
      case 2: return near(std::array{-2.0, -1.0, -0.5, 0.5, 1.0, 2.0, std::numbers::sqrt2, 8.0}[below(8)]);
      case 3:
      case 4: return within(1.25);
      case 5: return within(4);
      case 6: return within(12);
      default: return within(std::ldexp(1.5 * reach, -below(6)));
    }
  }

  /// Two numbers that are unrelated, or related in a way that is hard for some function.
  Point pair() {
    const int kind = below(8);
    const double a = kind < 2 ? any() : typical();
    switch (kind) {
      case 0: return {a, any()};
      case 1:
      case 2: return {a, a * sized(-3, 3)};
      case 3: return {a, grid_.round(a) / std::round(sized(0, grid_.digits + 3)) * 2};
      case 4: return {a, std::round(within(12))};
      case 5: return {std::abs(a), within(1.1 * grid_.max_exponent) / rough_log2(std::abs(a))};
      default: return {a, typical()};
    }
  }

  /// The parts of a complex number, some next to the unit circle or the branch points, or huge beside subnormal.
  Point complex() {
    const int kind = below(8);
    if (kind > 2) return pair();
    const double a = kind == 0 ? within(1) : kind == 1 ? near(1) : within(1.6 * grid_.max_exponent);
    Point z{a, kind == 0   ? near(std::sqrt(1 - a * a))
               : kind == 1 ? sized(-2 * grid_.digits, 0)
                           : grid_.least() * sized(0, grid_.digits)};
    if (below(2) == 0) z[0] = -z[0];
    if (below(2) == 0) std::swap(z[0], z[1]);
    return z;
  }

 private:
  static double rough_log2(double x) {
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    const double mantissa = fraction < 0.7 ? 2 * fraction : fraction;
    return exponent - (fraction < 0.7 ? 1 : 0) + 2.9 * (mantissa - 1) / (mantissa + 1);
  }

  Grid grid_;
  std::mt19937_64 engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the digests depend on it.
};

Values special_values(const Grid& grid) {
  Values values{NAN};
  for (const double x : {0.0, grid.least(), grid.least_normal(), 0.1, 0.5, grid.next(1, 0), 1.0, grid.next(1, 2), 1.5,
                         2.0, 3.0, std::ldexp(1.0, grid.digits) - 1, grid.greatest() / 2, grid.greatest(), HUGE_VAL}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

/// Adds `x`, `-x` and their neighbours.
void add_around(Values& values, const Grid& grid, double x) {
  const double centre = grid.round(x);
  for (const double near : {grid.next(centre, 0), centre, grid.next(centre, INFINITY)})
    values.insert(values.end(), {near, -near});
}

Values binade_edges(const Grid& grid) {
  Values values;
  for (int exponent = grid.min_exponent - grid.digits; exponent < grid.max_exponent; ++exponent)
    add_around(values, grid, std::ldexp(1.0, exponent));
  return values;
}

/// For each exponent, adds the float that is nearest to a multiple of pi/2. Its mantissa is the last denominator that
/// fits among the convergents of `2^exponent * 2/pi`.
void add_quarter_turns(Values& values, const Grid& grid) {
  Real rest(grid.max_exponent + 6 * grid.digits);
  for (int exponent = 1 - grid.digits; exponent <= grid.max_exponent - grid.digits; ++exponent) {
    mpfr_const_pi(rest.get(), MPFR_RNDN);
    mpfr_ui_div(rest.get(), 2, rest.get(), MPFR_RNDN);
    mpfr_mul_2si(rest.get(), rest.get(), exponent, MPFR_RNDN);
    double mantissa = 0;
    for (double next = 1; next < std::ldexp(1.0, grid.digits);) {
      mpfr_frac(rest.get(), rest.get(), MPFR_RNDN);
      mpfr_ui_div(rest.get(), 1, rest.get(), MPFR_RNDN);
      const double previous = std::exchange(mantissa, next);
      next = std::floor(mpfr_get_d(rest.get(), MPFR_RNDZ)) * mantissa + previous;
    }
    values.push_back(std::ldexp(mantissa, exponent));
  }
  for (int k = 1; k <= 100; ++k) add_around(values, grid, k * std::numbers::pi / 4);
}

/// Adds the arguments where the result overflows, becomes subnormal or vanishes, which bisection finds.
void add_range_edges(Values& values, const Subject& subject, const Grid& grid) {
  const auto size_class = [&](double x) {
    const long double size = std::abs(subject.real.exact(x, 0, grid));
    return (size > grid.least() / 2.0L) + (size >= grid.least_normal()) + (size > grid.greatest());
  };
  for (const double sign : {-1.0, 1.0}) {
    for (double start = 1.03125 * sign; std::abs(start) < 2048; start *= 2) {
      double near = start;
      const double end = 2 * start;
      for (int found = 0; found < 3 && size_class(near) != size_class(end); ++found) {
        const int from = size_class(near);
        double far = end;
        for (int step = 0; step <= grid.digits; ++step)
          (size_class((near + far) / 2) == from ? near : far) = (near + far) / 2;
        add_around(values, grid, std::abs(near = far));
      }
    }
  }
}

Values single_arguments(const Subject& subject, const Grid& grid, std::int64_t samples) {
  Values values = binade_edges(grid);
  for (const double x : special_values(grid)) values.push_back(x);
  for (int k = 1; k <= 400; ++k) add_around(values, grid, k <= 64 ? k / 8.0 : k / 2.0 - 24);
  for (int k = 1; k <= 64; ++k) add_around(values, grid, k * std::numbers::ln2 / 4);
  if (subject.trait == Trait::circular) add_quarter_turns(values, grid);
  add_range_edges(values, subject, grid);
  Sampler sampler(grid);
  for (std::int64_t i = 0; i < samples; ++i) {
    const double x = sampler.typical();
    values.push_back(subject.trait == Trait::positive && i % 16 != 0 ? std::abs(x) : x);
  }
  return values;
}

/// Every pair of special values, the edges of the binades in either place, and what `draw` gives.
std::vector<Point> points(const Grid& grid, std::int64_t samples, Point (Sampler::*draw)()) {
  std::vector<Point> all;
  for (const double a : special_values(grid)) {
    for (const double b : special_values(grid)) all.push_back({a, b});
  }
  Sampler sampler(grid);
  for (const double edge : binade_edges(grid)) {
    all.push_back({edge, sampler.below(2) == 0 ? sampler.typical() : edge * sampler.sized(-3, 3)});
    if (sampler.below(2) == 0) std::swap(all.back()[0], all.back()[1]);
  }
  for (std::int64_t i = 0; i < samples; ++i) all.push_back((sampler.*draw)());
  return all;
}

}  // namespace

Arguments make_arguments(const Subject& subject, ib::DType dtype, std::int64_t samples) {
  const Grid grid(dtype);
  Arguments arguments;
  auto& [first, second] = arguments;
  if (dtype != grid.dtype) {
    for (const Point& z : points(grid, samples, &Sampler::complex)) first.insert(first.end(), z.begin(), z.end());
    Sampler sampler(grid);
    while (subject.real.arity == 2 && second.size() < first.size()) second.push_back(sampler.sized(-6, 3));
  } else if (subject.real.arity == 2) {
    for (const auto& [a, b] : points(grid, samples, &Sampler::pair)) {
      first.push_back(a);
      second.push_back(b);
    }
  } else {
    first = single_arguments(subject, grid, samples);
  }
  // Processors differ in the sign of a NaN that they compute, which `copysign` would show.
  for (Values* values : {&first, &second}) {
    for (double& x : *values) x = std::isnan(x) ? NAN : grid.round(x);
  }
  return arguments;
}

}  // namespace tool::ulp
