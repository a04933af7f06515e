#include "graph/node.hpp"

#include "graph/run/backlog.hpp"

namespace isobit::graph {
namespace {

/// Lets go of a reference. The only one needs no locked instruction, unless the backlog could make another.
bool was_last(Node& node, std::uint64_t amount) {
  if (!node.in_backlog && node.counts.load(std::memory_order_acquire) == amount) return true;
  if (node.counts.fetch_sub(amount, std::memory_order_acq_rel) != amount) return false;
  if (node.in_backlog) remove_from_backlog(node);
  return true;
}

}  // namespace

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

NodeRef make_node(Kind kind, DType dtype, Shape shape, backend::Device& device) {
  NodeRef node = NodeRef::adopt(new Node);
  node->counts.store(1, std::memory_order_relaxed);
  node->kind = kind;
  node->dtype = dtype;
  node->numerics = current_numerics();
  node->device = &device;
  node->size = element_count(shape);
  node->shape = std::move(shape);
  return node;
}

Storage allocate_storage(const Node& node) {
  return {.buffer = node.size == 0 ? nullptr : node.device->pool().allocate(node.bytes()),
          .strides = packed_strides(node.shape)};
}

bool is_packed(const Shape& shape, const Storage& storage) {
  if (storage.texture_axis != 0) return false;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] != 1 && storage.strides[axis] != stride) return false;
  }
  return true;
}

std::uint64_t new_walk() {
  static std::atomic<std::uint64_t> walks = 0;
  return walks.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace isobit::graph
