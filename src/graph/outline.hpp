// One walk splits a pending graph in two. Its structure decides what is launched, and is hashed into a key. Its
// bindings are the rest: buffers, scalars, offsets and routines. So a graph with a known key needs no planning.
#pragma once

#include <span>
#include <vector>

#include "graph/node.hpp"
#include "graph/offset.hpp"

namespace isobit::graph {

/// What a run of a script is given, each kind in the order of the outline.
struct Bindings {
  SmallVector<backend::BufferRef, 8> buffers;
  SmallVector<std::uint64_t, 16> parameters;
  std::vector<std::shared_ptr<const Callee>> callees;
  std::vector<Fault::Raise> guards;
  std::vector<std::pair<int, Faults>> faults;  ///< Of the buffers that have any.
};

/// The roots and what they wait for, down to stored nodes, each after its inputs. It is good while the queue's mutex
/// stays held and no other walk begins, as each node's `slot` is its place here.
class Outline {
 public:
  struct Entry {
    Node* node = nullptr;
    int first = 0;            ///< The nodes that were first reached through this one stand from here up to it.
    std::uint32_t edges = 0;  ///< The references that the outline's nodes have to it.
    int parameter = -1;       ///< The first of its own.
    int binding = -1;         ///< The number of its buffer, its callee or its guard.
    bool is_leaf = false;     ///< Kernels load it.
    bool is_root = false;
    bool has_destination = false;  ///< It is to be computed into a buffer that it has already.
    bool is_held = false;          ///< Something outside the outline refers to it,
    bool has_handle = false;       ///< such as a user's Array.
  };

  /// For an evaluation of pending roots.
  explicit Outline(std::span<const NodeRef> given) { walk(given); }

  /// For a function, whose roots come out packed. Its `inputs` are taken to be packed, and have the first buffers.
  Outline(std::span<const NodeRef> inputs, std::span<const NodeRef> given);

  const Entry& operator[](const Node& node) const { return entries[node.slot]; }
  bool is_leaf(const Node& node) const { return entries[node.slot].is_leaf; }
  /// Whether it is one of a function's inputs.
  bool is_input(const Node& node) const { return node.slot < inputs_; }
  /// The start of map number `axis` of a node.
  Offset start(const Node& node, std::size_t axis) const;
  /// Where a leaf, or a node with a destination, starts in its buffer.
  Offset offset(const Node& node) const;

  SmallVector<Entry, 16> entries;
  SmallVector<int, 4> roots;
  Bindings bindings;
  Hash key;
  bool packs_roots = false;

 private:
  class Words;

  void walk(std::span<const NodeRef> given);
  void describe(Entry& entry, Words& words);
  void describe_storage(Entry& entry, Words& words);

  std::uint64_t walk_ = new_walk();
  int inputs_ = 0;
};

}  // namespace isobit::graph
