#include <fmt/ranges.h>

#include <algorithm>

#include "core/check.hpp"
#include "graph/lower/lower.hpp"
#include "graph/run/evaluate.hpp"
#include "kernels/passes.hpp"

namespace isobit::graph {
namespace {

std::string describe_command(const Script::Command& command, const Script& script, const Outline& outline,
                             const backend::Device& device) {
  using Use = Script::Command::Operand::Use;
  constexpr std::array reductions{"sum", "prod", "min", "max", "argmin", "argmax"};
  std::string reads;
  std::string writes;
  for (const Script::Command::Operand& operand : command.operands) {
    const Script::Value& value = script.values[operand.value];
    const std::string text =
        fmt::format(" {}{}{}", name(value.dtype), describe(value.shape), value.texture_axis != 0 ? ":texture" : "");
    if (operand.use == Use::read) reads += text;
    const std::string line =
        fmt::format("  writes:{}, as {}\n", text, value.reason.empty() ? "it was asked for" : value.reason);
    if (operand.use == Use::written && !writes.ends_with(line)) writes += line;
  }
  std::string computes;
  std::vector<std::string_view> operations;
  bool is_fast = false;
  for (const int entry : command.computed) {
    const Node& node = *outline.entries[entry].node;
    if (node.kind() == Kind::apply) computes += fmt::format(" {}", node.as<op::Apply>().function->name);
    if (node.kind() == Kind::reduce)
      computes += fmt::format(" {}", reductions[static_cast<std::size_t>(node.as<op::Reduce>().reduction)]);
    if (node.kind() == Kind::call) computes += fmt::format(" {}", node.routine().name);
    if (!node.operation.empty() && node.kind() != Kind::call && std::ranges::count(operations, node.operation) == 0)
      operations.push_back(node.operation);
    is_fast = is_fast || (node.kind() == Kind::apply && node.numerics == Numerics::fast);
  }
  const Callee* callee = callee_of(command, outline.bindings);
  const kernels::Routine* routine = callee != nullptr ? &callee->routine : nullptr;
  if (routine != nullptr && (command.own || !routine->fuses_output())) computes += fmt::format(" {}", routine->name);
  if (routine != nullptr && routine->passes) computes += fmt::format(", in {} passes", routine->passes->list.size());
  if (!operations.empty()) computes += fmt::format("\n  part of: {}", fmt::join(operations, " "));
  if (routine != nullptr && !routine->choice.empty()) computes += "\n  choice: " + routine->choice;
  const std::string& inexact = device.info().inexact;
  const std::string bits = routine != nullptr && !routine->variation.empty() ? "depend on " + routine->variation
                           : is_fast         ? "may depend on the device, as it was built under Numerics::fast"
                           : inexact.empty() ? "the same on every device"
                                             : "depend on the device, as " + inexact;
  const ir::Grid grid = routine != nullptr ? routine->grid : command.launch.grid;
  const auto listed = [](const std::string& list) { return list.empty() ? " nothing" : list; };
  return fmt::format("  reads:{}\n  computes:{}\n{}  lanes: {} x {}\n  bits: {}\n", listed(reads), listed(computes),
                     writes, grid.x, grid.y, bits);
}

}  // namespace

std::string explain(std::span<const NodeRef> roots, bool with_source) {
  check_readable(roots);
  backend::Device& device = *roots[0]->device;
  QueueLock lock(device.queue_mutex());
  std::vector<NodeRef> pending;
  std::ranges::copy_if(roots, std::back_inserter(pending), [](const NodeRef& root) { return !root->is_evaluated(); });
  const Outline outline(pending);
  const Script script = compile(outline, device.traits());
  std::string summary;
  std::vector<const Script::Command*> kernels;
  int launches = 0;
  for (const Script::Batch& batch : script.batches) {
    for (const Script::Command& command : batch.commands) {
      const auto number = std::ranges::find(kernels, command.key, &Script::Command::key) - kernels.begin();
      if (number == std::ssize(kernels)) kernels.push_back(&command);
      const bool may_be_skipped =
          &command - batch.commands.data() == batch.copy && !batch.allocations[0].donors.empty();
      summary += fmt::format("launch {}: kernel {}{}\n{}", ++launches, number + 1,
                             may_be_skipped ? ", unless the write can happen in place" : "",
                             describe_command(command, script, outline, device));
    }
  }
  lock.unlock();
  std::string text =
      fmt::format("{} {} on {}\n{}", launches, launches == 1 ? "launch" : "launches", device.name(), summary);
  for (std::size_t i = 0; with_source && i < kernels.size(); ++i) {
    const Callee* callee = callee_of(*kernels[i], outline.bindings);
    if (callee != nullptr && callee->routine.passes) {
      for (const kernels::Passes::Kernel& it : callee->routine.passes->kernels)
        text += fmt::format("\nkernel {}, {}, key {}:\n{}", i + 1, it.routine.name, it.key.hex(),
                            device.source(it.generate()));
      continue;
    }
    text += fmt::format("\nkernel {}, key {}:\n{}", i + 1, kernels[i]->key.hex(),
                        callee != nullptr && !callee->routine.body
                            ? "the device's own routine, or scripts of its own\n"
                            : device.source(generate(*kernels[i], outline.bindings)));
  }
  return text;
}

}  // namespace isobit::graph
