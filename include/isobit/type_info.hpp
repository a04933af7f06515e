#pragma once

#include <cstdint>

#include <isobit/dtype.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The range and precision of a float type.
struct FloatInfo {
  int bits = 0;                ///< Its width.
  double eps = 0;              ///< The gap between 1 and the next value.
  double max = 0;              ///< The greatest finite value.
  double min = 0;              ///< The least finite value.
  double smallest_normal = 0;  ///< The least positive value with full precision.
  DType dtype = float32;       ///< The real type that is described.
};

/// Describes a float type, or the parts of a complex one.
FloatInfo finfo(DType dtype);

/// The range of an integer type.
struct IntegerInfo {
  int bits = 0;           ///< Its width.
  std::uint64_t max = 0;  ///< The greatest value.
  std::int64_t min = 0;   ///< The least value.
  DType dtype = int64;    ///< The type that is described.
};

/// Describes an integer type.
IntegerInfo iinfo(DType dtype);

/// Whether `from` promotes to `to` within its own family: bool, the integers, or the floats with the complex types.
bool can_cast(DType from, DType to);

/// The type of an array of `dtype` combined with a plain number.
DType result_type(DType dtype, const Scalar& number);

}  // namespace isobit
#pragma GCC visibility pop
