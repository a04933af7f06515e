// Every method follows from three sums over each window: of the pixels, of their squares, and of their products with
// the template less its mean. The first two are subtracted from each other, so they are taken in float64.
#include <algorithm>
#include <bit>

#include "core/float_mode.hpp"
#include "image/layout.hpp"

namespace isobit::image {
namespace {

/// Past so many weights, FFTs are the quicker way to correlate.
constexpr std::int64_t most_direct_weights = 400;

/// A length for an FFT that is no less than `extent`, and has small factors.
std::int64_t smooth_length(std::int64_t extent) {
  std::int64_t best = INT64_MAX;
  for (const std::int64_t odd : {1, 3, 5, 9, 15})
    best = std::min(best, odd * static_cast<std::int64_t>(std::bit_ceil(0ULL + ceil_div(extent, odd))));
  return best;
}

/// The windows of (..., channels, rows, columns) that lie inside it.
class InnerWindows {
 public:
  InnerWindows(const Array& x, const Array& pattern)
      : window_(pattern.shape(1), pattern.shape(2)),
        places_(x.shape(-2) - window_.rows + 1, x.shape(-1) - window_.columns + 1),
        from_corner_{
            .mode = Border::constant, .origin = {-(window_.rows / 2), -(window_.columns / 2)}, .channels_last = false} {
  }

  /// The float64 sums of `term` of the pixels, which is at most their square.
  Array sums(const Array& x, Array (*term)(const Array&)) const {
    if (itemsize(x.dtype()) > 1 || window_.rows * window_.columns > 1 << 15) {
      const CreateOptions like{float64, x.device()};
      return inside(separable_filter(term(astype(x, float64)), ones({window_.rows}, like),
                                     ones({window_.columns}, like), from_corner_));
    }
    // Running sums cost the same for any window. They wrap round, but the differences of those of bytes are exact.
    const auto along = [](const Array& terms, int axis) {
      return cumulative_sum(terms, {.axis = axis, .dtype = int32, .include_initial = true});
    };
    const Array all = along(along(term(astype(x, int32)), -1), -2);
    const auto corner = [&](std::int64_t row, std::int64_t column) {
      return all.at(ellipsis, slice(row, row + places_.rows), slice(column, column + places_.columns));
    };
    return astype(
        corner(window_.rows, window_.columns) - corner(window_.rows, 0) - corner(0, window_.columns) + corner(0, 0),
        float64);
  }

  /// Summed over the channels.
  Array products(const Array& x, const Array& weights) const {
    if (window_.rows * window_.columns <= most_direct_weights) {
      const auto of_channel = [&](std::int64_t i) {
        return correlate(x.at(ellipsis, i, slice(), slice()), weights.at(i), from_corner_);
      };
      Array total = of_channel(0);
      for (std::int64_t i = 1; i < weights.shape(0); ++i) total = total + of_channel(i);
      return inside(total);
    }
    const fft::FftnOptions plane{Shape{smooth_length(x.shape(-2)), smooth_length(x.shape(-1))}};
    // A pixel that is not finite would spoil every window. The other sums mark those that have it.
    const Array spectrum = fft::rfftn(where(isfinite(x), x, 0), plane) * conj(fft::rfftn(weights, plane));
    return inside(fft::irfftn(sum(spectrum, {.axis = -3}), plane));
  }

 private:
  Array inside(const Array& x) const { return x.at(ellipsis, slice(0, places_.rows), slice(0, places_.columns)); }

  Size window_;
  Size places_;
  FilterOptions from_corner_;
};

}  // namespace

Array match_template(const Array& x, const Array& pattern, const TemplateOptions& options) {
  using enum TemplateMethod;
  constexpr std::string_view function = "match_template";
  ops::check_same_device(function, node_of(x), node_of(pattern));
  check_real(function, x.dtype());
  check_real(function, pattern.dtype());
  ops::check_supported(function, x, float64);
  if (options.method > ccoeff_normed) fail<ValueError>("{}: the method is none of TemplateMethod's", function);
  const kernels::Images images = ImageAxes(function, x, options.channels_last).images();
  const bool has_channels = options.channels_last.value_or(false);
  if (pattern.ndim() != (has_channels ? 3 : 2) || pattern.size() == 0 || pattern.size() > most_window_pixels ||
      pattern.shape(0) > images.height || pattern.shape(1) > images.width ||
      (has_channels && pattern.shape(2) != x.shape(-1)))
    fail<ValueError>("{}: the template must be one image of 1 to 2^24 elements that fits in those of {}, not {}",
                     function, describe(x.shape()), describe(pattern.shape()));

  const DefaultFloatMode mode;
  const NumericsScope exact(Numerics::standard);
  const DType dtype = mixing_type(x) == float64 || mixing_type(pattern) == float64 ? float64 : float32;
  const auto planes_of = [&](const Array& it) { return has_channels ? moveaxis(it, -1, -3) : expand_dims(it, -3); };
  const Array planes = planes_of(x);
  const Array weights = astype(planes_of(pattern), float64);
  const InnerWindows windows(planes, weights);
  const auto area = static_cast<double>(pattern.shape(0) * pattern.shape(1));
  const auto of_channels = [](const Array& it) { return sum(it, {.axis = -3}); };

  const Array level = mean(weights, {{1, 2}, true});
  const Array centred = weights - level;
  const Array sums = windows.sums(planes, [](const Array& it) { return it; });
  const Array squares = of_channels(windows.sums(planes, [](const Array& it) { return square(it); }));
  // The centred weights add up to 0, so the pixels may lose any constant, and small ones are rounded less.
  const Array offset = astype(where(isfinite(level), stop_gradient(level), 0), dtype);
  const Array covariance =
      astype(windows.products(astype(planes, dtype) - offset, astype(centred, dtype)), float64) + of_channels(sums * 0);
  const Array products = covariance + of_channels(sums * level);
  const Array energy = sum(square(weights));
  const Array distance = maximum(squares - 2 * products + energy, 0);
  const auto normed = [&](const Array& value, const Array& scale, double otherwise) {
    const Array is_flat = scale <= 0;
    return astype(where(is_flat, otherwise, clip(value / sqrt(where(is_flat, 1, scale)), -1, 1)), dtype);
  };
  switch (options.method) {
    case sqdiff: return astype(distance, dtype);
    case sqdiff_normed: return normed(distance, squares * energy, 1);
    case ccorr: return astype(products, dtype);
    case ccorr_normed: return normed(products, squares * energy, 0);
    case ccoeff: return astype(covariance, dtype);
    case ccoeff_normed: break;
  }
  // A spread that is lost in the rounding of the squares is none.
  const auto beyond_rounding = [](const Array& spread, const Array& whole) {
    return where(spread <= whole * 0x1p-44, 0, spread);
  };
  const Array spread = beyond_rounding(squares - of_channels(square(sums)) / area, squares);
  return normed(covariance, spread * beyond_rounding(sum(square(centred)), energy), 0);
}

}  // namespace isobit::image
