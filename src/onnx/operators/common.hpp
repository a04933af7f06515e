// What several families of operators share.
#pragma once

#include <limits>

#include "onnx/call.hpp"

namespace isobit::onnx {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

using Widths = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// `number`, which must lie from `least` to 2^31, so that a file's sizes can be multiplied and divided by.
std::int64_t in_range(std::string_view what, std::int64_t number, std::int64_t least);
/// Throws a ValueError unless the node is well formed in that way.
void require(bool holds, std::string_view what);
/// An axis, counted from the front.
int axis_in(std::int64_t axis, std::size_t rank);
std::vector<int> axes_in(const Integers& axes, std::size_t rank);
/// `first`, and all the axes after it.
std::vector<int> axes_from(int first, int rank);

Array at_least_float32(const Array& x);
/// The least value of a type: minus infinity for floats.
Scalar lowest(DType dtype);

/// `x` as a matrix, whose columns are the axes from `axis` on.
Array as_matrix(const Array& x, int axis);
/// A vector, so that it broadcasts along one of `rank` axes.
Array along(const Array& vector, int axis, int rank);
/// 0, 1, ... `count - 1` along one of `rank` axes.
Array positions(std::int64_t count, int axis, int rank, const Device& device);
/// `x[..., index]`, with the index at `axis`.
Array at_axis(const Array& x, int axis, const Index& index);
/// `pad`, where a negative width crops.
Array resized(Array x, Widths widths, const PadOptions& options = {});

/// The convolution that a Conv node's attributes describe, on any number of axes.
Array convolved(const Call& call, const Array& x, const Array& weight, const std::optional<Array>& bias);

}  // namespace isobit::onnx
