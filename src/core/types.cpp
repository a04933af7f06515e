#include "core/types.hpp"

#include <algorithm>
#include <ostream>

#include "core/check.hpp"

namespace isobit {
namespace {

constexpr std::array<std::string_view, dtype_count> names{"bool",     "int8",    "int16",   "int32",     "int64",
                                                          "uint8",    "uint16",  "uint32",  "uint64",    "float16",
                                                          "bfloat16", "float32", "float64", "complex64", "complex128"};

}  // namespace

DTypeKind kind(DType dtype) {
  if (dtype == bool_) return DTypeKind::boolean;
  if (is_signed_integer(dtype)) return DTypeKind::signed_integer;
  if (is_unsigned_integer(dtype)) return DTypeKind::unsigned_integer;
  return is_complex(dtype) ? DTypeKind::complex_floating : DTypeKind::real_floating;
}

std::size_t itemsize(DType dtype) { return item_sizes.at(static_cast<std::size_t>(dtype)); }

std::string_view name(DType dtype) { return names.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view text) {
  std::string known;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == text) return static_cast<DType>(i);
    known += fmt::format("{}{}", i == 0 ? "" : ", ", names[i]);
  }
  fail<ValueError>("\"{}\" is not a type; use one of {}", text, known);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name(dtype); }

DType result_type(DType a, DType b) { return promote("result_type", a, b); }

DType promote(std::string_view function, DType a, DType b) {
  if (a == b) return a;
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == float16 && high == bfloat16) return float32;
  if (low == float64 && high == complex64) return complex128;
  if (!is_signed_integer(low) || !is_unsigned_integer(high)) return high;
  if (high == uint64) {
    fail<TypeError>("{}: no type holds both {} and uint64; convert one of them with astype", function, name(low));
  }
  return std::max(low, high == uint8 ? int16 : high == uint16 ? int32 : int64);
}

bool holds(DType wide, DType narrow) {
  return is_floating(narrow) || 2 * itemsize(narrow) <= itemsize(real_type(wide));
}

DType promote(DType array, const Scalar& scalar) {
  if (rank_of_kind(scalar.dtype()) <= rank_of_kind(array)) return array;
  return is_real_floating(array) ? complex_type(array) : default_type(scalar);
}

DType default_type(const Scalar& scalar) {
  return std::array{bool_, int64, float32, complex64}[rank_of_kind(scalar.dtype())];
}

}  // namespace isobit
