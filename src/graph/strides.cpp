#include "graph/strides.hpp"

#include "backend/release.hpp"

namespace isobit::graph {

// Each run of axes that the new shape regroups must be walked as one.
std::optional<Strides> reshaped_strides(Extents from, const Strides& strides, Extents to) {
  Strides result(to.size(), 1);
  std::size_t next = from.size();
  std::int64_t unit = 1;  // The stride of the next new axis,
  std::int64_t left = 1;  // and the elements of the old axes so far that no new axis has taken.
  for (std::size_t axis = to.size(); axis-- > 0;) {
    while (left % to[axis] != 0) {
      if (from[--next] == 1) continue;
      if (left == 1) unit = strides[next];
      if (strides[next] != unit * left) return std::nullopt;
      left *= from[next];
    }
    result[axis] = unit;
    unit *= to[axis];
    left /= to[axis];
  }
  return result;
}

std::optional<Strided> seen_through(const Node& node, const Node& source, Strided place, const Outline* outline) {
  SmallVector<const Node*, 4> chain;
  for (const Node* link = &node; link != &source; link = link->inputs[0].get()) chain.push_back(link);
  for (; !chain.empty(); chain.pop_back()) {
    const Node& view = *chain.back();
    std::optional<Strides> strides = view.kind() == Kind::reshape
                                         ? reshaped_strides(view.inputs[0]->shape, place.strides, view.shape)
                                         : Strides(view.shape.size(), 0);
    if (!strides) return std::nullopt;
    for (std::size_t axis = 0; axis < view.axes().size(); ++axis) {
      const AxisMap& map = view.axes()[axis];
      if (map.wraps) return std::nullopt;
      place.offset.add(outline != nullptr ? outline->start(view, axis) : Offset{map.start}, place.strides[axis]);
      if (map.axis != AxisMap::fixed) (*strides)[map.axis] += map.step * place.strides[axis];
    }
    place.strides = *strides;
  }
  return place;
}

std::pair<NodeRef, Strided> strided_base(Node& node) {
  constexpr int longest_chain = 16;
  const backend::ReleaseHold hold;
  const std::lock_guard lock(node.device->queue_mutex());
  std::pair<NodeRef, Strided> best;
  std::int64_t least = node.size;
  Node* source = &node;
  for (int links = 0; links < longest_chain; ++links, source = source->inputs[0].get()) {
    const Storage& storage = source->storage;
    const bool stored = source->is_evaluated() && storage.texture_axis == 0;
    const std::optional<Strided> seen = seen_through(
        node, *source, stored ? Strided{{storage.offset}, storage.strides} : Strided{{}, packed_strides(source->shape)},
        nullptr);
    if (seen && stored && (storage.offset != 0 || !is_packed(source->shape, storage))) {
      const auto size = static_cast<std::int64_t>(storage.buffer->bytes() / itemsize(node.dtype));
      NodeRef whole = make_node(op::Buffer(), node.dtype, Shape{size}, *node.device);
      settle(*whole, {storage.buffer, 0, {1}, storage.faults});
      return {whole, *seen};
    }
    // Of something that is still to be computed, a small part is better stored by itself.
    if (seen && (stored || source->size <= 4 * least)) {
      best = {NodeRef(source), *seen};
      least = std::min(least, source->size);
    }
    if (source->is_evaluated() || !source->rearranges()) break;
  }
  return best;
}

}  // namespace isobit::graph
