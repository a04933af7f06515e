// Stands in for an OpenBLAS that was built with OpenMP, for one processor. Its Cholesky factorisation writes the size
// of the team that the real one would start into the matrix.
#include <chrono>
#include <thread>

namespace {

/// As in OpenMP, each thread has a count of its own, which starts as the number of cores.
thread_local int team = 60;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int omp_get_max_threads() { return team; }
void omp_set_num_threads(int count) { team = count; }

const char* openblas_get_config() { return "OpenBLAS 0.3.21 USE_OPENMP SKYLAKEX MAX_THREADS=128"; }
const char* openblas_get_corename() { return "SKYLAKEX"; }
int openblas_get_parallel() { return 2; }
int openblas_get_num_threads() { return 2; }
void openblas_set_num_threads(int count) { team = count; }

void spotrf_(const char* /*triangle*/, const int* /*size*/, float* matrix, const int* /*leading*/, int* info) {
  // This leaves the other threads time to take their share of a batch.
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  matrix[0] = static_cast<float>(team);
  *info = 0;
}
}
// NOLINTEND(readability-identifier-naming)
