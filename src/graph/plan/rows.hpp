// Softmax and its kin reduce each row and then map it with the results. Where a team of lanes can hold a whole row,
// those steps become one, which reads the row once.
#pragma once

#include "graph/pending.hpp"
#include "graph/plan/plan.hpp"

namespace isobit::graph {

/// Whether `node` repeats one value of each row along the last axis.
bool is_row_broadcast(const Node& node);

/// Takes into each map the reductions of its rows that nothing else reads. `order` is the plan's own walk.
void fuse_rows(std::span<const NodeRef> roots, const std::vector<Visit>& order, std::vector<Step>& steps);

}  // namespace isobit::graph
