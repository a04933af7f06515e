#include "image/fast.hpp"

#include <cmath>

#include "image/filter.hpp"
#include "kernels/image/filters.hpp"

namespace isobit::image {

Array corner_scores(std::string_view function, const Array& x, const FastOptions& options) {
  if (!(options.threshold >= 0))
    fail<ValueError>("{}: the threshold is {}; it must not be negative", function, options.threshold);
  const DType dtype = is_unsigned_integer(x.dtype()) ? x.dtype() : mixing_type(x);
  const Filter filter(function, x, 7, {.mode = Border::constant, .dtype = dtype}, dtype);
  const Scalar threshold = nearest_pixel(is_floating(dtype) ? options.threshold : std::floor(options.threshold), dtype);
  Array scores = filter.tiled(kernels::corner_scores(filter.filtering, threshold));
  if (!options.suppress) return scores;
  const Array ring =
      reshape(asarray({true, true, true, true, false, true, true, true, true}, {.device = "interp"}), {3, 3});
  return where(scores > dilate(scores, ring, {.mode = Border::constant}), scores, 0);
}

Corners corners_in(const Array& scores) {
  const std::vector<Array> places = nonzero(scores);
  // Evaluating the responses lets go of the image of scores.
  Corners corners{stack(places, {1}), astype(scores.at(std::vector<Index>(places.begin(), places.end())), float32)};
  eval(corners.responses);
  return corners;
}

Corners fast(const Array& x, const FastOptions& options) {
  check_grey("fast", x);
  return corners_in(corner_scores("fast", x, options));
}

}  // namespace isobit::image
