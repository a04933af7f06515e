#include "graph/forms.hpp"

#include <fmt/core.h>

#include "backend/release.hpp"

namespace isobit::graph {

NodeRef form_of(Node& node, const Hash& key, const std::function<NodeRef()>& make) {
  constexpr std::size_t most_forms = 4;
  const backend::ReleaseHold hold;
  QueueLock lock(node.device->queue_mutex());
  for (const auto& [known, form] : node.forms) {
    if (known == key) return form;
  }
  lock.unlock();
  NodeRef form = make();
  lock.lock();
  if (node.forms.size() == most_forms) node.forms.erase(node.forms.begin());
  if (form.get() != &node) node.forms.emplace_back(key, form);
  return form;
}

std::pair<NodeRef, std::string> whole_source(Node& node) {
  const std::lock_guard lock(node.device->queue_mutex());
  Node* source = &node;
  std::string views;
  for (; !source->is_evaluated() && source->rearranges() && source->inputs[0]->size == node.size;
       source = source->inputs[0].get()) {
    views += describe(source->shape);
    for (const AxisMap& map : source->axes())
      views += fmt::format(" {} {} {} {}", map.axis, map.start, map.step, map.wraps);
  }
  return {NodeRef(source), views};
}

void prefer_texture(Node& node, int axis) {
  const std::lock_guard lock(node.device->queue_mutex());
  // A texture may flush subnormal numbers.
  if (!node.is_evaluated() && node.numerics != Numerics::reproducible)
    node.texture_axis = static_cast<std::uint8_t>(axis);
}

}  // namespace isobit::graph
