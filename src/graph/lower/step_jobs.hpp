// Turns a step of the plan into launches, and gives them their memory.
#pragma once

#include <vector>

#include "graph/lower/job.hpp"
#include "graph/plan/plan.hpp"

namespace isobit::graph {

/// Below this, looking for a buffer to write over costs more than it saves.
inline constexpr std::size_t least_reused_bytes = std::size_t{1} << 15;

/// The launches for some of a step's outputs, which have storage once all of them have been enqueued.
struct Batch {
  struct Result {
    NodeRef node;
    Storage storage;
  };

  std::vector<Job> jobs;
  /// The jobs' destinations. Each node gets its storage, and the faults that it depends on, after its last job.
  std::vector<Result> results;
  /// The nodes that were made for later passes, which the jobs point to.
  std::vector<NodeRef> kept;
};

/// The batch for as many of the step's pending outputs as one kernel can take; empty if there are none.
/// With `dry`, it gets no memory and must not be launched.
Batch next_batch(const Step& step, bool dry);

}  // namespace isobit::graph
