#include "math/unit_roots.hpp"

#include <array>
#include <bit>

namespace isobit::math {
namespace {

/// A number below 2, in units of 2^-63.
using Fixed = std::uint64_t;
constexpr Fixed fixed_one = Fixed{1} << 63;

Fixed fixed_product(Fixed a, Fixed b) { return static_cast<Fixed>((__uint128_t{a} * b + fixed_one / 2) >> 63); }

/// The sum of `(-square)^j / (2 j + first)!`, which to an eighth of a turn needs ten terms.
Fixed taylor(Fixed square, int first) {
  static constexpr auto inverse_factorials = [] {
    std::array<Fixed, 22> table{fixed_one};
    for (std::size_t i = 1; i < table.size(); ++i) table[i] = table[i - 1] / i;
    return table;
  }();
  Fixed sum = 0;
  for (int power = 20 + first; power >= 0; power -= 2) sum = inverse_factorials[power] - fixed_product(square, sum);
  return sum;
}

Complex plus(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
Complex minus(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }

Complex rotated_by(Complex z, int k, int n) {
  if (4 * k >= n) return k >= n ? rotated_by(z, k - n, n) : rotated_by({z.imag, -z.real}, 4 * k - n, 4 * n);
  if (k == 0) return z;
  const std::complex<double> root = unit_root(k, n);
  if (8 * k == n) return {(z.real + z.imag) * root.real(), (z.imag - z.real) * root.real()};
  return rotated(z, {root.real(), root.imag()});
}

/// Opposite points are added and subtracted first, which leaves real factors and half of the products.
std::vector<Complex> odd_transform(const std::vector<Complex>& x) {
  const int n = static_cast<int>(x.size());
  std::vector<Complex> result(n, x[0]);
  for (int k = 1; 2 * k < n; ++k) {
    result[0] = plus(result[0], plus(x[k], x[n - k]));
    Complex even = x[0];
    Complex odd;
    for (int j = 1; 2 * j < n; ++j) {
      const std::complex<double> root = unit_root(std::int64_t{j} * k, n);
      const auto add = [](Complex total, Complex z, double factor) {
        return total.real.present() ? Complex{fma(z.real, factor, total.real), fma(z.imag, factor, total.imag)}
                                    : Complex{z.real * factor, z.imag * factor};
      };
      even = add(even, plus(x[j], x[n - j]), root.real());
      odd = add(odd, minus(x[j], x[n - j]), root.imag());
    }
    result[k] = {even.real - odd.imag, even.imag + odd.real};
    result[n - k] = {even.real + odd.imag, even.imag - odd.real};
  }
  return result;
}

}  // namespace

std::complex<double> unit_root(std::int64_t k, std::int64_t n) {
  constexpr Fixed eighth_turn = 0x6487ED5110B4611AU;
  const std::int64_t eighths = 8 * (k % n);
  const std::int64_t octant = eighths / n;
  const std::int64_t rest = octant % 2 == 0 ? eighths % n : n - eighths % n;
  const auto angle = static_cast<Fixed>(__uint128_t{eighth_turn} * rest / n);
  const Fixed square = fixed_product(angle, angle);
  // Rounding to 53 bits here keeps the host's rounding mode out of it.
  const auto as_double = [](Fixed x) {
    const int spare = std::max(0, static_cast<int>(std::bit_width(x)) - 53);
    return static_cast<double>((x + (Fixed{1} << spare >> 1)) >> spare << spare) * 0x1p-63;
  };
  double cosine = as_double(taylor(square, 0));
  double sine = as_double(fixed_product(angle, taylor(square, 1)));
  if ((octant + 1) % 4 >= 2) std::swap(cosine, sine);
  return {(octant + 2) % 8 >= 4 ? -cosine : cosine, octant < 4 ? -sine : sine};
}

Complex rotated(Complex z, Complex root) {
  return {fma(z.real, root.real, -(z.imag * root.imag)), fma(z.real, root.imag, z.imag * root.real)};
}

std::vector<Complex> short_transform(const std::vector<Complex>& x) {
  const int n = static_cast<int>(x.size());
  if (n == 2) return {plus(x[0], x[1]), minus(x[0], x[1])};
  int radix = n % 4 == 0 && n > 4 ? 4 : 2;
  while (radix < n && n % radix != 0) ++radix;
  if (radix >= n) return odd_transform(x);

  const int span = n / radix;
  std::vector<std::vector<Complex>> rows(radix);
  for (int j = 0; j < span; ++j) {
    std::vector<Complex> column(radix);
    for (int i = 0; i < radix; ++i) column[i] = x[j + i * span];
    column = short_transform(column);
    for (int k = 0; k < radix; ++k) rows[k].push_back(rotated_by(column[k], j * k, n));
  }
  std::vector<Complex> result(n);
  for (int k = 0; k < radix; ++k) {
    const std::vector<Complex> row = short_transform(rows[k]);
    for (int j = 0; j < span; ++j) result[k + j * radix] = row[j];
  }
  return result;
}

}  // namespace isobit::math
