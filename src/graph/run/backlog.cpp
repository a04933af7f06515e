#include "graph/run/backlog.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "backend/fork.hpp"

namespace isobit::graph {
namespace {

constexpr std::size_t most_pending = 64;

struct Backlog {
  Backlog() { hold_across_fork(mutex, backend::LockOrder::innermost); }
  std::mutex mutex;
  std::vector<Node*> nodes;
};

Backlog& backlog() {
  static auto* const state = new Backlog;
  return *state;
}

/// A reference to `node`, unless its last one is gone and its destructor is waiting for the list.
NodeRef revive(Node* node) {
  std::uint64_t counts = node->counts.load();
  while (counts != 0 && !node->counts.compare_exchange_weak(counts, counts + 1)) {
  }
  return NodeRef::adopt(counts == 0 ? nullptr : node);
}

}  // namespace

void add_to_backlog(Node& node) {
  const std::lock_guard lock(backlog().mutex);
  backlog().nodes.push_back(&node);
  node.in_backlog = true;
}

void remove_from_backlog(const Node& node) noexcept {
  const std::lock_guard lock(backlog().mutex);
  std::erase(backlog().nodes, &node);
}

NodeRef take_overdue(backend::Device& device, bool (*too_much)(std::size_t, std::size_t, backend::Device&)) {
  const std::lock_guard lock(backlog().mutex);
  std::vector<Node*>& nodes = backlog().nodes;
  std::erase_if(nodes, [](const Node* node) { return node->is_evaluated(); });
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const Node* node : nodes) {
    count += node->device == &device ? 1 : 0;
    bytes += node->device == &device ? node->largest_bytes : 0;
  }
  if (count <= most_pending && !too_much(count, bytes, device)) return {};
  const auto oldest = std::ranges::find(nodes, &device, &Node::device);
  NodeRef node = revive(*oldest);
  nodes.erase(oldest);
  return node;
}

}  // namespace isobit::graph
