#include <algorithm>
#include <cmath>

#include <isobit/fft.hpp>

#include "algebra/transforms.hpp"
#include "core/float_mode.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::algebra {

Array mirrored(const Array& x, const std::vector<int>& axes) {
  return axes.empty() ? x : roll(flip(x, {axes}), std::vector<std::int64_t>(axes.size(), 1), {axes});
}

Array completed(const Array& half, const std::vector<int>& axes, std::int64_t length) {
  const int own = axes.back();
  const Array upper = flip(ops::along(half, own, slice(1, (length + 1) / 2)), {own});
  return concat({half, conj(mirrored(upper, {axes.begin(), axes.end() - 1}))}, {own});
}

Array with_hermitian_edges(Array x, const std::vector<int>& axes, std::int64_t length) {
  const std::vector<int> others(axes.begin(), axes.end() - 1);
  const Array given = x;
  for (const std::int64_t edge : length % 2 == 0 ? Shape{0, length / 2} : Shape{0}) {
    std::vector<Index> place(axes.back(), slice());
    place.emplace_back(slice(edge, edge + 1));
    const Array plane = given.at(place);
    x.set(place, others.empty() ? real(plane) : (plane + conj(mirrored(plane, others))) * 0.5);
  }
  return x;
}

Array fitted(const Array& x, int axis, std::int64_t length) {
  if (length <= x.shape(axis)) return length == x.shape(axis) ? x : ops::along(x, axis, slice(0, length));
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  widths[axis].second = length - x.shape(axis);
  return pad(x, widths);
}

namespace {

Array computed_transform(const Array& x, const Spectrum& request, std::int64_t length);

/// A transform's matrix is symmetric. Only the halved axis of a real one needs care.
Array vjp_of_transform(const ops::Vjp& p, Spectrum request, std::int64_t length) {
  using enum Spectrum::Kind;
  const int last = request.axes.back();
  const Spectrum::Kind kind = std::exchange(request.kind, request.kind == to_real    ? half_of_real
                                                          : request.kind == backward ? backward
                                                                                     : forward);
  if (kind != to_real)
    return computed_transform(kind == half_of_real ? fitted(p.g, last, length) : p.g, request, length);
  // Each frequency that has a mirror image stands for both.
  const Array k = ops::positions_along(p.g, last, length / 2 + 1);
  const Array half = conj(computed_transform(p.g, request, length));
  return where((k == 0) | (2 * k == length), half, 2 * half);
}

/// `x` has its lengths already. `length` is that of the real signal along the last of the axes.
struct Fourier {
  static constexpr std::string_view name = "fft";
  Spectrum asked;
  std::int64_t length;

  Array lower(Array x) const {
    using enum Spectrum::Kind;
    Spectrum request = asked;
    request.real_length = length;
    if (asked.kind == forward && !is_complex(x.dtype())) {
      request.kind = whole_of_real;
      std::ranges::sort(request.axes);
    }
    const bool is_real = request.kind > backward;
    if (is_real && (request.kind == whole_of_real ? x.shape(request.axes.back()) : length) == 1)
      request.kind = asked.kind == to_real ? backward : forward;
    if (request.kind != half_of_real && request.kind != whole_of_real) x = astype(x, complex_type(x.dtype()));

    backend::FftLibrary* library = current_numerics() == Numerics::fast ? node_of(x).device->fft_library() : nullptr;
    const auto is_taken = [&](int axis) {
      return library->takes(request.kind == to_real && axis == request.axes.back() ? length : x.shape(axis));
    };
    const Array result = library != nullptr && std::ranges::all_of(request.axes, is_taken)
                             ? vendor_transform(*library, x, request)
                             : generated_transform(x, request);
    return asked.kind == to_real && length == 1 ? real(result) : result;
  }
  Array vjp(const ops::Vjp& p) const { return vjp_of_transform(p, asked, length); }
  Array batch(const ops::Batched& b) const {
    Fourier each = *this;
    for (int& axis : each.asked.axes) ++axis;
    return ops::perform(each, b[0]);
  }
};

Array computed_transform(const Array& x, const Spectrum& request, std::int64_t length) {
  return ops::perform(Fourier{request, length}, x);
}

/// `is_inverse` says which way `Norm` counts it: `hfft` runs backward, but is no inverse.
Array spectrum_of(std::string_view function, Spectrum::Kind kind, const Array& given, const fft::FftnOptions& options,
                  bool is_inverse) try {
  using enum Spectrum::Kind;
  if (kind == half_of_real && is_complex(given.dtype()))
    fail<TypeError>("{}: it takes real numbers, not {}; use fft or real", function, name(given.dtype()));
  const auto lengths = static_cast<int>(options.s ? options.s->size() : given.shape().size());
  if (lengths > given.ndim())
    fail<ValueError>("{}: s has {} lengths, but the shape is {}", function, lengths, describe(given.shape()));
  Spectrum request{kind, ops::listed_axes(function, options.axes.list() ? options.axes : Axes(range_of(-lengths, 0)),
                                          given.shape().size())};
  if (options.s && std::ssize(request.axes) != lengths)
    fail<ValueError>("{}: s has {} lengths for {} axes", function, lengths, request.axes.size());
  const DType dtype = working_type(given.dtype());
  if (request.axes.empty() && kind > backward) fail<ValueError>("{}: it needs an axis to transform", function);

  Array x = as_working(function, given);
  double points = 1;
  std::int64_t length = 1;
  for (std::size_t i = 0; i < request.axes.size(); ++i) {
    const int axis = request.axes[i];
    const bool is_halved = kind == to_real && i + 1 == request.axes.size();
    length = options.s && (*options.s)[i] != -1 ? (*options.s)[i]
             : is_halved && !options.s          ? 2 * (x.shape(axis) - 1)
                                                : x.shape(axis);
    if (length < 1)
      fail<ValueError>("{}: it needs at least one point along axis {} of {}, not {}", function, axis,
                       describe(given.shape()), length);
    check_shape(function, Shape{length});
    x = fitted(x, axis, is_halved ? length / 2 + 1 : length);
    points *= static_cast<double>(length);
  }
  if (x.size() == 0 || points == 1) {
    Shape shape = x.shape();
    if (kind > backward) shape[request.axes.back()] = kind == to_real ? length : length / 2 + 1;
    return ops::reshaped(kind == to_real ? real(x) : astype(x, complex_type(dtype)), shape);
  }
  {
    const DefaultFloatMode mode;
    request.scale = options.norm == fft::Norm::ortho                      ? 1 / std::sqrt(points)
                    : (options.norm == fft::Norm::backward) == is_inverse ? 1 / points
                                                                          : 1;
  }
  return computed_transform(x, request, length);
} catch (const std::bad_alloc&) {
  fail<MemoryError>("{}: out of host memory for the table of roots; transform fewer points", function);
}

fft::FftnOptions one_axis(std::string_view function, const fft::FftOptions& options) {
  if (options.n && *options.n < 1) fail<ValueError>("{}: n must be at least 1, not {}", function, *options.n);
  return {options.n ? std::optional(Shape{*options.n}) : std::nullopt, options.axis, options.norm};
}

Array frequencies(std::string_view function, std::int64_t n, bool is_whole, const fft::FrequencyOptions& options) {
  if (n < 1) fail<ValueError>("{}: n must be at least 1, not {}", function, n);
  const DType dtype = options.dtype.value_or(float32);
  if (!is_real_floating(dtype))
    fail<TypeError>("{}: the type must be a real floating one, not {}", function, name(dtype));
  const Array k = arange(is_whole ? n : n / 2 + 1, {int64, options.device});
  const DefaultFloatMode mode;
  return astype(astype(is_whole ? where(k > (n - 1) / 2, k - n, k) : k, working_type(dtype)) /
                    (static_cast<double>(n) * options.d),
                dtype);
}

Array shifted(std::string_view function, const Array& x, const Axes& given, int direction) {
  const std::vector<int> axes = ops::listed_axes(function, given, x.shape().size());
  Shape shifts = sizes_of(x, axes);
  for (std::int64_t& shift : shifts) shift = shift / 2 * direction;
  return axes.empty() ? x : roll(x, shifts, {axes});
}

}  // namespace
}  // namespace isobit::algebra

namespace isobit::fft {

using algebra::one_axis;
using algebra::spectrum_of;
using enum algebra::Spectrum::Kind;

Array fft(const Array& x, const FftOptions& options) {
  return spectrum_of("fft", forward, x, one_axis("fft", options), false);
}
Array ifft(const Array& x, const FftOptions& options) {
  return spectrum_of("ifft", backward, x, one_axis("ifft", options), true);
}
Array fftn(const Array& x, const FftnOptions& options) { return spectrum_of("fftn", forward, x, options, false); }
Array ifftn(const Array& x, const FftnOptions& options) { return spectrum_of("ifftn", backward, x, options, true); }
Array rfft(const Array& x, const FftOptions& options) {
  return spectrum_of("rfft", half_of_real, x, one_axis("rfft", options), false);
}
Array irfft(const Array& x, const FftOptions& options) {
  return spectrum_of("irfft", to_real, x, one_axis("irfft", options), true);
}
Array rfftn(const Array& x, const FftnOptions& options) {
  return spectrum_of("rfftn", half_of_real, x, options, false);
}
Array irfftn(const Array& x, const FftnOptions& options) { return spectrum_of("irfftn", to_real, x, options, true); }

Array hfft(const Array& x, const FftOptions& options) {
  return spectrum_of("hfft", to_real, ops::conjugated(x), one_axis("hfft", options), false);
}

Array ihfft(const Array& x, const FftOptions& options) {
  return conj(spectrum_of("ihfft", half_of_real, x, one_axis("ihfft", options), true));
}

Array fftfreq(std::int64_t n, const FrequencyOptions& options) {
  return algebra::frequencies("fftfreq", n, true, options);
}
Array rfftfreq(std::int64_t n, const FrequencyOptions& options) {
  return algebra::frequencies("rfftfreq", n, false, options);
}
Array fftshift(const Array& x, const ShiftOptions& options) { return algebra::shifted("fftshift", x, options.axes, 1); }
Array ifftshift(const Array& x, const ShiftOptions& options) {
  return algebra::shifted("ifftshift", x, options.axes, -1);
}

}  // namespace isobit::fft
