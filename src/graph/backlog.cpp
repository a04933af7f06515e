#include "graph/backlog.hpp"

#include <algorithm>

namespace isobit::graph {
namespace {

// It has no destructor, since static objects' destructors may compute after those of thread-local ones.
thread_local constinit bool has_ended = false;

struct OwnBacklog : Backlog {
  ~OwnBacklog() {
    has_ended = true;
    const std::lock_guard lock(weak_mutex());
    while (oldest != nullptr) unlist(*oldest);
  }
};

}  // namespace

Backlog* Backlog::own() {
  if (has_ended) return nullptr;
  thread_local OwnBacklog backlog;
  return &backlog;
}

void Backlog::add(Node& node) {
  node.listing.earlier = newest;
  (newest != nullptr ? newest->listing.later : oldest) = &node;
  newest = &node;
  ++count;
  node.listing.backlog.store(this, std::memory_order_relaxed);
}

void unlist(Node& node) noexcept {
  auto& [backlog, earlier, later, is_weighed] = node.listing;
  Backlog* const list = backlog.load(std::memory_order_relaxed);
  if (list == nullptr) return;
  (earlier != nullptr ? earlier->listing.later : list->oldest) = later;
  (later != nullptr ? later->listing.earlier : list->newest) = earlier;
  --list->count;
  backlog.store(nullptr, std::memory_order_release);
}

void unlist_with_readers(Node& node) {
  const Backlog* const backlog = Backlog::own();
  const std::lock_guard lock(weak_mutex());
  const std::uint64_t walk = node.walk = new_walk();
  unlist(node);
  for (Node* next = backlog != nullptr ? backlog->oldest : nullptr; next != nullptr;) {
    Node& reader = *std::exchange(next, next->listing.later);
    const auto waits = [&](const NodeRef& input) { return input->walk == walk; };
    if (reader.device != node.device || std::ranges::none_of(reader.inputs, waits)) continue;
    reader.walk = walk;
    unlist(reader);
  }
}

}  // namespace isobit::graph
