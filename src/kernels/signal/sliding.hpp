// Direct convolutions of any rank.
#pragma once

#include "kernels/routine.hpp"

namespace isobit::kernels {

/// One axis of a convolution, whose result `i` is the sum of `signal[start + i - j] * weights[j]`.
struct SlidingAxis {
  std::int64_t signal;
  std::int64_t weights;
  std::int64_t start;
  std::int64_t count;
};

struct Sliding {
  std::vector<SlidingAxis> axes;
  std::int64_t batch;
  std::array<bool, 2> is_batched;  ///< Of the signal and the weights. One that is not serves the whole batch.
  DType working;                   ///< What both are cast to.
};

/// The inputs are the signals and the weights. The output is (parts, results), of which the parts are still to be
/// added. There are several only where few results have many terms.
Routine sliding_sums(const Machine& machine, const Sliding& sliding);

}  // namespace isobit::kernels
