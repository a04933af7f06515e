// The element types that NVIDIA's libraries share.
#pragma once

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

ISOBIT_CONSTANT(CUDA_C_32F, 4);
ISOBIT_CONSTANT(CUDA_C_64F, 5);
ISOBIT_CONSTANT(CUDA_R_16BF, 14);
ISOBIT_CONSTANT(CUDA_R_16F, 2);
ISOBIT_CONSTANT(CUDA_R_32F, 0);
ISOBIT_CONSTANT(CUDA_R_64F, 1);

}  // namespace isobit::backend::cuda
