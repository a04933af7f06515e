#include <algorithm>
#include <cmath>
#include <numeric>

#include <isobit/elementwise.hpp>
#include <isobit/reduction.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::Array;
using Line = std::vector<double>;

/// Expects some rows of `result` to be `exact` of the same rows of `matrix`.
void expect_rows(const Array& result, const Array& matrix, const std::function<Line(Line)>& exact,
                 Tolerance tolerance) {
  expect_form(result, matrix.shape(), matrix.dtype());
  const std::int64_t columns = matrix.shape(1);
  const Positions chosen = sample(matrix.shape(0), 32);
  const std::vector<Line> given = read_lines(matrix, 1, chosen);
  const std::vector<Line> found = read_lines(result, 1, chosen);
  for (std::size_t row = 0; row < chosen.size(); ++row) {
    const Line wanted = exact(given[row]);
    for (std::int64_t column = 0; column < columns; ++column) {
      expect_near("element", chosen[row] * columns + column, found[row][column], wanted[column], tolerance);
    }
  }
}

double total(const Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }

double squared_distance(const Line& a, const Line& b) {
  const auto squared_gap = [](double x, double y) { return (x - y) * (x - y); };
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus{}, squared_gap);
}

}  // namespace

Benchmark k_means(Inputs& inputs) {
  static constexpr std::int64_t features = 16;
  static constexpr std::int64_t clusters = 32;
  const std::int64_t count = inputs.vector()[0] / features;
  const Array points = inputs.uniform({count, features});
  const Array centres = inputs.uniform({clusters, features});
  const auto run = [=] {
    const Array distances = ib::sum(ib::square(points.at(ib::slice(), ib::newaxis) - centres), {.axis = -1});
    return Arrays{ib::argmin(distances, {.axis = 1})};
  };
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], {count}, ib::int64);
    const Positions chosen = sample(count);
    const std::vector<Line> host_points = read_lines(points, 1, chosen);
    const std::vector<Line> host_centres = read_lines(centres, 1, sample(clusters));
    const Line labels = read(results[0], chosen);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      Line distances;
      for (const Line& centre : host_centres) distances.push_back(squared_distance(host_points[i], centre));
      // Of two centres that are equally near within rounding, either is right.
      const double found = labels[i] >= 0 && labels[i] < clusters ? distances[std::lround(labels[i])] : NAN;
      expect_near("the squared distance to the centre of point", chosen[i], found, std::ranges::min(distances),
                  ulps(points.dtype(), features));
    }
  };
  return posed({"k_means", {points, centres}},
               {.run = run,
                .check = check,
                .bytes = points.nbytes() + centres.nbytes() + count * sizeof(std::int64_t),
                .operations = 3.0 * static_cast<double>(count * clusters * features)});
}

Benchmark softmax(Inputs& inputs) {
  const Array x = inputs.uniform(inputs.matrix());
  const auto run = [=] {
    const Array weights = ib::exp(x - ib::max(x, {.axis = -1, .keepdims = true}));
    return Arrays{weights / ib::sum(weights, {.axis = -1, .keepdims = true})};
  };
  const auto exact = [](Line row) {
    for (double& value : row) value = std::exp(value);
    const double scale = 1 / total(row);
    for (double& value : row) value *= scale;
    return row;
  };
  const Tolerance tolerance{.relative = ulps(x.dtype(), 16).relative};
  return posed({"softmax", {x}},
               {run, [=](const Arrays& results) { expect_rows(results[0], x, exact, tolerance); }, 2 * x.nbytes()});
}

Benchmark layer_norm(Inputs& inputs) {
  static constexpr double epsilon = 1e-5;
  const Array x = inputs.uniform(inputs.matrix());
  const Array weight = inputs.uniform({x.shape(1)});
  const Array bias = inputs.uniform({x.shape(1)});
  const auto run = [=] {
    const Array mean = ib::mean(x, {.axis = -1, .keepdims = true});
    const Array variance = ib::var(x, {.axis = -1, .keepdims = true});
    return Arrays{(x - mean) / ib::sqrt(variance + epsilon) * weight + bias};
  };
  const auto check = [=](const Arrays& results) {
    const auto exact = [weights = read(weight), biases = read(bias)](Line row) {
      const auto count = static_cast<double>(row.size());
      const double mean = total(row) / count;
      const double deviation = std::sqrt(squared_distance(row, Line(row.size(), mean)) / count + epsilon);
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - mean) / deviation * weights[i] + biases[i];
      return row;
    };
    expect_rows(results[0], x, exact, {.absolute = ulps(x.dtype(), 32).relative});
  };
  return posed({"layer_norm", {x, weight, bias}, {{"epsilon", epsilon}}},
               {run, check, 2 * x.nbytes() + weight.nbytes() + bias.nbytes()});
}

}  // namespace tool::cases
