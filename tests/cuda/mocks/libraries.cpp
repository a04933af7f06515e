// cuBLAS, cuSOLVER, cuFFT and cuDNN in one, of an age before cuSOLVER's general eigenproblem. They compute nothing, and
// keep the type that they were last asked to compute in. Functions that ignore their arguments declare none.
#include <cstddef>
#include <cstdint>

namespace {
int last_type = -1;
}

extern "C" {

int mock_part();
int mock_last_type() { return last_type + mock_part(); }

int cublasGemmStridedBatchedEx(void*, int, int, int, int, int, void*, void*, int, int, long long, void*, int, int,
                               long long, void*, void*, int, int, long long, int, int compute, int) {
  last_type = compute;
  return 0;
}

int cusolverDnXsyevd_bufferSize(void*, void*, int, int, std::int64_t, int type) {
  last_type = type;
  return 0;
}

std::size_t cudnnGetVersion() { return 90000; }

#define SUCCEEDS(name) \
  int name() { return 0; }
#define SOLVES(name) SUCCEEDS(cusolverDn##name) SUCCEEDS(cusolverDn##name##_bufferSize)

// clang-format off
SUCCEEDS(cublasCreate_v2) SUCCEEDS(cublasGetVersion_v2) SUCCEEDS(cublasGetStatusString) SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasSetMathMode) SUCCEEDS(cublasStrsm_v2) SUCCEEDS(cublasDtrsm_v2)
SUCCEEDS(cublasCtrsm_v2) SUCCEEDS(cublasZtrsm_v2) SUCCEEDS(cusolverGetVersion) SUCCEEDS(cusolverDnCreate)
SUCCEEDS(cusolverDnCreateParams) SUCCEEDS(cusolverDnCreateGesvdjInfo) SUCCEEDS(cusolverDnSetStream)
SUCCEEDS(cusolverDnXsyevd) SOLVES(Xgetrf) SOLVES(Xgeqrf) SOLVES(Xgesvd) SOLVES(Xpotrf) SOLVES(Sorgqr) SOLVES(Dorgqr)
SOLVES(Cungqr) SOLVES(Zungqr) SOLVES(SgesvdjBatched) SOLVES(DgesvdjBatched) SOLVES(CgesvdjBatched)
SOLVES(ZgesvdjBatched) SUCCEEDS(cufftGetVersion) SUCCEEDS(cufftCreate) SUCCEEDS(cufftDestroy)
SUCCEEDS(cufftSetAutoAllocation) SUCCEEDS(cufftSetStream) SUCCEEDS(cufftSetWorkArea) SUCCEEDS(cufftXtMakePlanMany)
SUCCEEDS(cufftXtExec) SUCCEEDS(cudnnGetErrorString) SUCCEEDS(cudnnCreate) SUCCEEDS(cudnnSetStream)
SUCCEEDS(cudnnCreateTensorDescriptor) SUCCEEDS(cudnnDestroyTensorDescriptor) SUCCEEDS(cudnnSetTensor4dDescriptor)
SUCCEEDS(cudnnCreateFilterDescriptor) SUCCEEDS(cudnnDestroyFilterDescriptor) SUCCEEDS(cudnnSetFilter4dDescriptor)
SUCCEEDS(cudnnCreateConvolutionDescriptor) SUCCEEDS(cudnnDestroyConvolutionDescriptor)
SUCCEEDS(cudnnSetConvolution2dDescriptor) SUCCEEDS(cudnnSetConvolutionGroupCount) SUCCEEDS(cudnnSetConvolutionMathType)
SUCCEEDS(cudnnGetConvolutionForwardAlgorithm_v7) SUCCEEDS(cudnnGetConvolutionForwardWorkspaceSize)
SUCCEEDS(cudnnConvolutionForward)
// clang-format on
}
