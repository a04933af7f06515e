#include <algorithm>
#include <numeric>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

// A tree of sums stays well within this; a plain loop over a long float32 vector does not.
constexpr double error_ulps = 16;

/// Adds up a vector of `T` on the host, a piece at a time, so that no copy of the whole is made.
template <class T>
Exact host_total(const ib::Array& vector) {
  constexpr std::int64_t piece = 1 << 20;
  Exact total = 0;
  for (std::int64_t start = 0; start < vector.size(); start += piece) {
    const std::vector<T> values = vector.at(ib::slice(start, start + piece)).to_vector<T>();
    total += std::accumulate(values.begin(), values.end(), Exact{0});
  }
  return total;
}

Benchmark sum_lines(Inputs& inputs, const ib::Shape& shape, int axis) {
  const ib::Array matrix = inputs.uniform(shape);
  const std::int64_t count = matrix.shape(1 - axis);
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], {count}, sum_type(matrix.dtype()));
    const Positions chosen = sample(count, std::clamp<std::int64_t>((1 << 20) / matrix.shape(axis), 2, 64));
    const auto lines = read_lines(matrix, axis, chosen);
    const auto total = [&](std::size_t i) { return std::accumulate(lines[i].begin(), lines[i].end(), Exact{0}); };
    expect_values(results[0], chosen, total, ulps(matrix.dtype(), error_ulps));
  };
  const auto run = [=] { return Arrays{ib::sum(matrix, {.axis = axis})}; };
  return posed({"sum", {matrix}, {{"first", axis}, {"last", axis}}},
               {run, check, matrix.nbytes() + count * ib::itemsize(matrix.dtype())});
}

}  // namespace

Benchmark sum_vector(Inputs& inputs) {
  const ib::Array vector = inputs.uniform(inputs.vector());
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], {}, sum_type(vector.dtype()));
    const Exact total = vector.dtype() == ib::float32 ? host_total<float>(vector) : host_total<double>(vector);
    expect_near("element", 0, read(results[0])[0], total, ulps(vector.dtype(), error_ulps));
  };
  return posed({"sum", {vector}, {{"first", 0}, {"last", 0}}},
               {[=] { return Arrays{ib::sum(vector)}; }, check, vector.nbytes() + ib::itemsize(vector.dtype())});
}

Benchmark sum_rows(Inputs& inputs) { return sum_lines(inputs, inputs.matrix(), 1); }

Benchmark sum_columns(Inputs& inputs) { return sum_lines(inputs, inputs.matrix(), 0); }

Prepare sum_slices(Slices how) {
  return [=](Inputs& inputs) -> Benchmark {
    const ib::Array x = inputs.uniform({100, 256, 256});
    const auto run = [=] {
      if (how == Slices::at_once) return Arrays{ib::sum(x, {.axis = {1, 2}})};
      if (how == Slices::batched) return Arrays{ib::vmap([](const ib::Array& slice) { return ib::sum(slice); })(x)};
      ib::Array sums = ib::zeros({x.shape(0)});
      for (std::int64_t i = 0; i < x.shape(0); ++i) sums.set(i, ib::sum(x.at(i)));
      return Arrays{sums};
    };
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], {x.shape(0)}, x.dtype());
      expect_formula(
          results[0],
          [&](std::int64_t i) {
            const std::vector<double> slice = read(x.at(i));
            return std::accumulate(slice.begin(), slice.end(), Exact{0});
          },
          ulps(x.dtype(), 16));
    };
    return posed(
        how == Slices::in_a_loop ? Problem{"sum_in_a_loop", {x}} : Problem{"sum", {x}, {{"first", 1}, {"last", 2}}},
        {run, check, x.nbytes()});
  };
}

std::vector<Row> line_rows() {
  std::vector<Row> rows;
  // V is cut into lines of `short_side`, which lie along `short_axis`, and is summed along `axis`.
  const auto add = [&](const char* name, std::int64_t short_side, int short_axis, int axis) {
    rows.push_back({name + std::to_string(short_side), [=](Inputs& inputs) {
                      ib::Shape shape(2, inputs.vector()[0] / short_side);
                      shape[short_axis] = short_side;
                      return sum_lines(inputs, shape, axis);
                    }});
  };
  for (const int length : {2, 3, 4, 8, 10, 16, 24, 32, 50, 64, 100, 200, 1000}) add("Lines_ROWS_OF_", length, 1, 1);
  for (const int length : {2, 3, 16, 100, 1000}) add("Lines_COLUMNS_OF_", length, 0, 0);
  for (const int count : {3, 16, 100}) add("Lines_TALL_BY_", count, 1, 0);
  return rows;
}

}  // namespace tool::cases
