// Windows as nodes of the graph. Strides become the coordinates of a view or a patch, so that they fuse.
#pragma once

#include "ndarray/memory.hpp"

namespace isobit::numpy {

/// The present elements, on `device`.
Array value_of(const Window& x, backend::Device& device);
inline Array value_of(const Window& x) { return value_of(x, x.device()); }

/// Writes `value`, which has the type, the shape and the device of `x`.
void write_value(const Window& x, const Array& value);

/// Writes `change` of its elements, which runs aside. No other thread's write is lost.
void change_value(const Window& x, const std::function<Array(const Array&)>& change);

/// As `astype`, but a complex number loses its imaginary part.
Array converted(const Array& x, DType dtype);

}  // namespace isobit::numpy
