// A script that runs again and again has its memory laid out once. Its temporaries stay allocated, so that a device can
// take all its launches as one command graph.
#pragma once

#include <list>

#include "graph/run/scratch.hpp"
#include "graph/script.hpp"

namespace isobit::graph {

/// Whether result number `which` has been written over an input that was donated, and is no other result too.
bool has_taken_donor(const std::vector<backend::BufferRef>& results, std::size_t which,
                     const std::vector<backend::BufferRef>& inputs, const std::vector<bool>& donated);

class Replay {
  struct Memory;

 public:
  /// One run, as far as it has come.
  struct Run {
    std::shared_ptr<Memory> memory;
    std::vector<backend::BufferRef> buffers;
    std::vector<bool> is_own;  ///< For each buffer: others refer to it, but nothing will read it through them.
    std::size_t batch = 0;     ///< The next.
    Progress progress = {};    ///< Of that batch's procedure.
    Faults faults = {};
  };

  /// `results` are the values that outlive a run. The first `inputs` of the bound slots may be donated.
  Replay(std::shared_ptr<Script> script, const Bindings& bindings, std::vector<int> results, std::size_t inputs,
         backend::Device& device);

  /// The most bytes of one input that a run could write its results over.
  std::size_t donatable_bytes() const;

  /// Allocates. `bound` has a buffer for each bound slot, and `donated` an entry for each input.
  Run start(std::vector<backend::BufferRef> bound, std::vector<bool> donated);

  /// Enqueues what is left of a run, one of so many, and returns the results' buffers. It releases the lock between
  /// launches. After an exception it may be called again, and any thread may call it meanwhile.
  Packed finish(Run& run, const Bindings& bindings, std::int64_t runs, QueueLock& lock);

 private:
  /// Where the slots are, for one set of donated inputs.
  struct Memory {
    std::vector<bool> donated;
    std::vector<int> homes;      ///< For each slot, its place among a run's buffers: bound ones, new ones, temporaries.
    std::vector<bool> in_place;  ///< For each batch, whether it writes over a donor.
    std::vector<backend::Block> fresh;  ///< What each run allocates. A procedure's results have no bytes.
    std::unique_ptr<backend::CommandGraph> graph;
    std::vector<std::vector<std::uint64_t>> in_graph;  ///< The arguments that it has for each command.
  };

  /// For each slot, the first of those that are written over one after another until it has the buffer.
  std::vector<int> chain_donors(const std::vector<bool>& donated, std::vector<bool>& in_place) const;
  std::shared_ptr<Memory> lay_out(std::vector<bool> donated);
  /// Returns false if another thread has finished the batch meanwhile.
  bool call(const Callee& callee, Run& run, QueueLock& lock) const;
  Faults faults_so_far(const Run& run, const Bindings& bindings) const;
  /// For each command of a graph, those that it follows.
  std::vector<std::vector<std::size_t>> list_waits(const Memory& memory, const Bindings& bindings) const;
  bool run_as_graph(Run& run, const Bindings& bindings);
  static void bind(Script::Command& command, const Run& run, const Bindings& bindings);

  std::shared_ptr<Script> script_;
  backend::Device& device_;
  std::vector<int> results_;
  std::vector<bool> escapes_;  // For each slot: it is a result, or a procedure or a fault may keep it.
  std::vector<bool> donatable_;
  std::size_t launches_ = 0;
  bool has_procedures_ = false;
  std::vector<Scratch::Temporary> temporaries_;  // Of all the memories.
  std::list<std::shared_ptr<Memory>> memories_;  // The most recently used first.
};

/// A traced function, compiled.
class Subprogram {
 public:
  /// `inputs` are its placeholders, and other nodes whose values each run is given. It takes the queue's mutex.
  Subprogram(std::span<const NodeRef> inputs, std::span<const NodeRef> outputs, backend::Device& device);

  const Script& script() const { return *script_; }
  std::size_t donatable_bytes() const { return replay_->donatable_bytes(); }

  /// As in Replay. A donated input is written over only if no other program can see it.
  Replay::Run start(std::vector<backend::BufferRef> inputs, std::vector<bool> donated);
  Packed finish(Replay::Run& run, std::int64_t runs, QueueLock& lock);

 private:
  Bindings bindings_;
  std::shared_ptr<Script> script_;
  std::shared_ptr<Replay> replay_;
};

}  // namespace isobit::graph
