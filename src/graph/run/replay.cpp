#include "graph/run/replay.hpp"

#include <set>

#include <algorithm>

#include "backend/release.hpp"
#include "graph/pending.hpp"
#include "graph/run/evaluate.hpp"

namespace isobit::graph {

int Recorder::slot_of(const backend::BufferRef& buffer, bool is_made) {
  const auto [entry, is_first] = slots_.emplace(buffer, static_cast<int>(script.slots.size()));
  if (is_first) script.slots.push_back({buffer->form(), is_made ? nullptr : buffer});
  return entry->second;
}

void Recorder::add(const Batch& batch, std::span<const backend::Kernel* const> kernels, const Faults& words) {
  auto word = words.begin();
  for (std::size_t i = 0; i < batch.jobs.size(); ++i) {
    const Job& job = batch.jobs[i];
    Script::Command command{kernels[i], job.call, job.launch, {}, {}};
    for (const Job::Port& port : job.ports) {
      if (job.checks(port)) {
        command.slots.push_back(command.cleared.emplace_back(slot_of((*word++)->verdicts(), true)));
      } else {
        const bool is_written = port.destination >= 0;
        command.slots.push_back(
            slot_of((is_written ? batch.results[port.destination].storage : port.node->storage).buffer, is_written));
      }
      // A library may use its input as scratch.
      if (job.checks(port) || port.destination >= 0 || job.is_native()) command.written.push_back(command.slots.back());
    }
    // The nodes of a call's results would keep the first run's memory.
    if (job.call) command.call = std::make_shared<Call>(Call{job.call->routine, {}});
    script.commands.push_back(std::move(command));
  }
  for (const Batch::Result& result : batch.results) add_checks(result.storage.faults);
}

void Recorder::add_checks(const Faults& faults) {
  for (const std::shared_ptr<Fault>& fault : faults) {
    if (std::ranges::count(script.checks, fault, [](const auto& check) { return check.first; }) == 0)
      script.checks.emplace_back(fault, slot_of(fault->verdicts(), false));
  }
}

Replay::Replay(std::span<const NodeRef> inputs, std::span<const NodeRef> examples, std::span<const NodeRef> outputs,
               backend::Device& device)
    : device_(device), inputs_(inputs.size()) {
  device.check_usable();
  const backend::ReleaseHold hold;
  std::unique_lock lock(device.queue_mutex());
  Recorder recorder;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // A buffer of its own tells it from an argument or a constant that shares its memory this time.
    const backend::BufferRef& given = examples[i]->storage.buffer;
    inputs[i]->storage = {
        std::make_shared<backend::Buffer>(given ? given->block() : nullptr, inputs[i]->bytes(), given), 0,
        packed_strides(inputs[i]->shape)};
    inputs[i]->evaluated = true;
    recorder.slot_of(inputs[i]->storage.buffer, true);
  }
  // Holding the constants keeps kernels from writing over them.
  std::vector<Visit> order;
  list_pending(outputs, order);
  for (const Visit& visit : order) {
    if (visit.node->is_evaluated() && visit.node->storage.buffer) recorder.slot_of(visit.node->storage.buffer, false);
  }
  if (!std::ranges::all_of(outputs, [](const NodeRef& output) { return output->is_evaluated(); }))
    run_steps(plan(outputs), lock, &recorder);
  for (const NodeRef& output : outputs) {
    const Storage& storage = output->storage;
    recorder.add_checks(storage.faults);
    results_.push_back({output->dtype,
                        output->shape,
                        {nullptr, storage.offset, storage.strides, {}, storage.texture_axis},
                        output->size == 0 ? -1 : recorder.slot_of(storage.buffer, false)});
  }
  script_ = std::move(recorder.script);
  plan_buffers();
  if (script_.commands.size() > 1) graph_ = device.new_command_graph();
  if (graph_) order_commands();
}

void Replay::plan_buffers() {
  std::vector<Script::Slot>& slots = script_.slots;
  const auto renew = [&](int slot) {
    slots[slot].is_new = std::cmp_greater_equal(slot, inputs_) && !slots[slot].buffer;
  };
  for (const Result& result : results_) {
    if (result.slot >= 0) renew(result.slot);
  }
  for (const auto& [fault, slot] : script_.checks) renew(slot);

  std::map<int, std::size_t> last_use;  // Of the temporaries.
  for (std::size_t i = 0; i < script_.commands.size(); ++i) {
    for (const int slot : script_.commands[i].slots) {
      if (std::cmp_greater_equal(slot, inputs_) && !slots[slot].buffer && !slots[slot].is_new) last_use[slot] = i;
    }
  }
  std::multimap<backend::Block, backend::BufferRef> idle;
  for (std::size_t i = 0; i < script_.commands.size(); ++i) {
    for (const int slot : script_.commands[i].slots) {
      auto& [form, buffer, is_new] = slots[slot];
      if (buffer || !last_use.contains(slot)) continue;
      // A texture needs its own form, and anything else the smallest block that holds it.
      const auto serves = [&, &wanted = form](const auto& entry) {
        return entry.first == wanted || (entry.first.width == 0 && wanted.width == 0);
      };
      const auto found = std::find_if(idle.lower_bound(form), idle.end(), serves);
      buffer =
          found == idle.end() ? temporaries_.emplace_back(device_.pool().allocate(form)) : idle.extract(found).mapped();
    }
    for (const int slot : script_.commands[i].slots) {
      if (const auto use = last_use.find(slot); use != last_use.end() && use->second == i) {
        idle.emplace(slots[slot].buffer->form(), slots[slot].buffer);
        last_use.erase(use);
      }
    }
  }
}

/// A command waits for the last to write each of its buffers, and to write one also for all that have read it since.
void Replay::order_commands() {
  std::map<const void*, std::pair<std::optional<std::size_t>, std::vector<std::size_t>>> users;
  for (std::size_t i = 0; i < script_.commands.size(); ++i) {
    Script::Command& command = script_.commands[i];
    std::set<std::size_t> after;
    for (const int number : command.slots) {
      const Script::Slot& slot = script_.slots[number];
      auto& [writer, readers] = users[slot.buffer ? static_cast<const void*>(slot.buffer.get()) : &slot];
      if (writer) after.insert(*writer);
      if (std::ranges::count(command.written, number) != 0) {
        after.insert(readers.begin(), readers.end());
        readers.clear();
        writer = i;
      } else {
        readers.push_back(i);
      }
    }
    after.erase(i);
    command.after.assign(after.begin(), after.end());
  }
}

void Replay::enqueue(Script::Command& command, std::span<const backend::BufferRef> buffers) {
  for (const int slot : command.cleared) device_.clear(*buffers[slot]);
  for (std::size_t i = 0; i < command.slots.size(); ++i) command.launch.buffers[i] = buffers[command.slots[i]].get();
  launch(command.call.get(), command.kernel, command.launch, device_);
}

/// Only the commands whose buffers have moved are written again.
bool Replay::run_command_graph(std::span<const backend::BufferRef> buffers) {
  std::unique_ptr<backend::CommandGraph> graph = std::move(graph_);
  const auto block_of = [&](int slot) { return buffers[slot]->block(); };
  std::int64_t unchanged = std::ssize(script_.commands);
  try {
    for (std::size_t i = 0; i < script_.commands.size(); ++i) {
      Script::Command& command = script_.commands[i];
      if (std::ranges::equal(command.in_graph, command.slots, {}, {}, block_of)) continue;
      graph->write(i, command.after, [&] { enqueue(command, buffers); });
      command.in_graph.resize(command.slots.size());
      std::ranges::transform(command.slots, command.in_graph.begin(), block_of);
      --unchanged;
    }
    graph->run();
  } catch (const DeviceError&) {
    return false;
  }
  device_.count_command_graph(unchanged);
  graph_ = std::move(graph);
  return true;
}

std::vector<NodeRef> Replay::run(std::span<const NodeRef> inputs) {
  device_.check_usable();
  const backend::ReleaseHold hold;
  std::unique_lock lock(device_.queue_mutex());
  std::vector<backend::BufferRef> buffers;
  buffers.reserve(script_.slots.size());
  for (const Script::Slot& slot : script_.slots)
    buffers.push_back(buffers.size() < inputs_ ? inputs[buffers.size()]->storage.buffer
                      : slot.is_new            ? device_.pool().allocate(slot.form)
                                               : slot.buffer);
  // While another run allows an interrupt, its temporaries still hold values that it needs.
  const std::shared_ptr<int> running = running_;
  if (running.use_count() > 2) {
    for (const backend::BufferRef& taken : temporaries_)
      std::ranges::replace(buffers, taken, device_.pool().allocate(taken->form()));
  }
  if (!graph_ || !run_command_graph(buffers)) {
    for (Script::Command& command : script_.commands) {
      if (&command != script_.commands.data()) allow_interrupt(lock);
      enqueue(command, buffers);
    }
  }

  // Every result answers for every check.
  Faults faults;
  for (const NodeRef& input : inputs) {
    if (input->storage.faults != faults) merge_faults(faults, input->storage.faults);
  }
  for (const auto& [fault, slot] : script_.checks) faults.push_back(fault->again(buffers[slot]));
  settle_if_long(faults);
  std::vector<NodeRef> outputs;
  for (const Result& result : results_) {
    Node& node = *outputs.emplace_back(make_node(Kind::buffer, result.dtype, result.shape, device_));
    node.storage = result.layout;
    node.storage.buffer = result.slot < 0 ? nullptr : buffers[result.slot];
    node.storage.faults = faults;
    node.evaluated = true;
  }
  return outputs;
}

}  // namespace isobit::graph
