// ORB, after Rublee, Rabaud, Konolige and Bradski (2011), composed from the library's own functions.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/float_mode.hpp"
#include "image/fast.hpp"
#include "image/layout.hpp"
#include "image/orb_pattern.hpp"
#include "ops/scan.hpp"

namespace isobit::image {
namespace {

constexpr int patch_radius = 15;
/// Features keep this far from the edges, so that all they read is inside.
constexpr int margin = patch_radius + 4;

/// One level of the pyramid, read round some of its pixels.
class Level {
 public:
  explicit Level(const Array& image) : image_(image), width_(image.shape(1)) {}

  /// The strongest `count` corners, as row-major positions and Harris's measures.
  TopKResult strongest(double threshold, std::int64_t count) const {
    const Array scores = corner_scores("orb", image_, {threshold, true});
    const Array inner = scores.at(slice(margin, -margin), slice(margin, -margin));
    const Array found = ops::true_positions(inner != 0);
    const Array places = (floor_divide(found, inner.shape(1)) + margin) * width_ + found % inner.shape(1) + margin;
    const Array candidates = take(places, top_k(take(scores, places), std::min(2 * count, places.size())).indices);
    const TopKResult best = top_k(harris(candidates), std::min(count, candidates.size()));
    return {best.values, take(candidates, best.indices)};
  }

  /// The direction of the centre of brightness of a disc.
  Array angles(const Array& places) const {
    const Array right = offsets(patch_radius);
    const Array down = expand_dims(right, 1);
    const Array disc =
        where(down * down + right * right <= patch_radius * (patch_radius + 1), patches(places, patch_radius), 0);
    return atan2(sum(disc * down, {.axis = {1, 2}}), sum(disc * right, {.axis = {1, 2}}));
  }

  /// Each bit compares two points of the smoothed image, from a pattern that is turned by the angle.
  Array descriptors(const Array& places, const Array& angles) const {
    const Array pattern = from_host(orb_pattern.data(), {256, 2, 2}, int8, {.device = image_.device()});
    const Array down = pattern.at(ellipsis, 0);
    const Array right = pattern.at(ellipsis, 1);
    const Array cosine = reshape(cos(angles), {places.size(), 1, 1});
    const Array sine = reshape(sin(angles), {places.size(), 1, 1});
    const auto whole = [&](const Array& x) { return astype(round(x), places.dtype()); };
    const Array points = reshape(places, cosine.shape()) + whole(right * sine + down * cosine) * width_ +
                         whole(right * cosine - down * sine);
    const Array pairs = take(gaussian_filter(image_, 2, {.mode = Border::constant, .radius = 3}), points);
    const Array bits = reshape(astype(pairs.at(ellipsis, 0) < pairs.at(ellipsis, 1), uint8), {places.size(), 32, 8});
    return sum(bits << arange(8, {uint8, image_.device()}), {.axis = 2, .dtype = uint8});
  }

 private:
  Array offsets(int radius) const { return arange(-radius, radius + 1, {int32, image_.device()}); }

  Array patches(const Array& places, int radius) const {
    const Array square = expand_dims(offsets(radius), 1) * width_ + offsets(radius);
    return astype(take(image_, reshape(places, {places.size(), 1, 1}) + square), float32);
  }

  /// From the Sobel gradients of 7 by 7 pixels.
  Array harris(const Array& places) const {
    const Array square = patches(places, 4);
    const auto gradient = [&](int axis) {
      return sobel(square, axis, {Border::constant}).at(slice(), slice(1, -1), slice(1, -1)) / (4 * 7);
    };
    const Array down = gradient(0);
    const Array right = gradient(1);
    const auto total = [](const Array& x) { return sum(x, {.axis = {1, 2}}); };
    const Array a = total(right * right);
    const Array b = total(down * down);
    const Array c = total(right * down);
    return a * b - c * c - 0.04 * (a + b) * (a + b);
  }

  Array image_;
  std::int64_t width_;
};

/// Adds the features of one image, whose index along the leading axes is `index`.
void find_features(const Array& image, const std::vector<float>& index, const OrbOptions& options,
                   std::vector<Features>& found) {
  // Each level gets a share of the features in proportion to its side.
  std::vector<double> sides{1};
  while (std::ssize(sides) < options.levels) sides.push_back(sides.back() / options.scale);
  double sides_left = std::accumulate(sides.begin(), sides.end(), 0.0);
  std::int64_t count_left = std::min(options.count, image.size());
  Array smaller = image;
  for (int number = 0; number < options.levels; ++number) {
    const auto scaled = [&](std::int64_t extent) { return std::llround(static_cast<double>(extent) * sides[number]); };
    const Size size{scaled(image.shape(0)), scaled(image.shape(1))};
    if (std::min(size.rows, size.columns) <= 2 * margin) return;
    if (number > 0) smaller = resize(smaller, size);
    const std::int64_t count =
        std::min<std::int64_t>(count_left, std::llround(static_cast<double>(count_left) * sides[number] / sides_left));
    count_left -= count;
    sides_left -= sides[number];

    const Level level(smaller);
    const auto [responses, places] = level.strongest(options.threshold, count);
    const auto in_image = [&](const Array& position, int axis) {
      return (astype(position, float32) + 0.5) *
                 (static_cast<double>(image.shape(axis)) / static_cast<double>(smaller.shape(axis))) -
             0.5;
    };
    std::vector<Array> columns;
    columns.reserve(index.size() + 2);
    for (const float position : index) columns.push_back(full_like(responses, position));
    columns.insert(columns.end(),
                   {in_image(floor_divide(places, size.columns), 0), in_image(places % size.columns, 1)});
    const Array angles = level.angles(places);
    const Features& features = found.emplace_back(Features{
        stack(columns, {1}), responses, angles, full_like(places, number, {int32}), level.descriptors(places, angles)});
    eval(features.points, features.responses, features.angles, features.descriptors);
  }
}

void for_each_image(const Array& x, std::vector<float> index, const OrbOptions& options, std::vector<Features>& found) {
  if (x.ndim() == 2) return find_features(x, index, options, found);
  for (index.push_back(0); static_cast<std::int64_t>(index.back()) < x.shape(0); ++index.back())
    for_each_image(x.at(static_cast<std::int64_t>(index.back())), index, options, found);
}

}  // namespace

Features orb(const Array& x, const OrbOptions& options) {
  const DefaultFloatMode mode;
  const NumericsScope exact(Numerics::standard);
  check_real("orb", x.dtype());
  check_grey("orb", x);
  if (ImageAxes("orb", x, false).images().count > 1 << 24) fail<ValueError>("orb: a batch has at most 2^24 images");
  if (options.count < 0 || options.levels < 1 || options.levels > 64 || !(options.scale > 1))
    fail<ValueError>("orb: it takes a count from 0, 1 to 64 levels and a scale above 1, not {}, {} and {}",
                     options.count, options.levels, options.scale);
  const auto no_rows = [&](const Shape& shape, DType dtype) { return zeros(shape, {dtype, x.device()}); };
  std::vector<Features> found{{no_rows({0, x.ndim()}, float32), no_rows({0}, float32), no_rows({0}, float32),
                               no_rows({0}, int32), no_rows({0, 32}, uint8)}};
  if (x.size() != 0) for_each_image(x, {}, options, found);
  const auto joined = [&](Array Features::*part) {
    std::vector<Array> parts(found.size());
    std::transform(found.begin(), found.end(), parts.begin(), std::mem_fn(part));
    return concat(parts);
  };
  return {joined(&Features::points), joined(&Features::responses), joined(&Features::angles), joined(&Features::levels),
          joined(&Features::descriptors)};
}

}  // namespace isobit::image
