#pragma once

#include <span>
#include <vector>

#include "graph/expression.hpp"
#include "graph/schedule.hpp"

namespace isobit::graph {

/// One launch of one kernel. It points into the graph, so it is good only while the queue's mutex stays held.
struct Job {
  /// A buffer of the launch.
  struct Port {
    kernels::TermId term = 0;
    Node* node = nullptr;   ///< What a load reads, or a check checks.
    int destination = -1;   ///< Of a store.
    bool in_place = false;  ///< A load's address is that of the kernel's last store.
  };

  kernels::Signature signature;
  backend::Launch launch;  ///< Its buffers are those of `ports`, and only the loads' are filled in.
  SmallVector<Port, 8> ports;
  std::vector<Node*> computed;
  std::int64_t elements = 0;  ///< How often it evaluates its expression.

  kernels::TermKind kind(const Port& port) const { return signature.terms[port.term].kind; }
};

/// Collapses the expression's axes, and chooses its layout.
Layout lay_out(Expression& expression, const backend::Traits& traits);

/// The launch that computes an expression which has been laid out.
Job make_job(Expression& expression, const Layout& layout, const backend::Traits& traits);

}  // namespace isobit::graph
