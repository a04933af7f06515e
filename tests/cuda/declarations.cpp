// Holds src/backend/cuda/api to NVIDIA's headers: each constant, each function's symbol and signature, and each layout.
#include <cublas_v2.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include <string_view>

#include "backend/cuda/api/declaring.hpp"

/// All that a call depends on in a type. What a pointer points to counts if it is a number.
template <class Ours, class Theirs>
constexpr bool passes_alike() {
  using Target = std::remove_pointer_t<Ours>;
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs> && std::is_arithmetic_v<Target>) {
    return passes_alike<Target, std::remove_pointer_t<Theirs>>();
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs> && !std::is_class_v<Theirs>;
  }
}

template <class Function>
struct Ours;

template <class Result, class... Parameters>
struct Ours<Result(Parameters...)> {
  template <class TheirResult, class... Theirs>
  static constexpr bool is_like(TheirResult (* /*function*/)(Theirs...)) {
    return passes_alike<Result, TheirResult>() && (passes_alike<Parameters, Theirs>() && ...);
  }
};

// NVIDIA's headers choose a function's version by making its name a macro.
#define EXPANDED(name) std::string_view(#name)
#undef ISOBIT_CONSTANT
#undef ISOBIT_FUNCTION
#undef ISOBIT_OPTIONAL_FUNCTION
#define ISOBIT_CONSTANT(name, value) static_assert((name) == (value))
#define ISOBIT_FUNCTION(name, version, ...) \
  static_assert(EXPANDED(name) == #name version && Ours<__VA_ARGS__>::is_like(name))
#define ISOBIT_OPTIONAL_FUNCTION(name, version, ...) \
  static_assert(EXPANDED(name) == #name version && Ours<__VA_ARGS__>::is_like(name))

// cuBLAS has an overload of this one for old programs, which takes a cudaDataType for the way to compute.
template <class... Before>
struct Gemm {
  static constexpr cublasStatus_t (*function)(Before..., cublasComputeType_t,
                                              cublasGemmAlgo_t) = cublasGemmStridedBatchedEx;
};

namespace isobit::backend::cuda {
constexpr auto cublasGemmStridedBatchedEx =
    Gemm<cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*, cudaDataType,
         int, long long, const void*, cudaDataType, int, long long, const void*, void*, cudaDataType, int, long long,
         int>::function;
}  // namespace isobit::backend::cuda

#include "backend/cuda/api/cublas.hpp"
#include "backend/cuda/api/cufft.hpp"
#include "backend/cuda/api/nvrtc.hpp"
#include "backend/cuda/api/types.hpp"

#define SAME_PLACE(Own, field, Theirs, their_field)                     \
  static_assert(sizeof(isobit::backend::cuda::Own) == sizeof(Theirs) && \
                offsetof(isobit::backend::cuda::Own, field) == offsetof(Theirs, their_field))

// Older headers lack some of the functions.
#if CUDA_VERSION >= 13000
#include "backend/cuda/api/cusolver.hpp"
#include "backend/cuda/api/driver.hpp"

SAME_PLACE(KernelNode, grid, CUDA_KERNEL_NODE_PARAMS, gridDimX);
SAME_PLACE(KernelNode, block, CUDA_KERNEL_NODE_PARAMS, blockDimX);
SAME_PLACE(KernelNode, local_bytes, CUDA_KERNEL_NODE_PARAMS, sharedMemBytes);
SAME_PLACE(KernelNode, arguments, CUDA_KERNEL_NODE_PARAMS, kernelParams);
SAME_PLACE(MemsetNode, value, CUDA_MEMSET_NODE_PARAMS, value);
SAME_PLACE(MemsetNode, element_bytes, CUDA_MEMSET_NODE_PARAMS, elementSize);
SAME_PLACE(MemsetNode, width, CUDA_MEMSET_NODE_PARAMS, width);
SAME_PLACE(MemsetNode, height, CUDA_MEMSET_NODE_PARAMS, height);
SAME_PLACE(GraphEdge, from_port, CUgraphEdgeData, from_port);
SAME_PLACE(GraphEdge, type, CUgraphEdgeData, type);
SAME_PLACE(LaunchAttribute, value, CUlaunchAttribute, value.programmaticStreamSerializationAllowed);
SAME_PLACE(LaunchConfig, block, CUlaunchConfig, blockDimX);
SAME_PLACE(LaunchConfig, local_bytes, CUlaunchConfig, sharedMemBytes);
SAME_PLACE(LaunchConfig, stream, CUlaunchConfig, hStream);
SAME_PLACE(LaunchConfig, attributes, CUlaunchConfig, attrs);
SAME_PLACE(LaunchConfig, attribute_count, CUlaunchConfig, numAttrs);
#endif

#if __has_include(<cudnn.h>)
#include <cudnn.h>

#include "backend/cuda/api/cudnn.hpp"

SAME_PLACE(AlgorithmGuess, algorithm, cudnnConvolutionFwdAlgoPerf_t, algo);
SAME_PLACE(AlgorithmGuess, status, cudnnConvolutionFwdAlgoPerf_t, status);
#endif
