// Matrix products through OpenBLAS.
#include <algorithm>
#include <array>
#include <complex>

#include "backend/cpu/openblas.hpp"
#include "backend/libraries.hpp"

namespace isobit::backend::cpu {
namespace {

class HostBlas final : public Blas {
 public:
  explicit HostBlas(OpenBlas& blas) : blas_(blas) {}

  std::string description() const override { return blas_.description(); }

  bool takes(const kernels::Product& product) const override {
    const auto [dtype, batch, rows, columns, depth] = product.sizes;
    const bool many_small = batch >= 256 && std::max({rows, columns, depth}) <= 16;
    return dtype >= float32 && blas_.suits_processor() && !many_small && blas_operands(product);
  }

  void multiply(const kernels::Product& product, Numerics /*numerics*/, const void* left, const void* right,
                void* result) override {
    const DType dtype = product.sizes.dtype;
    const auto rows = static_cast<int>(product.sizes.rows);
    const auto columns = static_cast<int>(product.sizes.columns);
    const auto depth = static_cast<int>(product.sizes.depth);
    const auto bytes = static_cast<std::int64_t>(itemsize(dtype));
    const std::array<BlasOperand, 2> operands = blas_operands(product).value();
    const Fortran call = blas_.routine(dtype, rows == 1 || columns == 1 ? "gemv" : "gemm");
    const void* one = one_of(dtype);
    static constexpr std::complex<double> zero;

    blas_.spread(product.sizes.batch, 2.0 * rows * columns * depth, [&](std::int64_t entry, std::int64_t end) {
      for (; entry < end; ++entry) {
        const auto [left_at, right_at] = factor_offsets(product, entry);
        const std::array factors{static_cast<const char*>(left) + left_at * bytes,
                                 static_cast<const char*>(right) + right_at * bytes};
        char* const to = static_cast<char*>(result) + entry * rows * columns * bytes;
        if (rows != 1 && columns != 1) {
          // A row-major product is the column-major one of the same factors in the other order.
          call(operands[1].along_depth ? "T" : "N", operands[0].along_depth ? "N" : "T", columns, rows, depth, one,
               factors[1], operands[1].leading, factors[0], operands[0].leading, &zero, to, columns);
          continue;
        }
        const std::size_t matrix = rows == 1 ? 1 : 0;
        const auto [along_depth, leading] = operands[matrix];
        const BlasOperand vector = operands[1 - matrix];
        // Old versions multiply what the result held by zero.
        std::fill_n(to, bytes * rows * columns, 0);
        call(along_depth ? "T" : "N", along_depth ? depth : rows * columns, along_depth ? rows * columns : depth, one,
             factors[matrix], leading, factors[1 - matrix], vector.along_depth ? 1 : vector.leading, one, to, 1);
      }
    });
  }

 private:
  OpenBlas& blas_;
};

}  // namespace
}  // namespace isobit::backend::cpu

isobit::backend::Blas& isobit::backend::host_blas() {
  // Loading comes before the static, whose lock the child of a fork would find held.
  cpu::OpenBlas& blas = cpu::OpenBlas::get();
  static auto* const multiplier = new cpu::HostBlas(blas);
  return *multiplier;
}
