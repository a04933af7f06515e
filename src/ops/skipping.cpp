// The reductions that leave NaN out, by putting in its place a value that changes nothing.
#include <cmath>

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"

namespace isobit {
namespace {

Array nan_replaced(const Array& x, const Scalar& value) {
  return is_floating(x.dtype()) ? where(isnan(x), value, x) : x;
}

using ExtremeFinder = Array (*)(const Array&, const ReduceOptions&);

Array extreme_number(std::string_view function, ExtremeFinder finder, double neutral, const Array& x,
                     const ReduceOptions& options) {
  ops::check_ordered(function, x.dtype());
  const Array found = finder(nan_replaced(x, neutral), options);
  return is_floating(x.dtype()) ? where(all(isnan(x), options), NAN, found) : found;
}

Array first_place_of(ExtremeFinder finder, const Array& x, const ArgReduceOptions& options) {
  const Array is_it = x == finder(x, {options.axis, true});
  return where(any(is_it, {options.axis, options.keepdims}), argmax(astype(is_it, uint8), options), -1);
}

DType skipping_type(std::string_view function, const Array& x, const std::optional<DType>& wanted) {
  const DType dtype = wanted.value_or(x.dtype());
  if (!is_floating(dtype)) fail<TypeError>("{}: it works in a floating type, not {}", function, name(dtype));
  return dtype;
}

/// `total` over a count, which leaves a complex total's parts apart.
Array over_count(const Array& total, const Array& count) {
  const Array divisor = astype(count, real_type(total.dtype()));
  return is_complex(total.dtype()) ? complex(real(total) / divisor, imag(total) / divisor) : total / divisor;
}

}  // namespace

Array nansum(const Array& x, const SumOptions& options) { return sum(nan_replaced(x, 0), options); }
Array nanprod(const Array& x, const SumOptions& options) { return prod(nan_replaced(x, 1), options); }

Array nanmin(const Array& x, const ReduceOptions& options) {
  return extreme_number("nanmin", min, HUGE_VAL, x, options);
}

Array nanmax(const Array& x, const ReduceOptions& options) {
  return extreme_number("nanmax", max, -HUGE_VAL, x, options);
}

Array nanargmin(const Array& x, const ArgReduceOptions& options) { return first_place_of(nanmin, x, options); }
Array nanargmax(const Array& x, const ArgReduceOptions& options) { return first_place_of(nanmax, x, options); }

Array nanmean(const Array& x, const MeanOptions& options) {
  if (!is_floating(x.dtype())) return mean(x, options);
  const DType dtype = skipping_type("nanmean", x, options.dtype);
  const Array values = ops::widened(astype(x, dtype));
  const Array count = count_nonzero(!isnan(x), {options.axis, options.keepdims});
  const auto average = [&](double scale) {
    return over_count(nansum(values * scale, {options.axis, options.keepdims}), count);
  };
  if (is_complex(dtype)) return over_count(nansum(values, {options.axis, options.keepdims}), count);
  // The sum may overflow where the mean does not.
  const Array plain = average(1);
  return astype(where(isfinite(plain), plain, average(0x1p-40) * 0x1p40), dtype);
}

Array nanvar(const Array& x, const VarOptions& options) {
  if (!is_floating(x.dtype())) return var(x, options);
  const DType dtype = skipping_type("nanvar", x, options.dtype);
  const Array values = ops::widened(astype(x, dtype));
  const Array distance = where(isnan(x), 0, values - nanmean(values, {options.axis, true}));
  const Array squares = is_complex(dtype) ? square(real(distance)) + square(imag(distance)) : square(distance);
  const Array count = count_nonzero(!isnan(x), {options.axis, options.keepdims});
  const Array freedom = astype(count, squares.dtype()) - options.correction;
  return astype(where(freedom > 0, sum(squares, {options.axis, options.keepdims}) / freedom, NAN), real_type(dtype));
}

Array nanstd(const Array& x, const VarOptions& options) {
  if (!is_floating(x.dtype())) return isobit::std(x, options);
  const DType dtype = skipping_type("nanstd", x, options.dtype);
  // The variance of 16-bit floats may not fit them.
  const VarOptions wide{options.axis, options.keepdims, options.correction, is_half(dtype) ? float32 : dtype};
  return astype(sqrt(nanvar(x, wide)), real_type(dtype));
}

}  // namespace isobit
