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

/// Blocks of a node's size, each of which starts with the address of the next. The allocator's own cache has too few.
struct SpareNodes {
  void* first = nullptr;
  int room = -1;  // It is -1 until the thread first frees a node.
};
thread_local constinit SpareNodes spare_nodes;

struct SpareNodesOwner {
  ~SpareNodesOwner() {
    while (void* block = spare_nodes.first) {
      spare_nodes.first = *static_cast<void**>(block);
      ::operator delete(block);
    }
    spare_nodes.room = 0;
  }
};

}  // namespace

void* Node::operator new(std::size_t bytes) {
  SpareNodes& spare = spare_nodes;
  if (spare.first == nullptr) return ::operator new(bytes);
  ++spare.room;
  return std::exchange(spare.first, *static_cast<void**>(spare.first));
}

void Node::operator delete(void* memory) {
  SpareNodes& spare = spare_nodes;
#ifndef __SANITIZE_ADDRESS__
  if (spare.room < 0) {
    thread_local const SpareNodesOwner owner;
    spare.room = 2 * costs::soft_node_limit;
  }
#endif
  if (spare.room <= 0) return ::operator delete(memory);
  --spare.room;
  *static_cast<void**>(memory) = std::exchange(spare.first, memory);
}

void drop(Node* node, std::uint64_t amount) noexcept {
  if (!was_last(*node, amount)) return;
  SmallVector<Node*, 8> unreachable{node};
  while (!unreachable.empty()) {
    const std::unique_ptr<Node> next(unreachable.back());
    unreachable.pop_back();
    for (NodeRef& reference : next->inputs) {
      Node* input = reference.release();
      if (was_last(*input, 1)) unreachable.push_back(input);
    }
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

NodeRef make_node(Op op, DType dtype, Shape shape, backend::Device& device) {
  NodeRef node = NodeRef::adopt(new Node(std::move(op)));
  node->dtype = dtype;
  node->numerics = current_numerics();
  node->device = &device;
  node->size = element_count(shape);
  node->shape = std::move(shape);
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
