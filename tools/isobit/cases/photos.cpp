// What is done to a photograph: I at half its size, as interleaved uint8 RGB or as grey.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

namespace image = ib::image;
using Place = std::int64_t;

/// An image, and its pixels on the host.
struct Photo {
  Photo(Inputs& inputs, Place count) : channels(count) {
    // Its sides are multiples of 24, which every case can divide.
    const ib::Array whole = inputs.image();
    const auto half = [&](int axis) { return ib::slice(0, whole.shape(axis) / 48 * 48, 2); };
    const ib::Array grey = astype(whole.at(half(0), half(1)), ib::uint8);
    x = ib::copy(count == 1 ? grey : ib::stack({grey, flip(grey, {0}), flip(grey, {1})}, {-1}));
    shape = x.shape();
    pixels = std::make_shared<std::vector<std::uint8_t>>(x.to_vector<std::uint8_t>());
  }

  Place rows() const { return shape[0]; }
  Place columns() const { return shape[1]; }
  bool has(Place row, Place column) const { return row >= 0 && row < rows() && column >= 0 && column < columns(); }

  /// The nearest pixel inside.
  Exact at(Place row, Place column, Place channel = 0) const {
    return (*pixels)[(std::clamp<Place>(row, 0, rows() - 1) * columns() + std::clamp<Place>(column, 0, columns() - 1)) *
                         channels +
                     channel];
  }

  Exact sobel(Place row, Place column, Place channel, int axis) const {
    const auto pixel = [&](Place along, Place across) {
      return axis == 0 ? at(row + along, column + across, channel) : at(row + across, column + along, channel);
    };
    return pixel(1, -1) + 2 * pixel(1, 0) + pixel(1, 1) - pixel(-1, -1) - 2 * pixel(-1, 0) - pixel(-1, 1);
  }

  /// Under a tent of this radius. What lies outside is 0, or else has no weight.
  Exact between(Exact row, Exact column, Place channel, bool has_zeros, Exact radius = 1) const {
    Exact total = 0;
    Exact weights = 0;
    for (Place y = std::llround(std::ceil(row - radius)); y < row + radius; ++y) {
      for (Place z = std::llround(std::ceil(column - radius)); z < column + radius; ++z) {
        const Exact weight = (radius - std::abs(y - row)) * (radius - std::abs(z - column));
        total += has(y, z) ? weight * at(y, z, channel) : 0;
        weights += has(y, z) || has_zeros ? weight : 0;
      }
    }
    return total / weights;
  }

  ib::Array x;
  ib::Shape shape;
  Place channels;
  std::shared_ptr<const std::vector<std::uint8_t>> pixels;
};

using Step = std::function<ib::Array(const ib::Array&)>;
using PixelFormula = std::function<Exact(const Photo&, Place row, Place column, Place channel)>;

/// A case whose result has rows, columns and maybe channels. By default it is rounded to whole numbers.
Row on_photo(const std::string& name, Place channels, const Step& step, const PixelFormula& formula,
             Tolerance tolerance = {.absolute = 0.501}) {
  return {"Photo_" + name, [=](Inputs& inputs) {
            const Photo photo(inputs, channels);
            const auto check = [=](const Arrays& results) {
              const Place columns = results[0].shape(1);
              const Place each = results[0].size() / (results[0].shape(0) * columns);
              expect_formula(
                  results[0], [&](Place i) { return formula(photo, i / each / columns, i / each % columns, i % each); },
                  tolerance);
            };
            return posed({"photo_" + name, {photo.x}},
                         {[=] { return Arrays{step(photo.x)}; }, check, photo.x.nbytes() + step(photo.x).nbytes()});
          }};
}

Exact hsv_at(const Photo& photo, Place row, Place column, Place channel) {
  const std::array rgb{photo.at(row, column, 0), photo.at(row, column, 1), photo.at(row, column, 2)};
  const auto top = std::ranges::max_element(rgb) - rgb.begin();
  const Exact chroma = rgb[top] - std::ranges::min(rgb);
  if (channel == 2 || chroma == 0) return channel == 2 ? rgb[top] : 0;
  if (channel == 1) return 255 * chroma / rgb[top];
  const Exact hue = std::fmod(6 + 2 * top + (rgb[(top + 1) % 3] - rgb[(top + 2) % 3]) / chroma, 6) * 256 / 6;
  return hue >= 255.5 ? 0 : hue;
}

Exact rotated_at(const Photo& photo, Place row, Place column, Place channel) {
  const Exact down = row - (photo.rows() - 1) / 2.0L;
  const Exact right = column - (photo.columns() - 1) / 2.0L;
  const Exact cosine = std::numbers::sqrt3 / 2;
  return photo.between(row - down + cosine * down + right / 2, column - right + cosine * right - down / 2, channel,
                       true);
}

Row resized(const std::string& name, Place numerator, Place denominator, bool antialias) {
  const auto scaled = [=](Place extent) { return extent * numerator / denominator; };
  const auto step = [=](const ib::Array& x) {
    return image::resize(x, {scaled(x.shape(0)), scaled(x.shape(1))}, {.channels_last = true, .antialias = antialias});
  };
  const Exact factor = static_cast<Exact>(denominator) / numerator;
  return on_photo(name, 3, step, [=](const Photo& photo, Place row, Place column, Place channel) {
    return photo.between((row + 0.5L) * factor - 0.5L, (column + 0.5L) * factor - 0.5L, channel, false,
                         antialias ? factor : 1);
  });
}

Exact harris_at(const Photo& photo, Place row, Place column, Place /*channel*/) {
  std::array<Exact, 3> sums{};
  for (Place i = 0; i < 9; ++i) {
    const Place y = std::clamp<Place>(row + i / 3 - 1, 0, photo.rows() - 1);
    const Place z = std::clamp<Place>(column + i % 3 - 1, 0, photo.columns() - 1);
    const Exact down = photo.sobel(y, z, 0, 0) / (12 * 255);
    const Exact right = photo.sobel(y, z, 0, 1) / (12 * 255);
    sums = {sums[0] + down * down, sums[1] + right * right, sums[2] + down * right};
  }
  return sums[0] * sums[1] - sums[2] * sums[2] - 0.04 * (sums[0] + sums[1]) * (sums[0] + sums[1]);
}

constexpr Place template_side = 32;

Exact matched_at(const Photo& photo, Place row, Place column, Place /*channel*/) {
  Exact products = 0;
  std::array<Exact, 2> squares{};
  for (Place i = 0; i < template_side * template_side; ++i) {
    const Exact ours = photo.at(row + i / template_side, column + i % template_side);
    const Exact theirs = photo.at(i / template_side, i % template_side);
    products += ours * theirs;
    squares = {squares[0] + ours * ours, squares[1] + theirs * theirs};
  }
  return products / std::sqrt(squares[0] * squares[1]);
}

/// A case whose whole result is computed on the host.
Row with_reference(const std::string& name, Place channels, const Step& step,
                   const std::function<std::vector<Exact>(const Photo&)>& reference, Tolerance tolerance = {}) {
  return {"Photo_" + name, [=](Inputs& inputs) {
            const Photo photo(inputs, channels);
            const auto check = [=](const Arrays& results) {
              const std::vector<Exact> all = reference(photo);
              expect_formula(
                  results[0], [&](Place i) { return all.at(i); }, tolerance);
            };
            return posed({"photo_" + name, {photo.x}},
                         {[=] { return Arrays{step(photo.x)}; }, check, photo.x.nbytes() + step(photo.x).nbytes()});
          }};
}

/// Gives `mark` to the pixel `first`, and to those that it reaches by neighbours, across or not, that are `open`.
void flood(const Photo& photo, std::vector<Exact>& marks, Place first, Exact mark, bool crosses,
           const std::function<bool(Place)>& open) {
  marks[first] = mark;
  for (std::vector<Place> left{first}; !left.empty();) {
    const Place at = left.back();
    left.pop_back();
    for (Place i = crosses ? 0 : 1; i < 9; i += crosses ? 1 : 2) {
      const Place row = at / photo.columns() + i / 3 - 1;
      const Place column = at % photo.columns() + i % 3 - 1;
      const Place next = row * photo.columns() + column;
      if (photo.has(row, column) && marks[next] == 0 && open(next)) marks[left.emplace_back(next)] = mark;
    }
  }
}

std::vector<Exact> labels_of(const Photo& photo) {
  std::vector<Exact> labels(photo.pixels->size());
  const auto is_bright = [&](Place i) { return (*photo.pixels)[i] > 128; };
  for (Place i = 0, count = 0; i < std::ssize(labels); ++i) {
    if (labels[i] == 0 && is_bright(i)) flood(photo, labels, i, ++count, false, is_bright);
  }
  return labels;
}

std::vector<Exact> edges_of(const Photo& photo) {
  const Place columns = photo.columns();
  std::vector<std::array<int, 2>> slopes(photo.pixels->size());
  for (Place i = 0; i < 2 * std::ssize(slopes); ++i)
    slopes[i / 2][i % 2] = static_cast<int>(photo.sobel(i / 2 / columns, i / 2 % columns, 0, static_cast<int>(i % 2)));
  const auto size = [&](Place i, Place down, Place right) {
    if (!photo.has(i / columns + down, i % columns + right)) return 0;
    return std::abs(slopes[i + down * columns + right][0]) + std::abs(slopes[i + down * columns + right][1]);
  };
  const auto is_ridge = [&](Place i) {
    const Exact tangent = std::abs(static_cast<Exact>(slopes[i][0]) / slopes[i][1]);
    const Place down = tangent < 13573.0 / 32768 ? 0 : 1;
    const Place right = down == 0 ? 1 : tangent > 2 + 13573.0 / 32768 ? 0 : slopes[i][0] * slopes[i][1] < 0 ? -1 : 1;
    return size(i, 0, 0) > std::max({50, size(i, -down, -right), size(i, down, right) - (down * right == 0 ? 1 : 0)});
  };
  std::vector<Exact> edges(slopes.size());
  for (Place i = 0; i < std::ssize(edges); ++i) {
    if (edges[i] == 0 && size(i, 0, 0) > 150 && is_ridge(i)) flood(photo, edges, i, 255, true, is_ridge);
  }
  return edges;
}

std::vector<Exact> means_of(const Photo& photo) {
  std::vector<Exact> means(3);
  for (std::size_t i = 0; i < photo.pixels->size(); ++i) means[i % 3] += (*photo.pixels)[i];
  for (Exact& mean : means) mean /= photo.rows() * photo.columns();
  return means;
}

std::vector<Exact> equalised(const Photo& photo) {
  std::array<Exact, 256> totals{};
  for (const std::uint8_t pixel : *photo.pixels) ++totals[pixel];
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  const Exact darkest = totals[std::ranges::min(*photo.pixels)];
  std::vector<Exact> result;
  for (const std::uint8_t pixel : *photo.pixels)
    result.push_back(255 * (totals[pixel] - darkest) / (totals.back() - darkest));
  return result;
}

std::vector<Exact> moments_of(const Photo& photo) {
  std::vector<Exact> sums(16);
  for (Place i = 0; i < std::ssize(*photo.pixels); ++i) {
    const Place row = i / photo.columns();
    const Place column = i % photo.columns();
    const std::array down{Place{1}, row, row * row, row * row * row};
    const std::array right{Place{1}, column, column * column, column * column * column};
    for (std::size_t k = 0; k < 16; ++k) sums[k] += static_cast<Exact>(down[k / 4] * (*photo.pixels)[i]) * right[k % 4];
  }
  return sums;
}

constexpr image::Perspective tilt{{{0.9, 0.05, 10}, {-0.04, 0.95, 30}, {-1e-4, 3e-5, 1}}};

std::array<Exact, 2> tilted(Exact row, Exact column) {
  const auto sum = [&](std::size_t i) { return tilt[i][0] * row + tilt[i][1] * column + tilt[i][2]; };
  return {sum(0) / sum(2), sum(1) / sum(2)};
}

/// Every other pair of 1000 is wrong.
Benchmark homography(Inputs& inputs) {
  const ib::Array source = inputs.uniform({1000, 2}, 0, 1000);
  const std::vector<double> points = read(source);
  std::vector<double> moved = read(inputs.uniform({1000, 2}, 0, 1000));
  for (std::size_t i = 0; i < moved.size(); i += 4) std::ranges::copy(tilted(points[i], points[i + 1]), &moved[i]);
  const ib::Array target = ib::from_host(moved.data(), source.shape(), ib::float64, {.dtype = source.dtype()});
  const auto run = [=] {
    const image::Perspective matrix = image::find_homography(source, target).matrix;
    return Arrays{ib::from_host(matrix.data(), {3, 3}, ib::float64, {.dtype = source.dtype()})};
  };
  const auto check = [](const Arrays& results) {
    expect_formula(results[0], [](Place i) { return tilt[i / 3][i % 3]; }, {.relative = 0.01});
  };
  return posed({"homography", {source, target}}, {run, check});
}

/// Its rows are cut into 8 planes.
ib::Array as_volume(const ib::Array& x) { return reshape(x, {8, -1, x.shape(1)}); }

Exact dilated_in_volume(const Photo& photo, Place row, Place column, Place /*channel*/) {
  const Place height = photo.rows() / 8;
  Exact most = 0;
  for (Place i = 0; i < 27; ++i) {
    most = std::max(most, photo.at(std::clamp<Place>(row / height + i / 9 - 1, 0, 7) * height +
                                       std::clamp<Place>(row % height + i / 3 % 3 - 1, 0, height - 1),
                                   column + i % 3 - 1));
  }
  return most;
}

}  // namespace

std::vector<Row> photo_rows() {
  using X = const ib::Array&;
  using P = const Photo&;
  return {
      on_photo(
          "GREY", 3, [](X x) { return image::rgb_to_gray(x); },
          [](P p, Place y, Place x, Place) {
            return 0.299 * p.at(y, x, 0) + 0.587 * p.at(y, x, 1) + 0.114 * p.at(y, x, 2);
          }),
      on_photo(
          "SWAP", 3, [](X x) { return ib::copy(flip(x, {-1})); },
          [](P p, Place y, Place x, Place c) { return p.at(y, x, 2 - c); }),
      on_photo(
          "HSV", 3, [](X x) { return image::rgb_to_hsv(x); }, hsv_at),
      with_reference(
          "MEAN", 3,
          [](X x) {
            return mean(x, {{0, 1}});
          },
          means_of, ulps(ib::float32, 32)),
      on_photo(
          "ROTATE", 3, [](X x) { return image::rotate(x, 30, {.channels_last = true}); }, rotated_at),
      resized("RESIZE_HALF", 1, 2, false),
      resized("RESIZE_TWO_THIRDS", 2, 3, false),
      resized("RESIZE_DOUBLE", 2, 1, false),
      on_photo(
          "SOBEL", 3, [](X x) { return image::sobel(x, 1, {.channels_last = true}); },
          [](P p, Place y, Place x, Place c) { return p.sobel(y, x, c, 1); }),
      on_photo(
          "DILATE", 3, [](X x) { return image::dilate(x, 3, {.channels_last = true}); },
          [](P p, Place y, Place x, Place c) {
            Exact most = 0;
            for (Place i = 0; i < 9; ++i) most = std::max(most, p.at(y + i / 3 - 1, x + i % 3 - 1, c));
            return most;
          }),
      with_reference(
          "LABEL", 1, [](X x) { return image::label(x > 128).labels; }, labels_of),
      with_reference(
          "CANNY", 1, [](X x) { return image::canny(x, 50, 150); }, edges_of),
      with_reference("EQUALIZE", 1, [](X x) { return image::equalize_histogram(x); }, equalised, {.absolute = 0.501}),
      with_reference(
          "MOMENTS", 1, [](X x) { return image::moments(x); }, moments_of, ulps(ib::float64, 512)),
      on_photo("HARRIS", 1, [](X x) { return image::harris_response(x, {.mode = image::Border::nearest}); }, harris_at,
               {.absolute = 1e-7}),
      on_photo("TEMPLATE", 1,
               [](X x) {
                 return image::match_template(x, x.at(ib::slice(0, template_side), ib::slice(0, template_side)),
                                              {image::TemplateMethod::ccorr_normed});
               },
               matched_at, {.absolute = 1e-5}),
      // A coordinate has float32's error, and a neighbour may differ by 255.
      on_photo(
          "PERSPECTIVE", 3, [](X x) { return image::perspective_transform(x, tilt, {.channels_last = true}); },
          [](P p, Place y, Place x, Place c) { return p.between(tilted(y, x)[0], tilted(y, x)[1], c, true); },
          {.absolute = 0.75}),
      resized("ANTIALIAS", 1, 4, true),
      on_photo(
          "DILATE_VOLUME", 1,
          [](X x) {
            return reshape(image::dilate(as_volume(x), 3, {.axes = {0, 1, 2}}), x.shape());
          },
          dilated_in_volume),
      Row{"Photo_HOMOGRAPHY", homography},
  };
}

}  // namespace tool::cases
