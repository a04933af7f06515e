#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

constexpr float corner_threshold = 20;

class HostImage {
 public:
  explicit HostImage(const ib::Array& x) : pixels_(x.to_vector<float>()), rows_(x.shape(0)), columns_(x.shape(1)) {}

  float at(std::int64_t row, std::int64_t column) const { return pixels_[row * columns_ + column]; }

  bool is_corner(std::int64_t row, std::int64_t column) const {
    constexpr std::array ring{0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
    if (row < 3 || column < 3 || row >= rows_ - 3 || column >= columns_ - 3) return false;
    for (int i = 0, brighter = 0, darker = 0; i < 24; ++i) {
      const float step = at(row + ring[i % 16], column + ring[(i + 4) % 16]) - at(row, column);
      brighter = step > corner_threshold ? brighter + 1 : 0;
      darker = step < -corner_threshold ? darker + 1 : 0;
      if (std::max(brighter, darker) == 9) return true;
    }
    return false;
  }

  /// The first moment of the disc of radius 15, with the columns as its real part.
  std::complex<double> moment(std::int64_t row, std::int64_t column) const {
    std::complex<double> total;
    for (int down = -15; down <= 15; ++down) {
      for (int right = -15; right <= 15; ++right) {
        if (down * down + right * right < 15.5 * 15.5)
          total += std::complex<double>(right, down) * double{at(row + down, column + right)};
      }
    }
    return total;
  }

 private:
  std::vector<float> pixels_;
  std::int64_t rows_;
  std::int64_t columns_;
};

}  // namespace

Benchmark fast(Inputs& inputs) {
  const ib::Array x = inputs.image();
  const auto check = [=](const Arrays& results) {
    const HostImage host(x);
    const std::vector<std::int64_t> points = results[0].to_vector<std::int64_t>();
    std::set<std::pair<std::int64_t, std::int64_t>> found;
    for (std::size_t i = 0; i < points.size(); i += 2) found.emplace(points[i], points[i + 1]);
    for (const std::int64_t row : sample(x.shape(0), 64)) {
      for (std::int64_t column = 0; column < x.shape(1); ++column)
        expect_near("the verdict on pixel", row * x.shape(1) + column, found.contains({row, column}),
                    host.is_corner(row, column), {});
    }
  };
  return posed({"fast", {x}, {{"threshold", corner_threshold}}, false},
               {[=] {
                  return Arrays{ib::image::fast(x, {corner_threshold, false}).points};
                },
                check, x.nbytes()});
}

Benchmark orb(Inputs& inputs) {
  const ib::Array x = inputs.image();
  const auto run = [=] {
    const ib::image::Features features = ib::image::orb(x);
    return Arrays{features.points, features.angles, features.levels, features.descriptors};
  };
  // The full-size level is checked on the host, and the descriptors against those of the image turned upside down.
  const auto check = [=](const Arrays& results) {
    const HostImage host(x);
    const std::vector<double> points = read(results[0]);
    const std::vector<double> angles = read(results[1]);
    const std::vector<double> levels = read(results[2]);
    for (std::int64_t i = 0; i < std::ssize(levels) && levels[i] == 0; ++i) {
      const std::int64_t row = std::llround(points[2 * i]);
      const std::int64_t column = std::llround(points[2 * i + 1]);
      expect_near("the verdict on feature", i, 1, host.is_corner(row, column), {});
      const std::complex<double> moment = host.moment(row, column);
      expect_near("the moment's error at feature", i, std::abs(std::polar(std::abs(moment), angles[i]) - moment), 0,
                  {.absolute = 2});
    }
    const ib::Array turned = ib::image::orb(ib::flip(x)).descriptors;
    if (2 * ib::image::match(results[3], turned, {.cross_check = false, .max_distance = 8}).distances.size() <
        std::ssize(levels))
      throw WrongResult("most descriptors change when the image is turned");
    if (ib::digest(results[3]) != ib::digest(ib::image::orb(x.to("cpu")).descriptors))
      throw WrongResult("the descriptors are not those that the CPU gives");
  };
  return posed({"orb", {x}, {}, false}, {run, check, x.nbytes()});
}

}  // namespace tool::cases
