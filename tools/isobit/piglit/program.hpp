// A test file, as the parser hands it to the runner.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "piglit/piglit.hpp"
#include "piglit/values.hpp"

namespace tool::piglit {

/// Why a file or a test does not pass. It is thrown by whatever finds it.
struct Finding {
  Verdict verdict;
  int line;  ///< 0 if no line is to blame.
  std::string cause;
};

/// One `arg_in` or `arg_out`.
struct Data {
  enum class Form { value, buffer, random, null };

  int line = 0;
  Form form = Form::value;
  Type type = {};
  std::size_t count = 1;
  std::vector<Bits> numbers = {};  ///< As they are listed. They repeat until there are `count * type.lanes`.
  Tolerance tolerance = {};

  std::size_t bytes() const { return count * type.bytes(); }
  Bits number(std::size_t i) const { return numbers[i % numbers.size()]; }
};

struct Argument {
  std::optional<Data> in;
  std::optional<Data> out;
};

struct Test {
  int line = 0;
  std::string name;
  std::string kernel;
  std::size_t dimensions = 1;
  std::vector<std::int64_t> global{1, 1, 1};
  // Piglit's manual lets the driver choose by default, but its runner takes 1, and kernels that share a `local`
  // variable rely on that.
  std::vector<std::int64_t> local{1, 1, 1};
  bool has_offset = false;
  bool expect_failure = false;
  std::map<std::size_t, Argument> arguments;
  std::optional<Finding> unsupported;
};

/// A setting with the line that gives it.
template <class T>
struct Setting {
  T value;
  int line = 0;
};

struct Program {
  std::string source;
  std::string build_options;
  Setting<int> least_version{10};  ///< Of OpenCL C, times ten.
  int greatest_version = 99;
  std::vector<Setting<std::string>> extensions;
  std::vector<Test> tests;
};

/// The text of a file, with no byte-order mark and with "\n" between lines. Throws a Finding.
std::string read_text(const std::string& path);

/// Throws a Finding if the text is malformed, or if the whole file needs something that the runner lacks.
Program parse(const std::string& text);

}  // namespace tool::piglit
