#include "selftest/values.hpp"

#include <fmt/core.h>

#include <cmath>
#include <complex>
#include <limits>

#include <isobit/isobit.hpp>

namespace tool::selftest {
namespace {

/// The low bytes of each word are one element.
using Words = std::vector<std::uint64_t>;

Words words_of(const std::vector<double>& numbers, ib::DType dtype) {
  Words words;
  for (const ib::Scalar& element : elements_of(ib::asarray(numbers, {dtype, "interp"})))
    words.push_back(*static_cast<const std::uint64_t*>(element.data()));
  return words;
}

Words special_words(ib::DType dtype) {
  if (!is_floating(dtype)) {
    const std::uint64_t width = 8 * itemsize(dtype);
    const std::uint64_t top = std::uint64_t{1} << (width - 1);
    const std::uint64_t half = std::uint64_t{1} << width / 2;
    Words words{0, top, top - 1, top + 1, top / 2, half - 1, width - 1, width + 1};
    for (const std::uint64_t word : Words{1, 2, 3, 100, width, half, half / 2})
      words.insert(words.end(), {word, -word});
    return words;
  }
  const ib::FloatInfo info = finfo(dtype);
  std::vector<double> numbers{std::numeric_limits<double>::quiet_NaN(), 1 + info.eps, 0x1p31, -0x1p63, 255.5};
  for (const double number : {0.0, 0.5, 1.0, 2.5, 3.0, 1 / info.eps, info.max, info.smallest_normal,
                              info.smallest_normal * info.eps, std::numeric_limits<double>::infinity()})
    numbers.insert(numbers.end(), {number, -number});
  return words_of(numbers, dtype);
}

ib::Array draw_reals(ib::DType dtype, const std::vector<Range>& ranges, int operand, Dice& dice) {
  std::vector<double> ordinary;
  for (const Range range : ranges) {
    const double unit = std::ldexp(static_cast<double>(dice.bits() >> 11), -53);
    const bool is_signed = kind(dtype) >= ib::DTypeKind::signed_integer;
    const double number = range == Range::unit ? (is_floating(dtype) ? 1 : 4) * unit
                          : is_signed          ? 40 * unit - 20
                                               : 20 * unit;
    ordinary.push_back(is_floating(dtype) ? number : std::floor(number));
  }
  Words words = words_of(ordinary, dtype);
  const Words special = special_words(dtype);
  std::string bytes;
  for (std::size_t i = 0, turn = 0; i < ranges.size(); ++i) {
    if (ranges[i] == Range::full) words[i] = dice.bits();
    if (ranges[i] == Range::special) {
      words[i] =
          operand > 1 ? dice.pick(special) : special[(operand == 0 ? turn : turn / special.size()) % special.size()];
      ++turn;
    }
    if (dtype == ib::bool_) words[i] &= 1;
    bytes.append(reinterpret_cast<const char*>(&words[i]), itemsize(dtype));
  }
  return from_host(bytes.data(), {std::ssize(ranges)}, dtype, {.device = "interp"});
}

std::string python_float(double value) {
  if (std::isnan(value)) return "np.nan";
  if (std::isinf(value)) return value < 0 ? "-np.inf" : "np.inf";
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace

bool is_floating(ib::DType dtype) { return kind(dtype) >= ib::DTypeKind::real_floating; }

bool is_complex(ib::DType dtype) { return kind(dtype) == ib::DTypeKind::complex_floating; }

ib::Array draw_values(ib::DType dtype, const std::vector<Range>& ranges, int operand, Dice& dice) {
  if (!is_complex(dtype)) return draw_reals(dtype, ranges, operand, dice);
  const ib::Array real = draw_reals(finfo(dtype).dtype, ranges, operand == 0 ? 0 : 2, dice);
  return ib::complex(real, draw_reals(real.dtype(), ranges, operand == 0 ? 1 : 2, dice));
}

std::vector<ib::Scalar> elements_of(const ib::Array& x) {
  std::string bytes(x.nbytes(), '\0');
  x.to_host(bytes.data(), bytes.size());
  std::vector<ib::Scalar> elements;
  for (std::size_t at = 0; at < bytes.size(); at += itemsize(x.dtype())) elements.emplace_back(&bytes[at], x.dtype());
  return elements;
}

std::string python_literal(const ib::Scalar& value) {
  const ib::Array x = from_host(value.data(), {}, value.dtype(), {.device = "interp"});
  switch (kind(value.dtype())) {
    case ib::DTypeKind::boolean: return x.item<bool>() ? "True" : "False";
    case ib::DTypeKind::unsigned_integer: return std::to_string(x.item<std::uint64_t>());
    case ib::DTypeKind::signed_integer: return std::to_string(x.item<std::int64_t>());
    case ib::DTypeKind::real_floating: return python_float(x.item<double>());
    case ib::DTypeKind::complex_floating: break;
  }
  const auto z = x.item<std::complex<double>>();
  return fmt::format("complex({}, {})", python_float(z.real()), python_float(z.imag()));
}

}  // namespace tool::selftest
