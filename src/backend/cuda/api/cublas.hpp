// cuBLAS. A function's first argument is the handle.
#pragma once

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

ISOBIT_CONSTANT(CUBLAS_COMPUTE_32F, 68);
ISOBIT_CONSTANT(CUBLAS_COMPUTE_32F_FAST_TF32, 77);
ISOBIT_CONSTANT(CUBLAS_COMPUTE_64F, 70);
ISOBIT_CONSTANT(CUBLAS_DIAG_NON_UNIT, 0);
ISOBIT_CONSTANT(CUBLAS_DIAG_UNIT, 1);
ISOBIT_CONSTANT(CUBLAS_FILL_MODE_LOWER, 0);
ISOBIT_CONSTANT(CUBLAS_FILL_MODE_UPPER, 1);
ISOBIT_CONSTANT(CUBLAS_GEMM_DEFAULT, -1);
ISOBIT_CONSTANT(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16);
ISOBIT_CONSTANT(CUBLAS_OP_N, 0);
ISOBIT_CONSTANT(CUBLAS_OP_T, 1);
ISOBIT_CONSTANT(CUBLAS_SIDE_LEFT, 0);
ISOBIT_CONSTANT(CUBLAS_STATUS_ALLOC_FAILED, 3);
ISOBIT_CONSTANT(CUBLAS_STATUS_SUCCESS, 0);

struct CublasApi {
  SharedLibrary library;
  ISOBIT_FUNCTION(cublasCreate, "_v2", int(void**));
  ISOBIT_FUNCTION(cublasGetVersion, "_v2", int(void*, int*));
  ISOBIT_FUNCTION(cublasGetStatusString, "", const char*(int));
  ISOBIT_FUNCTION(cublasSetStream, "_v2", int(void*, void*));
  ISOBIT_FUNCTION(cublasSetWorkspace, "_v2", int(void*, void*, std::size_t));
  ISOBIT_FUNCTION(cublasSetMathMode, "", int(void*, int));
  using Trsm = int(void*, int, int, int, int, int, int, const void*, const void*, int, void*, int);
  ISOBIT_FUNCTION(cublasStrsm, "_v2", Trsm);
  ISOBIT_FUNCTION(cublasDtrsm, "_v2", Trsm);
  ISOBIT_FUNCTION(cublasCtrsm, "_v2", Trsm);
  ISOBIT_FUNCTION(cublasZtrsm, "_v2", Trsm);
  ISOBIT_FUNCTION(cublasGemmStridedBatchedEx, "",
                  int(void*, int, int, int, int, int, const void*, const void*, int, int, long long, const void*, int,
                      int, long long, const void*, void*, int, int, long long, int, int, int));
};

}  // namespace isobit::backend::cuda
