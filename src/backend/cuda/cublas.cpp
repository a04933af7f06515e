#include "backend/cuda/api/cublas.hpp"
#include "backend/cuda/libraries.hpp"
#include "core/check.hpp"

namespace isobit::backend::cuda {
namespace {

class Cublas final : public Blas {
 public:
  explicit Cublas(Place place) : api_{best_copy(Component::cublas, place.toolkit)}, place_(place) {
    place_.enter([&] {
      check(api_.cublasCreate(&handle_));
      check(api_.cublasGetVersion(handle_, &version_));

      // Otherwise the partial sums of 16-bit floats may be added in 16 bits.
      check(api_.cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
    });
  }

  std::string description() const override {
    return fmt::format("cuBLAS {}.{}.{}", version_ / 10000, version_ / 100 % 100, version_ % 100);
  }

  bool takes(const kernels::Product& product) const override {
    const kernels::ProductSizes& sizes = product.sizes;
    const auto [dtype, batch, rows, columns, depth] =
        std::tuple(sizes.dtype, sizes.batch, sizes.rows, sizes.columns, sizes.depth);
    const std::int64_t together = per_call(product);
    const bool is_worth_calls =
        together == batch || static_cast<double>(together * rows * columns) * static_cast<double>(depth) >= 1 << 26;
    const bool many_small = batch >= 256 && rows * columns < 256 && depth <= 64;
    // A generated sum along the matrix's rows is up to a third quicker than sgemv.
    const bool sums_rows = dtype == float32 && columns == 1 && product.left.depth_stride == 1;
    if (dtype == bfloat16 && place_.architecture < 80) return false;
    return is_floating(dtype) && is_worth_calls && !many_small && !sums_rows && blas_operands(product);
  }

  void multiply(const kernels::Product& product, const void* left, const void* right, void* result) override {
    const kernels::ProductSizes& sizes = product.sizes;
    const DType dtype = sizes.dtype;
    const auto bytes = static_cast<std::int64_t>(itemsize(dtype));
    const std::array<BlasOperand, 2> operands = blas_operands(product).value();
    const int compute = real_type(dtype) == float64 ? CUBLAS_COMPUTE_64F
                        : is_half(dtype)            ? CUBLAS_COMPUTE_32F
                                                    : CUBLAS_COMPUTE_32F_FAST_TF32;
    const std::int64_t together = per_call(product);
    const auto stride = [&](const kernels::Factor& factor) { return together == 1 ? 0 : factor.batch_strides.back(); };
    static constexpr std::array<double, 2> zero{};
    place_.enqueue([&](CUstream stream) {
      use(stream);
      for (std::int64_t entry = 0; entry < sizes.batch; entry += together) {
        const auto [left_at, right_at] = factor_offsets(product, entry);
        // A row-major product is the column-major one of the same factors in the other order.
        check(api_.cublasGemmStridedBatchedEx(
            handle_, operands[1].along_depth ? CUBLAS_OP_T : CUBLAS_OP_N,
            operands[0].along_depth ? CUBLAS_OP_N : CUBLAS_OP_T, static_cast<int>(sizes.columns),
            static_cast<int>(sizes.rows), static_cast<int>(sizes.depth), one_of(dtype),
            static_cast<const char*>(right) + right_at * bytes, data_type(dtype), operands[1].leading,
            stride(product.right), static_cast<const char*>(left) + left_at * bytes, data_type(dtype),
            operands[0].leading, stride(product.left), &zero,
            static_cast<char*>(result) + entry * sizes.rows * sizes.columns * itemsize(product.result),
            data_type(product.result), static_cast<int>(sizes.columns), sizes.rows * sizes.columns,
            static_cast<int>(together), compute, CUBLAS_GEMM_DEFAULT));
      }
    });
  }

  void solve(const Factoring& request, std::span<const Slab> slabs) const {
    use(place_.stream);
    const auto trsm =
        typed(request.dtype, std::array{api_.cublasStrsm, api_.cublasDtrsm, api_.cublasCtrsm, api_.cublasZtrsm});
    for (std::int64_t entry = 0; entry < request.batch; ++entry) {
      check(trsm(handle_, CUBLAS_SIDE_LEFT, request.lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                 request.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                 request.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, request.rows, request.others,
                 one_of(request.dtype), slabs[0][entry], request.rows, slabs[1][entry], request.rows));
    }
  }

 private:
  /// A call covers the last axis of the batch, unless that runs backwards.
  static std::int64_t per_call(const kernels::Product& product) {
    return product.batch.empty() || std::min(product.left.batch_strides.back(), product.right.batch_strides.back()) < 0
               ? 1
               : product.batch.back();
  }

  /// Setting the stream gives cuBLAS its own workspace back. In a graph it would allocate that with nodes that a child
  /// graph may not have, so there it gets as much as its manual recommends.
  void use(CUstream stream) const {
    check(api_.cublasSetStream(handle_, stream));
    if (stream == place_.stream) return;
    const BufferRef work = place_.workspace(std::size_t{place_.architecture >= 90 ? 32U : 4U} << 20);
    check(api_.cublasSetWorkspace(handle_, work->block(), work->bytes()));
  }

  void check(int status) const {
    if (status == CUBLAS_STATUS_ALLOC_FAILED) fail<MemoryError>("cuBLAS ran out of memory");
    if (status != CUBLAS_STATUS_SUCCESS) fail<DeviceError>("cuBLAS failed: {}", api_.cublasGetStatusString(status));
  }

  CublasApi api_;
  Place place_;
  void* handle_ = nullptr;
  int version_ = 0;
};

}  // namespace

Blas* load_cublas(const Place& place) { return new Cublas(place); }

void solve_triangles(Blas& cublas, const Factoring& request, std::span<const Slab> slabs) {
  static_cast<Cublas&>(cublas).solve(request, slabs);
}

}  // namespace isobit::backend::cuda
