// The checks and the small compositions that several families of functions share.
#pragma once

#include <isobit/elementwise.hpp>

#include "ops/base/primitives.hpp"

namespace isobit::ops {

inline void check_ordered(std::string_view function, DType dtype) {
  if (is_complex(dtype)) fail<TypeError>("{}: {} has no order; use abs or real", function, name(dtype));
}

inline void check_floats(std::string_view function, const Array& x) {
  if (!is_real_floating(x.dtype()))
    fail<TypeError>("{}: it takes real floats, not {}; convert with astype", function, name(x.dtype()));
}

/// A negative power of an integer would be 0.
inline void check_exponent(DType base, double exponent) {
  if (is_integer(base) && exponent < 0)
    fail<ValueError>("pow: {} to the power {} is no integer; write the exponent as a float", name(base), exponent);
}

/// The type that statistics of `dtype` are computed and given in.
constexpr DType statistics_type(DType dtype) {
  return is_floating(dtype) ? dtype : is_wide_integer(dtype) ? float64 : float32;
}

/// The type of a sum or a product of elements of `dtype`, where the caller names none.
constexpr DType total_type(DType dtype) {
  return is_floating(dtype) ? dtype : is_unsigned_integer(dtype) ? uint64 : int64;
}

/// `x` with 16-bit floats made float32.
inline Array widened(const Array& x) { return is_half(x.dtype()) ? astype(x, float32) : x; }

/// `conj`, but any array that is not complex is returned as it is.
inline Array conjugated(const Array& x) { return is_complex(x.dtype()) ? conj(x) : x; }

/// As `astype`, but an integer that does not fit becomes the nearest that does.
Array saturated(const Array& x, DType dtype);

/// The part of `x` in `range` along `axis`.
inline Array along(const Array& x, int axis, const Slice& range) {
  std::vector<Index> indices(axis, slice());
  indices.emplace_back(range);
  return x.at(indices);
}

/// The positions from 0 to below `extent`, shaped to broadcast along `axis` of an array like `x`.
inline Array positions_along(const Array& x, int axis, std::int64_t extent) {
  Shape line(x.ndim() - axis, 1);
  line[0] = extent;
  return positions(line, *node_of(x).device);
}

}  // namespace isobit::ops
