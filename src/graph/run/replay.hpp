// The launches of one evaluation, kept so that they can run again on other inputs with no planning.
#pragma once

#include <map>

#include "graph/lower/step_jobs.hpp"

namespace isobit::graph {

/// Launches whose buffers are numbered.
struct Script {
  struct Command {
    const backend::Kernel* kernel;
    std::shared_ptr<const Call> call;
    backend::Launch launch;
    std::vector<int> slots;    ///< For the launch's buffers.
    std::vector<int> cleared;  ///< Before it.
    std::vector<int> written = {};
    std::vector<std::size_t> after = {};  ///< The commands that it must follow.
    std::vector<void*> in_graph = {};     ///< The blocks that the graph has for it.
  };

  struct Slot {
    backend::Block form;
    backend::BufferRef buffer = {};  ///< If it is the same in every run.
    bool is_new = false;             ///< Each run allocates it, as it outlives the run.
  };

  std::vector<Command> commands;
  std::vector<Slot> slots;                                     ///< The inputs come first.
  std::vector<std::pair<std::shared_ptr<Fault>, int>> checks;  ///< Each with the slot of its verdicts.
};

/// Writes down what `run_steps` does.
class Recorder {
 public:
  /// The slot of `buffer`. If that is met here for the first time, it is a constant unless `is_made`.
  int slot_of(const backend::BufferRef& buffer, bool is_made);
  void add(const Batch& batch, std::span<const backend::Kernel* const> kernels, const Faults& words);
  void add_checks(const Faults& faults);

  Script script;

 private:
  std::map<std::weak_ptr<backend::Buffer>, int, std::owner_less<>> slots_;
};

class Replay {
 public:
  /// Evaluates `outputs` once. `inputs` are placeholders, which get the values of the packed `examples` for that.
  Replay(std::span<const NodeRef> inputs, std::span<const NodeRef> examples, std::span<const NodeRef> outputs,
         backend::Device& device);

  /// The inputs are packed, at the start of their buffers.
  std::vector<NodeRef> run(std::span<const NodeRef> inputs);

 private:
  struct Result {
    DType dtype;
    Shape shape;
    Storage layout;  ///< Without its buffer and its faults.
    int slot;        ///< -1 for an empty array.
  };

  void plan_buffers();
  void order_commands();
  void enqueue(Script::Command& command, std::span<const backend::BufferRef> buffers);
  bool run_command_graph(std::span<const backend::BufferRef> buffers);

  backend::Device& device_;
  Script script_;
  std::size_t inputs_;
  std::vector<Result> results_;
  std::vector<backend::BufferRef> temporaries_;
  /// Each run that has begun and not ended holds a copy.
  std::shared_ptr<int> running_ = std::make_shared<int>();
  std::unique_ptr<backend::CommandGraph> graph_;
};

}  // namespace isobit::graph
