// Builds of OpenBLAS that cannot be installed beside the usual one. tests/python/test_process.py tries real ones.
#include <dlfcn.h>

#include <string>

#include "core/settings.hpp"
#include "support/children.hpp"
#include "support/devices.hpp"

namespace isobit::test {
namespace {

TEST(Child, UsesTheMockOpenBlas) {
  if (environment("ISOBIT_BLAS") != ISOBIT_MOCK_OPENBLAS) return;
  EXPECT_EQ(default_device().libraries().at(0), "OpenBLAS 0.3.21 with SKYLAKEX kernels");

  set_thread_count(4);
  const NumericsScope libraries(Numerics::fast);
  const auto largest_team = [](std::int64_t matrices) {
    return max(linalg::cholesky(broadcast_to(eye(100), {matrices, 100, 100}))).item<int>();
  };
  EXPECT_EQ(largest_team(1), 4);
  EXPECT_EQ(largest_team(48), 1);
  void* mock = dlopen(ISOBIT_MOCK_OPENBLAS, RTLD_LAZY | RTLD_NOLOAD);
  EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(mock, "omp_get_max_threads"))(), 60);
}

TEST(OpenBlasBuilds, KeepToTheThreadCountWithOpenMpAndMayNameTheirCoreInCapitals) {
  EXPECT_TRUE(reports(Scratch().run("ISOBIT_BLAS='" ISOBIT_MOCK_OPENBLAS "'", "UsesTheMockOpenBlas"), "1 test"));
}

}  // namespace
}  // namespace isobit::test
