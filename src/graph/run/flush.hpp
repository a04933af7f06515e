// A program that never evaluates must still run in bounded memory, and stop compiling. So a thread's backlog is flushed
// once it has grown long, or keeps too much memory alive.
#pragma once

#include "graph/node.hpp"

namespace isobit::graph {

/// Completes a node that has been given its inputs, and flushes if that is due. Throws, naming `function`, if the
/// device cannot compute it.
NodeRef finish(std::string_view function, NodeRef node);

/// Runs the whole steps of a loop, if this thread has made many nodes since it last evaluated, and they repeat.
void flush_loop(backend::Device& device, QueueLock& lock);

/// Counts the memory of a stored node towards the next look at what the backlog keeps alive.
void weigh(Node& node);

/// Evaluates `roots`, and the smaller results of this thread that wait for `node`, so that they let go of its memory.
void evaluate_readers(Node& node, std::vector<NodeRef> roots);

/// While one lives, its thread does not flush. Making one may, so no lock must be held.
class FlushHold {
 public:
  FlushHold();
  ~FlushHold();
  FlushHold(const FlushHold&) = delete;
  FlushHold& operator=(const FlushHold&) = delete;

  static bool is_open();
};

}  // namespace isobit::graph
