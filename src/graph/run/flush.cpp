#include "graph/run/flush.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/release.hpp"
#include "core/check.hpp"
#include "graph/backlog.hpp"
#include "graph/costs.hpp"
#include "graph/plan/cuts.hpp"
#include "graph/run/evaluate.hpp"

namespace isobit::graph {
namespace {

/// It has no destructor, so it serves to the very end of its thread.
struct FlushState {
  int holds = 0;
  backend::Device* put_off = nullptr;           // Its flush came due under a hold.
  std::size_t due_at = costs::soft_node_limit;  // The length of the backlog.
  std::size_t added = 0;                        // Nodes, since the last evaluation.
  std::size_t new_arrays = 0;                   // Since the last look at memory.
  std::size_t new_bytes = 0;
  std::array<std::uint64_t, 64> flushed = {};  // Digests of the latest graphs that were no loops.
  std::size_t flushes = 0;
  int novel = 0;  // How many of those in a row were new.
};

thread_local constinit FlushState flushing;

void check_device(std::string_view function, const Node& node) {
  const DeviceInfo& info = node.device->info();
  if (!info.has_float64 && real_type(node.dtype) == float64) {
    fail<TypeError>(R"({}: device "{}" has no {}; use a 32-bit type or another device)", function, node.device->name(),
                    name(node.dtype));
  }
  if (info.inexact.empty() || node.kind() != Kind::apply || node.numerics == Numerics::fast) return;
  const std::string problem =
      fmt::format(R"(device "{}" cannot give the same bits as other devices: {})", node.device->name(), info.inexact);
  if (node.numerics == Numerics::reproducible) fail<DeviceError>("{}: {}", function, problem);
  node.device->warn_once(problem);
}

/// Whether the nodes alone keep so many arrays alive that evaluating them would free a good deal of memory.
bool pins_too_much(const std::vector<Node*>& nodes, backend::Device& device) {
  const std::uint64_t walk = new_walk();
  std::size_t arrays = 0;
  std::size_t bytes = 0;
  for (const Node* node : nodes) {
    for (const NodeRef& input : node->inputs) {
      if (!input->is_evaluated() || input->has_handle() || input->bytes() < costs::least_weighed_bytes) continue;
      if (std::exchange(input->walk, walk) == walk) continue;
      ++arrays;
      bytes += input->bytes();
    }
  }
  return arrays >= costs::most_pinned_arrays ||
         (arrays >= costs::many_pinned_arrays && bytes >= costs::many_pinned_bytes) ||
         (arrays >= 4 && bytes >= device.pool().memory_limit() / 8);
}

/// Operations that a program picks at random would make every flush a new kernel.
bool is_endlessly_new(const Cuts& cuts, const backend::Device& device) {
  // A graph that another device has run is still new to this one.
  const std::uint64_t digest = cuts.digest() ^ std::hash<const void*>()(&device);
  const bool is_new = std::ranges::count(flushing.flushed, digest) == 0;
  flushing.flushed[flushing.flushes++ % flushing.flushed.size()] = digest;
  flushing.novel = is_new ? flushing.novel + 1 : 0;
  return flushing.novel > costs::most_novel_flushes;
}

void flush(Backlog& backlog, backend::Device& device, QueueLock& lock, bool is_evaluating) {
  flushing.put_off = nullptr;
  std::vector<std::vector<NodeRef>> groups;
  {
    const std::lock_guard weak_lock(weak_mutex());
    std::vector<Node*> nodes;
    nodes.reserve(backlog.count);
    for (Node* node = backlog.oldest; node != nullptr; node = node->listing.later) {
      if (node->device == &device) nodes.push_back(node);
    }
    const bool is_urgent = !is_evaluating && pins_too_much(nodes, device);
    const bool is_due = !is_evaluating && backlog.count >= flushing.due_at;
    if (!is_evaluating && !is_urgent && !is_due) return;
    Cuts cuts(std::move(nodes));
    if (!cuts.cut_loop(is_urgent ? Cuts::Extent::all : is_evaluating ? Cuts::Extent::chained : Cuts::Extent::older)) {
      if (is_urgent) {
        cuts.cut_near_end();
      } else if (is_due && backlog.count >= costs::hard_node_limit) {
        is_endlessly_new(cuts, device) ? cuts.cut_everywhere() : cuts.cut_in_later_half();
      }
    }
    groups = cuts.take_groups();
    if (is_due) flushing.due_at = backlog.count + costs::soft_node_limit;
  }
  if (groups.empty()) return;
  // An interrupt check may compute.
  const FlushHold hold;
  for (std::vector<NodeRef>& roots : groups) {
    evaluate(std::exchange(roots, {}), lock);
    allow_interrupt(lock);
  }
  const std::lock_guard weak_lock(weak_mutex());
  flushing.due_at = backlog.count + costs::soft_node_limit;
}

void flush_now(backend::Device& device) {
  flushing.put_off = nullptr;
  flushing.new_arrays = flushing.new_bytes = 0;
  device.check_usable();
  const backend::ReleaseHold hold;
  QueueLock lock(device.queue_mutex());
  if (Backlog* backlog = Backlog::own()) flush(*backlog, device, lock, false);
}

/// Returns whether a flush may be due.
bool add_to_backlog(Backlog& backlog, Node& node) {
  ++flushing.added;
  const std::lock_guard lock(weak_mutex());
  flushing.due_at = std::min(flushing.due_at, backlog.count + costs::soft_node_limit);
  backlog.add(node);
  return backlog.count >= flushing.due_at || flushing.new_arrays >= costs::most_pinned_arrays / 8 ||
         flushing.new_bytes >= std::min(costs::many_pinned_bytes / 4, node.device->pool().memory_limit() / 64);
}

}  // namespace

FlushHold::FlushHold() {
  // A loop may make all its nodes under holds.
  if (flushing.holds == 0 && flushing.put_off != nullptr) flush_now(*flushing.put_off);
  ++flushing.holds;
}

FlushHold::~FlushHold() { --flushing.holds; }
bool FlushHold::is_open() { return flushing.holds != 0; }

void weigh(Node& node) {
  std::atomic<bool>& is_weighed = node.listing.is_weighed;
  if (node.bytes() < costs::least_weighed_bytes || is_weighed.load(std::memory_order_relaxed)) return;
  is_weighed.store(true, std::memory_order_relaxed);
  ++flushing.new_arrays;
  flushing.new_bytes += node.bytes();
}

void flush_loop(backend::Device& device, QueueLock& lock) {
  if (std::exchange(flushing.added, 0) < costs::least_loop_nodes || flushing.holds != 0) return;
  if (Backlog* backlog = Backlog::own()) flush(*backlog, device, lock, true);
}

void evaluate_readers(Node& node, std::vector<NodeRef> roots) {
  if (Backlog* const backlog = Backlog::own()) {
    const std::lock_guard queue_lock(node.device->queue_mutex());
    const std::lock_guard lock(weak_mutex());
    const std::uint64_t walk = node.walk = new_walk();
    const auto reads = [&](const NodeRef& input) { return input->walk == walk; };
    for (Node* next = backlog->oldest; next != nullptr; next = next->listing.later) {
      if (next->device != node.device || std::ranges::none_of(next->inputs, reads)) continue;
      next->walk = walk;
      if (!next->has_handle() || next->bytes() >= node.bytes()) continue;
      if (NodeRef root = revive(next); root.get() != nullptr) roots.push_back(std::move(root));
    }
  }
  evaluate(roots);
}

NodeRef finish(std::string_view function, NodeRef node) {
  check_device(function, *node);
  for (const NodeRef& input : node->inputs) {
    if (input->trace != 0) Trace::check_open(*input);
    node->trace = std::max(node->trace, input->trace);
    const bool is_stored = input->is_evaluated();
    if (is_stored) weigh(*input);
    node->largest_bytes = std::max(node->largest_bytes, is_stored ? input->bytes() : input->largest_bytes);
  }
  if (node->kind() >= Kind::scatter && node->kind() != Kind::reduce)
    node->largest_bytes = std::max(node->largest_bytes, node->bytes());
  if (node->size == 0) {
    node->trace = 0;
    settle(*node, allocate_storage(*node));
  }
  if (node->size == 0 || node->inputs.empty()) return node;
  node->birth = new_walk();
  if (node->kind() == Kind::result)
    std::get<op::Call>(node->inputs[0]->op).results[node->as<op::Result>().number] = node.get();
  Backlog* const backlog = node->trace == 0 ? Backlog::own() : nullptr;
  if (backlog == nullptr || !add_to_backlog(*backlog, *node)) return node;
  if (flushing.holds == 0) {
    flush_now(*node->device);
  } else {
    flushing.put_off = node->device;
  }
  return node;
}

}  // namespace isobit::graph
