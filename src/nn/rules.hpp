// The gradients and the batches of convolutions and poolings.
#pragma once

#include <isobit/tune.hpp>

#include "kernels/convolution/convolution.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::nn {

/// A convolution before its bias and its rounding. `x` has its type.
Array sums_of(const kernels::Convolution& convolution, const Array& x, const Array& weights,
              const tune::Choice& forced = {});

Array vjp_of_convolution(const kernels::Convolution& convolution, const ops::Vjp& p);
Array batch_convolution(const kernels::Convolution& convolution, const ops::Batched& batch);
Array vjp_of_pooling(const kernels::Convolution& pooling, kernels::Fold fold, const ops::Vjp& p);

}  // namespace isobit::nn
