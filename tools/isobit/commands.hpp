// The commands, apart from the parsing of their arguments. Each returns the exit status.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "output.hpp"

namespace tool {

inline constexpr int failure_status = 1;
inline constexpr int usage_status = 2;

int show_devices(const Output& output);
int show_cache(const Output& output);
int clear_cache(const Output& output);

struct BenchOptions {
  std::vector<std::string> selection;
  std::vector<std::string> devices;
  std::string size{Plan{}.sizes.name};
  std::string numerics;  ///< Empty for the library's default.
  double timeout = Plan{}.timeout;
  double budget = Plan{}.budget;
  std::string image;
  bool peers = false;
  std::vector<std::string> only_peers;
  std::string python = Plan{}.python;
  std::string html;
  std::string compare;
  bool list = false;
};

/// An option that makes no sense is a `std::invalid_argument`.
int bench(const BenchOptions& options, const Output& output);

struct UlpOptions {
  std::vector<std::string> functions;
  std::vector<std::string> devices;
  std::vector<std::string> dtypes{"float32", "float64"};
  std::string numerics;
  std::int64_t samples = ulp::Plan{}.samples;
  bool exhaustive = false;
  std::string html;
  std::vector<std::string> piglit;
};

/// Likewise.
int audit_ulp(const UlpOptions& options, const Output& output);

struct SelftestOptions {
  std::vector<std::string> devices;
  std::vector<std::string> dtypes{"all"};
  std::vector<std::string> forms{"all"};
  std::optional<double> seconds;
  std::optional<std::int64_t> cases;
  std::optional<std::int64_t> programs;
  std::int64_t seed = 0;
};

/// Likewise.
int run_selftest(const SelftestOptions& options, const Output& output);

struct TuneOptions {
  std::vector<std::string> words;
  std::vector<std::string> files;
  std::string bench;
  std::vector<std::string> dtypes;
  std::string tvm_log;
  std::string log;
  std::string numerics;
  std::string fixed;
  TuningPlan plan;  ///< Its device and its limits.
};

/// Likewise.
int tune(const TuneOptions& options, const Output& output);

struct RunOptions {
  std::string model;
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> devices;
  std::string numerics;
  std::uint64_t seed = 0;
};

/// Likewise.
int run_model(const RunOptions& options, const Output& output);

/// The devices that `--device` names, each once; the default one if it names none.
std::vector<ib::Device> chosen_devices(const std::vector<std::string>& names);

/// The mode that `--numerics` names; the library's default if it is empty.
ib::Numerics chosen_numerics(const std::string& option);

}  // namespace tool
