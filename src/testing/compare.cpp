#include <cmath>
#include <ostream>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/testing.hpp>

#include "core/check.hpp"
#include "core/float_mode.hpp"
#include "core/shape.hpp"
#include "core/types.hpp"

namespace isobit::testing {
namespace {

/// The elements as doubles; of a complex array, their two parts in turn.
std::vector<double> parts_of(const Array& x) {
  const Array host = x.to("interp");
  return (is_complex(x.dtype()) ? stack({real(host), imag(host)}, {.axis = -1}) : host).to_vector<double>();
}

Shape index_at(std::int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return index;
}

void check_arguments(const Array& actual, const Array& expected, double max_ulp) {
  const DType dtype = actual.dtype();
  const DType reference = expected.dtype();
  if (!is_floating(dtype)) fail<TypeError>("compare: it takes floats or complex numbers, not {}", name(dtype));
  if (!is_floating(reference) || is_complex(dtype) != is_complex(reference) ||
      (reference != dtype && itemsize(reference) <= itemsize(dtype))) {
    fail<TypeError>("compare: {} is no reference for {}; give the same type or a more precise one", name(reference),
                    name(dtype));
  }
  if (actual.shape() != expected.shape())
    fail<ValueError>("compare: the shapes differ: {} and {}", describe(actual.shape()), describe(expected.shape()));
  if (std::isnan(max_ulp) || max_ulp < 0) fail<ValueError>("compare: the bound {} is not a number from 0 up", max_ulp);
}

}  // namespace

Comparison compare(const Array& actual, const Array& expected, double max_ulp) {
  const DefaultFloatMode mode;
  check_arguments(actual, expected, max_ulp);
  if (actual.size() == 0) return {.message = "there are no elements"};
  const DType dtype = real_type(actual.dtype());
  const bool rounded = expected.dtype() == actual.dtype();
  const std::vector<double> results = parts_of(actual);
  const std::vector<double> references = parts_of(expected);
  const std::int64_t parts = std::ssize(results) / actual.size();

  Comparison found;
  std::int64_t worst = 0;
  std::int64_t last_failed = -1;
  for (std::int64_t i = 0; i < std::ssize(results); ++i) {
    const double error = rounded ? ulp_error_from_rounded(results[i], references[i], dtype)
                                 : ulp_error(results[i], references[i], dtype);
    if (error > found.max_ulp) std::tie(found.max_ulp, worst) = std::pair(error, i);
    if (error > max_ulp && std::exchange(last_failed, i / parts) != i / parts) ++found.failed;
  }
  found.passed = found.failed == 0;
  found.worst = index_at(worst / parts, actual.shape());
  const double result = results[worst];
  found.message = fmt::format(
      "{} of {} {} elements are off by more than {} ULP{}; the worst is {}element {}, off by {:.4g} ULP: {} ({:a}) "
      "for {} ({:a})",
      found.failed, actual.size(), name(actual.dtype()), max_ulp,
      rounded ? ", with half a ULP allowed for the rounded reference" : "",
      parts == 1       ? ""
      : worst % 2 == 0 ? "the real part of "
                       : "the imaginary part of ",
      describe(found.worst), found.max_ulp, result, result, references[worst], references[worst]);
  return found;
}

std::ostream& operator<<(std::ostream& stream, const Comparison& comparison) { return stream << comparison.message; }

}  // namespace isobit::testing
