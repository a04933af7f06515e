// Each thread lists the pending nodes that it has made, oldest first, without keeping them alive. That is how a flush
// finds all that a loop has left behind, such as the losses that it appends to a list, which no later node leads to.
#pragma once

#include "graph/node.hpp"

namespace isobit::graph {

/// `weak_mutex` guards the list. Only its own thread adds to it.
struct Backlog {
  Node* oldest = nullptr;
  Node* newest = nullptr;
  std::size_t count = 0;

  /// This thread's, or null once the thread is ending.
  static Backlog* own();

  void add(Node& node);
};

/// Takes a node out of its backlog, if it is in one. It needs `weak_mutex`.
void unlist(Node& node) noexcept;

/// Takes a node, and all that waits for it, out of this thread's backlog. It needs the queue's mutex, and takes the
/// other.
void unlist_with_readers(Node& node);

}  // namespace isobit::graph
