#pragma once

#include <optional>

#include <isobit/array.hpp>
#include <isobit/reduction.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of the cumulative functions.
struct CumulativeOptions {
  std::optional<int> axis = {};     ///< It may be left out for a vector only.
  std::optional<DType> dtype = {};  ///< The type to work in; by default that of `sum`, `prod`, `min` or `max`.
  Flag include_initial = false;     ///< The result starts with that of no elements, and so is one longer.
  Flag exclusive = false;           ///< Each result leaves its own element out.
  /// One for each element, or a vector along the axis. The scan starts again wherever a key differs from the one
  /// before.
  std::optional<Array> keys = {};
};

/// The sum up to each element, in an order that is the same for every device, layout and thread count.
Array cumulative_sum(const Array& x, const CumulativeOptions& options = {});
/// The product up to each element, in the same order.
Array cumulative_prod(const Array& x, const CumulativeOptions& options = {});
/// The least element so far, as by `minimum`. Of no elements, it is the type's greatest value.
Array cumulative_min(const Array& x, const CumulativeOptions& options = {});
/// The greatest element so far, as by `maximum`. Of no elements, it is the type's least value.
Array cumulative_max(const Array& x, const CumulativeOptions& options = {});

}  // namespace isobit
#pragma GCC visibility pop
