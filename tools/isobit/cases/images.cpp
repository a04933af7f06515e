// Filters and geometry. Each reference computes a result from the few pixels that it depends on.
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

using Pixels = std::vector<Exact>;
using Places = std::vector<std::array<std::int64_t, 2>>;

struct Reference {
  std::function<Places(std::int64_t row, std::int64_t column)> places;  ///< Those outside the image give NaN.
  std::function<Exact(const Pixels&, std::int64_t row, std::int64_t column)> value;
  Tolerance tolerance = {};
};

Benchmark image_work(const ib::Array& x, const ib::Shape& shape, const std::function<ib::Array()>& run,
                     const Reference& reference) {
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], shape, x.dtype());
    const Positions positions = sample(results[0].size(), 1024);
    Positions sources;
    std::vector<bool> inside;
    for (const std::int64_t position : positions) {
      for (const auto [row, column] : reference.places(position / shape[1], position % shape[1])) {
        inside.push_back(row >= 0 && row < x.shape(0) && column >= 0 && column < x.shape(1));
        sources.push_back(inside.back() ? row * x.shape(1) + column : 0);
      }
    }
    const std::vector<double> values = read(x, sources);
    const std::size_t each = sources.size() / positions.size();
    const auto exact = [&](std::size_t i) {
      Pixels pixels;
      for (std::size_t at = i * each; at < (i + 1) * each; ++at) pixels.push_back(inside[at] ? values[at] : NAN);
      const Exact value = reference.value(pixels, positions[i] / shape[1], positions[i] % shape[1]);
      return is_whole(x.dtype()) ? std::min<Exact>(value, ib::iinfo(x.dtype()).max) : value;
    };
    expect_values(results[0], positions, exact, reference.tolerance);
  };
  return {[=] { return Arrays{run()}; }, check, x.nbytes() + shape[0] * shape[1] * ib::itemsize(x.dtype())};
}

/// A square window, with `inward(position, extent)` for each coordinate.
auto window_of(const ib::Array& x, int side, std::int64_t (*inward)(std::int64_t, std::int64_t) = nullptr) {
  return [=](std::int64_t row, std::int64_t column) {
    Places places;
    for (int i = 0; i < side * side; ++i) {
      const std::int64_t down = row + i / side - side / 2;
      const std::int64_t right = column + i % side - side / 2;
      places.push_back(
          {inward != nullptr ? inward(down, x.shape(0)) : down, inward != nullptr ? inward(right, x.shape(1)) : right});
    }
    return places;
  };
}

std::int64_t clamped(std::int64_t position, std::int64_t extent) {
  return std::clamp<std::int64_t>(position, 0, extent - 1);
}
std::int64_t mirrored(std::int64_t position, std::int64_t extent) {
  return extent - 1 - std::abs(extent - 1 - std::abs(position));
}
Exact or_zero(Exact pixel) { return std::isnan(pixel) ? 0 : pixel; }

/// That of `count` roundings in the type that pixels are mixed in, and of one to the image's.
Tolerance mixing(const ib::Array& x, double count) {
  return is_whole(x.dtype()) ? Tolerance{.absolute = 0.501} : ulps(x.dtype(), count);
}

ib::Array input(Inputs& inputs, Subject subject) {
  return subject == Subject::image ? inputs.image() : inputs.uniform(inputs.matrix());
}

}  // namespace

Prepare convolve(Subject subject, int side) {
  return [=](Inputs& inputs) {
    const ib::Array x = input(inputs, subject);
    const ib::Array weights =
        ib::Generator(Inputs::seed)
            .uniform({side, side}, {.dtype = x.dtype() == ib::float64 ? ib::float64 : ib::float32});
    const auto value = [taps = read(weights)](const Pixels& pixels, auto...) {
      Exact total = 0;
      for (std::size_t i = 0; i < taps.size(); ++i) total += or_zero(pixels[i]) * taps[taps.size() - 1 - i];
      return total;
    };
    Benchmark work = image_work(x, x.shape(), [=] { return image::convolve(x, weights, {image::Border::constant}); },
                                {window_of(x, side), value, mixing(x, side * side)});
    work.problem = {"convolve", {x, weights}};
    work.operations = 2.0 * side * side * static_cast<double>(x.size());
    return work;
  };
}

Prepare erode(Subject subject, int side) {
  return [=](Inputs& inputs) {
    const ib::Array x = input(inputs, subject);
    const auto value = [](const Pixels& pixels, auto...) {
      return std::accumulate(pixels.begin(), pixels.end(), Exact{NAN}, fminl);
    };
    return posed({"erode", {x}, {{"side", side}}},
                 image_work(x, x.shape(), [=] { return image::erode(x, side); }, {window_of(x, side), value}));
  };
}

Prepare median(bool mirrors) {
  return [=](Inputs& inputs) {
    const ib::Array x = inputs.uniform(inputs.matrix());
    const auto value = [](Pixels pixels, auto...) {
      std::transform(pixels.begin(), pixels.end(), pixels.begin(), or_zero);
      std::sort(pixels.begin(), pixels.end());
      return (pixels[7] + pixels[8]) / 2;
    };
    const auto run = [=] {
      return image::median_filter(x, 4, {mirrors ? image::Border::mirror : image::Border::constant});
    };
    return posed({"median", {x}, {{"mirrors", mirrors}}},
                 image_work(x, x.shape(), run, {window_of(x, 4, mirrors ? mirrored : nullptr), value, mixing(x, 0.5)}));
  };
}

Prepare bilateral(Subject subject, int side) {
  return [=](Inputs& inputs) {
    constexpr double space = 2.5;
    constexpr double range = 50;
    const ib::Array x = input(inputs, subject);
    const auto value = [=](const Pixels& pixels, auto...) {
      Exact total = 0;
      Exact weights = 0;
      for (int i = 0; i < side * side; ++i) {
        const int down = i / side - side / 2;
        const int right = i % side - side / 2;
        const Exact weight = std::exp(-(down * down + right * right) / Exact{2 * space * space} -
                                      std::pow((pixels[i] - pixels[pixels.size() / 2]) / range, 2) / 2);
        total += weight * pixels[i];
        weights += weight;
      }
      return total / weights;
    };
    const Tolerance tolerance{.absolute = ulps(x.dtype(), 16).relative * (subject == Subject::image ? 255 : 1)};
    const auto run = [=] { return image::bilateral_filter(x, side, space, range, {image::Border::nearest}); };
    return posed({"bilateral", {x}, {{"side", side}, {"space", space}, {"spread", range}}},
                 image_work(x, x.shape(), run, {window_of(x, side, clamped), value, tolerance}));
  };
}

Prepare resize(Subject subject, double factor, bool bilinear) {
  return [=](Inputs& inputs) {
    const ib::Array x = input(inputs, subject);
    const auto scaled = [&](int axis) {
      return std::max<std::int64_t>(1, std::llround(static_cast<double>(x.shape(axis)) * factor));
    };
    const ib::Shape shape{scaled(0), scaled(1)};
    const auto source = [=](std::int64_t position, int axis) {
      return (position + 0.5L) * x.shape(axis) / shape[axis] - (bilinear ? 0.5L : 0);
    };
    const auto places = [=](std::int64_t row, std::int64_t column) {
      Places all;
      for (int i = 0; i < (bilinear ? 4 : 1); ++i)
        all.push_back({clamped(std::llround(std::floor(source(row, 0))) + i / 2, x.shape(0)),
                       clamped(std::llround(std::floor(source(column, 1))) + i % 2, x.shape(1))});
      return all;
    };
    const auto value = [=](const Pixels& pixels, std::int64_t row, std::int64_t column) {
      if (!bilinear) return pixels[0];
      const Exact right = source(column, 1) - std::floor(source(column, 1));
      return std::lerp(std::lerp(pixels[0], pixels[1], right), std::lerp(pixels[2], pixels[3], right),
                       source(row, 0) - std::floor(source(row, 0)));
    };
    const auto run = [=] {
      return image::resize(x, {shape[0], shape[1]},
                           {bilinear ? image::Interpolation::bilinear : image::Interpolation::nearest});
    };
    return posed({"resize", {x}, {{"rows", shape[0]}, {"columns", shape[1]}, {"bilinear", bilinear}}},
                 image_work(x, shape, run, {places, value, bilinear ? mixing(x, 8) : Tolerance()}));
  };
}

Benchmark rotate(Inputs& inputs) {
  const ib::Array x = inputs.uniform(inputs.matrix());
  const Exact middle = (x.shape(0) - 1) / 2.0L;
  const auto run = [=] { return image::rotate(x, 45, {image::Interpolation::nearest}); };
  Benchmark work{[=] { return Arrays{run()}; }, {}, 2 * x.nbytes()};
  work.problem = {"rotate", {x}};
  // A coordinate halfway between two pixels may round either way, so both ways are read.
  work.check = [=](const Arrays& results) {
    expect_form(results[0], x.shape(), x.dtype());
    const Positions positions = sample(x.size());
    Positions sources;
    for (const std::int64_t position : positions) {
      const std::int64_t row = position / x.shape(1);
      const Exact down = (row - middle) / std::numbers::sqrt2;
      const Exact right = (position % x.shape(1) - middle) / std::numbers::sqrt2;
      for (int way = 0; way < 4; ++way) {
        const std::int64_t y = std::llround(middle + down + right + (way / 2 == 0 ? -1e-3 : 1e-3));
        const std::int64_t z = std::llround(middle + right - down + (way % 2 == 0 ? -1e-3 : 1e-3));
        sources.push_back(y == clamped(y, x.shape(0)) && z == clamped(z, x.shape(1)) ? y * x.shape(1) + z : -1);
      }
    }
    Positions inside = sources;
    std::replace(inside.begin(), inside.end(), -1, 0);
    const std::vector<double> pixels = read(x, inside);
    const std::vector<double> found = read(results[0], positions);
    for (std::size_t i = 0; i < found.size(); ++i) {
      double expected = NAN;
      for (std::size_t at = 4 * i; at < 4 * i + 4 && expected != found[i]; ++at)
        expected = sources[at] < 0 ? 0 : pixels[at];
      expect_near("element", positions[i], found[i], expected, {});
    }
  };
  return work;
}

}  // namespace tool::cases
