#pragma once

#include <list>
#include <unordered_map>

#include "graph/run/replay.hpp"

namespace isobit::graph {

/// Whether a script is a few small generated kernels, whose launching is most of their time.
bool is_worth_a_graph(const Script& script, const Bindings& bindings);

/// The scripts that a device has run lately. Its queue's mutex guards them.
class ScriptCache {
 public:
  struct Entry {
    Hash key;
    std::shared_ptr<Script> script;
    std::size_t bytes;
    int runs = 0;
    std::shared_ptr<Replay> replay = {};  ///< If it runs as a command graph.
  };

  static ScriptCache& of(backend::Device& device);

  /// Finds or compiles the script of `outline`. The entry is good until the next call.
  Entry& find(const Outline& outline, const backend::Traits& traits);

  /// Gives an entry its replay, and takes those of the entries that have not run for longest.
  void heat(Entry& entry, std::shared_ptr<Replay> replay);
  /// Frees the memory of all replays.
  void cool();

  Scratch scratch;  ///< Of all the device's replays.

 private:
  void erase(std::list<Entry>::iterator entry);

  std::list<Entry> entries_;  // The most recently used first.
  std::unordered_multimap<std::uint64_t, std::list<Entry>::iterator> by_key_;
  std::size_t bytes_ = 0;
};

}  // namespace isobit::graph
