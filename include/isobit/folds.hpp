// Reductions and scans by any associative function of two arrays, such as `gcd` or `bitwise_xor`. They work along the
// first axis, keep the order of the operands, and take a launch for each doubling of the length.
#pragma once

#include <functional>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// An associative element-wise function that keeps the type.
using Combine = std::function<Array(const Array&, const Array&)>;

/// All the slices of `x` combined. There must be at least one.
Array fold(const Array& x, const Combine& combine);
/// For each slice, those up to it combined.
Array cumulative_fold(const Array& x, const Combine& combine);
/// For each element of the vectors `starts` and `stops`, the slices from the one to before the other combined; the
/// first alone if the range is empty. Ranges may overlap. The greatest length is read at once.
Array fold_ranges(const Array& x, const Array& starts, const Array& stops, const Combine& combine);
/// `x` with each slice of `values` combined into the slice that the vector `places` names, as often as it is named.
Array fold_at(const Array& x, const Array& places, const Array& values, const Combine& combine);

}  // namespace isobit
#pragma GCC visibility pop
