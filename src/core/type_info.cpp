#include <cmath>

#include <isobit/type_info.hpp>

#include "core/check.hpp"
#include "core/types.hpp"

namespace isobit {

FloatInfo finfo(DType dtype) {
  if (!is_floating(dtype)) fail<TypeError>("finfo: it takes a floating type, not {}", name(dtype));
  const DType real = real_type(dtype);
  const int bits = 8 * static_cast<int>(itemsize(real));
  const int fraction = real == float64 ? 52 : real == float32 ? 23 : real == float16 ? 10 : 7;
  const int bias = (1 << (bits - fraction - 2)) - 1;
  const double eps = std::ldexp(1.0, -fraction);
  const double max = std::ldexp(2 - eps, bias);
  return {bits, eps, max, -max, std::ldexp(1.0, 1 - bias), real};
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) fail<TypeError>("iinfo: it takes an integer type, not {}", name(dtype));
  const int bits = 8 * static_cast<int>(itemsize(dtype));
  const std::uint64_t max = UINT64_MAX >> (64 - bits + (is_signed_integer(dtype) ? 1 : 0));
  return {bits, max, is_signed_integer(dtype) ? -static_cast<std::int64_t>(max) - 1 : 0, dtype};
}

bool can_cast(DType from, DType to) {
  if (is_integer(from) && is_integer(to)) return iinfo(from).min >= iinfo(to).min && iinfo(from).max <= iinfo(to).max;
  return from == to || (is_floating(from) && is_floating(to) && result_type(from, to) == to);
}

DType result_type(DType dtype, const Scalar& number) { return promote(dtype, number); }

}  // namespace isobit
