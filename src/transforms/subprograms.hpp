// What `capture` and the loops share: compiling a traced function, and calling it as one node.
#pragma once

#include <isobit/transforms.hpp>

#include "graph/run/replay.hpp"
#include "ops/base/access.hpp"

namespace isobit::transforms {

std::vector<graph::NodeRef> nodes_of(const Arrays& arrays);

/// A placeholder like each array.
Arrays placeholders_for(const graph::Trace& trace, const Arrays& arrays);

/// The pending values under `results` that do not depend on the trace's placeholders, and are better computed once
/// than in each run. An outer trace's placeholders and large stored arrays are among them, and no pending node that was
/// born after `latest`.
Arrays invariants_of(const graph::Trace& trace, const Arrays& results, std::uint64_t latest);

std::shared_ptr<graph::Subprogram> compiled(const Arrays& inputs, Arrays results, backend::Device& device);

/// The progress of a procedure that runs subprograms, each on what the one before has left.
struct Repetition {
  /// That of this call, which is made if it has only just begun.
  static std::shared_ptr<Repetition> of(graph::Progress& progress, const std::vector<backend::BufferRef>& inputs,
                                        const std::vector<bool>& donated);

  /// Replaces the first buffers with the results of `program` on all of them. It is one of so many runs.
  void advance(graph::Subprogram& program, std::int64_t runs, graph::QueueLock& lock);
  /// So many of the buffers, from `first`.
  graph::Packed results(std::size_t first, std::size_t count) const;

  std::vector<backend::BufferRef> buffers;
  std::vector<bool> is_own;  ///< For each buffer: it may be written over, though others refer to it.
  graph::Faults faults = {};
  bool repeats = true;
  std::int64_t steps = 0;
  std::shared_ptr<graph::Replay::Run> run = {};  ///< The step that has begun.
};

/// Throws a TypeError unless the arrays have the same types and shapes. The roles complete the message.
void check_same_types(std::string_view function, std::string_view first_role, const Arrays& first,
                      std::string_view second_role, const Arrays& second);
void check_one_device(std::string_view function, const Arrays& arrays);

using Outputs = std::vector<kernels::Routine::Output>;
Outputs outputs_like(const Arrays& arrays);

/// The results of a call of `procedure`. `name` is a literal.
Arrays call_procedure(std::string_view name, const Arrays& inputs, const Outputs& outputs,
                      decltype(graph::Callee::procedure) procedure, backend::Device& device);

}  // namespace isobit::transforms
