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
  // The rest repeats the Benchmark, which only the worker has seen.
  std::size_t bytes = 0;
  Path path = Path::copy;
  int steps = 1;
  double operations = 0;
  std::string problem = {};  ///< For the peers, if they are to run.
};

/// How one peer did on one case.
struct PeerTime {
  std::string peer;
  double seconds = 0;        ///< 0 if it failed.
  std::string way = {};      ///< The quickest of its routines.
  std::string message = {};  ///< Why any of them failed.
};

struct CaseResult {
  const Case* source;
  Outcome outcome;
  double floor_seconds = 0;  ///< 0 where there is no floor.

  std::vector<PeerTime> peers = {};
  double old_seconds = 0;  ///< In the results that this run is compared with; 0 if it has no time there.

  double over_floor() const { return floor_seconds == 0 ? 0 : outcome.median_seconds / floor_seconds; }
  /// Null if no peer has the case.
  const PeerTime* fastest_peer() const;
  /// That peer's time over isobit's, or 0.
  double speedup() const;
  /// Whether it has become over a tenth slower, or no longer has a time.
  bool has_regressed() const;
};

/// A device as the worker found it.
struct DeviceSummary {
  std::string name;
  std::string hardware = {};
  std::string driver = {};
  int host_threads = 0;
  bool is_gpu = false;
};

/// A peer as its process found it.
struct PeerSummary {
  std::string name;
  std::string version = {};
  std::string absence = {};  ///< Why it could not start.
};

/// The selected cases on one device.
struct Run {
  DeviceSummary device;
  std::vector<CaseResult> cases = {};
  std::array<std::vector<double>, all_paths.size()> bandwidths = {};  ///< By Path: bytes a second at each probe.
  std::vector<std::string> errors = {};                               ///< What failed outside any case.
  std::vector<PeerSummary> peers = {};
  std::string compared_with = {};  ///< The version and hardware of the older results, if there are any.

  /// Whether any peer started.
  bool has_peers() const;
  /// Whether the exit status should say that something is broken. A slow or unsupported case is not.
  bool failed() const;
};

struct GeometricMean {
  int cases = 0;
  double value = 0;

  /// A ratio of 0 stands for none.
  void include(double ratio);
};

struct Mean {
  std::string name;
  GeometricMean over_floor = {};
  GeometricMean speedup = {};
};

/// One mean for each family of the numbered suite and each further group, one for that suite if other groups ran too,
/// then one named "all".
std::vector<Mean> geometric_means(const Run& run);

}  // namespace tool
