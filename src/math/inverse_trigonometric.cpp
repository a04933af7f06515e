// The inverse circular functions. Each result is a multiple of pi/4 and a small angle, which a series gives.
#include "math/basic.hpp"
#include "math/coefficients.hpp"
#include "math/elementary.hpp"
#include "math/pair.hpp"

namespace isobit::math {
namespace {

using namespace toolkit;

/// `eighths * pi/4 + factor * rest`, where the factor is a power of two with either sign.
Value turned(Value eighths, Value factor, Pair rest) {
  const auto half_pi = coefficients::half_pi.of(eighths);
  return multiple_plus(eighths, std::array{half_pi[0] / 2, half_pi[1] / 2}, {rest.high * factor, rest.low * factor})
      .rounded();
}

/// asin(a) up to 1/2, and `asin(sqrt((1 - a) / 2))` where `a` is `steep`, which is half of acos(a).
Pair small_arcsine(Value a, Value steep) {
  const Value rest = fma(a, -0.5, 0.5);
  const Pair s = select(steep, square_root({rest, like(a, -0.0)}), {a, like(a, 0)});
  const Value square = select(steep, rest, a * a);
  const Value series = horner(square, coefficients::asin.of(a)) * square;
  return {s.high, fma(s.high, series, fma(s.low, series, s.low))};
}

/// The angle of a point with the coordinates `lesser` and `greater`, which is far from both ends of the range. It is
/// counted from the y axis if `steep`, and from the negative x axis where the optional `left` holds.
Value arctangent(Value lesser, Value greater, Value steep, Value left) {
  // Past a slope of 1/2, turning the point by pi/4 is exact in the numerator.
  const Value diagonal = select(lesser + lesser > greater, 1, like(lesser, 0));
  const Value numerator = fma(-diagonal, greater, lesser);
  const Pair t = Pair{numerator, like(lesser, -0.0)} / fast_two_fma(diagonal, lesser, greater);
  const Value square = t.high * t.high;
  const Value tail = fma(horner(square, coefficients::atan.of(square)), t.high * square, fma(-square, t.low, t.low));

  Value eighths = select(steep, 2 - diagonal, diagonal);
  if (left.present()) eighths = select(left, 4 - eighths, eighths);
  return turned(eighths, select(left.present() ? steep ^ left : steep, -1, like(lesser, 1)), {t.high, tail});
}

}  // namespace

Value asin(Value x) {
  const Value a = abs(x);
  const Value steep = a > 0.5;
  const Value size = turned(select(steep, 2, like(x, 0)), select(steep, -2, like(x, 1)), small_arcsine(a, steep));
  return select(a <= 1, with_sign_of(x, size), not_a_number);
}

Value acos(Value x) {
  const Value a = abs(x);
  const Value steep = a > 0.5;
  const Value eighths = select(steep, select(x < 0, 4, like(x, 0)), 2);
  const Value angle = turned(eighths, flip_sign(select(steep, 2, like(x, -1)), to_bits(x)), small_arcsine(a, steep));
  return select(a <= 1, angle, not_a_number);
}

Value atan(Value x) {
  const Value a = at_most(abs(x), 0x1p60);
  const Value steep = a > 1;
  return with_sign_of(x, arctangent(select(steep, 1, a), select(steep, a, 1), steep, {}));
}

Value atan2(Value y, Value x) {
  const Format format = format_of(x);
  const Value steep = abs(y) > abs(x);
  const Value n = select(steep, abs(x), abs(y));
  const Value d = select(steep, abs(y), abs(x));
  const ir::Variable lesser(n);
  const ir::Variable greater(d);
  const double limit = std::ldexp(1.0, format.bias / 3);
  const Value unusual = !((n >= 1 / limit) & (d <= limit));
  x.builder().branch(unusual, [&] {
    // A slope that is tiny is its own angle, and any other is scaled to the middle of the range.
    const Value slope = select(d == n, select(d == 0, 0, like(x, 1)), n / d);
    const Value plain = (slope == 1) | !(slope > std::ldexp(1.0, -format.precision()));
    const Value factor = moderator(d).inverse;
    lesser.set(select(unusual, select(plain, slope, n * factor), n));
    greater.set(select(unusual, select(plain, 1, d * factor), d));
  });
  return with_sign_of(y, arctangent(lesser.get(), greater.get(), steep, signbit(x)));
}

}  // namespace isobit::math
