// The other libraries, each in a Python process of its own, so that their threads, memory and failures stay apart.
#pragma once

#include <list>
#include <optional>

#include "bench/session.hpp"

namespace tool {

/// Throws a `std::invalid_argument` for a name that is neither a peer's nor "all".
void check_peer_names(const std::vector<std::string>& names);

class Peers {
 public:
  /// Starts those of the plan's peers that run on this kind of device.
  Peers(const Plan& plan, const DeviceSummary& device);

  std::vector<PeerSummary> summaries() const;

  /// Has each peer in turn solve a problem. One that lacks the operation is left out.
  std::vector<PeerTime> solve(const std::string& problem);

 private:
  struct Process {
    PeerSummary summary;
    std::optional<Worker> worker = {};
  };

  void launch(Process& process) const;
  void greet(Process& process) const;

  const Plan& plan_;
  std::string gpu_;
  std::list<Process> processes_;
};

}  // namespace tool
