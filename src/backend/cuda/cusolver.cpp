#include "backend/cuda/api/cusolver.hpp"
#include "backend/cuda/api/cublas.hpp"
#include "backend/cuda/libraries.hpp"
#include "backend/cuda/precision.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {
namespace {

#define ISOBIT_SOLVER(name) std::pair(api_.cusolverDn##name##_bufferSize, api_.cusolverDn##name)

class Cusolver final : public Solver {
 public:
  Cusolver(Place place, Blas& cublas)
      : api_{best_copy(Component::cusolver, place.toolkit)}, place_(place), cublas_(cublas) {
    place_.enter([&] {
      check(api_.cusolverGetVersion(&version_));
      check(api_.cusolverDnCreate(&handle_));
      check(api_.cusolverDnSetStream(handle_, place_.stream));
      check(api_.cusolverDnCreateParams(&params_));
      check(api_.cusolverDnCreateGesvdjInfo(&jacobi_));
    });
  }

  std::string description() const override {
    return fmt::format("cuSOLVER {}.{}.{}", version_ / 1000, version_ / 100 % 10, version_ % 100);
  }

  bool takes(const Factoring& request) const override {
    // These take one matrix a call, where the generated kernels take the whole batch.
    if (request.kind < Kind::qr)
      return request.batch < 4 || request.rows > 32 * std::min<std::int64_t>(request.batch, 32);
    return has_geev_ || request.kind != Kind::eig;
  }

  // It multiplies with a cuBLAS handle of its own, which cannot be made pedantic.
  bool loses_precision(DType dtype) const override { return is_precision_overridden(dtype); }

  bool gives_v(const Factoring& request) const override { return is_small_batch(request) && request.others != 0; }

  void factor(const Factoring& request, std::span<const Slab> slabs) override {
    place_.enter([&] {
      if (request.kind == Kind::triangular_solve) return solve_triangles(cublas_, request, slabs);
      if (request.kind == Kind::svd && is_small_batch(request)) return small_svd(request, slabs);
      if (request.kind == Kind::eigh && request.batch > 1 && has_geev_) return batched_eigh(request, slabs);
      for (std::int64_t entry = 0; entry < request.batch; ++entry) factor_one(request, slabs, entry);
    });
  }

 private:
  using Kind = Factoring::Kind;

  static bool is_small_batch(const Factoring& request) {
    return request.batch > 1 && request.batch <= INT32_MAX && request.rows <= 32;
  }

  static int mode_of(const Factoring& request) {
    return request.others == 0 ? CUSOLVER_EIG_MODE_NOVECTOR : CUSOLVER_EIG_MODE_VECTOR;
  }

  static void check(int status) {
    if (status == CUSOLVER_STATUS_ALLOC_FAILED) fail<MemoryError>("cuSOLVER ran out of memory");
    if (status != CUSOLVER_STATUS_SUCCESS) fail<DeviceError>("cuSOLVER failed with status {}", status);
  }

  BufferRef workspace(std::size_t bytes) const { return place_.pool.allocate(std::max<std::size_t>(bytes, 16)); }

  /// Asks a routine of the 64-bit interface for its workspace and runs it. `after` follows the workspace and the info.
  template <class Routines, class Before, class... After>
  void run(const Routines& routines, const Before& before, void* info, After... after) {
    std::size_t on_device = 0;
    std::size_t on_host = 0;
    check(std::apply(
        [&](auto... first) { return routines.first(handle_, params_, first..., &on_device, &on_host, after...); },
        before));
    const BufferRef work = workspace(on_device);
    if (host_work_.size() < on_host) host_work_.resize(on_host);
    check(std::apply(
        [&](auto... first) {
          return routines.second(handle_, params_, first..., work->block(), on_device, host_work_.data(), on_host,
                                 static_cast<int*>(info), after...);
        },
        before));
  }

  void factor_one(const Factoring& request, std::span<const Slab> slabs, std::int64_t entry) {
    const auto at = [&](std::size_t slab) { return slab < slabs.size() ? slabs[slab][entry] : nullptr; };
    const int type = data_type(request.dtype);
    const int real = data_type(real_type(request.dtype));
    const int m = request.rows;
    const int n = request.columns;
    const BufferRef unread_info = workspace(sizeof(int));
    switch (request.kind) {
      case Kind::lu: {
        // Only the routine itself takes the pivots, before its last type.
        const auto getrf = [&](auto handle, auto params, int, int, auto, void* a, int, auto... rest) {
          return api_.cusolverDnXgetrf(handle, params, m, n, type, a, m, static_cast<std::int64_t*>(at(1)), rest...);
        };
        return run(std::pair(api_.cusolverDnXgetrf_bufferSize, getrf), std::tuple(m, n, type, at(0), m, type),
                   unread_info->block());
      }
      case Kind::cholesky:
        return run(ISOBIT_SOLVER(Xpotrf), std::tuple(CUBLAS_FILL_MODE_LOWER, n, type, at(0), n, type), at(1));
      case Kind::qr:
        return run(ISOBIT_SOLVER(Xgeqrf), std::tuple(m, n, type, at(0), m, type, at(1), type), unread_info->block());
      case Kind::orthogonal: return orthogonal(request, at(1), at(0), unread_info->block());
      case Kind::svd: {
        const signed char job = request.others == 0 ? 'N' : request.others == n ? 'S' : 'A';
        return run(ISOBIT_SOLVER(Xgesvd),
                   std::tuple(job, job, m, n, type, at(0), m, real, at(1), type, at(3), m, type, at(4), n, type),
                   at(2));
      }
      case Kind::eigh:
        return run(ISOBIT_SOLVER(Xsyevd),
                   std::tuple(mode_of(request), CUBLAS_FILL_MODE_LOWER, n, type, at(0), n, real, at(1), type), at(2));
      case Kind::eig:
        return run(ISOBIT_SOLVER(Xgeev),
                   std::tuple(CUSOLVER_EIG_MODE_NOVECTOR, mode_of(request), n, type, at(0), n,
                              data_type(complex_type(request.dtype)), at(1), type, nullptr, n, type, at(3), n, type),
                   at(2));
      default: internal_error("a routine of cuSOLVER");
    }
  }

  void orthogonal(const Factoring& request, void* q, void* factors, void* info) const {
    const auto [query, routine] = typed(request.dtype, std::array{ISOBIT_SOLVER(Sorgqr), ISOBIT_SOLVER(Dorgqr),
                                                                  ISOBIT_SOLVER(Cungqr), ISOBIT_SOLVER(Zungqr)});
    const int m = request.rows;
    int size = 0;
    check(query(handle_, m, request.columns, request.others, q, m, factors, &size));
    const BufferRef work = workspace(size * itemsize(request.dtype));
    check(routine(handle_, m, request.columns, request.others, q, m, factors, work->block(), size, info));
  }

  void batched_eigh(const Factoring& request, std::span<const Slab> slabs) {
    const int type = data_type(request.dtype);
    const int n = request.rows;
    // The workspace is several times the matrices of one call, whose elements an int must count.
    const std::int64_t most = std::clamp<std::int64_t>((1 << 26) / n / n, 1, 1 << 14);
    for (std::int64_t entry = 0; entry < request.batch; entry += most) {
      run(ISOBIT_SOLVER(XsyevBatched),
          std::tuple(mode_of(request), CUBLAS_FILL_MODE_LOWER, n, type, slabs[0][entry], n,
                     data_type(real_type(request.dtype)), slabs[1][entry], type),
          slabs[2][entry], std::min(most, request.batch - entry));
    }
  }

  void small_svd(const Factoring& request, std::span<const Slab> slabs) const {
    const auto [query, routine] =
        typed(request.dtype, std::array{ISOBIT_SOLVER(SgesvdjBatched), ISOBIT_SOLVER(DgesvdjBatched),
                                        ISOBIT_SOLVER(CgesvdjBatched), ISOBIT_SOLVER(ZgesvdjBatched)});
    const int m = request.rows;
    const int n = request.columns;
    const auto count = static_cast<int>(request.batch);
    // It needs room for the vectors even where they are not wanted.
    const auto unwanted = [&](int side) {
      return workspace(request.others != 0 ? 0 : itemsize(request.dtype) * count * side * side);
    };
    const std::array spare{unwanted(m), unwanted(n)};
    void* const a = slabs[0].block;
    void* const s = slabs[1].block;
    void* const u = request.others != 0 ? slabs[3].block : spare[0]->block();
    void* const v = request.others != 0 ? slabs[4].block : spare[1]->block();
    int size = 0;
    check(query(handle_, mode_of(request), m, n, a, m, s, u, m, v, n, &size, jacobi_, count));
    const BufferRef work = workspace(size * itemsize(request.dtype));
    check(routine(handle_, mode_of(request), m, n, a, m, s, u, m, v, n, work->block(), size, slabs[2].block, jacobi_,
                  count));
  }

  CusolverApi api_;
  bool has_geev_ = api_.cusolverDnXgeev != nullptr && api_.cusolverDnXsyevBatched != nullptr;
  Place place_;
  Blas& cublas_;
  void* handle_ = nullptr;
  void* params_ = nullptr;
  void* jacobi_ = nullptr;
  std::vector<char> host_work_;
  int version_ = 0;
};

}  // namespace

Solver* load_cusolver(const Place& place, Blas& cublas) { return new Cusolver(place, cublas); }

}  // namespace isobit::backend::cuda
