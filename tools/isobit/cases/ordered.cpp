// What vendors' libraries compute in an order of their own, and isobit in one order everywhere.
#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

/// An extent as `--size quick` has it.
std::int64_t scaled(const Inputs& inputs, std::int64_t extent) {
  return inputs.matrix()[0] == quick_sizes.side && extent >= 256 ? extent / 16 : extent;
}

/// The side of the largest matrices.
std::int64_t largest_side(const Inputs& inputs) { return std::min<std::int64_t>(inputs.matrix()[0], 4096); }

ib::Array wide(const ib::Array& x) { return astype(x, x.dtype() == ib::bfloat16 ? ib::float32 : x.dtype()); }

/// A `.npy` file has no bfloat16, so a peer is told to cast.
Problem problem_of(std::string operation, const Arrays& given, std::map<std::string, double> settings = {}) {
  settings["bits"] = static_cast<double>(8 * itemsize(given[0].dtype()));
  Problem problem{std::move(operation), {}, std::move(settings)};
  for (const ib::Array& x : given) problem.inputs.push_back(wide(x));
  return problem;
}

/// What rounding to `dtype` adds to an error in float32.
double last_rounding(ib::DType dtype) { return dtype == ib::bfloat16 ? 0x1p-8 : 0; }

/// A `rows` of 0 stands for a square of the largest side.
Prepare product(std::array<std::int64_t, 3> sizes, bool is_transposed) {
  return [=](Inputs& inputs) {
    const auto extent = [&](int i) { return sizes[0] == 0 ? largest_side(inputs) : scaled(inputs, sizes[i]); };
    const ib::Array x = inputs.uniform({extent(0), extent(2)}, -1, 1);
    const ib::Array stored =
        inputs.uniform(is_transposed ? ib::Shape{extent(1), extent(2)} : ib::Shape{extent(2), extent(1)}, -1, 1);
    const auto weights = [=] { return is_transposed ? transpose(stored) : stored; };
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], {x.shape(0), weights().shape(1)}, x.dtype());
      expect_product(wide(x), wide(weights()), wide(results[0]), last_rounding(x.dtype()));
    };
    return posed(problem_of("product", {x, stored}, {{"transposed", is_transposed}}),
                 {.run = [=] { return Arrays{matmul(x, weights())}; },
                  .check = check,
                  .operations = 2.0 * static_cast<double>(x.size() * extent(1))});
  };
}

/// The queries are the last of the tokens.
Prepare causal_attention(std::int64_t batch, std::int64_t heads, std::int64_t queries, std::int64_t tokens,
                         std::int64_t width) {
  return [=](Inputs& inputs) {
    const std::int64_t shrinking = std::max<std::int64_t>(tokens / inputs.matrix()[0], 1);
    const std::int64_t length = tokens / shrinking;
    const ib::Shape shape{inputs.matrix()[0] == large_sizes.side ? batch : 1, heads, queries == 1 ? 1 : length, width};
    const ib::Shape cache{shape[0], heads, length, width};
    const Arrays given{inputs.uniform(shape, -2, 2), inputs.uniform(cache, -2, 2), inputs.uniform(cache)};
    const auto run = [=] {
      return Arrays{ib::nn::scaled_dot_product_attention(given[0], given[1], given[2],
                                                         {.is_causal = true, .causal_offset = length - shape[2]})};
    };
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], shape, given[0].dtype());
      for (const std::int64_t row : sample(shape[0] * heads * shape[2], 16)) {
        const auto of_head = [&](const ib::Array& x) {
          return reshape(wide(x), {-1, x.shape(2), width}).at(row / shape[2]);
        };
        const std::vector<double> query = read(of_head(given[0]).at(row % shape[2]));
        const std::array seen{read(of_head(given[1])), read(of_head(given[2]))};
        std::vector<Exact> sums(width);
        Exact total = 0;
        for (std::int64_t key = 0; key <= row % shape[2] + length - shape[2]; ++key) {
          const double weight = std::exp(std::inner_product(query.begin(), query.end(), &seen[0][key * width], 0.0) /
                                         std::sqrt(static_cast<double>(width)));
          for (std::int64_t i = 0; i < width; ++i) sums[i] += weight * seen[1][key * width + i];
          total += weight;
        }
        Tolerance tolerance = ulps(ib::float32, 32);
        tolerance.relative += 2 * last_rounding(given[0].dtype());
        expect_formula(
            of_head(results[0]).at(row % shape[2]), [&](std::int64_t i) { return sums[i] / total; }, tolerance);
      }
    };
    const double pairs = static_cast<double>(length) * (queries == 1 ? 1 : 0.5 * static_cast<double>(length));
    return posed(problem_of("causal_attention", given),
                 {.run = run, .check = check, .operations = 4 * pairs * static_cast<double>(shape[0] * heads * width)});
  };
}

/// V in rows of `length`, or in squares of that side.
Prepare transforms(std::int64_t length, int axes, bool is_real) {
  return [=](Inputs& inputs) {
    const std::int64_t elements = std::min<std::int64_t>(inputs.vector()[0], 1 << 24);
    const std::int64_t side = axes == 2 ? scaled(inputs, length) : std::min(length, elements / 2);
    const ib::Shape shape =
        axes == 2 ? ib::Shape{elements / side / side, side, side} : ib::Shape{elements / side, side};
    const ib::Array x =
        is_real ? inputs.uniform(shape, -1, 1) : complex(inputs.uniform(shape, -1, 1), inputs.uniform(shape, -1, 1));
    synchronize(x);
    const auto run = [=] {
      return Arrays{is_real ? ib::fft::rfft(x) : axes == 1 ? ib::fft::fft(x) : ib::fft::fftn(x, {.axes = {1, 2}})};
    };
    const auto check = [=](const Arrays& results) {
      const ib::Array signal = astype(x.at(-1), results[0].dtype());
      const std::array parts{read(real(signal)), read(imag(signal))};
      const std::array found{read(real(results[0].at(-1))), read(imag(results[0].at(-1)))};
      std::vector<std::complex<Exact>> roots(side);
      for (std::int64_t i = 0; i < side; ++i)
        roots[i] =
            std::polar<Exact>(1, -2 * std::numbers::pi_v<Exact> * static_cast<Exact>(i) / static_cast<Exact>(side));
      const Tolerance tolerance{.absolute = ulps(real(signal).dtype(), 16).relative *
                                            std::sqrt(static_cast<double>(signal.size()))};
      for (const std::int64_t k : sample(std::ssize(found[0]), 8)) {
        std::complex<Exact> total;
        for (std::int64_t i = 0; i < signal.size(); ++i)
          total += roots[(i / side * (k / side) + i % side * (k % side)) % side] *
                   std::complex<Exact>(parts[0][i], parts[1][i]);
        expect_near("the real part at", k, found[0][k], total.real(), tolerance);
        expect_near("the imaginary part at", k, found[1][k], total.imag(), tolerance);
      }
    };
    return posed({"transforms", {x}, {{"axes", axes}}}, {run, check, 2 * x.nbytes()});
  };
}

Benchmark qr(Inputs& inputs) {
  const ib::Array a = inputs.uniform(inputs.matrix());
  const auto run = [=] {
    const ib::linalg::QrResult factors = ib::linalg::qr(a);
    return Arrays{factors.Q, factors.R};
  };
  const auto check = [=](const Arrays& results) {
    if (any(tril(results[1], {-1}) != 0).item<bool>()) throw WrongResult("R is not triangular");
    // Reflections mix a whole column, so its norm bounds the errors, in LAPACK too, and an element's own terms do not.
    const double bound = ulps(a.dtype(), std::sqrt(static_cast<double>(a.shape(0)))).relative;
    const ib::Array errors = ib::linalg::vector_norm(matmul(results[0], results[1]) - a, {.axis = 0});
    if (!all(errors <= bound * ib::linalg::vector_norm(a, {.axis = 0})).item<bool>())
      throw WrongResult("Q times R is not the matrix");
    expect_product(transpose(results[0]), results[0], ib::eye(a.shape(0), {.dtype = a.dtype()}));
  };
  return posed({"qr", {a}},
               {.run = run, .check = check, .operations = 8 * std::pow(static_cast<double>(a.shape(0)), 3) / 3});
}

/// `prepare`, with an M of the largest side.
Prepare of_largest_side(const Prepare& prepare) {
  return [=](Inputs& inputs) {
    Sizes sizes = classic_sizes;
    sizes.side = largest_side(inputs);
    Inputs smaller(sizes, inputs.dtype());
    return prepare(smaller);
  };
}

}  // namespace

std::vector<Row> product_rows() {
  constexpr auto shapes = std::to_array<std::array<std::int64_t, 3>>({{0, 0, 0},
                                                                      {1024, 1024, 1024},
                                                                      {512, 3072, 768},
                                                                      {32, 4096, 4096},
                                                                      {8, 4096, 4096},
                                                                      {1, 8192, 8192},
                                                                      {1, 768, 3072},
                                                                      {64, 64, 262144}});
  std::vector<Row> rows;
  for (const std::array<std::int64_t, 3>& sizes : shapes) {
    const std::string text = sizes[0] == 0 ? "SQUARE" : fmt::to_string(fmt::join(sizes, "x"));
    for (const bool is_transposed : {true, false})
      rows.push_back(
          {fmt::format("Product_{{}}_{}{}", text, is_transposed ? "_TRANSPOSED" : ""), product(sizes, is_transposed)});
  }
  return rows;
}

std::vector<Row> attention_rows() {
  return {{"Causal_{}_WIDTH_64", causal_attention(8, 12, 1024, 1024, 64)},
          {"Causal_{}_WIDTH_128", causal_attention(1, 16, 8192, 8192, 128)},
          {"Cached_{}_WIDTH_64", causal_attention(1, 12, 1, 1024, 64)},
          {"Cached_{}_WIDTH_128", causal_attention(4, 32, 1, 8192, 128)}};
}

std::vector<Row> fft_rows() {
  return {
      {"Fourier_{}_ROWS_OF_256", transforms(256, 1, false)},   {"Fourier_{}_ROWS_OF_1000", transforms(1000, 1, false)},
      {"Fourier_{}_ROWS_OF_1024", transforms(1024, 1, false)}, {"Fourier_{}_ROWS_OF_4096", transforms(4096, 1, false)},
      {"Fourier_{}_LONG_ROWS", transforms(1 << 20, 1, false)}, {"Fourier_{}_SQUARES", transforms(1024, 2, false)},
      {"Fourier_{}_REAL_ROWS", transforms(1024, 1, true)}};
}

std::vector<Row> factorisation_rows() {
  return {{"Factor_{}_LU", of_largest_side(lu)},
          {"Factor_{}_CHOLESKY", of_largest_side(cholesky)},
          {"Factor_{}_QR", of_largest_side(qr)}};
}

}  // namespace tool::cases
