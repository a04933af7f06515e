// Convolutions and filters of signals, and solves with kept factors.
#include <algorithm>
#include <cmath>
#include <numbers>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

namespace sg = ib::signal;

/// As many samples as M has, along so many axes.
ib::Shape signal_shape(const Inputs& inputs, int rank) {
  const std::int64_t side = inputs.matrix()[0];
  return rank == 1 ? ib::Shape{side * side} : rank == 2 ? inputs.matrix() : ib::Shape{64, side / 8, side / 8};
}

/// The samples of the centred window at `position` in row-major order, with zeros outside.
std::vector<double> window_at(const ib::Array& x, std::int64_t position, std::int64_t side) {
  Positions places{0};
  std::int64_t stride = x.size();
  for (const std::int64_t extent : x.shape()) {
    stride /= extent;
    Positions finer;
    for (const std::int64_t outer : places) {
      for (std::int64_t i = 0; i < side; ++i) {
        const std::int64_t along = position / stride % extent + i - side / 2;
        finer.push_back(outer < 0 || along < 0 || along >= extent ? -1 : outer + along * stride);
      }
    }
    places = finer;
  }
  Positions inside = places;
  std::ranges::replace(inside, -1, 0);
  std::vector<double> values = read(x, inside);
  for (std::size_t i = 0; i < places.size(); ++i) values[i] = places[i] < 0 ? 0 : values[i];
  return values;
}

Prepare signal_convolution(int rank, std::int64_t side) {
  return [=](Inputs& inputs) {
    const ib::Array x = inputs.uniform(signal_shape(inputs, rank));
    const ib::Array weights = inputs.uniform(ib::Shape(rank, side));
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], x.shape(), x.dtype());
      const std::vector<double> taps = read(weights);
      const Positions places = sample(x.size(), 64);
      const auto exact = [&](std::size_t i) {
        const std::vector<double> window = window_at(x, places[i], side);
        Exact total = 0;
        for (std::size_t j = 0; j < taps.size(); ++j) total += Exact{window[j]} * taps[taps.size() - 1 - j];
        return total;
      };
      expect_values(results[0], places, exact, ulps(x.dtype(), 64));
    };
    return posed({"signal_convolve", {x, weights}},
                 {.run = [=] { return Arrays{sg::convolve(x, weights, {ib::Overlap::same})}; },
                  .check = check,
                  .bytes = 2 * x.nbytes()});
  };
}

Prepare signal_median(int rank, std::int64_t side) {
  return [=](Inputs& inputs) {
    ib::Shape shape = signal_shape(inputs, rank);
    shape[0] /= 4;
    const ib::Array x = inputs.uniform(shape);
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], shape, x.dtype());
      const Positions places = sample(x.size(), 64);
      expect_values(results[0], places, [&](std::size_t i) {
        std::vector<double> window = window_at(x, places[i], side);
        std::sort(window.begin(), window.end());
        return window[window.size() / 2];
      });
    };
    return posed({"medfilt", {x}, {{"side", side}}},
                 {.run = [=] { return Arrays{sg::medfilt(x, {side})}; }, .check = check, .bytes = 2 * x.nbytes()});
  };
}

/// A Butterworth low-pass filter whose corner is at a tenth of the highest frequency.
std::vector<double> butterworth(int sections) {
  const double corner = 0.1 * std::numbers::pi;
  std::vector<double> rows;
  for (int i = 0; i < sections; ++i) {
    const double damping = std::sin(corner) * std::cos(std::numbers::pi * (2 * i + 1) / (4 * sections));
    const double gain = (1 - std::cos(corner)) / 2 / (1 + damping);
    rows.insert(rows.end(),
                {gain, 2 * gain, gain, 1, -2 * std::cos(corner) / (1 + damping), (1 - damping) / (1 + damping)});
  }
  return rows;
}

/// `lfilter` for one section, and `sosfilt` for more.
Prepare recursive_filter(int sections, bool is_one_line) {
  return [=](Inputs& inputs) {
    const std::int64_t size = signal_shape(inputs, 1)[0];
    const ib::Array x = inputs.uniform({is_one_line ? 1 : size / 512, is_one_line ? size : 512});
    const ib::Array sos = reshape(astype(ib::asarray(butterworth(sections)), x.dtype()), {sections, 6});
    const ib::Array b = copy(sos.at(0, ib::slice(0, 3)));
    const ib::Array a = copy(sos.at(0, ib::slice(3, 6)));
    ib::eval({sos, b, a});
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], x.shape(), x.dtype());
      const std::vector<double> rows = read(sos);
      // The filter forgets all that is so far back.
      const ib::Slice end = ib::slice(std::max<std::int64_t>(0, x.shape(1) - 4096), ib::none);
      std::vector<double> line = read(x.at(-1, end));
      std::vector<Exact> delays(2 * rows.size() / 6);
      for (double& value : line) {
        Exact y = value;
        for (std::size_t i = 0; i < rows.size() / 6; ++i) {
          const Exact given = std::exchange(y, rows[6 * i] * y + delays[2 * i]);
          delays[2 * i] = delays[2 * i + 1] + rows[6 * i + 1] * given - rows[6 * i + 4] * y;
          delays[2 * i + 1] = rows[6 * i + 2] * given - rows[6 * i + 5] * y;
        }
        value = static_cast<double>(y);
      }
      expect_formula(
          results[0].at(-1, ib::slice(-400, ib::none)), [&](std::int64_t i) { return line[line.size() - 400 + i]; },
          ulps(x.dtype(), 256));
    };
    return posed(sections == 1 ? Problem{"lfilter", {b, a, x}} : Problem{"sosfilt", {sos, x}},
                 {.run = [=] { return Arrays{sections == 1 ? sg::lfilter(b, a, x) : sg::sosfilt(sos, x)}; },
                  .check = check,
                  .bytes = 2 * x.nbytes()});
  };
}

/// The matrix is symmetric, and its heavy diagonal makes it positive definite.
Prepare factored_solve(bool by_cholesky) {
  return [=](Inputs& inputs) {
    const std::int64_t side = std::min<std::int64_t>(inputs.matrix()[0], 4096);
    const ib::Array drawn = inputs.uniform({side, side});
    const ib::Array a = drawn + transpose(drawn) + 2 * side * ib::eye(side, {.dtype = drawn.dtype()});
    const ib::Array b = inputs.uniform({side, 64}, 1, 2);
    const ib::linalg::LuFactors factors = ib::linalg::lu_factor(a);
    const ib::Array factor = by_cholesky ? ib::linalg::cho_factor(a, {true}).c : factors.lu;
    const Arrays given = by_cholesky ? Arrays{factor, b} : Arrays{factor, factors.piv, b};
    ib::eval(given);
    const auto run = [=] {
      return Arrays{by_cholesky ? ib::linalg::cho_solve({factor, true}, b) : ib::linalg::lu_solve(factors, b)};
    };
    return posed({by_cholesky ? "cho_solve" : "lu_solve", given},
                 {.run = run,
                  .check = [=](const Arrays& results) { expect_product(a, results[0], b); },
                  .operations = 2.0 * static_cast<double>(side * b.size())});
  };
}

}  // namespace

std::vector<Row> signal_rows() {
  return {{"Signal_{}_CONVOLVE_31", signal_convolution(1, 31)},
          {"Signal_{}_CONVOLVE_4095", signal_convolution(1, 4095)},
          {"Signal_{}_CONVOLVE_5x5", signal_convolution(2, 5)},
          {"Signal_{}_CONVOLVE_63x63", signal_convolution(2, 63)},
          {"Signal_{}_CONVOLVE_5x5x5", signal_convolution(3, 5)},
          {"Signal_{}_LFILTER_ONE_LINE", recursive_filter(1, true)},
          {"Signal_{}_LFILTER_LINES", recursive_filter(1, false)},
          {"Signal_{}_SOSFILT_ONE_LINE", recursive_filter(4, true)},
          {"Signal_{}_SOSFILT_LINES", recursive_filter(4, false)},
          {"Signal_{}_MEDFILT_9", signal_median(1, 9)},
          {"Signal_{}_MEDFILT_101", signal_median(1, 101)},
          {"Signal_{}_MEDFILT_3x3x3", signal_median(3, 3)}};
}

std::vector<Row> solve_rows() {
  return {{"Solve_{}_LU", factored_solve(false)}, {"Solve_{}_CHOLESKY", factored_solve(true)}};
}

}  // namespace tool::cases
