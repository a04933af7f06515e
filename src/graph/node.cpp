#include "graph/node.hpp"

#include "backend/fork.hpp"
#include "graph/backlog.hpp"
#include "graph/costs.hpp"

namespace isobit::graph {
namespace {

/// Lets go of a reference. The only one needs no locked instruction, unless a weak one could make another.
bool was_last(Node& node, std::uint64_t amount) {
  const bool is_result = node.kind() == Kind::result;
  const auto is_listed = [&] { return node.listing.backlog.load(std::memory_order_acquire) != nullptr; };
  if (!is_result && !is_listed() && node.counts.load(std::memory_order_acquire) == amount) return true;
  if (node.counts.fetch_sub(amount, std::memory_order_acq_rel) != amount) return false;
  if (is_result || is_listed()) {
    const std::lock_guard lock(weak_mutex());
    unlist(node);
    if (is_result && !node.inputs.empty())
      std::get<op::Call>(node.inputs[0]->op).results[node.as<op::Result>().number] = nullptr;
  }
  return true;
}

// Made at load, since making it at first use could take the fork list's mutex under a queue's.
std::mutex& weak_references = *[] {
  auto* mutex = new std::mutex;
  hold_across_fork(*mutex, backend::LockOrder::innermost);
  return mutex;
}();

/// The memory of a node that is gone, and of its shape. A flush frees far more than the allocator's own cache holds.
struct Spare {
  Spare* next;
  Shape shape;
};

struct Spares {
  Spare* first = nullptr;
  int room = -1;  // It is -1 until the thread first frees a node.
};
thread_local constinit Spares spares;

struct SparesOwner {
  ~SparesOwner() {
    while (Spare* spare = spares.first) {
      spares.first = spare->next;
      spare->~Spare();
      ::operator delete(spare);
    }
    spares.room = 0;
  }
};

void destroy(Node* node) {
  Spares& own = spares;
#ifndef __SANITIZE_ADDRESS__
  if (own.room < 0) {
    thread_local const SparesOwner owner;
    own.room = 2 * costs::soft_node_limit;
  }
#endif
  if (own.room <= 0) return delete node;
  --own.room;
  Shape shape = std::move(node->shape);
  node->~Node();
  own.first = new (node) Spare{own.first, std::move(shape)};
}

Node* create(Op&& op) {
  Spares& own = spares;
  Spare* const spare = own.first;
  if (spare == nullptr) return new Node(std::move(op));
  own.first = spare->next;
  ++own.room;
  Shape shape = std::move(spare->shape);
  spare->~Spare();
  Node* const node = new (spare) Node(std::move(op));
  node->shape = std::move(shape);
  return node;
}

}  // namespace

void drop(Node* node, std::uint64_t amount) noexcept {
  if (!was_last(*node, amount)) return;
  SmallVector<Node*, 8> unreachable{node};
  while (!unreachable.empty()) {
    Node* const next = unreachable.back();
    unreachable.pop_back();
    for (NodeRef& reference : next->inputs) {
      Node* input = reference.release();
      if (was_last(*input, 1)) unreachable.push_back(input);
    }
    destroy(next);
  }
}

std::mutex& weak_mutex() { return weak_references; }

NodeRef revive(Node* node) {
  std::uint64_t counts = node == nullptr ? 0 : node->counts.load();
  while (counts != 0 && !node->counts.compare_exchange_weak(counts, counts + 1)) {
  }
  return NodeRef::adopt(counts == 0 ? nullptr : node);
}

std::span<const AxisMap> Node::axes() const {
  return std::visit(
      [](const auto& what) -> std::span<const AxisMap> {
        if constexpr (requires { what.axes.size(); }) return what.axes;
        return {};
      },
      op);
}

NodeRef make_node(Op&& op, DType dtype, Extents shape, backend::Device& device) {
  NodeRef node = NodeRef::adopt(create(std::move(op)));
  node->dtype = dtype;
  node->numerics = current_numerics();
  node->device = &device;
  node->size = element_count(shape);
  node->shape.assign(shape.begin(), shape.end());
  return node;
}

void settle(Node& node, Storage storage) {
  node.storage = std::move(storage);
  node.evaluated.store(true, std::memory_order_release);
  if (node.listing.backlog.load(std::memory_order_relaxed) != nullptr) {
    const std::lock_guard lock(weak_mutex());
    unlist(node);
  }
  node.inputs.clear();
}

Storage allocate_storage(const Node& node) {
  return {.buffer = node.size == 0 ? nullptr : node.device->pool().allocate(node.bytes()),
          .strides = packed_strides(node.shape)};
}

bool is_packed(Extents shape, const Strides& strides) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
  }
  return true;
}

std::uint64_t new_walk() {
  static std::atomic<std::uint64_t> walks = 0;
  return walks.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace isobit::graph
