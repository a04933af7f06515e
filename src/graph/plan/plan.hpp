// The fusion planner: which pending nodes are stored, which of those share a kernel, and in what order they run.
#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"

namespace isobit::graph {

struct Step {
  enum class Kind : std::uint8_t {
    map,     ///< Outputs of one shape, element by element.
    reduce,  ///< Reductions of one shape over the same axes, or one call, and what is computed from their results.
    write,   ///< One patch or scatter, written piece by piece into its base; or one call.
    rows,    ///< A map, with the reductions of its own rows that it reads. Reductions of its results come last.
  };

  Kind kind = Kind::map;
  /// A step reads the stored results of earlier stages, and those of its own stage's earlier steps only in place.
  int stage = 0;
  std::vector<NodeRef> outputs;
  const Node* reduction = nullptr;  ///< One of those of its kernel, while it is planned.
};

/// The steps that evaluate `roots`, in order. It needs their device's queue mutex.
std::vector<Step> plan(std::span<const NodeRef> roots);

}  // namespace isobit::graph
