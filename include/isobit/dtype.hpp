#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)
namespace isobit {

/// The type of an array's elements.
enum class DType : std::uint8_t {
  bool_,       ///< True or false, in a byte.
  int8,        ///< `std::int8_t`.
  int16,       ///< `std::int16_t`.
  int32,       ///< `std::int32_t`.
  int64,       ///< `std::int64_t`.
  uint8,       ///< `std::uint8_t`.
  uint16,      ///< `std::uint16_t`.
  uint32,      ///< `std::uint32_t`.
  uint64,      ///< `std::uint64_t`.
  float16,     ///< IEEE 754's binary16.
  bfloat16,    ///< The upper half of a float32.
  float32,     ///< `float`, the default.
  float64,     ///< `double`.
  complex64,   ///< `std::complex<float>`.
  complex128,  ///< `std::complex<double>`.
};

/// Lets a type be written `isobit::float32`.
using enum DType;

/// The families of types, from lowest to highest in promotion.
enum class DTypeKind : std::uint8_t {
  boolean,           ///< `bool_`.
  unsigned_integer,  ///< `uint8` to `uint64`.
  signed_integer,    ///< `int8` to `int64`.
  real_floating,     ///< `float16`, `bfloat16`, `float32` and `float64`.
  complex_floating,  ///< `complex64` and `complex128`.
};

/// The family that `dtype` belongs to.
DTypeKind kind(DType dtype);

/// The bytes that one element takes.
std::size_t itemsize(DType dtype);

/// NumPy's name for the type, such as "float32" or "bool".
std::string_view name(DType dtype);

/// The type that `name(dtype)` calls `text`.
DType parse_dtype(std::string_view text);

/// The type that arrays of types `a` and `b` are promoted to. uint64 with a signed type is a TypeError.
DType result_type(DType a, DType b);

/// Writes `name(dtype)`.
std::ostream& operator<<(std::ostream& out, DType dtype);

/// A C++ type that has a DType. The 16-bit floats have no C++ type: they travel as `float` or as raw bytes.
template <class T>
concept HostType = (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float> || std::is_same_v<T, double> ||
                   std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

/// The DType of the C++ type `T`.
template <HostType T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return bool_;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    return sizeof(T) == 8 ? complex64 : complex128;
  }
}

/// A plain number, kept with its exact bits. Beside an array it takes the array's type, unless it is of a higher kind.
class Scalar {
 public:
  /// Any bool, integer, float, double or complex number.
  template <HostType T>
  Scalar(T value) : Scalar(&value, dtype_of<T>()) {}

  /// The element of type `dtype` at `element`.
  Scalar(const void* element, DType dtype);

  /// The type that the number was given in.
  DType dtype() const { return dtype_; }

  /// The number, as one element of type `dtype()`.
  const void* data() const { return words_; }

 private:
  std::uint64_t words_[2] = {};
  DType dtype_;
};

}  // namespace isobit
#pragma GCC visibility pop
