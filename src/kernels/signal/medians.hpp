// Medians of windows with an odd number of samples. NaN is the greatest.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// By a sorting network, to a result of `shape`. The window lies along the last axes, and the input has been padded.
Routine network_median(DType dtype, const Shape& shape, const Shape& window);

/// Along lines, with zeros beyond their ends, for the host. The second output is for its own use.
Routine running_median(DType dtype, std::int64_t lines, std::int64_t length, std::int64_t window);

}  // namespace isobit::kernels
