#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"

namespace isobit::graph {

struct Visit {
  Node* node;
  int first;  ///< The nodes that were first reached through this one stand from here up to it.
};

/// Fills `order` with the roots and what they wait for, down to stored nodes, each after its inputs.
/// Every node's `slot` is left as its place in the list.
void list_pending(std::span<const NodeRef> roots, std::vector<Visit>& order);

/// The stored nodes that nothing will reach any more once `outputs` have let go of their inputs.
std::vector<Node*> list_expiring(std::span<const NodeRef> outputs);

}  // namespace isobit::graph
