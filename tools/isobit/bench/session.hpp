#pragma once

#include <optional>
#include <string>
#include <vector>

#include <isobit/control.hpp>

#include "bench/protocol.hpp"
#include "bench/worker.hpp"

namespace tool {

/// What to run, and how.
struct Plan {
  std::vector<const Case*> cases;
  Sizes sizes = classic_sizes;
  ib::Numerics numerics = ib::Numerics::standard;
  double timeout = 120;    ///< The seconds that one case may take, with its inputs and its check.
  double budget = 0.1;     ///< The seconds that one case is repeated for.
  std::string image = {};  ///< The file for I; empty for a generated scene.
};

/// A device, reached through a worker that is replaced after any failure. Failures come back as statuses.
class Session {
 public:
  /// An empty `device` is the default one. With a `cache_folder`, isobit and the drivers keep their caches there.
  Session(const Plan& plan, std::string device, std::string cache_folder = {});

  Answer ask(const Request& request);

 private:
  /// The worker's side.
  Answer perform(const Request& request) const;
  Answer exchange(const Request& request);

  const Plan& plan_;
  std::string device_;
  std::string cache_folder_;
  std::optional<Worker> worker_;
};

}  // namespace tool
