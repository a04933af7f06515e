// cuDNN 9. The handle and the descriptors are `void*`.
#pragma once

#include <array>

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

ISOBIT_CONSTANT(CUDNN_CONVOLUTION_FWD_ALGO_COUNT, 8);
ISOBIT_CONSTANT(CUDNN_CONVOLUTION_FWD_ALGO_FFT, 4);
ISOBIT_CONSTANT(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1);
ISOBIT_CONSTANT(CUDNN_CROSS_CORRELATION, 1);
ISOBIT_CONSTANT(CUDNN_DATA_BFLOAT16, 9);
ISOBIT_CONSTANT(CUDNN_DATA_DOUBLE, 1);
ISOBIT_CONSTANT(CUDNN_DATA_FLOAT, 0);
ISOBIT_CONSTANT(CUDNN_DATA_HALF, 2);
ISOBIT_CONSTANT(CUDNN_FMA_MATH, 3);
ISOBIT_CONSTANT(CUDNN_STATUS_SUCCESS, 0);
ISOBIT_CONSTANT(CUDNN_TENSOR_NCHW, 0);
ISOBIT_CONSTANT(CUDNN_TENSOR_NHWC, 1);
ISOBIT_CONSTANT(CUDNN_TENSOR_OP_MATH, 1);

struct AlgorithmGuess {
  int algorithm;
  int status;
  float time;
  std::size_t memory;
  std::array<int, 5> unused;
};

struct CudnnApi {
  SharedLibrary library;
  ISOBIT_FUNCTION(cudnnGetVersion, "", std::size_t());
  ISOBIT_FUNCTION(cudnnGetErrorString, "", const char*(int));
  ISOBIT_FUNCTION(cudnnCreate, "", int(void**));
  ISOBIT_FUNCTION(cudnnSetStream, "", int(void*, void*));
  ISOBIT_FUNCTION(cudnnCreateTensorDescriptor, "", int(void**));
  ISOBIT_FUNCTION(cudnnDestroyTensorDescriptor, "", int(void*));
  ISOBIT_FUNCTION(cudnnSetTensor4dDescriptor, "", int(void*, int, int, int, int, int, int));
  ISOBIT_FUNCTION(cudnnCreateFilterDescriptor, "", int(void**));
  ISOBIT_FUNCTION(cudnnDestroyFilterDescriptor, "", int(void*));
  ISOBIT_FUNCTION(cudnnSetFilter4dDescriptor, "", int(void*, int, int, int, int, int, int));
  ISOBIT_FUNCTION(cudnnCreateConvolutionDescriptor, "", int(void**));
  ISOBIT_FUNCTION(cudnnDestroyConvolutionDescriptor, "", int(void*));
  ISOBIT_FUNCTION(cudnnSetConvolution2dDescriptor, "", int(void*, int, int, int, int, int, int, int, int));
  ISOBIT_FUNCTION(cudnnSetConvolutionGroupCount, "", int(void*, int));
  ISOBIT_FUNCTION(cudnnSetConvolutionMathType, "", int(void*, int));
  ISOBIT_FUNCTION(cudnnGetConvolutionForwardAlgorithm_v7, "",
                  int(void*, void*, void*, void*, void*, int, int*, AlgorithmGuess*));
  ISOBIT_FUNCTION(cudnnGetConvolutionForwardWorkspaceSize, "",
                  int(void*, void*, void*, void*, void*, int, std::size_t*));
  ISOBIT_FUNCTION(cudnnConvolutionForward, "",
                  int(void*, const void*, void*, const void*, void*, const void*, void*, int, void*, std::size_t,
                      const void*, void*, void*));
};

}  // namespace isobit::backend::cuda
