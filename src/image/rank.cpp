// The filters that choose among their pixels.
#include <algorithm>
#include <limits>

#include "image/volume.hpp"
#include "kernels/image/filters.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::image {
namespace {

/// A footprint on the host.
struct Pattern {
  Pattern(std::string_view function, const Footprint& footprint) {
    const auto [sides, given] = Access::fields(footprint);
    if (!given) {
      if (sides.empty() || sides.size() > 2)
        fail<ValueError>("{}: an image's window has two sides, not {}; give axes for more", function, describe(sides));
      size = {sides.front(), sides.back()};
      return;
    }
    if (given->ndim() != 2 || given->size() > most_window_pixels)
      fail<ValueError>("{}: a footprint is a matrix of up to 2^24 pixels, not of shape {}; give axes for more",
                       function, describe(given->shape()));
    size = {given->shape(0), given->shape(1)};
    const std::vector<bool> values = given->to_vector<bool>();
    if (std::find(values.begin(), values.end(), true) == values.end())
      fail<ValueError>("{}: the footprint has no pixel", function);
    if (std::find(values.begin(), values.end(), false) != values.end()) mask.assign(values.begin(), values.end());
  }

  std::int64_t count() const { return size.rows * size.columns - std::count(mask.begin(), mask.end(), 0); }

  std::vector<Array> as_input(const Array& x) const {
    return mask.empty() ? std::vector<Array>() : std::vector{asarray(mask, {.device = x.device()})};
  }

  Size size = 0;
  kernels::Mask mask;
};

DType comparing_type(const Array& x) { return is_half(x.dtype()) ? float32 : x.dtype() == bool_ ? uint8 : x.dtype(); }

FilterOptions with_fill(FilterOptions options, const Array& x) {
  if (x.dtype() == bool_) options.cval = options.cval != 0 ? 1 : 0;
  return options;
}

Array extreme(std::string_view function, const Array& x, const Footprint& footprint, FilterOptions options,
              bool greatest) {
  Pattern pattern(function, footprint);
  if (greatest) std::reverse(pattern.mask.begin(), pattern.mask.end());
  options = with_fill(options, x);
  // What these borders add to a centred rectangle is in it already, so they may as well add nothing, which is quicker.
  const bool repeats = options.mode == Border::reflect || options.mode == Border::nearest;
  if (repeats && pattern.mask.empty() && options.origin == std::array<std::int64_t, 2>{}) {
    options.mode = Border::constant;
    options.cval = std::numeric_limits<double>::infinity() * (greatest ? -1 : 1);
  }
  const Filter filter(function, x, pattern.size, options, comparing_type(x), greatest);
  if (filter.fits_tiles()) return filter.tiled(extreme_tiles(filter.filtering, pattern.mask, greatest));
  if (!pattern.mask.empty()) return filter.looped(extreme_loop(filter.filtering, true, greatest), pattern.as_input(x));
  return filter.in_two_loops([&](const kernels::Filtering& pass, int /*axis*/) {
    return std::pair(extreme_loop(pass, false, greatest), std::vector<Array>());
  });
}

Array middle(const Array& x, const Footprint& footprint, const FilterOptions& options) {
  const Pattern pattern("median_filter", footprint);
  const Filter filter("median_filter", x, pattern.size, with_fill(options, x), comparing_type(x));
  if (filter.fits_tiles() && pattern.count() <= 49) return filter.tiled(median_tiles(filter.filtering, pattern.mask));
  return filter.looped(median_loop(filter.filtering, !pattern.mask.empty(), pattern.count()), pattern.as_input(x));
}

struct RankFilter {
  std::string_view name;
  Footprint footprint;
  FilterOptions options;

  Array lower(const Array& x) const {
    return name == "median_filter" ? middle(x, footprint, options)
                                   : extreme(name, x, footprint, options, name == "dilate");
  }
  Array batch(const ops::Batched& b) const {
    return ops::perform(RankFilter{name, footprint, for_batch(options)}, b[0]);
  }
};

Array ranked(std::string_view function, const Array& x, const Footprint& footprint, const FilterOptions& options) {
  if (!options.axes.list()) return ops::perform(RankFilter{function, footprint, options}, x);
  const std::optional<Array>& mask = std::get<1>(Access::fields(footprint));
  const Volume volume(function, x, options, mask ? mask->shape() : std::get<0>(Access::fields(footprint)));
  const DType result = options.dtype.value_or(x.dtype());
  check_real(function, x.dtype());
  check_real(function, result);
  if (mask && mask->ndim() != volume.rank())
    fail<ValueError>("{}: {} axes are filtered, but the footprint is {}", function, volume.rank(),
                     describe(mask->shape()));
  if (function == "median_filter") return volume.interleaved(mask, median_filter);
  if (!mask) {
    return volume.axis_by_axis(x.dtype(), result, [&](const Array& images, int down, int across, const auto& own) {
      return ranked(function, images, {volume.side(down), volume.side(across)}, own);
    });
  }
  const Array planes =
      reshape(mask->to("interp"), {-1, volume.side(volume.rank() - 2), volume.side(volume.rank() - 1)});
  const auto filter = [&](const Array& images, std::int64_t plane, const FilterOptions& own) {
    return any(planes.at(plane)).item<bool>() ? std::optional(ranked(function, images, planes.at(plane), own))
                                              : std::nullopt;
  };
  const bool greatest = function == "dilate";
  return volume.plane_by_plane(x.dtype(), result, greatest, filter, [&](const Array& a, const Array& b) {
    return greatest ? maximum(a, b) : minimum(a, b);
  });
}

}  // namespace

Array erode(const Array& x, const Footprint& footprint, const FilterOptions& options) {
  return ranked("erode", x, footprint, options);
}

Array dilate(const Array& x, const Footprint& footprint, const FilterOptions& options) {
  return ranked("dilate", x, footprint, options);
}

Array median_filter(const Array& x, const Footprint& footprint, const FilterOptions& options) {
  return ranked("median_filter", x, footprint, options);
}

}  // namespace isobit::image
