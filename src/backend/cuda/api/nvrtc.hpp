// NVRTC. A program is a `void*`.
#pragma once

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

ISOBIT_CONSTANT(NVRTC_SUCCESS, 0);

struct NvrtcApi {
  SharedLibrary library;
  ISOBIT_FUNCTION(nvrtcVersion, "", int(int*, int*));
  ISOBIT_FUNCTION(nvrtcGetErrorString, "", const char*(int));
  ISOBIT_FUNCTION(nvrtcCreateProgram, "",
                  int(void**, const char*, const char*, int, const char* const*, const char* const*));
  ISOBIT_FUNCTION(nvrtcDestroyProgram, "", int(void**));
  ISOBIT_FUNCTION(nvrtcCompileProgram, "", int(void*, int, const char* const*));
  ISOBIT_FUNCTION(nvrtcGetProgramLogSize, "", int(void*, std::size_t*));
  ISOBIT_FUNCTION(nvrtcGetProgramLog, "", int(void*, char*));
  ISOBIT_FUNCTION(nvrtcGetCUBINSize, "", int(void*, std::size_t*));
  ISOBIT_FUNCTION(nvrtcGetCUBIN, "", int(void*, char*));
  ISOBIT_OPTIONAL_FUNCTION(nvrtcGetPTXSize, "", int(void*, std::size_t*));
  ISOBIT_OPTIONAL_FUNCTION(nvrtcGetPTX, "", int(void*, char*));
  ISOBIT_OPTIONAL_FUNCTION(nvrtcGetNumSupportedArchs, "", int(int*));
  ISOBIT_OPTIONAL_FUNCTION(nvrtcGetSupportedArchs, "", int(int*));
};

}  // namespace isobit::backend::cuda
