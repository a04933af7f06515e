// cuSOLVER's dense routines. Each has a twin that gives the size of its workspace.
#pragma once

#include "backend/cuda/api/declaring.hpp"

namespace isobit::backend::cuda {

ISOBIT_CONSTANT(CUSOLVER_EIG_MODE_NOVECTOR, 0);
ISOBIT_CONSTANT(CUSOLVER_EIG_MODE_VECTOR, 1);
ISOBIT_CONSTANT(CUSOLVER_STATUS_ALLOC_FAILED, 2);
ISOBIT_CONSTANT(CUSOLVER_STATUS_SUCCESS, 0);

struct CusolverApi {
  SharedLibrary library;
  ISOBIT_FUNCTION(cusolverGetVersion, "", int(int*));
  ISOBIT_FUNCTION(cusolverDnCreate, "", int(void**));
  ISOBIT_FUNCTION(cusolverDnCreateParams, "", int(void**));
  ISOBIT_FUNCTION(cusolverDnCreateGesvdjInfo, "", int(void**));
  ISOBIT_FUNCTION(cusolverDnSetStream, "", int(void*, void*));

  // The 64-bit interface. The handle and the parameters come first, and the workspaces and the info last.
  using Size = std::int64_t;
  template <class... Operands>
  using Routine = int(void*, void*, Operands..., void*, std::size_t, void*, std::size_t, int*);
  template <class... Operands>
  using Query = int(void*, void*, Operands..., std::size_t*, std::size_t*);
  ISOBIT_FUNCTION(cusolverDnXgetrf, "", Routine<Size, Size, int, void*, Size, Size*, int>);
  ISOBIT_FUNCTION(cusolverDnXgetrf_bufferSize, "", Query<Size, Size, int, void*, Size, int>);
  ISOBIT_FUNCTION(cusolverDnXpotrf, "", Routine<int, Size, int, void*, Size, int>);
  ISOBIT_FUNCTION(cusolverDnXpotrf_bufferSize, "", Query<int, Size, int, void*, Size, int>);
  ISOBIT_FUNCTION(cusolverDnXgeqrf, "", Routine<Size, Size, int, void*, Size, int, void*, int>);
  ISOBIT_FUNCTION(cusolverDnXgeqrf_bufferSize, "", Query<Size, Size, int, void*, Size, int, void*, int>);
  ISOBIT_FUNCTION(cusolverDnXgesvd, "",
                  Routine<signed char, signed char, Size, Size, int, void*, Size, int, void*, int, void*, Size, int,
                          void*, Size, int>);
  ISOBIT_FUNCTION(cusolverDnXgesvd_bufferSize, "",
                  Query<signed char, signed char, Size, Size, int, void*, Size, int, void*, int, void*, Size, int,
                        void*, Size, int>);
  ISOBIT_FUNCTION(cusolverDnXsyevd, "", Routine<int, int, Size, int, void*, Size, int, void*, int>);
  ISOBIT_FUNCTION(cusolverDnXsyevd_bufferSize, "", Query<int, int, Size, int, void*, Size, int, void*, int>);
  // These came with cuSOLVER 11.7.1.
  ISOBIT_OPTIONAL_FUNCTION(
      cusolverDnXgeev, "",
      Routine<int, int, Size, int, void*, Size, int, void*, int, void*, Size, int, void*, Size, int>);
  ISOBIT_OPTIONAL_FUNCTION(
      cusolverDnXgeev_bufferSize, "",
      Query<int, int, Size, int, void*, Size, int, void*, int, void*, Size, int, void*, Size, int>);
  ISOBIT_OPTIONAL_FUNCTION(cusolverDnXsyevBatched, "",
                           int(void*, void*, int, int, Size, int, void*, Size, int, void*, int, void*, std::size_t,
                               void*, std::size_t, int*, Size));
  ISOBIT_OPTIONAL_FUNCTION(cusolverDnXsyevBatched_bufferSize, "",
                           int(void*, void*, int, int, Size, int, void*, Size, int, void*, int, std::size_t*,
                               std::size_t*, Size));

  using Orgqr = int(void*, int, int, int, void*, int, void*, void*, int, void*);
  using OrgqrQuery = int(void*, int, int, int, void*, int, void*, int*);
  ISOBIT_FUNCTION(cusolverDnSorgqr, "", Orgqr);
  ISOBIT_FUNCTION(cusolverDnSorgqr_bufferSize, "", OrgqrQuery);
  ISOBIT_FUNCTION(cusolverDnDorgqr, "", Orgqr);
  ISOBIT_FUNCTION(cusolverDnDorgqr_bufferSize, "", OrgqrQuery);
  ISOBIT_FUNCTION(cusolverDnCungqr, "", Orgqr);
  ISOBIT_FUNCTION(cusolverDnCungqr_bufferSize, "", OrgqrQuery);
  ISOBIT_FUNCTION(cusolverDnZungqr, "", Orgqr);
  ISOBIT_FUNCTION(cusolverDnZungqr_bufferSize, "", OrgqrQuery);

  using Gesvdj = int(void*, int, int, int, void*, int, void*, void*, int, void*, int, void*, int, void*, void*, int);
  using GesvdjQuery = int(void*, int, int, int, void*, int, void*, void*, int, void*, int, int*, void*, int);
  ISOBIT_FUNCTION(cusolverDnSgesvdjBatched, "", Gesvdj);
  ISOBIT_FUNCTION(cusolverDnSgesvdjBatched_bufferSize, "", GesvdjQuery);
  ISOBIT_FUNCTION(cusolverDnDgesvdjBatched, "", Gesvdj);
  ISOBIT_FUNCTION(cusolverDnDgesvdjBatched_bufferSize, "", GesvdjQuery);
  ISOBIT_FUNCTION(cusolverDnCgesvdjBatched, "", Gesvdj);
  ISOBIT_FUNCTION(cusolverDnCgesvdjBatched_bufferSize, "", GesvdjQuery);
  ISOBIT_FUNCTION(cusolverDnZgesvdjBatched, "", Gesvdj);
  ISOBIT_FUNCTION(cusolverDnZgesvdjBatched_bufferSize, "", GesvdjQuery);
};

}  // namespace isobit::backend::cuda
