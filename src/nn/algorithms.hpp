#pragma once

#include <isobit/array.hpp>

#include "kernels/convolution/convolution.hpp"
#include "tune/choose.hpp"

namespace isobit::nn {

/// The convolution, in its own type or that of its sums. Nothing is empty.
Array convolved(const kernels::Convolution& convolution, const Array& x, const Array& weights,
                const tune::Chosen& chosen, bool is_ordered);

}  // namespace isobit::nn
