#include "graph/strides.hpp"

namespace isobit::graph {
namespace {

/// Each run of axes that the new shape regroups must be walked as one.
std::optional<Strides> reshaped_strides(const Shape& from, const Strides& strides, const Shape& to) {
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

}  // namespace

bool is_view(const Node& node) { return !node.is_stored() && (node.kind == Kind::view || node.kind == Kind::reshape); }

std::optional<Storage> seen_through(const Node& node, const Node& source, Storage storage) {
  SmallVector<const Node*, 4> chain;
  for (const Node* link = &node; link != &source; link = link->inputs[0].get()) chain.push_back(link);
  for (; !chain.empty(); chain.pop_back()) {
    const Node& view = *chain.back();
    std::optional<Strides> strides = view.kind == Kind::reshape
                                         ? reshaped_strides(view.inputs[0]->shape, storage.strides, view.shape)
                                         : Strides(view.shape.size(), 0);
    if (!strides) return std::nullopt;
    for (std::size_t axis = 0; axis < view.axes.size(); ++axis) {
      const AxisMap& map = view.axes[axis];
      if (map.wraps) return std::nullopt;
      storage.offset += map.start * storage.strides[axis];
      if (map.axis != AxisMap::fixed) (*strides)[map.axis] += map.step * storage.strides[axis];
    }
    storage.strides = *strides;
  }
  return storage;
}

std::pair<NodeRef, Storage> strided_base(Node& node) {
  constexpr int longest_chain = 16;
  std::pair<NodeRef, Storage> best;
  std::int64_t least = node.size;
  Node* source = &node;
  for (int links = 0; links < longest_chain; ++links, source = source->inputs[0].get()) {
    const bool stored = source->is_stored() && source->storage.texture_axis == 0;
    const std::optional<Storage> seen = seen_through(
        node, *source, stored ? source->storage : Storage{.buffer = {}, .strides = packed_strides(source->shape)});
    if (seen && stored && (source->storage.offset != 0 || !is_packed(source->shape, source->storage))) {
      const auto size = static_cast<std::int64_t>(seen->buffer->bytes() / itemsize(node.dtype));
      NodeRef whole = make_node(Kind::buffer, node.dtype, {size}, *node.device);
      whole->storage = {seen->buffer, 0, {1}, seen->faults};
      whole->evaluated = true;
      return {whole, *seen};
    }
    // Of something that is still to be computed, a small part is better stored by itself.
    if (seen && (stored || source->size <= 4 * least)) {
      best = {NodeRef(source), *seen};
      least = std::min(least, source->size);
    }
    if (!is_view(*source)) break;
  }
  return best;
}

}  // namespace isobit::graph
