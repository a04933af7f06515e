#pragma once

#include <map>

#include "bench/session.hpp"

namespace tool {

/// What `isobit bench --json` printed earlier.
class OldResults {
 public:
  /// Throws a `std::invalid_argument` unless the file has a run of the plan's size and numerics.
  OldResults(const std::string& path, const Plan& plan);

  /// Gives the cases their old times on the device of the same name, or notes an error if none has one.
  void attach(Run& run) const;

 private:
  struct OldRun {
    std::string description;
    std::map<std::string, double> seconds;
  };

  std::string path_;
  std::map<std::string, OldRun> by_device_;
};

}  // namespace tool
