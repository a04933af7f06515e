#include "io/element_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "core/check.hpp"
#include "core/float_mode.hpp"
#include "core/types.hpp"

namespace isobit::io {
namespace {

/// The most digits after the point, as in NumPy's default print options.
constexpr std::size_t precision = 8;

using Texts = std::vector<std::string>;

double rounded(double value, DType dtype) {
  return to_double("to_string", Scalar(convert("to_string", value, dtype).data(), dtype));
}

/// The number with the fewest decimal digits that `dtype` rounds to `value`. Unlike `to_chars`, it serves 16-bit types.
double shortest(double value, DType dtype) {
  if (dtype == float64 || !std::isfinite(value)) return value;
  for (int decimals = 0;; ++decimals) {
    const std::string text = fmt::format("{:.{}e}", value, decimals);
    double candidate = 0;
    std::from_chars(text.data(), text.data() + text.size(), candidate);
    if (rounded(candidate, dtype) == value) return candidate;
  }
}

/// A finite number in pieces: "-1", "25" and "+03" for -1.25e+03.
struct Decimal {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

/// `value` with so many digits after the point, or with the fewest that tell it from other doubles.
template <class... Decimals>
Decimal decimal(double value, std::chars_format notation, Decimals... decimals) {
  std::array<char, 48> buffer{};
  char* end = std::to_chars(buffer.begin(), buffer.end(), value, notation, static_cast<int>(decimals)...).ptr;
  char* mark = std::find(buffer.begin(), end, 'e');
  char* point = std::find(buffer.begin(), mark, '.');
  return {{buffer.begin(), point}, {std::min(point + 1, mark), mark}, {std::min(mark + 1, end), end}};
}

Decimal brief_decimal(double value, DType dtype, std::chars_format notation) {
  Decimal number = decimal(shortest(value, dtype), notation);
  // Digits before the point take their room anyway, so they are given exactly.
  if (number.fraction.empty() && notation == std::chars_format::fixed) return decimal(value, notation, 0);
  if (number.fraction.size() <= precision) return number;
  number = decimal(value, notation, precision);
  number.fraction.erase(number.fraction.find_last_not_of('0') + 1);
  return number;
}

std::chars_format choose_notation(std::span<const double> values, DType dtype) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  const bool wide = greatest >= 1e8 || least < rounded(1e-4, dtype) || rounded(greatest / least, dtype) > 1000;
  return wide ? std::chars_format::scientific : std::chars_format::fixed;
}

Texts right_aligned(Texts texts) {
  const std::size_t width = std::ranges::max(texts, {}, &std::string::size).size();
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

/// A NaN's sign is outside the numerical contract, so it is never shown.
double without_nan_sign(double value) { return std::isnan(value) ? std::abs(value) : value; }

/// `plus` goes before what is not negative.
Texts real_texts(std::span<const double> values, DType dtype, std::string_view plus) {
  const std::chars_format notation = choose_notation(values, dtype);
  std::size_t fraction_width = 0;
  std::size_t exponent_width = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    const Decimal number = brief_decimal(value, dtype, notation);
    fraction_width = std::max(fraction_width, number.fraction.size());
    exponent_width = std::max(exponent_width, number.exponent.size());
  }
  const auto text_of = [&](double value) {
    if (!std::isfinite(value)) return fmt::format("{}", value);
    if (notation == std::chars_format::fixed) {
      const Decimal number = brief_decimal(value, dtype, notation);
      return fmt::format("{}.{:<{}}", number.whole, number.fraction, fraction_width);
    }
    Decimal number = decimal(value, notation, fraction_width);
    number.exponent.insert(1, exponent_width - std::min(exponent_width, number.exponent.size()), '0');
    return fmt::format("{}.{}e{}", number.whole, number.fraction, number.exponent);
  };
  Texts texts;
  for (const double value : values) {
    texts.push_back(text_of(without_nan_sign(value)));
    if (!texts.back().starts_with('-')) texts.back().insert(0, plus);
  }
  return right_aligned(std::move(texts));
}

Texts floating_texts(std::span<const Scalar> elements, DType dtype) {
  std::vector<double> reals;
  std::vector<double> imaginaries;
  for (const Scalar& element : elements) {
    const std::complex<double> value = to_complex(element);
    reals.push_back(value.real());
    imaginaries.push_back(value.imag());
  }
  Texts texts = real_texts(reals, real_type(dtype), "");
  if (!is_complex(dtype)) return texts;
  Texts tails = real_texts(imaginaries, real_type(dtype), "+");
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i] += tails[i].insert(tails[i].find_last_not_of(' ') + 1, "j");
  return texts;
}

std::string floating_scalar_text(const Scalar& element) {
  const DType part = real_type(element.dtype());
  const double real = without_nan_sign(shortest(to_complex(element).real(), part));
  const double imaginary = without_nan_sign(shortest(to_complex(element).imag(), part));
  if (is_complex(element.dtype())) {
    return real == 0 && !std::signbit(real) ? fmt::format("{}j", imaginary) : fmt::format("({}{:+}j)", real, imaginary);
  }
  const std::string text = fmt::format("{}", real);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string scalar_text(const Scalar& element) {
  const DefaultFloatMode mode;
  const DType dtype = element.dtype();
  if (is_floating(dtype)) return floating_scalar_text(element);
  const std::uint64_t bits = convert("to_string", element, is_signed_integer(dtype) ? int64 : uint64)[0];
  if (dtype == bool_) return bits != 0 ? "True" : "False";
  return is_signed_integer(dtype) ? std::to_string(static_cast<std::int64_t>(bits)) : std::to_string(bits);
}

Texts aligned_texts(std::span<const Scalar> elements) {
  const DefaultFloatMode mode;
  const DType dtype = elements.front().dtype();
  if (is_floating(dtype)) return floating_texts(elements, dtype);
  const int least_width = dtype == bool_ ? 5 : 1;
  Texts texts;
  for (const Scalar& element : elements) texts.push_back(fmt::format("{:>{}}", scalar_text(element), least_width));
  return right_aligned(std::move(texts));
}

}  // namespace isobit::io
