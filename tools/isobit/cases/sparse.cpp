// Sparse matrices, and reductions and scans by key.
#include <algorithm>
#include <cmath>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

namespace sp = ib::sparse;

/// `count` int32 below `limit`, a power of two. With a `skew` above 1, a few of them are far more common than the rest.
ib::Array drawn_keys(std::int64_t count, std::int64_t limit, double skew, std::uint64_t seed) {
  const ib::Array ranks = astype(pow(ib::Generator(seed).uniform({count}), skew) * limit, ib::int64);
  ib::Array keys = astype(ranks * 0x9E3779B1LL & (limit - 1), ib::int32);
  eval(keys);
  return keys;
}

/// The five-point Laplacian on M.
sp::CsrArray grid_matrix(Inputs& inputs) {
  const std::int64_t side = inputs.matrix()[0];
  const ib::Array cells = reshape(ib::arange(side * side), {side, side});
  const auto flat = [&](const ib::Slice& down, const ib::Slice& across) {
    return reshape(cells.at(down, across), {-1});
  };
  const ib::Slice all = ib::slice();
  const ib::Array lower = ib::concat({flat(ib::slice(0, -1), all), flat(all, ib::slice(0, -1))});
  const ib::Array upper = ib::concat({flat(ib::slice(1, side), all), flat(all, ib::slice(1, side))});
  const ib::Array rows = ib::concat({flat(all, all), lower, upper});
  const ib::Array columns = ib::concat({flat(all, all), upper, lower});
  return sp::from_coordinates(astype(where(rows == columns, 4, -1), inputs.dtype()), rows, columns,
                              {cells.size(), cells.size()});
}

/// Both degrees of its nodes follow a power law with the exponent 2.5, and are about 8 on average.
sp::CsrArray graph_matrix(Inputs& inputs) {
  const std::int64_t nodes = inputs.vector()[0] / 16;
  return sp::from_coordinates(inputs.uniform({8 * nodes}), drawn_keys(8 * nodes, nodes, 3, 1),
                              drawn_keys(8 * nodes, nodes, 3, 2), {nodes, nodes});
}

/// `a x` by plain loops, for an `x` of `width` columns.
class HostProduct {
 public:
  explicit HostProduct(const sp::CsrArray& a)
      : data_(read(a.data())), indices_(a.indices().to_vector<int>()), indptr_(a.indptr().to_vector<int>()) {}

  Exact at(const std::vector<double>& x, std::int64_t width, std::int64_t position) const {
    Exact total = 0;
    for (int entry = indptr_[position / width]; entry < indptr_[position / width + 1]; ++entry)
      total += Exact{data_[entry]} * x[indices_[entry] * width + position % width];
    return total;
  }

 private:
  std::vector<double> data_;
  std::vector<int> indices_;
  std::vector<int> indptr_;
};

Prepare sparse_product(sp::CsrArray (*make)(Inputs&), std::int64_t width) {
  return [=](Inputs& inputs) {
    const sp::CsrArray a = make(inputs);
    const ib::Array x = inputs.uniform(width == 1 ? ib::Shape{a.shape()[1]} : ib::Shape{a.shape()[1], width});
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], x.shape(), x.dtype());
      const HostProduct product(a);
      const std::vector<double> given = read(x);
      const double error = ulps(x.dtype(), 16).relative;
      expect_formula(results[0], [&](std::int64_t i) { return product.at(given, width, i); }, {error, error});
    };
    return posed({"sparse_product", {a.data(), a.indices(), a.indptr(), x}},
                 {[=] { return Arrays{sp::matmul(a, x)}; }, check,
                  a.data().nbytes() + a.indices().nbytes() + a.indptr().nbytes() + 2 * x.nbytes()});
  };
}

/// With 4.2 on its diagonal, the grid's matrix has a condition number of 41.
Benchmark sparse_cg(Inputs& inputs) {
  constexpr int steps = 32;
  const sp::CsrArray grid = grid_matrix(inputs);
  const sp::CsrArray a = grid.with_data(where(grid.data() > 0, 4.2, grid.data()));
  const ib::Array b = inputs.uniform({a.shape()[0]});
  eval(a.data());
  const auto check = [=](const Arrays& results) {
    const HostProduct product(a);
    const std::vector<double> x = read(results[0]);
    expect_formula(b, [&](std::int64_t i) { return product.at(x, 1, i); }, {0, 1e-3});
  };
  return posed({"sparse_cg", {a.data(), a.indices(), a.indptr(), b}, {{"steps", steps}}},
               {[=] { return Arrays{sp::cg(a, b, {.rtol = 0, .maxiter = steps}).x}; }, check});
}

enum class Keys : std::uint8_t { even, skewed, unsorted };

/// For V elements, in V / 16 segments.
ib::Array keys_of(Keys kind, const Inputs& inputs) {
  const std::int64_t length = inputs.vector()[0];
  const ib::Array drawn = drawn_keys(length, length / 16, kind == Keys::skewed ? 128 : 1, 1);
  ib::Array keys = kind == Keys::unsorted ? drawn : ib::sort(drawn);
  eval(keys);
  return keys;
}

using ByKey = std::function<ib::Array(const ib::Array& x, const ib::Array& keys, const ib::SegmentOptions&)>;

Prepare reduce_by_key(const char* operation, Keys kind, const ByKey& function) {
  return [=](Inputs& inputs) {
    const ib::Array x = inputs.uniform(inputs.vector());
    const ib::Array keys = keys_of(kind, inputs);
    const std::int64_t count = x.size() / 16;
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], {count}, x.dtype());
      const bool is_max = operation == std::string_view("segment_max");
      std::vector<Exact> totals(count, is_max ? -HUGE_VALL : 0);
      const std::vector<int> ids = keys.to_vector<int>();
      const std::vector<double> values = read(x);
      for (std::size_t i = 0; i < ids.size(); ++i)
        totals[ids[i]] = is_max ? std::max<Exact>(totals[ids[i]], values[i]) : totals[ids[i]] + values[i];
      expect_formula(
          results[0], [&](std::int64_t id) { return totals[id]; }, ulps(x.dtype(), 16));
    };
    return posed({operation, {x, keys}, {{"count", count}, {"ascend", kind != Keys::unsorted}}},
                 {[=] {
                    return Arrays{function(x, keys, {count, kind != Keys::unsorted})};
                  },
                  check, x.nbytes() + keys.nbytes() + x.nbytes() / 16});
  };
}

Prepare scan_by_key(Keys kind) {
  return [=](Inputs& inputs) {
    const ib::Array x = inputs.uniform(inputs.vector());
    const ib::Array keys = keys_of(kind, inputs);
    const auto check = [=](const Arrays& results) {
      const std::vector<int> ids = keys.to_vector<int>();
      std::vector<double> totals = read(x);
      for (std::size_t i = 1; i < ids.size(); ++i) totals[i] += ids[i] == ids[i - 1] ? totals[i - 1] : 0;
      expect_formula(
          results[0], [&](std::int64_t i) { return totals[i]; }, ulps(x.dtype(), 16));
    };
    return posed({"scan_by_key", {x, keys}}, {[=] { return Arrays{ib::cumulative_sum(x, {.keys = keys})}; }, check,
                                              2 * x.nbytes() + keys.nbytes()});
  };
}

}  // namespace

std::vector<Row> sparse_rows() {
  return {{"Sparse_{}_GRID", sparse_product(grid_matrix, 1)},
          {"Sparse_{}_GRAPH", sparse_product(graph_matrix, 1)},
          {"Sparse_{}_GRAPH_x16", sparse_product(graph_matrix, 16)},
          {"Sparse_{}_CG", sparse_cg}};
}

std::vector<Row> segment_rows() {
  using Options = const ib::SegmentOptions&;
  const auto scattered = [](const ib::Array& x, const ib::Array& keys, Options options) {
    return scatter_add(ib::zeros({options.num_segments.value_or(0)}, {x.dtype()}), keys, x);
  };
  const auto counted = [](const ib::Array& x, const ib::Array& keys, Options options) {
    return bincount(keys, {x, options.num_segments.value_or(0)});
  };
  return {{"Segments_SUM_EVEN", reduce_by_key("segment_sum", Keys::even, ib::segment_sum)},
          {"Segments_SUM_SKEWED", reduce_by_key("segment_sum", Keys::skewed, ib::segment_sum)},
          {"Segments_SUM_UNSORTED", reduce_by_key("segment_sum", Keys::unsorted, ib::segment_sum)},
          {"Segments_MAX_UNSORTED", reduce_by_key("segment_max", Keys::unsorted, ib::segment_max)},
          {"Segments_SCATTER_ADD", reduce_by_key("segment_sum", Keys::unsorted, scattered)},
          {"Segments_BINCOUNT", reduce_by_key("segment_sum", Keys::unsorted, counted)},
          {"Segments_SCAN_EVEN", scan_by_key(Keys::even)},
          {"Segments_SCAN_SKEWED", scan_by_key(Keys::skewed)}};
}

}  // namespace tool::cases
