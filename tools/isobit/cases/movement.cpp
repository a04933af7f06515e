#include <isobit/creation.hpp>
#include <isobit/manipulation.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

/// Expects the element at each position of `result` to be the one at `origin(position)` of the square `source`.
void expect_moved(const ib::Array& result, const ib::Array& source,
                  const std::function<std::int64_t(std::int64_t)>& origin = std::identity{}) {
  expect_form(result, source.shape(), source.dtype());
  const Positions positions = sample(source.size());
  Positions origins = positions;
  for (std::int64_t& position : origins) position = origin(position);
  const std::vector<double> values = read(source, origins);
  expect_values(result, positions, [&](std::size_t i) { return values[i]; });
}

}  // namespace

Benchmark copy(Inputs& inputs) {
  const ib::Array matrix = inputs.uniform(inputs.matrix());
  return posed({"copy", {matrix}}, {.run = [=] { return Arrays{ib::copy(matrix)}; },
                                    .check = [=](const Arrays& results) { expect_moved(results[0], matrix); },
                                    .bytes = 2 * matrix.nbytes()});
}

Benchmark upload(Inputs& inputs) {
  const ib::Array matrix = inputs.uniform(inputs.matrix());
  const ib::PinnedMemory host(matrix.nbytes(), matrix.device());
  matrix.to_host(host.data(), host.size());
  return posed({"upload", {matrix}},
               {.run = [=] { return Arrays{ib::from_host(host.data(), matrix.shape(), matrix.dtype())}; },
                .check = [=](const Arrays& results) { expect_moved(results[0], matrix); },
                .bytes = matrix.nbytes(),
                .path = Path::upload});
}

Benchmark transpose(Inputs& inputs) {
  const ib::Array matrix = inputs.uniform(inputs.matrix());
  const auto mirrored = [side = matrix.shape(0)](std::int64_t at) { return at % side * side + at / side; };
  return posed({"transpose", {matrix}},
               {.run = [=] { return Arrays{ib::copy(ib::transpose(matrix))}; },
                .check = [=](const Arrays& results) { expect_moved(results[0], matrix, mirrored); },
                .bytes = 2 * matrix.nbytes()});
}

}  // namespace tool::cases
