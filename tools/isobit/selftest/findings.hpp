// What a self-test is asked, and what it finds.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <isobit/dtype.hpp>

namespace tool::selftest {

inline constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

/// The kinds of kernel that a pair of functions is tried in.
enum class Form : std::uint8_t {
  vector,     ///< Packed operands, which are read as whole vectors.
  tail,       ///< Short rows, each of which ends in a part of a vector.
  strided,    ///< Every other element.
  scalar,     ///< All operands but one are plain numbers.
  reduction,  ///< Feeding a reduction.
  scan,       ///< Feeding a scan.
};

inline constexpr std::array form_names{"vector", "tail", "strided", "scalar", "reduction", "scan"};

/// Each of the two stages ends when it has reached its count, or has used its share of the seconds.
struct Plan {
  std::vector<isobit::DType> dtypes;  ///< Of the inputs.
  std::vector<Form> forms;
  std::uint64_t seed = 0;
  double seconds = 60;  ///< For each device.
  std::int64_t cases = no_limit;
  std::int64_t programs = no_limit;
};

/// A pack of cases, or a random program, that went wrong.
struct Failure {
  std::vector<std::string> findings;  ///< A line for each wrong result, or the error.
  std::string script;                 ///< Python that shows the first, if this failure was shrunk.
};

struct Tally {
  std::int64_t run = 0;
  std::int64_t failed = 0;
};

struct DeviceReport {
  std::string name;
  std::string hardware = {};
  std::string driver = {};
  std::string left_out = {};  ///< What is not tested on it, and why.
  std::int64_t all_cases = 0;
  Tally cases = {};
  Tally programs = {};
  double seconds = 0;
  std::vector<Failure> failures = {};
  std::string error = {};  ///< Why it could not be tested.
  bool is_interrupted = false;

  bool has_failed() const { return !failures.empty() || !error.empty(); }
};

}  // namespace tool::selftest
