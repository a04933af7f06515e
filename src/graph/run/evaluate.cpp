#include "graph/run/evaluate.hpp"

#include <algorithm>
#include <climits>
#include <optional>

#include "backend/release.hpp"
#include "graph/backlog.hpp"
#include "graph/costs.hpp"
#include "graph/run/flush.hpp"
#include "graph/run/script_cache.hpp"

namespace isobit::graph {
namespace {

using Batch = Script::Batch;

Storage storage_of(const Script::Value& value, backend::BufferRef buffer, Parameters parameters) {
  return {std::move(buffer), value.place.offset.at(parameters), value.place.strides, {}, value.texture_axis};
}

/// The buffers of the stored nodes that nothing will reach any more once `outputs` have let go of their inputs.
std::vector<const backend::Buffer*> list_expiring(std::span<const NodeRef> outputs) {
  std::vector<const backend::Buffer*> expiring;
  const std::uint64_t walk = new_walk();
  SmallVector<const Node*, 16> letting_go;
  for (const NodeRef& output : outputs) letting_go.push_back(output.get());
  while (!letting_go.empty()) {
    const Node* node = letting_go.back();
    letting_go.pop_back();
    for (const NodeRef& input : node->inputs) {
      if (std::exchange(input->walk, walk) != walk) input->slot = 0;
      if (static_cast<std::uint32_t>(++input->slot) != input->references()) continue;
      input->is_evaluated() ? expiring.push_back(input->storage.buffer.get()) : letting_go.push_back(input.get());
    }
  }
  return expiring;
}

/// Runs a script batch by batch. Each batch settles its nodes, so that their inputs are freed as early as can be, and
/// an exception loses no work. While the lock is released, another thread may evaluate any of them: this run then still
/// has the buffers that it needs, which also keeps that thread from writing over them.
class Evaluation {
 public:
  Evaluation(Script& script, Outline& outline, backend::Device& device)
      : script_(script), bindings_(outline.bindings), buffers_(bindings_.buffers), device_(device) {
    for (const Batch& batch : script.batches) {
      for (const Batch::Result& result : batch.results) nodes_.push_back(NodeRef(outline.entries[result.entry].node));
    }
    buffers_.resize(script.slots.size());
    if (script.has_checks || !bindings_.faults.empty()) faults_.resize(script.values.size());
    for (const auto& [value, faults] : bindings_.faults) faults_[value] = faults;
  }

  void run(QueueLock& lock) {
    NodeRef* next = nodes_.begin();
    bool has_launched = false;
    for (Batch& batch : script_.batches) {
      const std::span<NodeRef> outputs(next, batch.results.size());
      next += outputs.size();
      if (!batch.commands.empty() && std::exchange(has_launched, true)) allow_interrupt(lock);
      while (!find_kernels(batch, bindings_, device_, 1, lock)) {
      }
      const Faults own = launch(batch, outputs, lock);
      if (!faults_.empty() || !own.empty()) pass_faults(batch, own);
      commit(batch, outputs);
      for (const int slot : batch.released) buffers_[slot].reset();
    }
  }

 private:
  /// Whether nothing but this run will see a slot's buffer after the batch.
  bool is_expiring(int slot, const std::vector<const backend::Buffer*>& expiring) const {
    const backend::BufferRef& buffer = buffers_[slot];
    return buffer && !buffer->is_shared() && buffer.use_count() == 1 + std::ranges::count(expiring, buffer.get());
  }

  /// Returns the bytes that are written over donors.
  std::size_t allocate(const Batch& batch, std::span<const NodeRef> outputs) {
    std::optional<std::vector<const backend::Buffer*>> expiring;
    std::size_t reused = 0;
    for (const auto& [slot, donors] : batch.allocations) {
      const backend::Block& form = script_.slots[slot];
      if (!donors.empty() && (batch.copy >= 0 || form.bytes >= costs::least_reused_bytes)) {
        if (!expiring) expiring = list_expiring(outputs);
        const auto donor = std::ranges::find_if(
            donors, [&](int it) { return buffers_[it]->form() == form && is_expiring(it, *expiring); });
        if (donor != donors.end()) {
          buffers_[slot] = buffers_[*donor];
          reused += form.bytes;
          continue;
        }
      }
      buffers_[slot] = device_.pool().allocate(form);
    }
    return reused;
  }

  /// Returns the faults of a procedure.
  Faults launch(Batch& batch, std::span<const NodeRef> outputs, QueueLock& lock) {
    const std::size_t reused = allocate(batch, outputs);
    for (Script::Command& command : batch.commands) {
      if (reused != 0 && &command - batch.commands.data() == batch.copy) continue;
      if (const Callee* callee = callee_of(command, bindings_); callee != nullptr && callee->procedure)
        return call(*callee, batch, outputs, lock);
      fill_words(command, bindings_);
      command.launch.bytes_written -= std::min(reused, command.launch.bytes_written);
      command.launch.buffers.clear();
      for (const Script::Command::Operand& operand : command.operands)
        command.launch.buffers.push_back(buffers_[operand.slot].get());
      enqueue(command, bindings_, device_);
    }
    return {};
  }

  Faults call(const Callee& callee, const Batch& batch, std::span<const NodeRef> outputs, QueueLock& lock) {
    std::vector<const backend::Buffer*> expiring = list_expiring(outputs);
    std::vector<int> uses(script_.slots.size());
    const std::span operands =
        std::span(batch.commands.back().operands).first(batch.commands.back().operands.size() - batch.parts.size());
    for (const Script::Command::Operand& operand : operands) ++uses[operand.slot];
    std::vector<bool> donated;
    for (const auto& [value, slot, use] : operands)
      donated.push_back(uses[slot] == 1 && std::ranges::binary_search(batch.released, slot) &&
                        is_expiring(slot, expiring));
    std::vector<backend::BufferRef> inputs;
    for (const Script::Command::Operand& operand : operands) inputs.push_back(buffers_[operand.slot]);
    Packed made;
    try {
      made = callee.procedure(inputs, donated, std::get<op::Call>(outputs[0]->op).progress, lock);
    } catch (...) {
      // A loop that was interrupted may never end, so no flush must take it up again.
      if (!lock.owns_lock()) lock.lock();
      unlist_with_readers(*outputs[0]);
      throw;
    }
    for (std::size_t i = 0; i < batch.parts.size(); ++i)
      buffers_[script_.values[batch.parts[i]].slot] = std::move(made.buffers[i]);
    return std::move(made.faults);
  }

  void pass_faults(const Batch& batch, const Faults& of_procedure) {
    faults_.resize(script_.values.size());
    for (const Batch::Check& check : batch.checks)
      faults_[check.value] = {fault_of(check, script_, bindings_, device_, buffers_[script_.values[check.value].slot])};
    if (!of_procedure.empty()) faults_[batch.parts[0]] = of_procedure;
    const auto gather = [&](int value) {
      for (const int source : script_.values[value].sources) merge_faults(faults_[value], faults_[source]);
      settle_if_long(faults_[value]);
    };
    for (int value = batch.first_value; value < batch.end_value; ++value) gather(value);
    for (const Batch::Result& result : batch.results) {
      if (result.value >= 0 && result.value < batch.first_value) gather(result.value);
    }
  }

  void commit(const Batch& batch, std::span<NodeRef> outputs) {
    const auto give = [&](Node& node, int value) {
      Storage storage = storage_of(script_.values[value], buffers_[script_.values[value].slot], bindings_.parameters);
      if (!faults_.empty()) storage.faults = faults_[value];
      settle(node, std::move(storage));
      // Results that were made while it was pending may be all that keeps it from now on.
      if (node.references() > 1) weigh(node);
    };
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const NodeRef node = std::move(outputs[i]);
      if (node->is_evaluated()) continue;
      if (batch.results[i].value >= 0) {
        give(*node, batch.results[i].value);
        continue;
      }
      std::vector<NodeRef> parts;
      parts.reserve(batch.parts.size());
      {
        const std::lock_guard lock(weak_mutex());
        for (Node* part : node->as<op::Call>().results) parts.push_back(revive(part));
      }
      for (std::size_t part = 0; part < parts.size(); ++part) {
        if (parts[part].get() != nullptr) give(*parts[part], batch.parts[part]);
      }
      settle(*node, {});
      // What a procedure has kept of its run would keep later batches from writing over the results.
      if (node->references() == 1) std::get<op::Call>(node->op).progress.reset();
    }
  }

  Script& script_;
  Bindings& bindings_;
  decltype(Bindings::buffers)& buffers_;
  backend::Device& device_;
  SmallVector<NodeRef, 4> nodes_;  // Those that the batches settle, in order.
  std::vector<Faults> faults_;     // By value, or none at all.
};

/// Runs a hot script as one command graph. The nodes that only lead to others get no storage.
void run_hot(ScriptCache& cache, ScriptCache::Entry& entry, const Outline& outline, backend::Device& device,
             QueueLock& lock) {
  const std::shared_ptr<Script> script = entry.script;
  std::vector<NodeRef> nodes;
  std::vector<int> values;
  for (const Batch& batch : script->batches) {
    for (const auto [number, value] : batch.results) {
      if (!outline.entries[number].is_held && !outline.entries[number].is_root) continue;
      nodes.emplace_back(outline.entries[number].node);
      values.push_back(value);
    }
  }
  const Bindings& bindings = outline.bindings;
  if (!entry.replay) cache.heat(entry, std::make_shared<Replay>(script, bindings, values, 0, device));
  const std::shared_ptr<Replay> replay = entry.replay;
  Replay::Run run = replay->start({bindings.buffers.begin(), bindings.buffers.end()}, {});
  Packed results = replay->finish(run, bindings, 1, lock);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!nodes[i]->is_evaluated())
      settle(*nodes[i], storage_of(script->values[values[i]], std::move(results.buffers[i]), bindings.parameters));
  }
}

}  // namespace

void check_readable(std::span<const NodeRef> roots) {
  for (const NodeRef& root : roots) {
    if (root->trace != 0) Trace::refuse_reading(*root);
  }
}

void evaluate(std::span<const NodeRef> roots, QueueLock& lock) {
  const auto is_evaluated = [](const NodeRef& root) { return root->is_evaluated(); };
  std::vector<NodeRef> pending;
  if (std::ranges::any_of(roots, is_evaluated)) {
    std::ranges::remove_copy_if(roots, std::back_inserter(pending), is_evaluated);
    roots = pending;
  }
  if (roots.empty()) return;
  backend::Device& device = *roots[0]->device;
  Outline outline(roots);
  ScriptCache& cache = ScriptCache::of(device);
  ScriptCache::Entry& entry = cache.find(outline, device.traits());
  const std::shared_ptr<Script> script = entry.script;
  // The steps before a result that can never fit may take hours, as the mean in `x - mean(x)` does for a huge lazy `x`.
  if (script->largest.bytes > device.info().memory_bytes) device.pool().allocate(script->largest);
  for (const int number : script->computed) outline.entries[number].node->computed = true;
  entry.runs += entry.runs < INT_MAX ? 1 : 0;
  if (device.traits().has_command_graphs && entry.runs > costs::runs_until_hot && outline.bindings.faults.empty() &&
      (entry.replay || is_worth_a_graph(*script, outline.bindings)))
    return run_hot(cache, entry, outline, device, lock);
  Evaluation(*script, outline, device).run(lock);
}

void evaluate(std::span<const NodeRef> roots) {
  check_readable(roots);
  if (std::ranges::all_of(roots, [](const NodeRef& root) { return root->is_evaluated(); })) return;
  backend::Device& device = *roots[0]->device;
  device.check_usable();
  const backend::ReleaseHold hold;
  QueueLock lock(device.queue_mutex());
  flush_loop(device, lock);
  evaluate(roots, lock);
  for (const NodeRef& root : roots) weigh(*root);
}

void cool_scripts(backend::Device& device) {
  const std::lock_guard lock(device.queue_mutex());
  ScriptCache::of(device).cool();
}

}  // namespace isobit::graph
