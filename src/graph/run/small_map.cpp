#include "graph/run/small_map.hpp"

#include <algorithm>
#include <array>

#include "graph/lower/step_jobs.hpp"

namespace isobit::graph {
namespace {

/// The nodes of an expression, and everything about them that its launch depends on.
class Outline {
 public:
  explicit Outline(const Node& root) { words_.push_back(static_cast<std::uint64_t>(root.size)); }

  /// Lists `node` and what it reads. Returns false if that is no short map over packed arrays.
  bool add(Node& node) {
    const int seen = place(node);
    words_.push_back(static_cast<std::uint64_t>(seen));
    if (seen < static_cast<int>(nodes.size())) return true;
    if (nodes.size() == most_nodes) return false;
    nodes.push_back(&node);
    const Kind kind = node.is_stored() ? Kind::buffer : node.kind;
    words_.push_back(static_cast<unsigned>(kind) << 16 | static_cast<unsigned>(node.numerics) << 8 |
                     static_cast<unsigned>(node.dtype));
    if (kind == Kind::buffer) {
      words_.push_back(static_cast<std::uint64_t>(node.storage.offset));
      return node.storage.faults.empty() && is_packed(node.shape, node.storage);
    }
    if (kind == Kind::scalar) {
      for (const std::uint64_t word : node.bits) words_.push_back(word);
      return true;
    }
    instructions_ += node.cost;
    if (kind != Kind::apply || node.computed || instructions_ > most_instructions) return false;
    words_.push_back(std::uint64_t{node.function->id} << 8 | node.inputs.size());
    return std::all_of(node.inputs.begin(), node.inputs.end(), [&](const NodeRef& input) { return add(*input); });
  }

  int place(const Node& node) const {
    return static_cast<int>(std::find(nodes.begin(), nodes.end(), &node) - nodes.begin());
  }

  Hash key() const { return hash_bytes(words_.data(), words_.size() * sizeof(std::uint64_t)); }

  static constexpr std::size_t most_nodes = 24;
  SmallVector<Node*, most_nodes> nodes;

 private:
  static constexpr int most_instructions = 512;
  SmallVector<std::uint64_t, 64> words_;
  int instructions_ = 0;
};

struct Remembered {
  Hash outline;
  Hash kernel;
  backend::Launch launch;
  SmallVector<int, 8> buffers;  // The place of each one's node in the outline.
};

Remembered remember(const NodeRef& root, const Outline& outline) {
  Batch batch = next_batch({.outputs = {root}}, true);
  Job& job = batch.jobs.front();
  Remembered result{outline.key(), job.signature.key(), std::move(job.launch), {}};
  for (const Job::Port& port : job.ports)
    result.buffers.push_back(port.node == nullptr ? 0 : outline.place(*port.node));
  return result;
}

}  // namespace

bool run_small_map(const NodeRef& root) {
  if (root->kind != Kind::apply || root->storage.buffer || root->texture_axis != 0 ||
      root->bytes() >= least_reused_bytes)
    return false;
  Outline outline(*root);
  if (!outline.add(*root)) return false;
  using Table = std::array<Remembered, 64>;
  std::any& table = root->device->remembered_launches();
  if (!table.has_value()) table.emplace<Table>();
  const Hash key = outline.key();
  Remembered& known = std::any_cast<Table&>(table)[key.low % std::tuple_size_v<Table>];
  if (known.outline != key) known = remember(root, outline);
  const backend::Kernel* kernel = root->device->find(known.kernel, known.launch.work);
  if (kernel == nullptr) return false;

  Storage storage = allocate_storage(*root);
  for (std::size_t i = 0; i < known.buffers.size(); ++i)
    known.launch.buffers[i] = (known.buffers[i] == 0 ? storage : outline.nodes[known.buffers[i]]->storage).buffer.get();
  root->device->launch(*kernel, known.launch);
  for (Node* node : outline.nodes) node->computed = node->computed || !node->is_stored();
  root->storage = std::move(storage);
  root->evaluated.store(true, std::memory_order_release);
  root->inputs.clear();
  return true;
}

}  // namespace isobit::graph
