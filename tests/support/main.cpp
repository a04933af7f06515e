#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include <unistd.h>

int main(int argc, char** argv) {
  // Unless the caller says otherwise, "cpu" interprets nothing, and the user's own kernel cache is left alone.
  std::string scratch = std::filesystem::temp_directory_path() / "isobit-tests-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return EXIT_FAILURE;
  setenv("ISOBIT_CACHE_DIR", scratch.c_str(), 0);
  setenv("ISOBIT_TUNING_LOG", (scratch + "/tuning.jsonl").c_str(), 1);
  setenv("ISOBIT_JIT", "always", 0);
  setenv("ISOBIT_CHECK_KEYS", "1", 0);
  setenv("ISOBIT_DEVICE", "cpu", 0);
  // Shards run side by side, and PoCL's own cache is only safe among processes that share isobit's.
  setenv("POCL_CACHE_DIR", (scratch + "/pocl").c_str(), 0);
  // PoCL would otherwise compile each kernel a second time, for its block size.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);

  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  std::filesystem::remove_all(scratch);
  return status;
}
