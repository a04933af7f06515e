#include "graph/run/replay.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "backend/release.hpp"
#include "graph/costs.hpp"
#include "graph/plan/plan.hpp"
#include "graph/run/launch.hpp"
#include "graph/run/script_cache.hpp"

namespace isobit::graph {
namespace {

/// A command waits for the last to write each of its buffers, and to write one also for all that have read it since.
class Hazards {
 public:
  std::vector<std::size_t> add(std::size_t number, const Script::Command& command, const std::vector<int>& homes,
                               bool is_native) {
    std::set<std::size_t> after;
    for (const auto& [value, slot, use] : command.operands) {
      auto& [writer, readers] = users_[homes[slot]];
      if (writer) after.insert(*writer);
      // A library may use its input as scratch.
      if (use != Script::Command::Operand::Use::read || is_native) {
        after.insert(readers.begin(), readers.end());
        readers.clear();
        writer = number;
      } else {
        readers.push_back(number);
      }
    }
    after.erase(number);
    return {after.begin(), after.end()};
  }

 private:
  std::map<int, std::pair<std::optional<std::size_t>, std::vector<std::size_t>>> users_;
};

using IdleBlocks = std::multimap<backend::Block, int>;

/// A texture needs its own form, and anything else the smallest block that holds it, if that is not far larger. Else a
/// large one takes a block that can grow to it, so that steps of rising sizes do not each keep their own.
IdleBlocks::iterator block_for(IdleBlocks& idle, const backend::Block& form) {
  const auto suits = [&](const auto& it) { return it.first == form || (it.first.width == 0 && form.width == 0); };
  const auto first = idle.lower_bound(form);
  const auto end = idle.lower_bound({4 * form.bytes + 4096});
  if (const auto found = std::find_if(first, end, suits); found != end) return found;
  if (first == idle.begin() || form.bytes < 1 << 18) return idle.end();
  const auto smaller = std::prev(first);
  return suits(*smaller) && 2 * smaller->first.bytes >= form.bytes ? smaller : idle.end();
}

}  // namespace

bool has_taken_donor(const std::vector<backend::BufferRef>& results, std::size_t which,
                     const std::vector<backend::BufferRef>& inputs, const std::vector<bool>& donated) {
  const auto input = std::ranges::find(inputs, results[which]);
  return input != inputs.end() && donated[input - inputs.begin()] && std::ranges::count(results, results[which]) == 1;
}

Replay::Replay(std::shared_ptr<Script> script, const Bindings& bindings, std::vector<int> results, std::size_t inputs,
               backend::Device& device)
    : script_(std::move(script)), device_(device), results_(std::move(results)), escapes_(script_->slots.size()) {
  for (const Script::Batch& batch : script_->batches) {
    launches_ += batch.commands.size();
    for (const Script::Batch::Check& check : batch.checks) escapes_[script_->values[check.value].slot] = true;
    if (procedure_of(batch, bindings) == nullptr) continue;
    has_procedures_ = true;
    for (const Script::Command::Operand& operand : batch.commands.back().operands) escapes_[operand.slot] = true;
  }
  for (const int value : results_) escapes_[script_->values[value].slot] = true;
  std::vector<bool> in_place;
  const std::vector<int> firsts = chain_donors(std::vector(inputs, true), in_place);
  donatable_.resize(inputs);
  for (const int value : results_) {
    const int slot = script_->values[value].slot;
    if (firsts[slot] != slot && std::cmp_less(firsts[slot], inputs)) donatable_[firsts[slot]] = true;
  }
  for (const Script::Batch& batch : script_->batches) {
    for (const int slot : procedure_of(batch, bindings) != nullptr ? batch.released : std::vector<int>()) {
      if (std::cmp_less(firsts[slot], inputs)) donatable_[firsts[slot]] = true;
    }
  }
}

std::size_t Replay::donatable_bytes() const {
  std::size_t most = 0;
  for (std::size_t i = 0; i < donatable_.size(); ++i)
    most = std::max(most, donatable_[i] ? script_->slots[i].bytes : 0);
  return most;
}

std::vector<int> Replay::chain_donors(const std::vector<bool>& donated, std::vector<bool>& in_place) const {
  std::vector<int> firsts(script_->slots.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  std::vector<bool> is_taken = escapes_;
  for (const Script::Batch& batch : script_->batches) {
    in_place.push_back(false);
    for (const auto& [slot, donors] : batch.allocations) {
      const auto donor = std::ranges::find_if(donors, [&, wanting = slot](int it) {
        if (is_taken[it] || script_->slots[it] != script_->slots[wanting]) return false;
        if (std::cmp_less(firsts[it], script_->bound)) return firsts[it] < std::ssize(donated) && donated[firsts[it]];
        // A result's buffer moves from run to run, and so would those of all the commands before it.
        return batch.copy >= 0 || !escapes_[wanting];
      });
      if (donor == donors.end()) continue;
      firsts[slot] = firsts[*donor];
      is_taken[*donor] = in_place.back() = true;
    }
  }
  return firsts;
}

std::shared_ptr<Replay::Memory> Replay::lay_out(std::vector<bool> donated) {
  auto memory = std::make_shared<Memory>();
  const std::vector<int> firsts = chain_donors(donated, memory->in_place);
  memory->donated = std::move(donated);
  const auto count = static_cast<int>(firsts.size());
  std::vector<int>& homes = memory->homes = std::vector(count, -1);
  std::iota(homes.begin(), homes.begin() + static_cast<std::ptrdiff_t>(script_->bound), 0);
  std::vector<bool> is_allocated(count);
  std::vector<int> lasts = firsts;  // Of each chain.
  for (const Script::Batch& batch : script_->batches) {
    for (const Script::Batch::Allocation& it : batch.allocations) is_allocated[lasts[firsts[it.slot]] = it.slot] = true;
  }
  for (int slot = 0; slot < count; ++slot) {
    if (!escapes_[slot] || homes[firsts[slot]] >= 0) continue;
    homes[firsts[slot]] = static_cast<int>(script_->bound + memory->fresh.size());
    memory->fresh.push_back(is_allocated[slot] ? script_->slots[slot] : backend::Block());
  }

  const auto first_temporary = static_cast<int>(script_->bound + memory->fresh.size());
  IdleBlocks idle;
  for (int i = 0; i < std::ssize(temporaries_); ++i) idle.emplace(temporaries_[i].form, i);
  for (const Script::Batch& batch : script_->batches) {
    for (const auto& [slot, donors] : batch.allocations) {
      if (homes[firsts[slot]] >= 0) continue;
      const backend::Block& form = script_->slots[slot];
      const auto found = block_for(idle, form);
      const int number = found == idle.end() ? static_cast<int>(temporaries_.size()) : idle.extract(found).mapped();
      if (number == std::ssize(temporaries_)) temporaries_.push_back({form});
      if (temporaries_[number].form.bytes < form.bytes) temporaries_[number] = {form};
      homes[slot] = first_temporary + number;
    }
    for (const int slot : batch.released) {
      const int temporary = homes[firsts[slot]] - first_temporary;
      if (temporary >= 0 && lasts[firsts[slot]] == slot) idle.emplace(temporaries_[temporary].form, temporary);
    }
  }
  for (int slot = 0; slot < count; ++slot) homes[slot] = homes[firsts[slot]];
  if (launches_ > 1 && !has_procedures_) memory->graph = device_.new_command_graph();
  return memory;
}

Replay::Run Replay::start(std::vector<backend::BufferRef> bound, std::vector<bool> donated) {
  constexpr std::size_t most_memories = 4;
  for (std::size_t i = 0; i < donated.size(); ++i) donated[i] = donated[i] && donatable_[i];
  const auto known = std::ranges::find_if(memories_, [&](const auto& it) { return it->donated == donated; });
  if (known != memories_.end()) {
    memories_.splice(memories_.begin(), memories_, known);
  } else {
    memories_.push_front(lay_out(std::move(donated)));
    if (memories_.size() > most_memories) memories_.pop_back();
  }
  Run run{memories_.front(), std::move(bound), has_procedures_ ? memories_.front()->donated : std::vector<bool>()};
  for (const backend::Block& form : run.memory->fresh)
    run.buffers.push_back(form.bytes == 0 ? nullptr : device_.pool().allocate(form));
  ScriptCache::of(device_).scratch.take(temporaries_, device_.pool(), run.buffers);
  if (has_procedures_) run.is_own.resize(run.buffers.size());
  return run;
}

void Replay::bind(Script::Command& command, const Run& run, const Bindings& bindings) {
  fill_words(command, bindings);
  command.launch.buffers.clear();
  for (const Script::Command::Operand& operand : command.operands)
    command.launch.buffers.push_back(run.buffers[run.memory->homes[operand.slot]].get());
}

/// A fork and its join cost a GPU more than a small kernel does, so a graph that is nearly a chain becomes one.
std::vector<std::vector<std::size_t>> Replay::list_waits(const Memory& memory, const Bindings& bindings) const {
  Hazards hazards;
  std::vector<std::vector<std::size_t>> waits;
  std::vector<std::size_t> depths;
  for (std::size_t i = 0; i < script_->batches.size(); ++i) {
    const Script::Batch& batch = script_->batches[i];
    for (const Script::Command& command : batch.commands) {
      if (memory.in_place[i] && &command - batch.commands.data() == batch.copy) continue;
      const Callee* callee = callee_of(command, bindings);
      waits.push_back(hazards.add(waits.size(), command, memory.homes, callee != nullptr && !callee->routine.body));
      std::size_t& depth = depths.emplace_back(1);
      for (const std::size_t earlier : waits.back()) depth = std::max(depth, depths[earlier] + 1);
    }
  }
  if (waits.empty() || 4 * std::ranges::max(depths) <= 3 * waits.size()) return waits;
  for (std::size_t number = 1; number < waits.size(); ++number) waits[number] = {number - 1};
  return waits;
}

/// Only the commands whose arguments have changed are written again.
bool Replay::run_as_graph(Run& run, const Bindings& bindings) {
  Memory& memory = *run.memory;
  std::unique_ptr<backend::CommandGraph> graph = std::move(memory.graph);
  std::vector<std::vector<std::size_t>> waits;
  if (memory.in_graph.empty()) {
    waits = list_waits(memory, bindings);
    memory.in_graph.resize(waits.size());
  }
  std::vector<std::uint64_t> arguments;
  std::size_t number = 0;
  std::int64_t unchanged = 0;
  try {
    for (std::size_t i = 0; i < script_->batches.size(); ++i) {
      Script::Batch& batch = script_->batches[i];
      for (Script::Command& command : batch.commands) {
        if (memory.in_place[i] && &command - batch.commands.data() == batch.copy) continue;
        bind(command, run, bindings);
        const backend::Launch& launch = command.launch;
        arguments.assign(launch.words.begin(), launch.words.end());
        arguments.insert(arguments.end(),
                         {static_cast<std::uint64_t>(launch.grid.x), static_cast<std::uint64_t>(launch.grid.y)});
        for (const backend::Buffer* buffer : launch.buffers)
          arguments.insert(arguments.end(), {reinterpret_cast<std::uintptr_t>(buffer->block()), buffer->bytes()});
        if (memory.in_graph[number] == arguments) {
          ++unchanged;
        } else {
          graph->write({number, waits.empty() ? std::span<std::size_t>() : waits[number]},
                       [&] { enqueue(command, bindings, device_); });
          memory.in_graph[number] = arguments;
        }
        ++number;
      }
    }
    graph->run();
  } catch (const DeviceError&) {
    return false;
  }
  device_.count_command_graph(unchanged);
  memory.graph = std::move(graph);
  return true;
}

bool Replay::call(const Callee& callee, Run& run, QueueLock& lock) const {
  const std::size_t number = run.batch;
  const Script::Batch& batch = script_->batches[number];
  const std::vector<int>& homes = run.memory->homes;
  const std::vector<Script::Command::Operand>& all = batch.commands.back().operands;
  const std::span operands = std::span(all).first(all.size() - batch.parts.size());
  std::vector<bool> donated;
  for (const auto& [value, slot, use] : operands) {
    donated.push_back((run.is_own[homes[slot]] || run.buffers[homes[slot]].use_count() == 1) &&
                      std::ranges::binary_search(batch.released, slot) &&
                      std::ranges::count(operands, slot, &Script::Command::Operand::slot) == 1);
  }
  std::vector<backend::BufferRef> inputs;
  for (const Script::Command::Operand& operand : operands) inputs.push_back(run.buffers[homes[operand.slot]]);
  const Packed made = callee.procedure(inputs, donated, run.progress, lock);
  if (run.batch != number) return false;
  run.progress.reset();
  // A result may be the very buffer of an input.
  for (const Script::Command::Operand& operand : operands) run.is_own[homes[operand.slot]] = false;
  for (std::size_t i = 0; i < batch.parts.size(); ++i) {
    const int home = homes[script_->values[batch.parts[i]].slot];
    run.buffers[home] = made.buffers[i];
    run.is_own[home] = has_taken_donor(made.buffers, i, inputs, donated);
  }
  merge_faults(run.faults, made.faults);
  return true;
}

Faults Replay::faults_so_far(const Run& run, const Bindings& bindings) const {
  Faults all = run.faults;
  for (const auto& [slot, faults] : bindings.faults) merge_faults(all, faults);
  for (std::size_t i = 0; script_->has_checks && i < run.batch; ++i) {
    for (const Script::Batch::Check& check : script_->batches[i].checks)
      all.push_back(fault_of(check, *script_, bindings, device_,
                             run.buffers[run.memory->homes[script_->values[check.value].slot]]));
  }
  return all;
}

Packed Replay::finish(Run& run, const Bindings& bindings, std::int64_t runs, QueueLock& lock) {
  std::vector<Script::Batch>& batches = script_->batches;
  const Memory& memory = *run.memory;
  if (memory.graph && run.batch == 0) {
    for (std::size_t i = 0; i < batches.size();) i += find_kernels(batches[i], bindings, device_, runs, lock) ? 1 : 0;
    if (run.batch == 0 && memory.graph && run_as_graph(run, bindings)) run.batch = batches.size();
  }
  for (bool has_launched = false; run.batch < batches.size();) {
    const std::size_t number = run.batch;
    Script::Batch& batch = batches[number];
    if (!batch.commands.empty() && std::exchange(has_launched, false)) {
      allow_interrupt(lock);
      continue;
    }
    if (!find_kernels(batch, bindings, device_, runs, lock)) continue;
    const Callee* callee = procedure_of(batch, bindings);
    for (Script::Command& command : batch.commands) {
      if (memory.in_place[number] && &command - batch.commands.data() == batch.copy) continue;
      if (callee != nullptr && &command == &batch.commands.back()) break;
      bind(command, run, bindings);
      if (memory.in_place[number]) command.launch.bytes_written = 0;
      enqueue(command, bindings, device_);
    }
    if (callee != nullptr && callee->is_effect) run.progress = std::make_shared<Faults>(faults_so_far(run, bindings));
    if (callee != nullptr && !call(*callee, run, lock)) continue;
    has_launched = has_launched || !batch.commands.empty();
    ++run.batch;
  }
  run.buffers.resize(script_->bound + memory.fresh.size());

  // Every result answers for every check.
  Packed results{{}, faults_so_far(run, bindings)};
  for (const int value : results_) results.buffers.push_back(run.buffers[memory.homes[script_->values[value].slot]]);
  settle_if_long(results.faults);
  return results;
}

Subprogram::Subprogram(std::span<const NodeRef> inputs, std::span<const NodeRef> outputs, backend::Device& device) {
  device.check_usable();
  const backend::ReleaseHold hold;
  const std::lock_guard lock(device.queue_mutex());
  merge_repeats(inputs, outputs);
  Outline outline(inputs, outputs);
  ScriptCache& cache = ScriptCache::of(device);
  ScriptCache::Entry& entry = cache.find(outline, device.traits());
  script_ = entry.script;
  bindings_ = std::move(outline.bindings);
  replay_ = entry.replay;
  if (replay_) return;
  replay_ = std::make_shared<Replay>(script_, bindings_, script_->roots, inputs.size(), device);
  // A loop that is traced again then finds its command graph ready.
  if (device.traits().has_command_graphs && is_worth_a_graph(*script_, bindings_)) cache.heat(entry, replay_);
}

Replay::Run Subprogram::start(std::vector<backend::BufferRef> inputs, std::vector<bool> donated) {
  for (std::size_t i = 0; i < inputs.size(); ++i)
    donated[i] = donated[i] && inputs[i] && !inputs[i]->is_shared() && inputs[i]->form() == script_->slots[i];
  inputs.insert(inputs.end(), bindings_.buffers.begin() + inputs.size(), bindings_.buffers.end());
  return replay_->start(std::move(inputs), std::move(donated));
}

Packed Subprogram::finish(Replay::Run& run, std::int64_t runs, QueueLock& lock) {
  return replay_->finish(run, bindings_, runs, lock);
}

}  // namespace isobit::graph
