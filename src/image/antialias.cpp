// Each result is a weighted sum of a band of rows, and then of columns. Those are gathers and sums, which bring their
// own gradients and batches.
#include "image/antialias.hpp"

#include <algorithm>
#include <cmath>

#include "core/float_mode.hpp"

namespace isobit::image {
namespace {

double weight_at(double distance, Interpolation interpolation) {
  const double t = std::abs(distance);
  if (interpolation == Interpolation::bilinear) return std::max(0.0, 1 - t);
  return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((2.5 - 0.5 * t) * t - 4) * t + 2 : 0;
}

/// (images, rows, elements) with so many rows, in `working`. What would lie outside does not count.
Array with_rows(const Array& x, std::int64_t rows, Interpolation interpolation, DType working) {
  const std::int64_t extent = x.shape(1);
  if (rows == extent) return astype(x, working);
  const double scale = static_cast<double>(extent) / static_cast<double>(rows);
  const double width = std::max(scale, 1.0);
  const double reach = width * (interpolation == Interpolation::bilinear ? 1 : 2);
  const std::int64_t taps = std::min(static_cast<std::int64_t>(std::ceil(2 * reach)), extent);
  std::vector<std::int64_t> places(rows * taps);
  std::vector<double> weights(places.size());
  for (std::int64_t row = 0; row < rows; ++row) {
    const double centre = (static_cast<double>(row) + 0.5) * scale - 0.5;
    const auto first = std::clamp<std::int64_t>(std::llround(std::floor(centre - reach)) + 1, 0, extent - taps);
    double total = 0;
    for (std::int64_t i = 0; i < taps; ++i) {
      places[row * taps + i] = first + i;
      total += weights[row * taps + i] = weight_at((static_cast<double>(first + i) - centre) / width, interpolation);
    }
    for (std::int64_t i = 0; i < taps; ++i) weights[row * taps + i] /= total;
  }
  const Array shares = from_host(weights.data(), {rows, taps, 1}, float64, {real_type(working), x.device()});
  const Array band =
      astype(take(x, from_host(places.data(), {rows, taps}, int64, {.device = x.device()}), {1}), working);
  // A pixel with no weight does not count, even if it is infinite.
  return sum(where(shares == 0, 0, band) * shares, {.axis = 2});
}

}  // namespace

Array resize_smoothly(const Array& x, const Size& size, const ResizeOptions& options) {
  if (options.interpolation == Interpolation::nearest)
    fail<ValueError>("resize: antialias goes with bilinear or bicubic interpolation, not nearest");
  // This checks the arguments, and computes nothing unless it is returned.
  Array plain = resize(x, size, {options.interpolation, options.channels_last});
  if (plain.size() == 0) return plain;
  const DefaultFloatMode mode;
  const NumericsScope exact(Numerics::standard);
  const bool has_channels = options.channels_last.value_or(false);
  const std::int64_t channels = has_channels ? x.shape(-1) : 1;
  const std::int64_t rows = x.shape(has_channels ? -3 : -2);
  const std::int64_t columns = x.shape(has_channels ? -2 : -1);
  const DType working = is_complex(x.dtype()) ? x.dtype() : mixing_type(x);
  // Columns become rows, so that both passes read whole vectors.
  const auto turned = [&](const Array& images, std::int64_t height, std::int64_t width) {
    return copy(
        reshape(moveaxis(reshape(images, {-1, height, width, channels}), 1, 2), {-1, width, height * channels}));
  };
  const Array lower = with_rows(reshape(x, {-1, rows, columns * channels}), size.rows, options.interpolation, working);
  const Array narrower = with_rows(turned(lower, size.rows, columns), size.columns, options.interpolation, working);
  return reshape(turned(as_pixels(narrower, x.dtype()), size.columns, size.rows), plain.shape());
}

}  // namespace isobit::image
