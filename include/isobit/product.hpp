// Products of vectors, matrices and tensors. 16-bit floats are accumulated in float32, and integers wrap.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <isobit/array.hpp>

#pragma GCC visibility push(default)

namespace isobit {

/// NumPy's `a @ b`: the last two axes are matrices, the others broadcast, and a vector is a row or a column.
Array matmul(const Array& a, const Array& b);

/// The options of `tensordot`.
struct TensordotOptions {
  int count = 2;  ///< So many last axes of `a` meet as many first axes of `b`.
  /// In place of `count`: the axes of `a`, and those of `b` that they meet.
  std::optional<std::pair<std::vector<int>, std::vector<int>>> axes = {};
};

/// The sum of products over some axes. The result has the other axes of `a`, then those of `b`.
Array tensordot(const Array& a, const Array& b, const TensordotOptions& options = {});

/// The options of `vecdot` and `linalg::cross`.
struct VectorOptions {
  int axis = -1;  ///< The vectors' axis. The others broadcast.
};

/// The sum of `conj(a) * b` along an axis, in the order of `sum`.
Array vecdot(const Array& a, const Array& b, const VectorOptions& options = {});

/// NumPy's `einsum`, such as `einsum("bij,bjk->bik", {a, b})`. Of several operands, the cheapest pair goes first.
Array einsum(std::string_view subscripts, const std::vector<Array>& operands);

}  // namespace isobit

#pragma GCC visibility pop
