// Matrix products through OpenBLAS.
#include <algorithm>
#include <array>
#include <complex>

#include <isobit/control.hpp>

#include "backend/cpu/openblas.hpp"
#include "backend/libraries.hpp"
#include "core/shape.hpp"

namespace isobit::backend::cpu {
namespace {

/// OpenBLAS's threads and ours both spin for a while after their work, and take the cores from each other. So our own
/// threads share out the rows or the columns of a product that is over that quickly.
int slab_lines(std::int64_t batch, int lines, double work) {
  constexpr double least_work = 1 << 18;
  constexpr double most_work = 1 << 27;
  constexpr int multiple = 16;
  if (batch != 1 || work > most_work) return lines;
  const auto slabs = static_cast<int>(std::clamp<double>(work / least_work, 1, thread_count()));
  return static_cast<int>(ceil_div(ceil_div(lines, slabs), multiple) * multiple);
}

class HostBlas final : public Blas {
 public:
  explicit HostBlas(OpenBlas& blas) : blas_(blas) {}

  std::string description() const override { return blas_.description(); }

  bool takes(const kernels::Product& product) const override {
    const kernels::ProductSizes& sizes = product.sizes;
    const auto [dtype, batch, rows, columns, depth] =
        std::tuple(sizes.dtype, sizes.batch, sizes.rows, sizes.columns, sizes.depth);
    const bool many_small = batch >= 256 && std::max({rows, columns, depth}) <= 16;
    return dtype >= float32 && blas_.suits_processor() && !many_small && blas_operands(product);
  }

  void multiply(const kernels::Product& product, const void* left, const void* right, void* result) override {
    const DType dtype = product.sizes.dtype;
    const auto rows = static_cast<int>(product.sizes.rows);
    const auto columns = static_cast<int>(product.sizes.columns);
    const auto depth = static_cast<int>(product.sizes.depth);
    const auto bytes = static_cast<std::int64_t>(itemsize(dtype));
    const std::array<BlasOperand, 2> operands = blas_operands(product).value();
    const Fortran call = blas_.routine(dtype, rows == 1 || columns == 1 ? "gemv" : "gemm");
    const void* one = one_of(dtype);
    static constexpr std::complex<double> zero;

    const double work = 2.0 * rows * columns * depth;
    const std::size_t cut = columns >= rows ? 1 : 0;  // The factor whose lines are shared out.
    const int lines = std::max(rows, columns);
    const int slab = slab_lines(product.sizes.batch, lines, work);
    const std::int64_t slabs = ceil_div(lines, slab);

    blas_.spread(
        product.sizes.batch * slabs, work / static_cast<double>(slabs), [&](std::int64_t task, std::int64_t end) {
          for (; task < end; ++task) {
            const std::int64_t entry = task / slabs;
            const std::int64_t first = task % slabs * slab;
            const auto [left_at, right_at] = factor_offsets(product, entry);
            std::array factors{static_cast<const char*>(left) + left_at * bytes,
                               static_cast<const char*>(right) + right_at * bytes};
            factors[cut] += first * (operands[cut].along_depth ? operands[cut].leading : 1) * bytes;
            char* const to =
                static_cast<char*>(result) + (entry * rows * columns + first * (cut == 0 ? columns : 1)) * bytes;
            const auto count = static_cast<int>(std::min<std::int64_t>(slab, lines - first));
            if (rows != 1 && columns != 1) {
              // A row-major product is the column-major one of the same factors in the other order.
              call(operands[1].along_depth ? "T" : "N", operands[0].along_depth ? "N" : "T", cut == 1 ? count : columns,
                   cut == 0 ? count : rows, depth, one, factors[1], operands[1].leading, factors[0],
                   operands[0].leading, &zero, to, columns);
              continue;
            }
            const auto [along_depth, leading] = operands[cut];
            const BlasOperand vector = operands[1 - cut];
            // Old versions multiply what the result held by zero.
            std::fill_n(to, bytes * count, 0);
            call(along_depth ? "T" : "N", along_depth ? depth : count, along_depth ? count : depth, one, factors[cut],
                 leading, factors[1 - cut], vector.along_depth ? 1 : vector.leading, one, to, 1);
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
