#include "graph/run/script_cache.hpp"

#include <algorithm>

#include "graph/costs.hpp"
#include "graph/lower/lower.hpp"

namespace isobit::graph {
namespace {

/// Roughly, with the kernels that it keeps loaded.
std::size_t bytes_of(const Script& script) {
  std::size_t bytes = 1024 + 256 * (script.values.size() + script.batches.size()) + 96 * script.assumptions.size();
  for (const Script::Batch& batch : script.batches) {
    for (const Script::Command& command : batch.commands) {
      for (const kernels::Signature& signature : command.signatures) bytes += 512 + 64 * signature.terms.size();
    }
  }
  return bytes;
}

}  // namespace

bool is_worth_a_graph(const Script& script, const Bindings& bindings) {
  std::size_t launches = 0;
  std::size_t bytes = 0;
  for (const Script::Batch& batch : script.batches) {
    launches += batch.commands.size();
    for (const Script::Batch::Allocation& allocation : batch.allocations) bytes += script.slots[allocation.slot].bytes;
    if (!batch.parts.empty()) return false;
  }
  return launches >= costs::least_graph_launches && bytes <= costs::most_graph_bytes && !script.has_checks &&
         std::ranges::all_of(bindings.callees, [](const auto& callee) { return bool(callee->routine.body); });
}

ScriptCache& ScriptCache::of(backend::Device& device) {
  std::shared_ptr<void>& cache = device.scripts();
  if (!cache) cache = std::make_shared<ScriptCache>();
  return *static_cast<ScriptCache*>(cache.get());
}

ScriptCache::Entry& ScriptCache::find(const Outline& outline, const backend::Traits& traits) {
  std::size_t variants = 0;
  auto least_run = entries_.end();
  for (auto [known, end] = by_key_.equal_range(outline.key.low); known != end; ++known, ++variants) {
    const auto entry = known->second;
    const auto holds = [&](const Assumption& it) { return it.holds(outline.bindings.parameters); };
    if (entry->key == outline.key && std::ranges::all_of(entry->script->assumptions, holds)) {
      entries_.splice(entries_.begin(), entries_, entry);
      return *entry;
    }
    if (variants == 0 || entry->runs < least_run->runs) least_run = entry;
  }
  const auto script = std::make_shared<Script>(compile(outline, traits));
  if (variants == costs::most_variants) erase(least_run);
  while (bytes_ > costs::script_bytes) erase(std::prev(entries_.end()));
  bytes_ += entries_.emplace_front(Entry{outline.key, script, bytes_of(*script)}).bytes;
  by_key_.emplace(outline.key.low, entries_.begin());
  return entries_.front();
}

void ScriptCache::erase(std::list<Entry>::iterator entry) {
  auto known = by_key_.equal_range(entry->key.low).first;
  while (known->second != entry) ++known;
  by_key_.erase(known);
  bytes_ -= entry->bytes;
  entries_.erase(entry);
}

void ScriptCache::heat(Entry& entry, std::shared_ptr<Replay> replay) {
  entry.replay = std::move(replay);
  std::size_t hot = 0;
  for (Entry& other : entries_) {
    if (other.replay && ++hot > costs::most_hot_scripts) other.replay.reset();
  }
}

void ScriptCache::cool() {
  for (Entry& entry : entries_) entry.replay.reset();
}

}  // namespace isobit::graph
