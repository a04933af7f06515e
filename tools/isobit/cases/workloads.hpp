// The work behind the rows of suite.cpp. docs/tool.md says what each case does.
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
Workload constant(Inputs& inputs);
Workload identity(Inputs& inputs);
Workload normal(Inputs& inputs);
Workload uniform(Inputs& inputs);
Workload range(Inputs& inputs);

// elementwise.cpp
std::vector<Row> elementwise_rows();
std::vector<Row> integer_rows();
Workload add_row(Inputs& inputs);
Workload add_column(Inputs& inputs);
Workload add_strided(Inputs& inputs);
Workload add_many(Inputs& inputs);

// movement.cpp
Workload copy(Inputs& inputs);
Workload upload(Inputs& inputs);
Workload transpose(Inputs& inputs);

// reduction.cpp
Workload sum_vector(Inputs& inputs);
Workload sum_rows(Inputs& inputs);
Workload sum_columns(Inputs& inputs);
std::vector<Row> line_rows();
enum class Slices : std::uint8_t { in_a_loop, at_once, batched };
Prepare sum_slices(Slices how);

// order.cpp
Workload accumulate_vector(Inputs& inputs);
Workload accumulate_rows(Inputs& inputs);
Workload accumulate_columns(Inputs& inputs);
Workload histogram(Inputs& inputs);
Workload histogram_of_one_bin(Inputs& inputs);
Workload histogram_of_image(Inputs& inputs);
Prepare sort(bool descending);

// images.cpp
enum class Subject : std::uint8_t { matrix, image };
Prepare convolve(Subject subject, int side);
Prepare erode(Subject subject, int side);
Prepare median(bool mirrors);
Prepare bilateral(Subject subject, int side);
Prepare resize(Subject subject, double factor, bool bilinear);
Workload rotate(Inputs& inputs);

// features.cpp
Workload fast(Inputs& inputs);
Workload orb(Inputs& inputs);

// algebra.cpp
Workload fft_vector(Inputs& inputs);
Workload fft_matrix(Inputs& inputs);
Workload multiply(Inputs& inputs);
Workload cholesky(Inputs& inputs);
Workload lu(Inputs& inputs);
Workload conjugate_gradient(Inputs& inputs);
Workload attention(Inputs& inputs);

// convolution.cpp
std::vector<Row> convolution_rows();

// finance.cpp
Workload black_scholes(Inputs& inputs);
Workload monte_carlo(Inputs& inputs);

// learning.cpp
Workload k_means(Inputs& inputs);
Workload softmax(Inputs& inputs);
Workload layer_norm(Inputs& inputs);

// training.cpp
Workload training_step(Inputs& inputs);

// heat.cpp
Workload heat_small(Inputs& inputs);
Workload heat_captured(Inputs& inputs);
Workload heat(Inputs& inputs);

// lattice_boltzmann.cpp
Workload lattice_boltzmann(Inputs& inputs);

// overhead.cpp
Workload new_expressions(Inputs& inputs);
Workload cached_expression(Inputs& inputs);
Workload queued_expressions(Inputs& inputs);

}  // namespace tool::cases
