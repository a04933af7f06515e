#pragma once

#include "ndarray/memory.hpp"

namespace isobit::numpy {

/// Throws a ValueError if `x` is read-only.
void check_writable(const Window& x);

/// Whether writing `out` element by element could change an element of `x` before it is read.
bool overlaps_in_part(const Window& out, const Window& x);

/// `x` without the leading axes of size 1 that `shape` lacks. It must then broadcast to that, or it is a ValueError.
NdArray fitted(const NdArray& x, Extents shape);

/// `out[...] = value`.
void assign(const Window& out, const Argument& value);

}  // namespace isobit::numpy
