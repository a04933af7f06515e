#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/case.hpp"

namespace tool {

enum class Status : std::uint8_t { ok, wrong, timeout, crashed, error, unsupported };

inline constexpr std::array all_statuses{Status::ok,      Status::wrong, Status::timeout,
                                         Status::crashed, Status::error, Status::unsupported};

constexpr std::string_view name(Status status) {
  constexpr std::array<std::string_view, all_statuses.size()> names{"ok",      "wrong", "timeout",
                                                                    "crashed", "error", "unsupported"};
  return names[static_cast<std::size_t>(status)];
}

/// How a case went. Only one that is `ok` has figures.
struct Outcome {
  Status status = Status::ok;
  std::string message = {};  ///< Why it is not `ok`.
  double first_seconds = 0;  ///< The warm-up, which compiles.
  double median_seconds = 0;
  int repeats = 0;
  std::int64_t launches = 0;          ///< Of one timed run.
  std::int64_t compiles = 0;          ///< Of all runs, the warm-up included.
  std::int64_t disk_hits = 0;         ///< Likewise.
  std::int64_t interpreted = 0;       ///< Likewise.
  std::int64_t peak_extra_bytes = 0;  ///< The most memory held beside the inputs and the results.
  // The rest repeats the Workload, which only the worker has seen.
  std::size_t bytes = 0;
  Path path = Path::copy;
  int steps = 1;
  double operations = 0;
};

struct CaseResult {
  const Case* source;
  Outcome outcome;
  double floor_seconds = 0;  ///< 0 where there is no floor.

  double over_floor() const { return outcome.median_seconds / floor_seconds; }
};

/// A device as the worker found it.
struct DeviceSummary {
  std::string name;
  std::string hardware = {};
  std::string driver = {};
  int host_threads = 0;
};

/// The selected cases on one device.
struct Run {
  DeviceSummary device;
  std::vector<CaseResult> cases = {};
  std::array<std::vector<double>, all_paths.size()> bandwidths = {};  ///< By Path: bytes a second at each probe.
  std::vector<std::string> errors = {};                               ///< What failed outside any case.

  /// Whether the exit status should say that something is broken. A slow or unsupported case is not.
  bool failed() const;
};

/// The geometric mean of the time over the floor.
struct Mean {
  std::string name;
  int cases;
  double over_floor;
};

/// One mean for each family of the numbered suite and each further group, then one named "all".
std::vector<Mean> geometric_means(const Run& run);

}  // namespace tool
