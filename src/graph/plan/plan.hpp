// The fusion planner: which pending nodes are stored, which of those share a kernel, and in what order they run.
#pragma once

#include <string_view>
#include <vector>

#include "graph/outline.hpp"

namespace isobit::graph {

struct Step {
  enum class Kind : std::uint8_t {
    map,     ///< Outputs of one shape, element by element.
    reduce,  ///< Reductions of one shape over the same axes, or one call, and what is computed from their results.
    write,   ///< One patch or scatter, written piece by piece into its base; or one call.
    rows,    ///< A map, with the reductions of its own rows that it reads. It may store their results too.
  };

  Kind kind = Kind::map;
  /// A step reads the stored results of earlier stages, and those of its own stage's earlier steps only in place.
  int stage = 0;
  std::vector<Node*> outputs;
  const Node* reduction = nullptr;  ///< One of those of its kernel.
};

/// What the planner has decided for one node.
struct Treatment {
  std::string_view reason;   ///< Why it is stored, as `explain` says it. It is empty if the node is fused.
  bool is_copied = false;    ///< A view that gets memory of its own, though strides could describe it.
  bool is_unrolled = false;  ///< A short reduction that is computed term by term, wherever it is read.
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Treatment> treatments;  ///< In the order of the outline.
};

Plan plan(const Outline& outline, const backend::Traits& traits);

/// Makes the nodes of a traced function share the indices that they compute alike. It needs the queue's mutex.
void merge_repeats(std::span<const NodeRef> inputs, std::span<const NodeRef> roots);

/// The node whose memory a write would take: its base, or what that is a reshape of.
const Node& overwritten_by(const Node& write, const Outline& outline);

/// Takes into each map the reductions of its rows, where a team of lanes can hold a whole row. The steps are in order.
void fuse_rows(const Outline& outline, const backend::Traits& traits, Plan& plan);

/// Whether `node` repeats one value of each row along the last axis.
bool is_row_broadcast(const Node& node);

/// Puts the steps as nearly as it can in the order in which the program made their nodes.
void order_steps(const Outline& outline, std::vector<Step>& steps);

}  // namespace isobit::graph
