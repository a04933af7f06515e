// Scalars are converted with integer arithmetic alone, so a host that flushes subnormals changes no bit of them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/check.hpp"
#include "core/types.hpp"

namespace isobit {
namespace {

/// A real number of any type: `magnitude * 2^exponent`, with a sign.
struct Exact {
  bool negative = false;
  bool infinite = false;
  bool nan = false;  // The magnitude then holds the payload, at the top of the word.
  std::uint64_t magnitude = 0;
  int exponent = 0;
};

struct Format {
  int exponent_bits;
  int fraction_bits;

  std::uint64_t top_exponent() const { return (std::uint64_t{1} << exponent_bits) - 1; }
  /// The exponent of the smallest subnormal.
  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)) - fraction_bits; }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case float16: return {5, 10};
    case bfloat16: return {8, 7};
    case float32: return {8, 23};
    default: return {11, 52};
  }
}

Exact decode_float(std::uint64_t bits, Format format) {
  const std::uint64_t hidden = std::uint64_t{1} << format.fraction_bits;
  const std::uint64_t fraction = bits & (hidden - 1);
  const std::uint64_t biased = (bits >> format.fraction_bits) & format.top_exponent();
  const bool negative = (bits >> (format.fraction_bits + format.exponent_bits)) != 0;
  if (biased == format.top_exponent()) {
    return {negative, fraction == 0, fraction != 0, fraction << (64 - format.fraction_bits)};
  }
  if (biased == 0) return {negative, false, false, fraction, format.least_exponent()};
  return {negative, false, false, fraction | hidden, format.least_exponent() + static_cast<int>(biased) - 1};
}

/// Part 0 is the real part, and part 1 the imaginary one.
Exact decode(const Scalar& scalar, std::size_t part) {
  if (part == 1 && !is_complex(scalar.dtype())) return {};
  const DType dtype = real_type(scalar.dtype());
  const std::size_t size = itemsize(dtype);
  std::uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(scalar.data()) + part * size, size);
  if (is_floating(dtype)) return decode_float(bits, format_of(dtype));
  if (!is_signed_integer(dtype) || (bits >> (8 * size - 1)) == 0) return {.magnitude = bits};
  return {.negative = true, .magnitude = (0 - bits) & (~std::uint64_t{0} >> (64 - 8 * size))};
}

std::uint64_t shift_right_to_nearest_even(std::uint64_t value, int count) {
  if (count <= 0) return value << -count;
  if (count > 64) return 0;
  const std::uint64_t half = std::uint64_t{1} << (count - 1);
  const std::uint64_t kept = count == 64 ? 0 : value >> count;
  const std::uint64_t rest = value & (2 * half - 1);
  return kept + (rest > half || (rest == half && kept % 2 == 1) ? 1 : 0);
}

std::uint64_t encode_float(const Exact& x, Format format) {
  const std::uint64_t sign = std::uint64_t{x.negative} << (format.fraction_bits + format.exponent_bits);
  const std::uint64_t infinity = format.top_exponent() << format.fraction_bits;
  if (x.infinite) return sign | infinity;
  if (x.nan) {
    const std::uint64_t payload = x.magnitude >> (64 - format.fraction_bits);
    return sign | infinity | (payload != 0 ? payload : std::uint64_t{1} << (format.fraction_bits - 1));
  }
  if (x.magnitude == 0) return sign;
  const int top = x.exponent + 63 - std::countl_zero(x.magnitude);
  const int unit = std::max(top - format.fraction_bits, format.least_exponent());
  // The hidden bit, and a carry out of the fraction, add themselves to the exponent field.
  const std::uint64_t bits = (static_cast<std::uint64_t>(unit - format.least_exponent()) << format.fraction_bits) +
                             shift_right_to_nearest_even(x.magnitude, unit - x.exponent);
  return sign | std::min(bits, infinity);
}

double as_double(const Exact& x) { return std::bit_cast<double>(encode_float(x, format_of(float64))); }

std::uint64_t encode_integer(std::string_view function, const Exact& x, DType dtype) {
  const int width = 8 * static_cast<int>(itemsize(dtype));
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - width);
  const std::uint64_t limit = is_signed_integer(dtype) ? mask / 2 + (x.negative ? 1 : 0) : x.negative ? 0 : mask;
  const bool huge = x.nan || x.infinite || x.exponent > std::countl_zero(x.magnitude);
  const std::uint64_t whole = huge || x.exponent <= -64 ? 0
                              : x.exponent < 0          ? x.magnitude >> -x.exponent
                                                        : x.magnitude << x.exponent;
  if (huge || whole > limit) {
    const std::string text =
        x.exponent == 0 && !huge ? fmt::format("{}{}", x.negative ? "-" : "", whole) : fmt::format("{}", as_double(x));
    fail<ValueError>("{}: {} does not fit in {}; use a wider type", function, text, name(dtype));
  }
  return (x.negative ? 0 - whole : whole) & mask;
}

/// This has every value of every type, and no mode flushes it.
long double as_long_double(const Exact& x) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  const auto whole = static_cast<long double>(x.magnitude);
  const long double size = x.infinite ? HUGE_VALL : x.exponent == 0 ? whole : std::ldexp(whole, x.exponent);
  return x.negative ? -size : size;
}

bool is_same_size(const Exact& a, const Exact& b) {
  if (a.magnitude == 0 || b.magnitude == 0) return a.magnitude == b.magnitude && a.infinite == b.infinite;
  const int a_zeros = std::countr_zero(a.magnitude);
  const int b_zeros = std::countr_zero(b.magnitude);
  return a.magnitude >> a_zeros == b.magnitude >> b_zeros && a.exponent + a_zeros == b.exponent + b_zeros;
}

Bracket integer_bracket(const Exact& x, DType dtype) {
  const int width = dtype == bool_ ? 1 : 8 * static_cast<int>(itemsize(dtype)) - (is_signed_integer(dtype) ? 1 : 0);
  const auto most = static_cast<long double>(~std::uint64_t{0} >> (64 - width));
  const long double least = is_signed_integer(dtype) ? -most - 1 : 0;
  const auto whole = [](long double it) {
    return it < 0 ? Scalar(static_cast<std::int64_t>(it)) : Scalar(static_cast<std::uint64_t>(it));
  };
  const long double value = as_long_double(x);
  if (value > most) return {whole(most), {}, false};
  if (value < least) return {{}, whole(least), false};
  if (x.exponent >= 0) return {whole(value), whole(value), true};
  return {whole(std::floor(value)), whole(std::ceil(value)), std::floor(value) == value};
}

}  // namespace

Scalar::Scalar(const void* element, DType dtype) : dtype_(dtype) {
  // A copy of a known size is one instruction.
  switch (const std::size_t size = itemsize(dtype)) {
    case 4: std::memcpy(words_, element, 4); break;
    case 8: std::memcpy(words_, element, 8); break;
    default: std::memcpy(words_, element, size);
  }
}

ElementBits convert(std::string_view function, const Scalar& scalar, DType dtype) {
  const Exact real = decode(scalar, 0);
  const Exact imag = decode(scalar, 1);
  if (dtype == bool_)
    return {std::uint64_t{real.infinite || imag.infinite || (real.magnitude | imag.magnitude) != 0}, 0};
  if (is_complex(scalar.dtype()) && !is_complex(dtype)) {
    fail<TypeError>("{}: a complex number does not fit in {}; use a complex type", function, name(dtype));
  }
  if (is_integer(dtype)) return {encode_integer(function, real, dtype), 0};
  const Format format = format_of(real_type(dtype));
  return {encode_float(real, format), encode_float(imag, format)};
}

Bracket bracket(const Scalar& number, DType dtype) {
  const Exact x = decode(number, 0);
  if (x.nan) return {{}, {}, is_floating(dtype)};
  if (!is_floating(dtype)) return integer_bracket(x, dtype);
  const std::uint64_t nearest = encode_float(x, format_of(dtype));
  const Exact back = decode_float(nearest, format_of(dtype));
  if (is_same_size(back, x)) return {Scalar(&nearest, dtype), Scalar(&nearest, dtype), true};
  const long double error = as_long_double(back) - as_long_double(x);
  const std::uint64_t other = (error > 0) == x.negative ? nearest + 1 : nearest - 1;
  return {Scalar(error > 0 ? &other : &nearest, dtype), Scalar(error > 0 ? &nearest : &other, dtype), false};
}

double to_double(std::string_view function, const Scalar& scalar) {
  return std::bit_cast<double>(convert(function, scalar, float64)[0]);
}

__int128_t to_integer(std::string_view function, const Scalar& scalar) {
  if (is_floating(scalar.dtype()))
    fail<TypeError>("{}: it takes integers here, not a {}", function, name(scalar.dtype()));
  const Exact x = decode(scalar, 0);
  return x.negative ? -__int128_t{x.magnitude} : x.magnitude;
}

void check_fits(std::string_view function, __int128_t value, DType dtype) {
  encode_integer(function, {.negative = value < 0, .magnitude = static_cast<std::uint64_t>(value < 0 ? -value : value)},
                 dtype);
}

std::complex<double> to_complex(const Scalar& scalar) {
  return {as_double(decode(scalar, 0)), as_double(decode(scalar, 1))};
}

}  // namespace isobit
