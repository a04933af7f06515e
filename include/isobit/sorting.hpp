// Order and selection. A function whose result's shape depends on the values evaluates its argument and waits for it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/reduction.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `sort` and `argsort`.
struct SortOptions {
  int axis = -1;            ///< The axis to sort along.
  Flag descending = false;  ///< NaN is last in both directions.
};

/// The elements in order, with -0 below +0.
Array sort(const Array& x, const SortOptions& options = {});
/// The int64 positions that sort `x`. Equal elements, such as the two zeros or any NaNs, keep their order.
Array argsort(const Array& x, const SortOptions& options = {});

/// The options of `top_k`.
struct TopKOptions {
  int axis = -1;        ///< The axis to choose along.
  Flag largest = true;  ///< Otherwise the smallest are chosen. NaN is chosen last either way.
};

/// The result of `top_k`.
struct TopKResult {
  Array values;   ///< The best first.
  Array indices;  ///< Their int64 positions; of equal elements, the earliest.
};

/// The `k` largest elements.
TopKResult top_k(const Array& x, std::int64_t k, const TopKOptions& options = {});

/// The middle element, or the mean of the two, in the type of `mean`. It is NaN if any element is, or there are none.
Array median(const Array& x, const ReduceOptions& options = {});

/// Which end of a run of equal elements `searchsorted` finds.
enum class Side : std::uint8_t {
  left,   ///< The position of the first.
  right,  ///< The position after the last.
};

/// The options of `searchsorted`.
struct SearchsortedOptions {
  Side side = Side::left;            ///< Before or after the equal elements.
  std::optional<Array> sorter = {};  ///< The positions that sort the vector, if it is not sorted.
};

/// The int64 positions at which `values` would go into an ascending vector.
Array searchsorted(const Array& sorted, const Operand& values, const SearchsortedOptions& options = {});

/// The options of `isin`.
struct IsInOptions {
  Flag invert = false;  ///< Whether to give the opposite.
};

/// Whether each element of `x` equals some element of `candidates`.
Array isin(const Operand& x, const Operand& candidates, const IsInOptions& options = {});

/// For each axis, the int64 coordinates of the nonzero elements, in row-major order.
std::vector<Array> nonzero(const Array& x);

/// The result of `unique_all`. Each part is computed only if it is used.
struct UniqueAllResult {
  Array values;           ///< Ascending; complex numbers by their real parts first. Each NaN is one of its own.
  Array indices;          ///< The row-major position at which each first occurs.
  Array inverse_indices;  ///< For each element of `x`, its place in `values`.
  Array counts;           ///< How often each occurs.
};

/// The result of `unique_counts`, as in `UniqueAllResult`.
struct UniqueCountsResult {
  Array values;  ///< Ascending.
  Array counts;  ///< How often each occurs.
};

/// The result of `unique_inverse`, as in `UniqueAllResult`.
struct UniqueInverseResult {
  Array values;           ///< Ascending.
  Array inverse_indices;  ///< For each element of `x`, its place in `values`.
};

/// The distinct elements, and where they are.
UniqueAllResult unique_all(const Array& x);
/// The distinct elements, and how often each occurs.
UniqueCountsResult unique_counts(const Array& x);
/// The distinct elements, and the positions among them that make `x` again.
UniqueInverseResult unique_inverse(const Array& x);
/// The distinct elements.
Array unique_values(const Array& x);

}  // namespace isobit
#pragma GCC visibility pop
