// Counting and adding by index. Floats are added in one fixed order, with the same bits on every device.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/reduction.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `histogram`.
struct HistogramOptions {
  std::int64_t bins = 10;  ///< The number of equal bins, up to 2^28.
  /// Their outer edges. By default the least and the greatest element, which are read at once.
  std::optional<std::pair<double, double>> range = {};
  std::optional<Array> edges = {};    ///< An ascending vector, in place of `bins` and `range`. It is read at once.
  std::optional<Array> weights = {};  ///< What each element counts for, in the shape of `x`.
  Flag density = false;               ///< Whether to scale the result so that its integral is 1.
};

/// The result of `histogram`.
struct HistogramResult {
  Array counts;  ///< int64, or the type of the weights' sum.
  Array edges;   ///< One more than there are bins.
};

/// How many elements lie in each bin, by NumPy's rules: a bin holds its lower edge, and the last its upper too.
HistogramResult histogram(const Array& x, const HistogramOptions& options = {});

/// The options of `bincount`.
struct BincountOptions {
  std::optional<Array> weights = {};  ///< What each element counts for, in the shape of `x`.
  std::int64_t minlength = 0;         ///< The least length of the result.
};

/// How often each of 0, 1, ... occurs in a vector of integers. Its least and greatest elements are read at once.
Array bincount(const Array& x, const BincountOptions& options = {});

/// The options of `scatter` and `scatter_add`.
struct ScatterOptions {
  int axis = -1;  ///< The axis that the indices count along.
};

/// `x` with `values` at the places that `take_along_axis` would read. Where indices repeat, the last value stays.
Array scatter(const Array& x, const Array& indices, const Operand& values, const ScatterOptions& options = {});
/// `x` with `values` added at those places, each as often as it is named.
Array scatter_add(const Array& x, const Array& indices, const Operand& values, const ScatterOptions& options = {});
/// `x` with `values` added at the places that `x.at(indices)` would read, as by NumPy's `add.at`.
Array add_at(const Array& x, const std::vector<Index>& indices, const Operand& values);

}  // namespace isobit
#pragma GCC visibility pop
