#pragma once

#include <vector>

#include "graph/lower/expression.hpp"
#include "graph/lower/schedule.hpp"

namespace isobit::graph {

/// A command in the making. Until it joins a batch, its operands are known by their terms.
struct Job {
  struct Port {
    kernels::TermId term = 0;
    const Node* node = nullptr;  ///< What a load reads, or a check checks.
    int destination = -1;        ///< The value that a store writes.
    bool in_place = false;       ///< A load's address is that of the kernel's last store.
  };

  Script::Command command;
  SmallVector<Port, 8> ports;
  std::int64_t elements = 0;  ///< How often it evaluates its expression.
};

/// Collapses the expression's axes, and chooses its layout.
LaneLayout lay_out(Expression& expression, const backend::Traits& traits);

/// The launch that computes an expression which has been laid out.
Job make_job(Expression& expression, const LaneLayout& layout, const backend::Traits& traits);

}  // namespace isobit::graph
