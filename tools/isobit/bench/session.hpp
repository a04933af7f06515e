#pragma once

#include <optional>
#include <string>
#include <vector>

#include <isobit/control.hpp>

#include "bench/protocol.hpp"
#include "bench/worker.hpp"

namespace tool {

/// A tight limit on the cases must not starve the opening of a driver or a peer, or the floors.
inline constexpr double least_setup_seconds = 120;

/// What to run, and how.
struct Plan {
  std::vector<const Case*> cases;
  Sizes sizes = classic_sizes;
  ib::Numerics numerics = ib::Numerics::standard;
  double timeout = 120;                 ///< The seconds that one case may take, with its inputs and its check.
  double budget = 0.1;                  ///< The seconds that one case is repeated for.
  std::string image = {};               ///< The file for I; empty for a generated scene.
  std::vector<std::string> peers = {};  ///< Their names, or "all".
  std::string python = "python3";       ///< What runs them.
  std::string problem_folder = {};      ///< Where cases leave their inputs for them.

  /// Without its folder, which differs between machines.
  std::string image_name() const { return image.substr(image.rfind('/') + 1); }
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
