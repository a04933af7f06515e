// A small result that nobody has read yet, such as a loss that a loop appends to a list, keeps the large arrays behind
// it alive, and no later node leads back to it. So pending reductions are listed, without being kept alive themselves.
#pragma once

#include <cstddef>

#include "graph/node.hpp"

namespace isobit::graph {

/// Lists a new reduction, which no other thread can see yet.
void add_to_backlog(Node& node);

/// Unlists a node that is being destroyed.
void remove_from_backlog(const Node& node) noexcept;

/// Unlists and returns the oldest pending reduction of `device`, if `too_much` says so of their number and of the
/// bytes behind them. The caller holds the queue's mutex.
NodeRef take_overdue(backend::Device& device, bool (*too_much)(std::size_t, std::size_t, backend::Device&));

}  // namespace isobit::graph
