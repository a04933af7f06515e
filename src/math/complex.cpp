#include "math/complex.hpp"

#include "math/elementary.hpp"
#include "math/toolkit.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

/// A number that has been moved away from both ends of the range of floats.
struct Moderated {
  Complex z;
  Value factor;  ///< What the original was multiplied by: a power of four, and 1 for all but extreme numbers.
  Value root;    ///< `1 / sqrt(factor)`.
};

Moderated moderate(Complex z) {
  const Format format = format_of(z.real);
  const double lift = std::ldexp(1.0, format.precision());
  // The sum may overflow, which still gives the right answer.
  const Value size = abs(z.real) + abs(z.imag);
  const Value huge = size > std::ldexp(1.0, format.bias - 1);
  const Value tiny = size < format.least_normal() * lift;
  const Value factor = select(huge, 0.25, select(tiny, lift * lift, like(size, 1)));
  return {{z.real * factor, z.imag * factor}, factor, select(huge, 2, select(tiny, 1 / lift, like(size, 1)))};
}

}  // namespace

// No FMA, so that the product commutes and a number times its conjugate is real.
Complex complex_multiply(Complex a, Complex b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

// Smith's formula, which squares nothing, and for a real divisor is the real division.
Complex complex_divide(Complex a, Complex b) {
  const Moderated top = moderate(a);
  const Moderated bottom = moderate(b);
  // Multiplying both by -i makes the real part of the divisor the greater one.
  const Value turn = abs(bottom.z.real) < abs(bottom.z.imag);
  const auto turned = [&](Complex z) { return Complex{select(turn, z.imag, z.real), select(turn, -z.real, z.imag)}; };
  const Complex n = turned(top.z);
  const Complex d = turned(bottom.z);

  const Value ratio = select(d.imag == 0, d.imag, d.imag / d.real);
  const Value divisor = select(d.imag == 0, d.real, fma(d.imag, ratio, d.real));
  const Value scale = top.root * top.root * bottom.factor;
  return {fma(n.imag, ratio, n.real) / divisor * scale, fma(-n.real, ratio, n.imag) / divisor * scale};
}

Complex complex_sqrt(Complex z) {
  const Moderated w = moderate(z);
  // The greater part of the result is a sum with no cancellation, and the lesser one follows from it.
  const Value greater = sqrt((abs(w.z.real) + hypot(w.z.real, w.z.imag)) * 0.5) * w.root;
  const Value height = abs(z.imag);
  const Value lesser = select(height == infinity, infinity, select(greater == 0, 0, height / (greater + greater)));
  const Value left = z.real < 0;
  const Value imag = select(height == infinity, infinity, select(left, greater, lesser));
  return {select(left | (height == infinity), lesser, greater), with_side_of(z.imag, imag)};
}

Complex complex_sign(Complex z) {
  const Complex w = moderate(z).z;
  const Value length = hypot(w.real, w.imag);
  const auto share = [&](Value part, Value other) {
    const Value dominates = (abs(part) == infinity) & (abs(other) < infinity);
    return select(length == 0, 0, select(dominates, with_sign_of(part, like(part, 1)), part / length));
  };
  return {share(w.real, w.imag), share(w.imag, w.real)};
}

}  // namespace isobit::math
