// RANSAC decides after each sample whether to draw another, and a sample is a system of eight equations, so it runs on
// the host. It uses only arithmetic that IEEE 754 defines, which gives the same bits on every machine.
#include <algorithm>
#include <cmath>
#include <random>

#include "core/float_mode.hpp"
#include "image/layout.hpp"

namespace isobit::image {
namespace {

using Point = std::array<double, 2>;
using Pairs = std::vector<std::size_t>;
/// The first eight elements of a matrix whose last is 1.
using Mapping = std::array<double, 8>;

/// Points that are moved and scaled to lie about 1 from the origin, which keeps the equations well conditioned. It goes
/// by medians, which an outlier cannot drag away.
struct Cloud {
  Cloud(const std::vector<double>& values, const Pairs& usable) : points(values.size() / 2) {
    std::vector<double> numbers(usable.size());
    const auto middle = [&] {
      const auto place = numbers.begin() + std::ssize(numbers) / 2;
      std::ranges::nth_element(numbers, place);
      return *place + 0.0;  // Of two zeros, either may come to lie there.
    };
    for (std::size_t axis = 0; axis < 2; ++axis) {
      std::ranges::transform(usable, numbers.begin(), [&](std::size_t i) { return values[2 * i + axis]; });
      centre[axis] = middle();
    }
    std::ranges::transform(usable, numbers.begin(), [&](std::size_t i) {
      return std::max(std::abs(values[2 * i] - centre[0]), std::abs(values[2 * i + 1] - centre[1]));
    });
    std::erase(numbers, 0.0);
    if (!numbers.empty()) size = middle();
    for (const std::size_t i : usable)
      points[i] = {(values[2 * i] - centre[0]) / size, (values[2 * i + 1] - centre[1]) / size};
  }

  /// Twice the signed area of a triangle.
  double area(std::size_t a, std::size_t b, std::size_t c) const {
    return (points[b][0] - points[a][0]) * (points[c][1] - points[a][1]) -
           (points[b][1] - points[a][1]) * (points[c][0] - points[a][0]);
  }

  std::vector<Point> points;
  Point centre = {};
  double size = 1;
};

double depth_of(const Mapping& map, const Point& point) { return map[6] * point[0] + map[7] * point[1] + 1; }

Point image_of(const Mapping& map, const Point& point) {
  return {(map[0] * point[0] + map[1] * point[1] + map[2]) / depth_of(map, point),
          (map[3] * point[0] + map[4] * point[1] + map[5]) / depth_of(map, point)};
}

struct Fitting {
  /// Whether no three of four points lie on a line, and the map folds none of their triangles over alone.
  bool is_sound(const Pairs& four) const {
    int flipped = 0;
    for (std::size_t i = 0; i < 4; ++i) {
      const double before = source.area(four[i], four[(i + 1) % 4], four[(i + 2) % 4]);
      const double after = target.area(four[i], four[(i + 1) % 4], four[(i + 2) % 4]);
      if (!(std::abs(before) > 1e-10 && std::abs(after) > 1e-10)) return false;
      flipped += before * after < 0 ? 1 : 0;
    }
    return flipped % 4 == 0;
  }

  /// The least squares of the linear equations; or from an earlier map, Gauss and Newton's step for the distances.
  Mapping fitted(const Pairs& pairs, const std::optional<Mapping>& earlier) const {
    std::array<std::array<double, 9>, 8> system{};
    for (const std::size_t pair : pairs) {
      const auto [row, column] = source.points[pair];
      const Point wanted = target.points[pair];
      const Point reached = earlier ? image_of(*earlier, {row, column}) : wanted;
      const double depth = earlier ? depth_of(*earlier, {row, column}) : 1;
      for (std::size_t axis = 0; axis < 2; ++axis) {
        std::array<double, 9> equation{};
        std::ranges::copy(std::array{row, column, 1.0}, &equation[3 * axis]);
        equation[6] = -reached[axis] * row;
        equation[7] = -reached[axis] * column;
        equation[8] = reached[axis] + (wanted[axis] - reached[axis]) * depth;
        for (std::size_t i = 0; i < 72; ++i)
          system[i / 9][i % 9] += equation[i / 9] * equation[i % 9] / (depth * depth);
      }
    }
    // The normal equations are positive definite, so they need no pivoting.
    for (std::size_t pivot = 0; pivot < 8; ++pivot) {
      for (std::size_t row = 0; row < 8; ++row) {
        const double factor = row == pivot ? 0 : system[row][pivot] / system[pivot][pivot];
        for (std::size_t i = pivot; i < 9; ++i) system[row][i] -= factor * system[pivot][i];
      }
    }
    Mapping map;
    for (std::size_t i = 0; i < 8; ++i) map[i] = system[i][8] / system[i][i];
    return map;
  }

  Pairs inliers_of(const Mapping& map) const {
    const double reach = threshold / target.size;
    Pairs inliers;
    for (const std::size_t pair : usable) {
      const Point reached = image_of(map, source.points[pair]);
      const double down = reached[0] - target.points[pair][0];
      const double right = reached[1] - target.points[pair][1];
      if (down * down + right * right <= reach * reach) inliers.push_back(pair);
    }
    return inliers;
  }

  /// The matrix between the points as they were given.
  Perspective matrix_of(const Mapping& map) const {
    Perspective matrix{{{map[0], map[1], map[2]}, {map[3], map[4], map[5]}, {map[6], map[7], 1}}};
    for (auto& row : matrix)
      row = {row[0] / source.size, row[1] / source.size,
             row[2] - (row[0] * source.centre[0] + row[1] * source.centre[1]) / source.size};
    for (std::size_t i = 0; i < 6; ++i)
      matrix[i / 3][i % 3] = matrix[i / 3][i % 3] * target.size + target.centre[i / 3] * matrix[2][i % 3];
    const double last = matrix[2][2] == 0 ? 1 : matrix[2][2];
    for (std::size_t i = 0; i < 9; ++i) matrix[i / 3][i % 3] /= last;
    return matrix;
  }

  Pairs usable;  ///< Those that are finite.
  Cloud source;
  Cloud target;
  double threshold;
};

/// The map of the sample that has the most inliers, if any has four.
std::optional<Mapping> best_sample(const Fitting& fitting, const HomographyOptions& options) {
  std::mt19937_64 generator(options.seed);
  Pairs order = fitting.usable;
  std::optional<Mapping> best;
  std::size_t most = 3;
  double misses_once = 1;  // The chance that a sample has an outlier,
  double misses_all = 1;   // and that all so far had.
  for (std::int64_t turn = 0; turn < options.iterations && misses_all > 1 - options.confidence; ++turn) {
    for (std::size_t i = 0; i < 4; ++i) std::swap(order[i], order[i + generator() % (order.size() - i)]);
    misses_all *= misses_once;
    const Pairs four(order.begin(), order.begin() + 4);
    if (!fitting.is_sound(four)) continue;
    const Mapping map = fitting.fitted(four, {});
    const std::size_t count = fitting.inliers_of(map).size();
    if (count <= most) continue;
    std::tie(best, most) = std::pair(map, count);
    const double share = static_cast<double>(count) / static_cast<double>(order.size());
    misses_once = 1 - share * share * share * share;
    misses_all = 1;
    for (std::int64_t i = 0; i <= turn; ++i) misses_all *= misses_once;
  }
  return best;
}

}  // namespace

Homography find_homography(const Array& source, const Array& target, const HomographyOptions& options) {
  constexpr std::string_view function = "find_homography";
  check_real(function, source.dtype());
  check_real(function, target.dtype());
  if (source.ndim() != 2 || source.shape(1) != 2 || source.shape() != target.shape())
    fail<ValueError>("{}: it takes two matrices with a (row, column) for each pair, not {} and {}", function,
                     describe(source.shape()), describe(target.shape()));
  if (!(options.threshold > 0 && options.iterations > 0 && options.confidence > 0 && options.confidence <= 1))
    fail<ValueError>(
        "{}: the threshold is {}, iterations {} and confidence {}; all must be positive, and the last at most 1",
        function, options.threshold, options.iterations, options.confidence);
  const DefaultFloatMode mode;
  const std::vector<double> from = source.to_vector<double>();
  const std::vector<double> to = target.to_vector<double>();
  Pairs usable;
  for (std::size_t i = 0; i < from.size(); i += 2) {
    if (std::isfinite(from[i] + from[i + 1] + to[i] + to[i + 1])) usable.push_back(i / 2);
  }
  if (usable.size() < 4) fail<ValueError>("{}: it needs 4 pairs of finite points, and has {}", function, usable.size());
  const Fitting fitting{usable, {from, usable}, {to, usable}, options.threshold};
  const std::optional<Mapping> sampled = best_sample(fitting, options);
  if (!sampled)
    fail<ValueError>("{}: no sample of the {} pairs gives a map; they may lie on a line", function, usable.size());

  Mapping map = *sampled;
  Pairs inliers = fitting.inliers_of(map);
  for (int step = 0; step < 10; ++step) {
    const Mapping refined = fitting.fitted(inliers, map);
    Pairs kept = fitting.inliers_of(refined);
    if (kept.size() < 4) break;
    map = refined;
    inliers = std::move(kept);
  }
  std::vector<bool> mask(from.size() / 2);
  for (const std::size_t pair : inliers) mask[pair] = true;
  return {fitting.matrix_of(map), asarray(mask, {.device = source.device()})};
}

}  // namespace isobit::image
