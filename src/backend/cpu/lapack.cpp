#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "backend/cpu/openblas.hpp"
#include "backend/libraries.hpp"
#include "core/check.hpp"

namespace isobit::backend::cpu {
namespace {

/// The routines for elements of type `T`, on one thread. Their workspace lasts from one matrix to the next.
template <class T>
class Lapack {
 public:
  Lapack(const Factoring& request, std::span<const Slab> slabs)
      : request_(request), slabs_(slabs), routine_(OpenBlas::get().routine(request.dtype, routine_name())) {}

  void factor(std::int64_t entry) {
    entry_ = entry;
    const int others = request_.others;
    switch (request_.kind) {
      case Kind::lu: return lu();
      case Kind::cholesky: routine_("L", n_, at(0), n_, &info_); return store_info(1);
      case Kind::triangular_solve:
        return routine_("L", request_.lower ? "L" : "U", request_.transposed ? "T" : "N",
                        request_.unit_diagonal ? "U" : "N", n_, others, one_of(request_.dtype), at(0), n_, at(1), n_);
      case Kind::qr:
        return with_work([&](T* work, int size) { routine_(m_, n_, at(0), m_, at(1), work, size, &info_); });
      case Kind::orthogonal:
        return with_work([&](T* work, int size) { routine_(m_, n_, others, at(1), m_, at(0), work, size, &info_); });
      case Kind::svd: svd(); break;
      case Kind::eigh: eigh(); break;
      case Kind::eig: eig(); break;
    }
    store_info(2);
  }

 private:
  using Kind = Factoring::Kind;
  using Real = decltype(std::abs(T()));
  static constexpr bool is_real = std::is_same_v<T, Real>;

  std::string_view routine_name() const {
    return std::array{"getrf",
                      "potrf",
                      "trsm",
                      "geqrf",
                      is_real ? "orgqr" : "ungqr",
                      "gesdd",
                      is_real ? "syevd" : "heevd",
                      "geev"}[static_cast<std::size_t>(request_.kind)];
  }

  /// A slab that the request lacks is not touched.
  void* at(std::size_t slab) const { return slab < slabs_.size() ? slabs_[slab][entry_] : nullptr; }

  void store_info(std::size_t slab) const { *static_cast<std::int32_t*>(at(slab)) = static_cast<std::int32_t>(info_); }

  int checked_size(double size) const {
    if (size > INT32_MAX)
      fail<ValueError>("LAPACK's 32-bit sizes cannot hold the workspace of a {} x {} matrix", m_, n_);
    return std::max(1, static_cast<int>(size));
  }

  /// A size of -1 asks for the best one, which a float may have rounded down.
  void with_work(const std::function<void(T*, int)>& call) {
    if (work_.empty()) {
      T best{};
      call(&best, -1);
      work_.resize(checked_size(std::ceil(std::real(best) * (1 + 1e-6))));
    }
    call(work_.data(), static_cast<int>(work_.size()));
  }

  void lu() {
    auto* const pivots = static_cast<std::int64_t*>(at(1));
    if (OpenBlas::get().has_wide_integers()) return routine_(m_, n_, at(0), m_, pivots, &info_);
    narrow_pivots_.resize(std::min(m_, n_));
    routine_(m_, n_, at(0), m_, narrow_pivots_.data(), &info_);
    std::ranges::copy(narrow_pivots_, pivots);
  }

  void svd() {
    const int others = request_.others;
    const char* job = others == 0 ? "N" : others == n_ ? "S" : "A";
    integers_.resize(checked_size(8.0 * n_));
    if (others != 0) checked_size(4.0 * n_ * n_ + 7.0 * n_ + m_);
    if (!is_real)
      reals_.resize(checked_size(others == 0 ? 7.0 * n_ : n_ * std::max(5.0 * n_ + 7, 2.0 * m_ + 2.0 * n_ + 1)));
    with_work([&](T* work, int size) {
      if (is_real)
        return routine_(job, m_, n_, at(0), m_, at(1), at(3), m_, at(4), n_, work, size, integers_.data(), &info_);
      routine_(job, m_, n_, at(0), m_, at(1), at(3), m_, at(4), n_, work, size, reals_.data(), integers_.data(),
               &info_);
    });
  }

  void eigh() {
    const char* job = request_.others == 0 ? "N" : "V";
    const int reals = checked_size(request_.others == 0 ? n_ : 1 + 6.0 * n_ + 2.0 * n_ * n_);
    const int integers = checked_size(3 + 5.0 * n_);
    integers_.resize(integers);
    if (!is_real) reals_.resize(reals);
    with_work([&](T* work, int size) {
      if (is_real) return routine_(job, "L", n_, at(0), n_, at(1), work, size, integers_.data(), integers, &info_);
      routine_(job, "L", n_, at(0), n_, at(1), work, size, reals_.data(), reals, integers_.data(), integers, &info_);
    });
  }

  void eig() {
    const char* job = request_.others == 0 ? "N" : "V";
    reals_.resize(checked_size(2.0 * n_));
    with_work([&](T* work, int size) {
      if (is_real)
        return routine_("N", job, n_, at(0), n_, reals_.data(), &reals_[n_], nullptr, 1, at(3), n_, work, size, &info_);
      routine_("N", job, n_, at(0), n_, at(1), nullptr, 1, at(3), n_, work, size, reals_.data(), &info_);
    });
    for (int i = 0; is_real && i < n_; ++i) static_cast<std::complex<Real>*>(at(1))[i] = {reals_[i], reals_[n_ + i]};
  }

  const Factoring& request_;
  std::span<const Slab> slabs_;
  Fortran routine_;
  const int m_ = request_.rows;
  const int n_ = request_.columns;
  std::int64_t entry_ = 0;
  std::vector<T> work_;
  std::vector<Real> reals_;
  std::vector<FortranInteger> integers_;
  std::vector<std::int32_t> narrow_pivots_;
  FortranInteger info_ = 0;
};

class LapackSolver final : public Solver {
 public:
  explicit LapackSolver(OpenBlas& blas) : blas_(blas) {}

  std::string description() const override { return blas_.description(); }

  bool takes(const Factoring& request) const override {
    return request.kind >= Factoring::Kind::qr || request.batch < 64 || request.rows > 16;
  }

  void factor(const Factoring& request, std::span<const Slab> slabs) override try {
    const bool iterates = request.kind >= Factoring::Kind::svd;
    const double work =
        (iterates ? 64.0 : 1.0) * request.rows * request.columns * std::max(request.columns, request.others);
    blas_.spread(request.batch, work, [&](std::int64_t first, std::int64_t end) {
      const auto each = [&](auto&& lapack) {
        for (std::int64_t entry = first; entry < end; ++entry) lapack.factor(entry);
      };
      switch (request.dtype) {
        case float32: return each(Lapack<float>(request, slabs));
        case float64: return each(Lapack<double>(request, slabs));
        case complex64: return each(Lapack<std::complex<float>>(request, slabs));
        default: return each(Lapack<std::complex<double>>(request, slabs));
      }
    });
  } catch (const std::bad_alloc&) {
    fail<MemoryError>("out of host memory for LAPACK's workspace");
  }

 private:
  OpenBlas& blas_;
};

}  // namespace
}  // namespace isobit::backend::cpu

isobit::backend::Solver& isobit::backend::host_solver() {
  // Loading comes before the static, whose lock the child of a fork would find held.
  cpu::OpenBlas& blas = cpu::OpenBlas::get();
  static auto* const solver = new cpu::LapackSolver(blas);
  return *solver;
}
