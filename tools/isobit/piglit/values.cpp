#include "piglit/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <utility>

#include <isobit/testing.hpp>

namespace tool::piglit {
namespace {

using isobit::DType;
using enum isobit::DType;

Bits top_bit(DType dtype) { return Bits{1} << (8 * itemsize(dtype) - 1); }

Bits all_bits(DType dtype) { return 2 * top_bit(dtype) - 1; }

/// What to flip in an integer so that its bits, read as unsigned, are in the order of its values.
Bits bias(DType dtype) { return kind(dtype) == isobit::DTypeKind::signed_integer ? top_bit(dtype) : 0; }

Bits half_bits(double value) {
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | 0x7e00;
  const double size = std::min(std::abs(value), 0x1p16);
  const int exponent = std::max(std::ilogb(size), -14);
  // The leading 1 of a normal number, and any carry from rounding, add to the exponent.
  return sign | ((Bits(exponent + 14) << 10) + std::lrint(std::ldexp(size, 10 - exponent)));
}

double half_value(Bits bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const double fraction = static_cast<double>(bits & 1023);
  const double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return (bits & 0x8000) != 0 ? -size : size;
}

Bits from_double(double value, DType dtype) {
  if (dtype == float16) return half_bits(value);
  return dtype == float32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value)) : std::bit_cast<Bits>(value);
}

std::string to_text(Bits bits, DType dtype) {
  if (!is_float(dtype)) {
    return (bits & bias(dtype)) != 0 ? fmt::format("-{}", -bits & all_bits(dtype)) : fmt::format("{}", bits);
  }
  const double value = to_double(bits, dtype);
  if (!std::isfinite(value)) return fmt::format("{}", value);
  return fmt::format("{:.{}g} ({:a})", value, dtype == float64 ? 17 : 9, value);
}

long double distance(Bits result, Bits expected, DType dtype, const Tolerance& tolerance) {
  if (!is_float(dtype)) {
    const Bits a = result ^ bias(dtype);
    const Bits b = expected ^ bias(dtype);
    return std::max(a, b) - std::min(a, b);
  }
  const double a = to_double(result, dtype);
  const double b = to_double(expected, dtype);
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  if (tolerance.in_ulp) return isobit::testing::ulp_error_from_rounded(a, b, dtype);
  return std::isfinite(a) && std::isfinite(b) ? std::abs(static_cast<long double>(a) - b) : INFINITY;
}

}  // namespace

bool is_float(DType dtype) { return kind(dtype) == isobit::DTypeKind::real_floating; }

std::optional<Type> parse_type(std::string_view word) {
  static constexpr std::pair<std::string_view, DType> scalars[] = {
      {"char", int8},  {"uchar", uint8},  {"short", int16},  {"ushort", uint16}, {"int", int32},     {"uint", uint32},
      {"long", int64}, {"ulong", uint64}, {"half", float16}, {"float", float32}, {"double", float64}};
  static constexpr std::pair<std::string_view, std::size_t> widths[] = {{"", 1},  {"2", 2}, {"3", 3},
                                                                        {"4", 4}, {"8", 8}, {"16", 16}};
  for (const auto& [scalar, dtype] : scalars) {
    for (const auto& [suffix, lanes] : widths) {
      if (word.starts_with(scalar) && word.substr(scalar.size()) == suffix) return Type{dtype, lanes};
    }
  }
  return {};
}

std::optional<Bits> parse_number(std::string_view word, DType dtype) {
  if (word.empty()) return {};
  const std::string text(word);
  char* end = nullptr;
  if (is_float(dtype)) {
    const double value = std::strtod(text.c_str(), &end);
    return *end == '\0' ? std::optional(from_double(value, dtype)) : std::nullopt;
  }
  errno = 0;
  const Bits bits = std::strtoull(text.c_str(), &end, 0);  // It negates what follows a minus sign.
  const bool fits = text[0] != '-' || -bits <= (bias(dtype) != 0 ? top_bit(int64) : 0);
  return *end == '\0' && errno == 0 && fits ? std::optional(bits & all_bits(dtype)) : std::nullopt;
}

double to_double(Bits bits, DType dtype) {
  if (dtype == float16) return half_value(bits);
  return dtype == float32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
}

Bits unlike(Bits expected, DType dtype) {
  if (!is_float(dtype)) return expected ^ top_bit(dtype);
  return from_double(std::isnan(to_double(expected, dtype)) ? 0 : NAN, dtype);
}

bool is_near(Bits result, Bits expected, DType dtype, const Tolerance& tolerance) {
  return result == expected || distance(result, expected, dtype, tolerance) <= tolerance.amount;
}

std::string describe_miss(Bits result, Bits expected, DType dtype, const Tolerance& tolerance) {
  const long double error = distance(result, expected, dtype, tolerance);
  std::string values = fmt::format("got {}, expected {}", to_text(result, dtype), to_text(expected, dtype));
  if (std::isinf(error) || tolerance.amount == 0) return values;
  return fmt::format("{}: off by {}{:.9g}{}, with {:.9g} allowed", values, tolerance.in_ulp ? "at least " : "",
                     static_cast<double>(error), tolerance.in_ulp ? " ULP" : "", static_cast<double>(tolerance.amount));
}

}  // namespace tool::piglit
