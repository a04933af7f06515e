// Planning and laying out a kernel take longer than running it on a small array. So each device remembers the launches
// of its latest small element-wise expressions, and repeats one that differs only in its buffers.
#pragma once

#include "graph/node.hpp"

namespace isobit::graph {

/// Evaluates `root` if it is such an expression and its kernel is ready. It needs the device's queue mutex.
bool run_small_map(const NodeRef& root);

}  // namespace isobit::graph
