// The bookkeeping of a script: its slots, which values a fault travels to, and when a buffer is last needed.
#pragma once

#include "graph/lower/job.hpp"

namespace isobit::graph {

class ScriptWriter {
 public:
  /// Begins with the values that the outline's bindings give.
  explicit ScriptWriter(Lowered& lowered);

  /// The batch that the other members add to.
  Script::Batch& batch() { return script_.batches.back(); }
  void begin_batch();

  /// Packed, in a slot that the batch allocates.
  int new_value(DType dtype, const Shape& shape, std::string_view reason, int texture_axis = 0);
  /// The memory of `source`, seen as `node`.
  int new_alias(const Node& node, int source, Strided place);
  /// Makes the verdicts of a guard a fault of `value`.
  void add_guard(int value, const Node& guard);

  /// Adds the job's operands, and joins it to `command`.
  void append(Script::Command& command, Job job);
  void add_operand(Script::Command& command, int value, Script::Command::Operand::Use use);
  /// Adds a fused kernel.
  void add(Job job);
  /// Adds a routine, every output of which depends on all that it reads.
  void add(Script::Command command, const kernels::Routine& routine);

  /// Completes the script, once all its batches are there.
  void finish();

 private:
  void inherit(int value, int source);

  Lowered& lowered_;
  Script& script_;
};

}  // namespace isobit::graph
