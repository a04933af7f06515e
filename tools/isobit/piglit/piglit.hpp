// Runs the OpenCL program tests of Piglit through the raw-kernel API. docs/tools/piglit.md has the format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <isobit/device.hpp>

namespace tool::piglit {

enum class Verdict { pass, fail, skip, malformed };

std::string_view name(Verdict verdict);

/// One `[test]` section. The message is "path:line: cause", or empty for a pass.
struct TestResult {
  std::string name;
  Verdict verdict;
  std::string message;
};

/// A file fails if any test does, and otherwise passes if any test does. It has the message of the first test with its
/// verdict. One that is malformed, or skipped as a whole, lists no tests.
struct FileResult {
  std::string path;
  Verdict verdict;
  std::string message;
  std::vector<TestResult> tests;
};

/// Never throws for a bad or missing file.
FileResult run_file(const std::string& path, const isobit::Device& device);

}  // namespace tool::piglit
