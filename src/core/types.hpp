#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <isobit/dtype.hpp>

namespace isobit {

inline constexpr int dtype_count = 15;

constexpr bool is_signed_integer(DType dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= uint8 && dtype <= uint64; }
constexpr bool is_integer(DType dtype) { return dtype >= int8 && dtype <= uint64; }
constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }
constexpr bool is_real_floating(DType dtype) { return dtype >= float16 && dtype <= float64; }
constexpr bool is_complex(DType dtype) { return dtype >= complex64; }
constexpr bool is_floating(DType dtype) { return dtype >= float16; }

/// bool, integer, real and complex, as 0 to 3.
constexpr int rank_of_kind(DType dtype) {
  return dtype == bool_ ? 0 : is_integer(dtype) ? 1 : is_complex(dtype) ? 3 : 2;
}

inline constexpr std::array<std::uint8_t, dtype_count> item_sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
/// `itemsize`, with no call and no check.
constexpr std::int64_t element_bytes(DType dtype) { return item_sizes[static_cast<std::size_t>(dtype)]; }

/// The type of a complex type's parts; any other type itself.
constexpr DType real_type(DType dtype) { return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype; }

/// The smallest complex type that holds a floating type.
constexpr DType complex_type(DType dtype) { return real_type(dtype) == float64 ? complex128 : complex64; }

/// Whether `dtype` has 32 or 64 bits and is an integer, so that float32 would round it.
constexpr bool is_wide_integer(DType dtype) {
  return dtype == int32 || dtype == int64 || dtype == uint32 || dtype == uint64;
}

/// Whether the floating type `wide` has every value of `narrow`. Of two floating types it must be the promoted one.
bool holds(DType wide, DType narrow);

/// `result_type`, with errors that name `function`.
DType promote(std::string_view function, DType a, DType b);

/// The type of an array of type `array` combined with a plain number.
DType promote(DType array, const Scalar& scalar);

/// The type of an array made from a plain number alone: bool, int64, float32 or complex64.
DType default_type(const Scalar& scalar);

/// The bits of an element's real and imaginary parts, each in the low bits of its word.
using ElementBits = std::array<std::uint64_t, 2>;

/// `scalar` as an element of `dtype`, rounded once and whatever the host's floating-point mode.
/// An integer that does not fit is a ValueError, and a complex number for a real type a TypeError.
ElementBits convert(std::string_view function, const Scalar& scalar, DType dtype);

/// The values of a real type on either side of a real number. One is missing where the type ends, and both for NaN.
struct Bracket {
  std::optional<Scalar> below;
  std::optional<Scalar> above;
  bool is_exact;  ///< The type has the number itself, be it NaN.
};
Bracket bracket(const Scalar& number, DType dtype);

/// A real number as a double; a complex one is a TypeError.
double to_double(std::string_view function, const Scalar& scalar);

/// A bool or an integer; a float is a TypeError.
__int128_t to_integer(std::string_view function, const Scalar& scalar);

/// Throws a ValueError unless the integer type `dtype` holds `value`, which int64 or uint64 does.
void check_fits(std::string_view function, __int128_t value, DType dtype);

/// The number as a double complex.
std::complex<double> to_complex(const Scalar& scalar);

}  // namespace isobit
