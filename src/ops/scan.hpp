#pragma once

#include <isobit/array.hpp>

namespace isobit::ops {

/// The row-major positions at which `mask` is true, in order, in the type of `positions`. It evaluates the mask.
Array true_positions(const Array& mask);

}  // namespace isobit::ops
