// cuFFT. A plan is an int.
#pragma once

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

ISOBIT_CONSTANT(CUFFT_ALLOC_FAILED, 2);
ISOBIT_CONSTANT(CUFFT_FORWARD, -1);
ISOBIT_CONSTANT(CUFFT_INVERSE, 1);
ISOBIT_CONSTANT(CUFFT_SUCCESS, 0);

struct CufftApi {
  SharedLibrary library;
  ISOBIT_FUNCTION(cufftGetVersion, "", int(int*));
  ISOBIT_FUNCTION(cufftCreate, "", int(int*));
  ISOBIT_FUNCTION(cufftDestroy, "", int(int));
  ISOBIT_FUNCTION(cufftSetAutoAllocation, "", int(int, int));
  ISOBIT_FUNCTION(cufftSetStream, "", int(int, void*));
  ISOBIT_FUNCTION(cufftSetWorkArea, "", int(int, void*));
  ISOBIT_FUNCTION(cufftXtMakePlanMany, "",
                  int(int, int, long long*, long long*, long long, long long, int, long long*, long long, long long,
                      int, long long, std::size_t*, int));
  ISOBIT_FUNCTION(cufftXtExec, "", int(int, void*, void*, int));
};

}  // namespace isobit::backend::cuda
