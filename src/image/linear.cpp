// The filters that weigh their pixels.
#include <cmath>

#include "core/float_mode.hpp"
#include "image/linear_rules.hpp"
#include "image/volume.hpp"
#include "kernels/image/filters.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::image {
namespace {

/// Its inputs are an image, and a matrix of weights or a vector for each axis.
struct Correlation : LinearRules {
  std::string_view name;
  Filter filter;

  Array lower(const Array& /*x*/, const Array& taps) const {
    return filter.fits_tiles() && taps.size() <= 169 ? filter.tiled(correlate_tiles(filter.filtering), {taps})
                                                     : filter.looped(correlate_loop(filter.filtering), {taps});
  }
  Array lower(const Array& /*x*/, const Array& down, const Array& across) const {
    if (filter.fits_tiles()) return filter.tiled(separable_tiles(filter.filtering), {down, across});
    return filter.in_two_loops([&](const kernels::Filtering& along, int axis) {
      return std::pair(correlate_loop(along), Arrays{axis == 0 ? down : across});
    });
  }
};

DType summing_type(const Array& x, const FilterOptions& options) {
  return real_type(options.dtype.value_or(float32)) == float64 ? float64 : mixing_type(x);
}

/// What is kept between the steps of a filter over a volume.
DType carried_type(const Array& x, DType result) {
  const bool is_wide = real_type(result) == float64 || x.dtype() == complex128 || mixing_type(x) == float64;
  return is_complex(result) ? (is_wide ? complex128 : complex64) : is_wide ? float64 : float32;
}

void check_weights(std::string_view function, const Array& x, const Array& weights, int rank) {
  ops::check_same_device(function, node_of(x), node_of(weights));
  if (weights.ndim() != rank)
    fail<ValueError>("{}: the weights must be a {}, not of shape {}{}", function, rank == 1 ? "vector" : "matrix",
                     describe(weights.shape()), rank == 1 ? "" : "; give axes for others");
}

/// A linear filter of a real or a complex image.
Array of_each_part(std::string_view function, const Array& x, const FilterOptions& options,
                   const std::function<Array(const Array&, const FilterOptions&)>& filter) {
  const DType result = options.dtype.value_or(x.dtype());
  if (is_complex(x.dtype()) && !is_complex(result))
    fail<TypeError>("{}: a complex result does not fit in {}", function, name(result));
  const Array filtered = by_parts(x, options.cval, [&](const Array& part, double cval) {
    FilterOptions own = options;
    own.cval = cval;
    own.dtype = real_type(result);
    return filter(part, own);
  });
  return astype(filtered, result);
}

DType weighed_type(const Array& x, const Array& weights, const FilterOptions& options) {
  if (!is_complex(weights.dtype())) return options.dtype.value_or(x.dtype());
  return options.dtype.value_or(real_type(x.dtype()) == float64 ? complex128 : weights.dtype());
}

Array weighed(std::string_view function, const Array& x, const Array& weights, const FilterOptions& options,
              bool turned) {
  if (options.axes.list()) {
    const Volume volume(function, x, options, weights.shape());
    const DType result = weighed_type(x, weights, options);
    if (weights.ndim() != volume.rank())
      fail<ValueError>("{}: {} axes are filtered, but the weights are {}", function, volume.rank(),
                       describe(weights.shape()));
    if ((is_complex(x.dtype()) || is_complex(weights.dtype())) && !is_complex(result))
      fail<TypeError>("{}: a complex result does not fit in {}", function, name(result));
    const Array planes = reshape(weights, {-1, volume.side(volume.rank() - 2), weights.shape(-1)});
    const auto filter = [&](const Array& images, std::int64_t plane, const FilterOptions& own) {
      return weighed(function, images, planes.at(plane), own, turned);
    };
    return volume.plane_by_plane(carried_type(x, result), result, turned, filter, std::plus());
  }
  check_weights(function, x, weights, 2);
  if (is_complex(weights.dtype())) {
    // A correlation takes their conjugates.
    FilterOptions wide = options;
    wide.dtype = weighed_type(x, weights, options);
    const Array of_real = weighed(function, astype(x, *wide.dtype), real(weights), wide, turned);
    const Array of_imag =
        weighed(function, astype(x, *wide.dtype), turned ? imag(weights) : -imag(weights), wide, turned);
    if (!is_complex(*wide.dtype))
      fail<TypeError>("{}: a complex result does not fit in {}", function, name(*wide.dtype));
    return complex(real(of_real) - imag(of_imag), imag(of_real) + real(of_imag));
  }
  return of_each_part(function, x, options, [&](const Array& part, const FilterOptions& own) {
    const Filter filter(function, part, {weights.shape(0), weights.shape(1)}, own, summing_type(part, own), turned);
    const Array taps = astype(turned ? flip(weights) : weights, filter.filtering.working);
    return ops::perform(Correlation{{filter.filtering, own}, function, filter}, part, taps);
  });
}

/// `taps(axis, dtype)` gives the weights.
Array separably(std::string_view function, const Array& x, const Size& size, const FilterOptions& options,
                const std::function<Array(int, DType)>& taps) {
  return of_each_part(function, x, options, [&](const Array& part, const FilterOptions& own) {
    const DType dtype = summing_type(part, own);
    const Filter filter(function, part, size, own, dtype);
    const Arrays weights{taps(0, dtype), taps(1, dtype)};
    return ops::perform(Correlation{{filter.filtering, own}, function, filter}, part, weights[0], weights[1]);
  });
}

struct Bilateral {
  static constexpr std::string_view name = "bilateral_filter";
  Size size;
  double sigma_space;
  double sigma_range;
  FilterOptions options;

  Array lower(const Array& x) const {
    const DefaultFloatMode mode;
    const Filter filter(name, x, size, options, summing_type(x, options));
    return filter.fits_tiles() ? filter.tiled(bilateral_tiles(filter.filtering, sigma_space, sigma_range))
                               : filter.looped(bilateral_loop(filter.filtering, sigma_space, sigma_range));
  }
  Array batch(const ops::Batched& b) const {
    return bilateral_filter(b[0], size, sigma_space, sigma_range, for_batch(options));
  }
};

}  // namespace

Array correlate(const Array& x, const Array& weights, const FilterOptions& options) {
  return weighed("correlate", x, weights, options, false);
}

Array convolve(const Array& x, const Array& weights, const FilterOptions& options) {
  return weighed("convolve", x, weights, options, true);
}

Array separable_filter(const Array& x, const Array& vertical, const Array& horizontal, const FilterOptions& options) {
  for (const Array& weights : {vertical, horizontal}) {
    check_weights("separable_filter", x, weights, 1);
    check_real("separable_filter", weights.dtype());
  }
  if (options.axes.list()) {
    return Volume("separable_filter", x, options, {vertical.size(), horizontal.size()})
        .as_images(
            [&](const Array& images, const auto& own) { return separable_filter(images, vertical, horizontal, own); });
  }
  return separably("separable_filter", x, {vertical.size(), horizontal.size()}, options,
                   [&](int axis, DType dtype) { return astype(axis == 0 ? vertical : horizontal, dtype); });
}

Array sobel(const Array& x, int axis, const FilterOptions& options) {
  const DType wider = itemsize(x.dtype()) == 1 ? int16 : itemsize(x.dtype()) == 2 ? int32 : int64;
  const DType result = options.dtype.value_or(is_floating(x.dtype()) ? x.dtype() : wider);
  // It takes the derivative along the axis numbered `derived`, and leaves one numbered -1 as it is.
  const auto filter = [&](const Array& images, std::array<int, 2> axes, int derived, const FilterOptions& own) {
    return separably("sobel", images, {axes[0] < 0 ? 1 : 3, axes[1] < 0 ? 1 : 3}, own, [&](int along, DType dtype) {
      if (axes[along] < 0) return ones({1}, {dtype, x.device()});
      const Array offsets = arange(-1, 2, {dtype, x.device()});
      return axes[along] == derived ? offsets : 2 - abs(offsets);
    });
  };
  if (!options.axes.list()) {
    if (axis < -2 || axis > 1)
      fail<ValueError>("sobel: the axis is {}; give 0 or -2 for the image's rows, or 1 or -1 for its columns", axis);
    FilterOptions wide = options;
    wide.dtype = result;
    return filter(x, {0, 1}, (axis + 2) % 2, wide);
  }
  const Volume volume("sobel", x, options, {3});
  const int derived = volume.place_of(axis);
  if (derived < 0) fail<ValueError>("sobel: the axis {} is not one of axes", axis);
  double outside = options.cval;  // What the passes so far make of a constant border.
  return volume.axis_by_axis(carried_type(x, result), result,
                             [&](const Array& images, int down, int across, FilterOptions own) {
                               own.cval = outside;
                               for (const int place : {down, across})
                                 outside *= place < 0 ? 1 : place == derived ? 0 : 4;
                               return filter(images, {down, across}, derived, own);
                             });
}

Array gaussian_filter(const Array& x, double sigma, const GaussianOptions& options) {
  const std::optional<std::vector<int>>& axes = options.axes.list();
  return gaussian_filter(x, std::vector(axes ? axes->size() : 2, sigma), options);
}

Array gaussian_filter(const Array& x, std::span<const double> sigma, const GaussianOptions& options) {
  const std::optional<std::vector<int>>& axes = options.axes.list();
  if (const std::size_t rank = axes ? axes->size() : 2; sigma.size() != rank)
    fail<ValueError>("gaussian_filter: {} axes are filtered, but sigma has {} values", rank, sigma.size());
  if (!axes) return gaussian_filter(x, {sigma[0], sigma[1]}, options);
  const Volume volume("gaussian_filter", x, {options.mode, options.cval, {}, options.channels_last, {}, *axes}, {1});
  const DType result = options.dtype.value_or(x.dtype());
  return volume.axis_by_axis(
      carried_type(x, result), result, [&](const Array& images, int down, int across, const auto& own) {
        return gaussian_filter(images, {down < 0 ? 0 : sigma[down], across < 0 ? 0 : sigma[across]},
                               {own.mode, own.cval, options.truncate, options.radius, own.channels_last, own.dtype});
      });
}

Array gaussian_filter(const Array& x, const std::array<double, 2>& sigma, const GaussianOptions& options) {
  if (options.axes.list()) return gaussian_filter(x, std::span<const double>(sigma), options);
  const DefaultFloatMode mode;
  std::array<std::int64_t, 2> radius{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const double reach = options.radius ? static_cast<double>(*options.radius) : options.truncate * sigma[axis];
    if (!(sigma[axis] >= 0 && reach >= 0 && reach < 2047))
      fail<ValueError>(
          "gaussian_filter: sigma is {} and the radius {}; neither may be negative, and the radius must be below 2047",
          sigma[axis], reach);
    radius[axis] = sigma[axis] < 1e-15 ? 0 : std::llround(reach);
  }
  const FilterOptions rest{options.mode, options.cval, {}, options.channels_last, options.dtype};
  return separably("gaussian_filter", x, {2 * radius[0] + 1, 2 * radius[1] + 1}, rest, [&](int axis, DType dtype) {
    const NumericsScope exact(Numerics::standard);
    const Array offsets = arange(-radius[axis], radius[axis] + 1, {dtype, x.device()});
    const Array bell = exp(offsets * offsets * (radius[axis] == 0 ? 0 : -0.5 / (sigma[axis] * sigma[axis])));
    return bell / sum(bell);
  });
}

Array bilateral_filter(const Array& x, const Size& size, double sigma_space, double sigma_range,
                       const FilterOptions& options) {
  if (!(sigma_space >= 1e-15 && sigma_range >= 1e-15))
    fail<ValueError>("bilateral_filter: the deviations are {} and {}; both must be at least 1e-15", sigma_space,
                     sigma_range);
  if (std::max(size.rows, size.columns) > 1 << 15)
    fail<ValueError>("bilateral_filter: a window's side is at most 2^15");
  if (options.axes.list()) {
    return Volume("bilateral_filter", x, options, {size.rows, size.columns})
        .as_images([&](const Array& images, const auto& own) {
          return bilateral_filter(images, size, sigma_space, sigma_range, own);
        });
  }
  return ops::perform(Bilateral{size, sigma_space, sigma_range, options}, x);
}

}  // namespace isobit::image
