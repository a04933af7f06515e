// Products, factorisations and Fourier transforms.

#include <algorithm>
#include <cmath>
#include <complex>
#include <isobit/isobit.hpp>
#include <numbers>
#include <numeric>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

Exact exact_dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), Exact{0}, std::plus{}, std::multiplies<Exact>{});
}

void expect_lower_triangle(const ib::Array& x) {
  if (ib::any(ib::triu(x, {1}) != 0).item<bool>()) throw WrongResult("a factor is not triangular");
}

double cube(const ib::Array& matrix) { return std::pow(static_cast<double>(matrix.shape(0)), 3); }

/// A vector is summed as a matrix too, so that one row of roots serves all its rows.
Benchmark spectrum(const ib::Array& x) {
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], x.shape(), x.dtype() == ib::float32 ? ib::complex64 : ib::complex128);
    const std::int64_t width = x.ndim() == 2 ? x.shape(1) : 512;
    const std::int64_t height = x.size() / width;
    const auto root = [](std::int64_t k, std::int64_t n) {
      return std::polar<Exact>(1, -2 * std::numbers::pi_v<Exact> * static_cast<Exact>(k % n) / static_cast<Exact>(n));
    };
    const std::vector<double> signal = read(x);
    const Positions chosen = sample(x.size(), 8);
    const std::array parts{read(ib::real(results[0]), chosen), read(ib::imag(results[0]), chosen)};
    Tolerance tolerance = ulps(x.dtype(), 16);
    tolerance.absolute = tolerance.relative * std::sqrt(static_cast<double>(x.size()));
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const std::int64_t k = chosen[i];
      std::vector<std::complex<Exact>> roots(width);
      for (std::int64_t column = 0; column < width; ++column) roots[column] = root(k * column, x.shape(-1));
      // The signal's middle adds to one term alone. Left in, it would swamp the others' last digits even in this type.
      std::complex<Exact> total = k == 0 ? 0.5L * x.size() : 0;
      for (std::int64_t row = 0; row < height; ++row) {
        std::complex<Exact> sum;
        for (std::int64_t column = 0; column < width; ++column)
          sum += roots[column] * (signal[row * width + column] - 0.5L);
        total += sum * root((x.ndim() == 2 ? k / width : k) * row, height);
      }
      expect_near("the real part at", k, parts[0][i], total.real(), tolerance);
      expect_near("the imaginary part at", k, parts[1][i], total.imag(), tolerance);
    }
  };
  return posed({"fft", {x}}, {[=] { return Arrays{ib::fft::fftn(x)}; }, check, 3 * x.nbytes()});
}

}  // namespace

// A sum may err as a random walk does.
void expect_product(const ib::Array& left, const ib::Array& right, const ib::Array& product, double rounding) {
  const std::array chosen{sample(left.shape(0), 32), sample(right.shape(1), 32)};
  const auto rows = read_lines(left, 1, chosen[0]);
  const auto columns = read_lines(right, 0, chosen[1]);
  const auto given = read_lines(product, 1, chosen[0]);
  const double walk = ulps(left.dtype(), std::sqrt(static_cast<double>(left.shape(1)))).relative;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      double magnitude = 0;
      for (std::size_t k = 0; k < rows[i].size(); ++k) magnitude += std::abs(rows[i][k] * columns[j][k]);
      expect_near("the product's element", chosen[0][i] * right.shape(1) + chosen[1][j], given[i][chosen[1][j]],
                  exact_dot(rows[i], columns[j]), {.relative = rounding, .absolute = walk * magnitude});
    }
  }
}

Benchmark fft_vector(Inputs& inputs) { return spectrum(inputs.uniform(inputs.vector())); }
Benchmark fft_matrix(Inputs& inputs) { return spectrum(inputs.uniform(inputs.matrix())); }

Benchmark multiply(Inputs& inputs) {
  const ib::Array a = inputs.uniform(inputs.matrix());
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], a.shape(), a.dtype());
    expect_product(a, a, results[0]);
  };
  return posed({"matmul", {a}},
               {.run = [=] { return Arrays{ib::matmul(a, a)}; }, .check = check, .operations = 2 * cube(a)});
}

Benchmark cholesky(Inputs& inputs) {
  const ib::Array r = inputs.uniform(inputs.matrix());
  const ib::Array a = ib::matmul(ib::transpose(r), r) + 10 * r.shape(0) * ib::eye(r.shape(0), {.dtype = r.dtype()});
  ib::synchronize(a);
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], a.shape(), a.dtype());
    expect_lower_triangle(results[0]);
    expect_product(results[0], ib::transpose(results[0]), a);
  };
  return posed({"cholesky", {a}},
               {.run = [=] { return Arrays{ib::linalg::cholesky(a)}; }, .check = check, .operations = cube(a) / 3});
}

Benchmark lu(Inputs& inputs) {
  const ib::Array a = inputs.uniform(inputs.matrix());
  const auto run = [=] {
    const ib::linalg::LuResult factors = ib::linalg::lu(a);
    return Arrays{factors.L, factors.U, factors.permutation};
  };
  const auto check = [=](const Arrays& results) {
    std::vector<double> order = read(results[2]);
    std::ranges::sort(order);
    for (std::int64_t i = 0; i < a.shape(0); ++i) expect_near("the sorted permutation at", i, order.at(i), i, {});
    expect_lower_triangle(results[0]);
    expect_lower_triangle(ib::transpose(results[1]));
    if (ib::max(ib::abs(results[0])).item<double>() > 1) throw WrongResult("a pivot was not its column's greatest");
    expect_product(ib::take(results[0], results[2], {0}), results[1], a);
  };
  return posed({"lu", {a}, {}, false}, {.run = run, .check = check, .operations = 2 * cube(a) / 3});
}

Benchmark conjugate_gradient(Inputs& inputs) {
  static constexpr int steps = 32;
  const ib::Array noise = inputs.uniform(inputs.matrix(), -0.25, 0.25);
  const std::int64_t side = noise.shape(0);
  // The noise has eigenvalues within 0.41 times the root of the side, so the condition number is about 20.
  const ib::Array a = noise + ib::transpose(noise) + 0.45 * std::sqrt(static_cast<double>(side)) * ib::eye(side);
  const ib::Array b = inputs.uniform({side});
  ib::synchronize(a);
  const auto run = [=] {
    ib::Array x = ib::zeros_like(b);
    ib::Array residual = b;
    ib::Array direction = b;
    ib::Array energy = ib::vecdot(b, b);
    for (int step = 0; step < steps; ++step) {
      const ib::Array image = ib::matmul(a, direction);
      const ib::Array length = energy / ib::vecdot(direction, image);
      x += length * direction;
      residual -= length * image;
      const ib::Array before = std::exchange(energy, ib::vecdot(residual, residual));
      direction = residual + energy / before * direction;
    }
    return Arrays{x};
  };
  const auto check = [=](const Arrays& results) {
    const Positions chosen = sample(side, 64);
    const auto rows = read_lines(a, 1, chosen);
    const std::vector<double> x = read(results[0]);
    expect_values(b, chosen, [&](std::size_t i) { return exact_dot(rows[i], x); }, {.absolute = 1e-4});
  };
  return posed({"conjugate_gradient", {a, b}, {{"steps", steps}}},
               {.run = run, .check = check, .bytes = steps * a.nbytes(), .steps = steps});
}

Benchmark attention(Inputs& inputs) {
  static constexpr std::int64_t heads = 8;
  static constexpr std::int64_t width = 64;
  const std::int64_t length = inputs.matrix()[0] / 2;
  const ib::Shape shape{heads, length, width};
  const std::array given{inputs.uniform(shape, -2, 2), inputs.uniform(shape, -2, 2), inputs.uniform(shape)};
  const auto run = [=] {
    const ib::Array scores = ib::matmul(given[0] / 8, ib::matrix_transpose(given[1]));
    const ib::Array weights = ib::exp(scores - ib::max(scores, {.axis = -1, .keepdims = true}));
    return Arrays{ib::matmul(weights, given[2]) / ib::sum(weights, {.axis = -1, .keepdims = true})};
  };
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], shape, ib::float32);
    const std::array all{read(given[0]), read(given[1]), read(given[2])};
    const Positions chosen = sample(results[0].size(), 64);
    const auto exact = [&](std::size_t i) {
      const double* query = &all[0][chosen[i] / width * width];
      const std::int64_t head = chosen[i] / (length * width) * (length * width);
      Exact total = 0;
      Exact weights = 0;
      for (std::int64_t key = head; key < head + length * width; key += width) {
        const double weight = std::exp(std::inner_product(query, query + width, &all[1][key], 0.0) / 8);
        total += weight * all[2][key + chosen[i] % width];
        weights += weight;
      }
      return total / weights;
    };
    expect_values(results[0], chosen, exact, ulps(ib::float32, 16 + std::sqrt(static_cast<double>(length))));
  };
  return posed({"attention", {given.begin(), given.end()}},
               {.run = run, .check = check, .operations = 4.0 * static_cast<double>(heads * length * length * width)});
}

}  // namespace tool::cases
