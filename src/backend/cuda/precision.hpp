// NVIDIA's libraries read environment variables that override what their callers ask for: NVIDIA_TF32_OVERRIDE=1 rounds
// float32 factors to 11 bits, and CUBLAS_EMULATE_* put products together from narrower types. The variables are there
// for other libraries of the process, so isobit leaves them be, and takes routes that they do not reach.
#pragma once

#include <isobit/dtype.hpp>

namespace isobit::backend::cuda {

/// Whether such a variable is set for `dtype`, or was when this was asked before: a library may have read it then.
bool is_precision_overridden(DType dtype);

}  // namespace isobit::backend::cuda
