#include "graph/pending.hpp"

namespace isobit::graph {

void list_pending(std::span<const NodeRef> roots, std::vector<Visit>& order) {
  struct Frame {
    Node* node;
    std::size_t next;
    int first;
  };
  const std::uint64_t walk = new_walk();
  SmallVector<Frame, 16> stack;
  order.clear();
  const auto enter = [&](Node* node) {
    if (std::exchange(node->walk, walk) != walk) stack.push_back({node, 0, static_cast<int>(order.size())});
  };
  for (const NodeRef& root : roots) {
    enter(root.get());
    while (!stack.empty()) {
      Frame& top = stack.back();
      if (!top.node->is_stored() && top.next < top.node->inputs.size()) {
        enter(top.node->inputs[top.next++].get());
        continue;
      }
      top.node->slot = static_cast<int>(order.size());
      order.push_back({top.node, top.first});
      stack.pop_back();
    }
  }
}

std::vector<Node*> list_expiring(std::span<const NodeRef> outputs) {
  std::vector<Node*> expiring;

  const std::uint64_t walk = new_walk();
  std::vector<Node*> letting_go;
  for (const NodeRef& output : outputs) letting_go.push_back(output.get());
  while (!letting_go.empty()) {
    const Node* node = letting_go.back();
    letting_go.pop_back();
    for (const NodeRef& input : node->inputs) {
      if (std::exchange(input->walk, walk) != walk) input->slot = 0;
      if (static_cast<std::uint32_t>(++input->slot) == input->references())
        (input->is_stored() ? expiring : letting_go).push_back(input.get());
    }
  }
  return expiring;
}

}  // namespace isobit::graph
