// What cuBLAS and cuSOLVER are asked for when the environment would have them compute in less precision.
#include <cublas_v2.h>

#include <vector>

#include "mocked.hpp"

namespace isobit::test {
namespace {

Array matrix_of(DType dtype) { return astype(reshape(asarray(std::vector<float>(64 * 64)), {64, 64}), dtype); }

int product_type(DType dtype) {
  const Array x = matrix_of(dtype);
  eval(matmul(x, x));
  return ask<int>("libcublas.so.12", "mock_last_type");
}

int factoring_type(DType dtype) {
  const Array vectors = linalg::eigh(matrix_of(dtype)).eigenvectors;
  eval(vectors);
  EXPECT_EQ(vectors.dtype(), dtype);
  return ask<int>("libcusolver.so.11", "mock_last_type");
}

/// Runs `test` with the mock libraries, and with `variable` set to `value`.
void with_variable(const char* variable, const char* value, const std::function<void()>& test) {
  with({}, [&] {
    add_library_folder(MOCKS);
    setenv(variable, value, 1);
    test();
    EXPECT_STREQ(std::getenv(variable), value);
  });
}

TEST(Precision, CostsNothingUnlessItIsOverridden) {
  with_variable("NVIDIA_TF32_OVERRIDE", "0", [] { EXPECT_EQ(factoring_type(float32), CUDA_R_32F); });
}

TEST(Precision, OfFloat32IsKept) {
  for (const char* variable : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION"}) {
    with_variable(variable, "1", [] {
      EXPECT_EQ(factoring_type(float32), CUDA_R_64F);
      EXPECT_EQ(factoring_type(complex64), CUDA_C_64F);
      const NumericsScope scope(Numerics::fast);
      EXPECT_EQ(product_type(float32), CUBLAS_COMPUTE_32F_FAST_TF32);
      EXPECT_EQ(product_type(float16), CUBLAS_COMPUTE_32F);
      EXPECT_EQ(product_type(float64), CUBLAS_COMPUTE_64F);
      EXPECT_EQ(factoring_type(float32), CUDA_R_32F);
    });
  }
}

TEST(Precision, OfFloat64IsKept) {
  with_variable("CUBLAS_EMULATE_DOUBLE_PRECISION", "1",
                [] { EXPECT_TRUE(contains(explain(linalg::eigvalsh(matrix_of(float64))), "on the host")); });
}

TEST(OldGpus, LeaveBfloat16ToGeneratedKernels) {
  with({"75"}, [] {
    add_library_folder(MOCKS);
    const NumericsScope scope(Numerics::fast);
    const auto plan = [](DType dtype) {
      const Array images = astype(asarray(std::vector<float>(32 * 32 * 32)), dtype);
      return explain(matmul(matrix_of(dtype), matrix_of(dtype))) +
             explain(nn::conv2d(reshape(images, {1, 32, 32, 32}), ones({32, 32, 3, 3}, {dtype})));
    };
    EXPECT_TRUE(contains(plan(float16), "cuBLAS"));
    EXPECT_FALSE(contains(plan(bfloat16), "cuBLAS"));
    EXPECT_FALSE(contains(plan(bfloat16), "cuDNN"));
  });
}

}  // namespace
}  // namespace isobit::test
