#include <algorithm>
#include <cmath>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

#include "core/float_mode.hpp"
#include "ops/base/primitives.hpp"

namespace isobit {
namespace {

Array filled(std::string_view function, const Shape& shape, const Scalar& value, DType usual,
             const CreateOptions& options) {
  return ops::constant(function, shape, value, options.dtype.value_or(usual), ops::device_or_default(options.device));
}

Array filled_like(std::string_view function, const Array& x, const Scalar& value, const CreateOptions& options) {
  return filled(function, x.shape(), value, x.dtype(), {options.dtype, options.device.value_or(x.device())});
}

Array counting(std::string_view function, std::int64_t count, const std::optional<Device>& device) {
  check_shape(function, {&count, 1});
  return ops::positions({count}, ops::device_or_default(device));
}

/// `start + i * step`, for `i` up to `steps`, in a real floating type: in float64 as NumPy rounds it, and else within
/// an ULP of that.
Array ramp(const Array& i, double start, double step, double steps, DType dtype) {
  if (dtype == float64) return where(i == 0, start, astype(i, float64) * step + start);
  // Counting from the element nearest to 0 leaves nothing to cancel.
  const double crossing = std::round(-start / step);
  const double origin = crossing > 0 ? std::min(crossing, steps) : 0;
  const Array x = astype(i - static_cast<std::int64_t>(origin), float32);
  // float32 would round the step, and every multiple would inherit that error, so the step is carried in two parts.
  const auto high = static_cast<float>(step);
  const Array values = fma(x, high, std::isfinite(high) ? fma(x, step - high, origin * step + start) : x);
  return where(i == 0, start, astype(values, dtype));
}

Array integer_range(const Scalar& start, __int128_t stop, __int128_t step, DType dtype,
                    const std::optional<Device>& device) {
  const __int128_t first = to_integer("arange", start);
  const __int128_t count = std::clamp<__int128_t>((stop - first + step - (step > 0 ? 1 : -1)) / step, 0, INT64_MAX);
  const Array i = counting("arange", static_cast<std::int64_t>(count), device);
  if (count == 0) return astype(i, dtype);
  const __int128_t last = first + (count - 1) * step;
  check_fits("arange", last, dtype);
  // Both ends fit, so wrapping arithmetic gives every value exactly.
  const auto wrapped_step = static_cast<std::uint64_t>(step);
  return astype(i, dtype) * Scalar(&wrapped_step, dtype) + start;
}

/// Whether each element of a `rows` x `columns` matrix lies on diagonal `k`, or to one side of it.
Array compare_diagonal(Array (*compare)(const Operand&, const Operand&), std::int64_t rows, std::int64_t columns,
                       std::int64_t k, backend::Device& device) {
  const DType dtype = rows + columns <= INT32_MAX ? int32 : int64;
  return compare(astype(ops::positions({columns}, device), dtype),
                 astype(ops::positions({rows, 1}, device), dtype) + std::clamp(k, -rows, columns));
}

Array triangle(std::string_view function, Array (*keeps)(const Operand&, const Operand&), const Array& x,
               std::int64_t k) {
  if (x.ndim() < 2) fail<ValueError>("{}: it takes matrices, not the shape {}", function, describe(x.shape()));
  return where(compare_diagonal(keeps, x.shape(-2), x.shape(-1), k, *node_of(x).device), x, false);
}

}  // namespace

Array empty(const Shape& shape, const CreateOptions& options) { return filled("empty", shape, 0, float32, options); }
Array zeros(const Shape& shape, const CreateOptions& options) { return filled("zeros", shape, 0, float32, options); }
Array ones(const Shape& shape, const CreateOptions& options) { return filled("ones", shape, 1, float32, options); }
Array full(const Shape& shape, const Scalar& value, const CreateOptions& options) {
  return filled("full", shape, value, default_type(value), options);
}

Array empty_like(const Array& x, const CreateOptions& options) { return filled_like("empty_like", x, 0, options); }
Array zeros_like(const Array& x, const CreateOptions& options) { return filled_like("zeros_like", x, 0, options); }
Array ones_like(const Array& x, const CreateOptions& options) { return filled_like("ones_like", x, 1, options); }
Array full_like(const Array& x, const Scalar& value, const CreateOptions& options) {
  return filled_like("full_like", x, value, options);
}

Array arange(const Scalar& stop, const CreateOptions& options) { return arange(0, stop, 1, options); }

Array arange(const Scalar& start, const Scalar& stop, const CreateOptions& options) {
  return arange(start, stop, 1, options);
}

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, const CreateOptions& options) {
  const DefaultFloatMode mode;
  const bool integral = !is_floating(start.dtype()) && !is_floating(stop.dtype()) && !is_floating(step.dtype());
  const DType dtype = options.dtype.value_or(integral ? int64 : float32);
  const double first = to_double("arange", start);
  const double stride = to_double("arange", step);
  if (stride == 0) fail<ValueError>("arange: the step must not be 0");
  if (dtype == bool_ || (is_integer(dtype) && !integral)) {
    fail<TypeError>(
        "arange: these arguments make no range of {}; use integers with an integer type, or a floating type",
        name(dtype));
  }
  if (is_integer(dtype))
    return integer_range(start, to_integer("arange", stop), to_integer("arange", step), dtype, options.device);

  const double count = std::ceil((to_double("arange", stop) - first) / stride);
  if (!std::isfinite(count))
    fail<ValueError>("arange: from {} by {} the number of elements is not finite", first, stride);
  const Array i = counting("arange", static_cast<std::int64_t>(std::clamp(count, 0.0, 0x1p62)), options.device);
  return astype(ramp(i, first, stride, static_cast<double>(i.size()), real_type(dtype)), dtype);
}

Array linspace(const Scalar& start, const Scalar& stop, std::int64_t num, const LinspaceOptions& options) {
  const DefaultFloatMode mode;
  const bool has_imag = is_complex(start.dtype()) || is_complex(stop.dtype());
  const DType dtype = options.dtype.value_or(has_imag ? complex64 : float32);
  if (!is_floating(dtype) || (has_imag && !is_complex(dtype)))
    fail<TypeError>("linspace: {} cannot hold these values; use a floating type", name(dtype));
  const Array i = counting("linspace", num, options.device);
  const auto steps = static_cast<double>(std::max<std::int64_t>(1, num - (options.endpoint ? 1 : 0)));
  const auto part = [&](double from, double to) {
    const double step = std::isfinite(to - from) ? (to - from) / steps : to / steps - from / steps;
    const Array values = ramp(i, from, step, steps, real_type(dtype));
    return options.endpoint && num > 1 ? where(i == num - 1, to, values) : values;
  };
  const std::complex<double> from = to_complex(start);
  const std::complex<double> to = to_complex(stop);
  const Array real = part(from.real(), to.real());
  return is_complex(dtype) ? complex(real, part(from.imag(), to.imag())) : real;
}

Array eye(std::int64_t n, const EyeOptions& options) { return eye(n, n, options); }

Array eye(std::int64_t rows, std::int64_t columns, const EyeOptions& options) {
  check_shape("eye", Shape{rows, columns});
  return astype(compare_diagonal(equal, rows, columns, options.k, ops::device_or_default(options.device)),
                options.dtype.value_or(float32));
}

Array tril(const Array& x, const TriangleOptions& options) { return triangle("tril", less_equal, x, options.k); }

Array triu(const Array& x, const TriangleOptions& options) { return triangle("triu", greater_equal, x, options.k); }

std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshgridOptions& options) {
  std::vector<Array> grids;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i].ndim() != 1)
      fail<ValueError>("meshgrid: it takes vectors, not the shape {}", describe(vectors[i].shape()));
    Shape shape(vectors.size(), 1);
    shape[options.indexing == GridIndexing::xy && vectors.size() > 1 && i < 2 ? 1 - i : i] = vectors[i].size();
    grids.push_back(reshape(vectors[i], shape));
  }
  return broadcast_arrays(grids);
}

}  // namespace isobit
