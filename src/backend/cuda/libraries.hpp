// cuBLAS, cuSOLVER, cuFFT, cuDNN and NCCL in one device's stream. Each is loaded when it is first asked for.
#pragma once

#include <functional>
#include <memory>

#include "backend/cuda/api/types.hpp"
#include "backend/cuda/graph.hpp"
#include "backend/cuda/toolkit.hpp"
#include "backend/libraries.hpp"
#include "backend/pool.hpp"

namespace isobit::backend::cuda {

/// Where a library works.
struct Place {
  CUcontext context;
  CUstream stream;
  Pool& pool;
  int architecture;
  int toolkit;  ///< The major version of the newest CUDA whose libraries run there.

  /// Runs `work`, which may use `stream` and wait for it, with the context current.
  void enter(const std::function<void()>& work) const {
    Graph::refuse("a routine that waits for the device");
    const InContext scope(context);
    work();
  }

  /// Likewise for work that only enqueues, in the stream that it is given, and so can be part of a graph.
  void enqueue(const std::function<void(CUstream)>& work) const {
    if (Graph* graph = Graph::being_written()) return graph->capture(work);
    enter([&] { work(stream); });
  }

  /// Memory for one such piece of work.
  BufferRef workspace(std::size_t bytes) const {
    Graph* graph = Graph::being_written();
    return graph != nullptr ? graph->workspace(pool, bytes) : pool.allocate(bytes);
  }
};

/// These throw a DeviceError if the library is not installed. What they make lives as long as its device.
Blas* load_cublas(const Place& place);
Solver* load_cusolver(const Place& place, Blas& cublas);
FftLibrary* load_cufft(const Place& place);
Convolver* load_cudnn(const Place& place);
Interconnect* load_nccl(const Place& place);

/// cuSOLVER leaves this one to cuBLAS, which is what `load_cublas` made.
void solve_triangles(Blas& cublas, const Factoring& request, std::span<const Slab> slabs);

constexpr int data_type(DType dtype) {
  return std::array{CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}[static_cast<int>(dtype) -
                                                                                             static_cast<int>(float16)];
}

/// The one of a routine's forms for float32, float64, complex64 and complex128 that takes `dtype`.
template <class Routine>
Routine typed(DType dtype, const std::array<Routine, 4>& routines) {
  return routines[static_cast<int>(dtype) - static_cast<int>(float32)];
}

}  // namespace isobit::backend::cuda
