#include "graph/outline.hpp"

namespace isobit::graph {
namespace {

/// The pieces of a concatenation start where their shapes say.
bool has_movable_starts(const Node& node) { return node.kind() != Kind::patch || node.has_base(); }

}  // namespace

Outline::Outline(std::span<const NodeRef> inputs, std::span<const NodeRef> given)
    : packs_roots(true), inputs_(static_cast<int>(inputs.size())) {
  for (const NodeRef& input : inputs) {
    input->walk = walk_;
    input->slot = static_cast<int>(entries.size());
    entries.push_back({.node = input.get(), .first = input->slot, .is_leaf = true});
  }
  walk(given);
}

/// The words of a key, which are hashed a block at a time.
class Outline::Words {  // NOLINT(cppcoreguidelines-pro-type-member-init)
 public:
  void push_back(std::uint64_t word) {
    if (size_ == block_.size()) {
      const Hash so_far = hash();
      block_[0] = so_far.low;
      block_[1] = so_far.high;
      size_ = 2;
    }
    block_[size_++] = word;
  }
  Hash hash() const { return hash_bytes(block_.data(), size_ * sizeof(std::uint64_t)); }

 private:
  std::array<std::uint64_t, 512> block_;
  std::size_t size_ = 0;
};

void Outline::walk(std::span<const NodeRef> given) {
  struct Frame {
    Node* node;
    int first;
    std::uint32_t entered;  // Of its inputs.
  };
  SmallVector<Frame, 16> stack;
  const auto add = [&](Node* node, int first, bool is_leaf) {
    node->slot = static_cast<int>(entries.size());
    Entry& entry = entries.emplace_back();
    entry.node = node;
    entry.first = first;
    entry.is_leaf = is_leaf;
  };
  const auto enter = [&](Node* node) {
    if (std::exchange(node->walk, walk_) == walk_) return;
    const auto first = static_cast<int>(entries.size());
    if (node->inputs.empty()) return add(node, first, node->is_evaluated() && !node->is_argument());
    Frame& frame = stack.emplace_back();
    frame.node = node;
    frame.first = first;
  };
  for (const NodeRef& root : given) {
    for (enter(root.get()); !stack.empty();) {
      Frame& top = stack.back();
      if (top.entered < top.node->inputs.size()) {
        enter(top.node->inputs[top.entered++].get());
        continue;
      }
      for (const NodeRef& input : top.node->inputs) ++entries[input->slot].edges;
      add(top.node, top.first, false);
      stack.pop_back();
    }
    entries[root->slot].is_root = true;
    roots.push_back(root->slot);
  }

  Words words;
  words.push_back(static_cast<std::uint64_t>(inputs_) << 1 | (packs_roots ? 1 : 0));
  words.push_back(roots.size());
  for (const int root : roots) words.push_back(root);
  for (Entry& entry : entries) describe(entry, words);
  key = words.hash();
}

void Outline::describe(Entry& entry, Words& words) {
  const Node& node = *entry.node;
  if (!is_input(node) && !node.is_argument()) {
    entry.has_handle = node.has_handle();
    entry.is_held = node.references() > entry.edges;
  }
  // A word of small fields, each in a byte.
  const auto add_bytes = [&](auto... fields) {
    std::uint64_t word = 0;
    ((word = word << 8 | static_cast<std::uint8_t>(fields)), ...);
    words.push_back(word);
  };
  entry.has_destination = !entry.is_leaf && !node.is_argument() && node.storage.buffer;
  const int flags = entry.is_leaf || node.is_argument()
                        ? 0
                        : node.computed | node.is_barrier << 1 | entry.has_destination << 2 | node.is_carried << 3;
  add_bytes(entry.is_leaf ? Kind::buffer : node.kind(), node.dtype, node.shape.size(), entry.is_held, entry.has_handle,
            flags, entry.is_leaf ? 0 : node.texture_axis, entry.is_leaf ? Numerics::standard : node.numerics);
  for (const std::int64_t extent : node.shape) words.push_back(extent);
  if (entry.is_leaf || entry.has_destination) describe_storage(entry, words);
  if (entry.is_leaf) return;

  words.push_back(node.inputs.size() << 32 | node.cost);
  for (const NodeRef& input : node.inputs) words.push_back(input->slot);
  const auto add_axes = [&] {
    entry.parameter = static_cast<int>(bindings.parameters.size());
    for (const AxisMap& map : node.axes()) {
      add_bytes(map.axis, map.index, map.wraps, map.start == 0);
      words.push_back(map.step);
      if (has_movable_starts(node)) {
        bindings.parameters.push_back(map.start);
      } else {
        words.push_back(map.start);
      }
    }
  };
  switch (node.kind()) {
    case Kind::buffer:
    case Kind::position:
    case Kind::reshape: break;
    case Kind::scalar:
      entry.parameter = static_cast<int>(bindings.parameters.size());
      for (const std::uint64_t word : node.as<op::Scalar>().bits) bindings.parameters.push_back(word);
      break;
    case Kind::apply: words.push_back(node.as<op::Apply>().function->id); break;
    case Kind::check: words.push_back(node.as<op::Check>().extent * 2 + node.as<op::Check>().counts_from_start); break;
    case Kind::view:
    case Kind::gather: add_axes(); break;
    case Kind::patch:
      words.push_back(node.has_base());
      add_axes();
      break;
    case Kind::scatter:
      words.push_back(node.as<op::Scatter>().keeps_max);
      add_axes();
      break;
    case Kind::reduce:
      words.push_back(node.as<op::Reduce>().axes << 8 | static_cast<std::uint8_t>(node.as<op::Reduce>().reduction));
      break;
    case Kind::call: {
      entry.binding = static_cast<int>(bindings.callees.size());
      const Callee& callee = *bindings.callees.emplace_back(node.as<op::Call>().callee);
      for (const std::uint64_t word : {callee.structure.low, callee.structure.high}) words.push_back(word);
      break;
    }
    case Kind::result: words.push_back(node.as<op::Result>().number); break;
    case Kind::guard:
      entry.binding = static_cast<int>(bindings.guards.size());
      bindings.guards.push_back(node.as<op::Guard>().raise);
  }
}

void Outline::describe_storage(Entry& entry, Words& words) {
  entry.binding = static_cast<int>(bindings.buffers.size());
  if (is_input(*entry.node)) return bindings.buffers.push_back(nullptr);
  const Storage& storage = entry.node->storage;
  bindings.buffers.push_back(storage.buffer);
  if (!storage.faults.empty()) bindings.faults.emplace_back(entry.binding, storage.faults);
  words.push_back(storage.texture_axis * 2 + (storage.offset != 0));
  for (const std::int64_t stride : storage.strides) words.push_back(stride);
  if (storage.offset == 0) return;
  entry.parameter = static_cast<int>(bindings.parameters.size());
  bindings.parameters.push_back(storage.offset);
}

Offset Outline::start(const Node& node, std::size_t axis) const {
  const std::int64_t value = node.axes()[axis].start;
  return value == 0 || !has_movable_starts(node) ? Offset{value}
                                                 : Offset::of((*this)[node].parameter + static_cast<int>(axis));
}

Offset Outline::offset(const Node& node) const {
  const int parameter = (*this)[node].parameter;
  return parameter < 0 ? Offset() : Offset::of(parameter);
}

}  // namespace isobit::graph
