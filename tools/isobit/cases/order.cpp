// Scans, sorts and histograms.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include <isobit/isobit.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

/// Calls `visit(position, value)` for each element of a vector, which is read a piece at a time.
template <class Visit>
void for_each_element(const ib::Array& vector, Visit visit) {
  constexpr std::int64_t piece = 1 << 20;
  for (std::int64_t position = 0; position < vector.size();) {
    for (const double value : read(vector.at(ib::slice(position, position + piece)))) visit(position++, value);
  }
}

Benchmark accumulate_lines(const ib::Array& x, int axis) {
  const ib::DType dtype = sum_type(x.dtype());
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], x.shape(), dtype);
    const Tolerance tolerance = ulps(dtype, 16);
    Exact total = 0;
    if (x.ndim() == 1) {
      const Positions positions = sample(x.size());
      std::map<std::int64_t, Exact> totals;
      for (const std::int64_t position : positions) totals[position] = 0;
      for_each_element(x, [&, next = totals.begin()](std::int64_t position, double value) mutable {
        total += value;
        if (next != totals.end() && next->first == position) next++->second = total;
      });
      return expect_values(
          results[0], positions, [&](std::size_t i) { return totals[positions[i]]; }, tolerance);
    }
    const Positions chosen = sample(x.shape(1 - axis), 32);
    const auto given = read_lines(x, axis, chosen);
    const auto found = read_lines(results[0], axis, chosen);
    for (std::size_t line = 0; line < chosen.size(); ++line, total = 0) {
      for (std::size_t i = 0; i < given[line].size(); ++i)
        expect_near("a sum of line", chosen[line], found[line][i], total += given[line][i], tolerance);
    }
  };
  return posed({"cumulative_sum", {x}, {{"axis", axis}}},
               {[=] { return Arrays{ib::cumulative_sum(x, {.axis = axis})}; }, check,
                x.nbytes() + x.size() * ib::itemsize(dtype)});
}

Benchmark count_values(const ib::Array& x) {
  const auto check = [=](const Arrays& results) {
    expect_form(results[0], {256}, ib::int64);
    std::vector<Exact> counts(256);
    for_each_element(ib::reshape(x, {-1}),
                     [&](std::int64_t, double value) { ++counts.at(static_cast<std::size_t>(value)); });
    expect_formula(results[0], [&](std::int64_t bin) { return counts[bin]; });
  };
  return posed({"histogram", {x}}, {[=] {
                                      return Arrays{ib::histogram(x, {.bins = 256, .range = {{0, 256}}}).counts};
                                    },
                                    check, x.nbytes()});
}

/// A sum of well mixed bits, which is the same for every order of the same elements.
std::uint64_t scrambled(double value) {
  const std::uint64_t product = std::bit_cast<std::uint64_t>(value) * 0x9E3779B97F4A7C15U;
  return (product ^ product >> 29) * (product >> 32 | 1);
}

}  // namespace

Benchmark accumulate_vector(Inputs& inputs) { return accumulate_lines(inputs.uniform(inputs.vector()), 0); }
Benchmark accumulate_rows(Inputs& inputs) { return accumulate_lines(inputs.uniform(inputs.matrix()), 1); }
Benchmark accumulate_columns(Inputs& inputs) { return accumulate_lines(inputs.uniform(inputs.matrix()), 0); }

Benchmark histogram(Inputs& inputs) { return count_values(inputs.uniform(inputs.matrix(), 0, 256)); }
Benchmark histogram_of_one_bin(Inputs& inputs) { return count_values(inputs.uniform(inputs.matrix(), 7, 8)); }
Benchmark histogram_of_image(Inputs& inputs) { return count_values(inputs.image()); }

Prepare sort(bool descending) {
  return [=](Inputs& inputs) -> Benchmark {
    const ib::Array x = inputs.scattered(inputs.vector());
    const auto check = [=](const Arrays& results) {
      expect_form(results[0], x.shape(), x.dtype());
      std::uint64_t balance = 0;
      for_each_element(x, [&](std::int64_t, double value) { balance += scrambled(value); });
      for_each_element(results[0], [&, last = 0.0](std::int64_t position, double value) mutable {
        if (position > 0 && (descending ? value > last : value < last))
          throw WrongResult("element " + std::to_string(position) + " is out of order");
        balance -= scrambled(last = value);
      });
      // A double does not hold the low bits of a large integer, but a wrapping sum does.
      const bool has_other_sum = is_whole(x.dtype()) && (ib::sum(x) != ib::sum(results[0])).item<bool>();
      if (balance != 0 || has_other_sum) throw WrongResult("the result has other elements than the input");
    };
    return posed({"sort", {x}, {{"descending", descending}}},
                 {[=] { return Arrays{ib::sort(x, {.descending = descending})}; }, check, 2 * x.nbytes()});
  };
}

}  // namespace tool::cases
