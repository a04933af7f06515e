// Starts this program again, to run one test of the suite `Child` in a process of its own.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include <isobit/device.hpp>

namespace isobit::test {

/// A scratch cache folder, and children that use it.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(folder); }
  ~Scratch() { std::filesystem::remove_all(folder); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// The child's output, which ends with its exit status.
  std::string run(const std::string& variables = "", const std::string& test = "ComputesAndCounts") const {
    const std::string command = "env -u GTEST_TOTAL_SHARDS -u GTEST_SHARD_INDEX ISOBIT_JIT=always ISOBIT_CACHE_DIR='" +
                                folder.string() + "' ISOBIT_DEVICE=" + default_device().name() + " " + variables +
                                " " EMULATOR " '" + std::filesystem::read_symlink("/proc/self/exe").string() +
                                "' --gtest_filter=Child." + test + " 2>&1; echo status $?";
    FILE* pipe = popen(command.c_str(), "r");
    std::string output;
    for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
    pclose(pipe);
    return output;
  }

  std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator()};
  }

  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("isobit-cache-" + std::to_string(getpid()));
};

/// Whether a child printed `part` and ended with `status`.
inline testing::AssertionResult reports(const std::string& output, const std::string& part, int status = 0) {
  if (output.find(part) != std::string::npos && output.ends_with("status " + std::to_string(status) + "\n"))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << output;
}

}  // namespace isobit::test
