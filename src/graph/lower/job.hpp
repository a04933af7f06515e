#pragma once

#include <span>
#include <vector>

#include "graph/lower/expression.hpp"
#include "graph/lower/schedule.hpp"

namespace isobit::graph {

/// One launch of one kernel. It points into the graph, so it is good only while the queue's mutex stays held.
struct Job {
  /// A buffer of the launch.
  struct Port {
    kernels::TermId term = 0;  ///< None, for a routine's own buffer.
    Node* node = nullptr;      ///< What a load reads, or a check checks.
    int destination = -1;      ///< Of a store.
    bool in_place = false;     ///< A load's address is that of the kernel's last store.
  };

  kernels::Signature signature;  ///< Of a call, that of its fused input.
  std::shared_ptr<const Call> call;
  backend::Launch launch;  ///< Its buffers are those of `ports`, and only the loads' are filled in.
  SmallVector<Port, 8> ports;
  std::vector<Node*> computed;
  std::int64_t elements = 0;  ///< How often it evaluates its expression.

  bool checks(const Port& port) const {
    return port.term != kernels::no_term && signature.terms[port.term].kind == kernels::TermKind::checked;
  }
  bool is_native() const { return call && call->routine.native; }
  Hash key() const { return call ? call->routine.key(signature) : signature.key(); }
  ir::Program generate() const { return call ? call->routine.generate(signature) : kernels::generate(signature); }
};

/// Collapses the expression's axes, and chooses its layout.
LaneLayout lay_out(Expression& expression, const backend::Traits& traits);

/// The launch that computes an expression which has been laid out.
Job make_job(Expression& expression, const LaneLayout& layout, const backend::Traits& traits);

}  // namespace isobit::graph
