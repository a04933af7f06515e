// The work behind the rows of suite.cpp. docs/tools/tool.md says what each case does.
#pragma once

#include <string>
#include <vector>

#include "bench/case.hpp"

namespace tool::cases {

/// One line of the table of cases. "{}" in the name stands for the type.
struct Row {
  std::string name;
  Prepare prepare = {};
  Start start = Start::shared;
  std::string tunable = {};
};

// creation.cpp
Benchmark constant(Inputs& inputs);
Benchmark identity(Inputs& inputs);
Benchmark normal(Inputs& inputs);
Benchmark uniform(Inputs& inputs);
Benchmark range(Inputs& inputs);

// elementwise.cpp
std::vector<Row> elementwise_rows();
std::vector<Row> integer_rows();
Benchmark add_row(Inputs& inputs);
Benchmark add_column(Inputs& inputs);
Benchmark add_strided(Inputs& inputs);
Benchmark add_many(Inputs& inputs);

// movement.cpp
Benchmark copy(Inputs& inputs);
Benchmark upload(Inputs& inputs);
Benchmark transpose(Inputs& inputs);

// reduction.cpp
Benchmark sum_vector(Inputs& inputs);
Benchmark sum_rows(Inputs& inputs);
Benchmark sum_columns(Inputs& inputs);
std::vector<Row> line_rows();
enum class Slices : std::uint8_t { in_a_loop, at_once, batched };
Prepare sum_slices(Slices how);

// order.cpp
Benchmark accumulate_vector(Inputs& inputs);
Benchmark accumulate_rows(Inputs& inputs);
Benchmark accumulate_columns(Inputs& inputs);
Benchmark histogram(Inputs& inputs);
Benchmark histogram_of_one_bin(Inputs& inputs);
Benchmark histogram_of_image(Inputs& inputs);
Prepare sort(bool descending);

// sparse.cpp
std::vector<Row> sparse_rows();
std::vector<Row> segment_rows();

// images.cpp
enum class Subject : std::uint8_t { matrix, image };
Prepare convolve(Subject subject, int side);
Prepare erode(Subject subject, int side);
Prepare median(bool mirrors);
Prepare bilateral(Subject subject, int side);
Prepare resize(Subject subject, double factor, bool bilinear);
Benchmark rotate(Inputs& inputs);

// photos.cpp
std::vector<Row> photo_rows();

// features.cpp
Benchmark fast(Inputs& inputs);
Benchmark orb(Inputs& inputs);

// algebra.cpp
Benchmark fft_vector(Inputs& inputs);
Benchmark fft_matrix(Inputs& inputs);
Benchmark multiply(Inputs& inputs);
Benchmark cholesky(Inputs& inputs);
Benchmark lu(Inputs& inputs);
Benchmark conjugate_gradient(Inputs& inputs);
Benchmark attention(Inputs& inputs);
/// Expects `left @ right` to be `product` where some rows and columns cross, but for a last `rounding`.
void expect_product(const ib::Array& left, const ib::Array& right, const ib::Array& product, double rounding = 0);

// ordered.cpp
std::vector<Row> product_rows();
std::vector<Row> attention_rows();
std::vector<Row> fft_rows();
std::vector<Row> factorisation_rows();

// convolution.cpp
std::vector<Row> convolution_rows();

// signals.cpp
std::vector<Row> signal_rows();
std::vector<Row> solve_rows();

// finance.cpp
Benchmark black_scholes(Inputs& inputs);
Benchmark monte_carlo(Inputs& inputs);

// learning.cpp
Benchmark k_means(Inputs& inputs);
Benchmark softmax(Inputs& inputs);
Benchmark layer_norm(Inputs& inputs);

// training.cpp
Benchmark training_step(Inputs& inputs);

// models.cpp
std::vector<Row> model_rows();

// heat.cpp
Benchmark heat_small(Inputs& inputs);
Benchmark heat_captured(Inputs& inputs);
Benchmark heat_scanned(Inputs& inputs);
Benchmark heat(Inputs& inputs);

// lattice_boltzmann.cpp
Benchmark lattice_boltzmann(Inputs& inputs);

// overhead.cpp
Benchmark new_expressions(Inputs& inputs);
Benchmark cached_expression(Inputs& inputs);
Benchmark queued_expressions(Inputs& inputs);

}  // namespace tool::cases
