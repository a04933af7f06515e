#include "core/types.hpp"

#include <algorithm>
#include <ostream>

#include "core/check.hpp"

namespace isobit {
namespace {

struct Row {
  std::string_view name;
  std::uint8_t bytes;
};

constexpr std::array<Row, dtype_count> rows{{{"bool", 1},
                                             {"int8", 1},
                                             {"int16", 2},
                                             {"int32", 4},
                                             {"int64", 8},
                                             {"uint8", 1},
                                             {"uint16", 2},
                                             {"uint32", 4},
                                             {"uint64", 8},
                                             {"float16", 2},
                                             {"bfloat16", 2},
                                             {"float32", 4},
                                             {"float64", 8},
                                             {"complex64", 8},
                                             {"complex128", 16}}};

/// bool, integer, real and complex, as 0 to 3.
int rank_of_kind(DType dtype) { return dtype == bool_ ? 0 : is_integer(dtype) ? 1 : is_complex(dtype) ? 3 : 2; }

}  // namespace

DTypeKind kind(DType dtype) {
  if (dtype == bool_) return DTypeKind::boolean;
  if (is_signed_integer(dtype)) return DTypeKind::signed_integer;
  if (is_unsigned_integer(dtype)) return DTypeKind::unsigned_integer;
  return is_complex(dtype) ? DTypeKind::complex_floating : DTypeKind::real_floating;
}

std::size_t itemsize(DType dtype) { return rows.at(static_cast<std::size_t>(dtype)).bytes; }

std::string_view name(DType dtype) { return rows.at(static_cast<std::size_t>(dtype)).name; }

DType parse_dtype(std::string_view text) {
  std::string known;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].name == text) return static_cast<DType>(i);
    known += fmt::format("{}{}", i == 0 ? "" : ", ", rows[i].name);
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
