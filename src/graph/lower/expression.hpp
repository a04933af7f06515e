// Follows a kernel's outputs down to stored arrays, turning views into index arithmetic on the way.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "graph/lower/index_space.hpp"
#include "graph/plan/plan.hpp"

namespace isobit::graph {

/// A reduction, and the one over its partial results that finishes it.
using Replacement = std::pair<const Node*, const Node*>;

/// A script as far as it has been made, and where the nodes are by then.
struct Lowered {
  /// By a node's `slot`. The nodes that lowering adds come after the outline's.
  struct Entry {
    int value = -1;
    std::uint64_t walk = 0;  ///< The expression whose latest note on the node is `note`.
    int note = -1;
  };

  const Outline& outline;
  const Plan plan;
  Script script = {};
  std::vector<Entry> entries = std::vector<Entry>(outline.entries.size());

  Parameters parameters() const { return outline.bindings.parameters; }
  /// The value that kernels load for `node`, or null if they compute it.
  const Script::Value* loaded(const Node& node) const {
    const int value = entries[node.slot].value;
    return value < 0 || node.is_argument() ? nullptr : &script.values[value];
  }
  bool is_unrolled(const Node& node) const {
    return node.slot < std::ssize(plan.treatments) && plan.treatments[node.slot].is_unrolled;
  }
};

/// The terms of one kernel, before its index arithmetic is settled.
class Expression {
 public:
  struct Draft {
    kernels::Term term;  ///< Its operands number drafts. An index operand is given by `form` instead.
    int form = -1;
    const Node* node = nullptr;
    std::int64_t extent = 0;  ///< Of `within` and `checked`; of a store, the value that it writes.
  };

  /// A kernel over the elements of `shape`.
  Expression(Lowered& so_far, const Shape& shape, std::span<const Replacement> replacements = {});

  /// A kernel over the rows of `shape`, whose elements are its reduced ones.
  static Expression of_rows(Lowered& so_far, const Shape& shape);

  /// The draft for the element of `node` at the kernel's own coordinates.
  int value(const Node& root) { return value(root, 0); }
  /// The draft for the best value of the argmin or argmax `draft`, or for a scaled product's mantissa or, as int64, its
  /// exponent.
  int best(int draft, DType dtype);

  /// Where the kernel's coordinates lie in `strides`, through the maps of one piece of a patch or scatter `node`.
  LinearForm address(const Strides& strides, const Node* node = nullptr, std::size_t piece = 0);
  void store(int value, LinearForm address, int destination, kernels::TermKind kind = kernels::TermKind::store);
  /// In a kernel over rows, stores `node`, which has one element for each.
  void store_for_row(const Node& node, int destination);

  Lowered& lowered;
  IndexSpace space;
  std::vector<Draft> drafts;
  /// The pending nodes that the kernel computes.
  std::vector<const Node*> computed;
  const Node* call = nullptr;  ///< The one among them that is a call, whose epilogue the rest are.
  bool unrolls = false;        ///< One of them is a reduction that is unrolled.
  int instructions = 0;
  int buffers = 0;

 private:
  /// Where a node is read, and under which mask.
  struct Context {
    Coordinates coordinates;
    int mask = -1;
  };

  /// A node's draft in one context.
  struct Note {
    int draft = -1;
    int context = -1;
    int previous = -1;
  };

  struct Frame {
    const Node* node = nullptr;
    int context = 0;
    std::size_t visited = 0;
  };

  int value(const Node& root, int context);
  int add(const Draft& draft);
  int add_context(Context context);
  int find(const Node& node, int context) const;
  const Node& resolved(const Node& node) const;
  std::size_t turns_of(const Node& node) const;
  int input_context(const Node& node, int context, std::size_t input);
  int finish(const Node& node, int context);
  int choose_pieces(const Node& node, std::span<const int> inputs);

  /// The coordinates in `shape` that the maps of `node` give, from map number `first` on.
  Coordinates mapped(const Coordinates& from, const Node& node, std::size_t first, const Shape& shape,
                     std::span<const int> inputs);
  Coordinates reshaped(const Coordinates& from, const Shape& outer, const Shape& inner);
  Context piece_context(const Node& node, int context, std::size_t input);
  /// Where the input of a reduction is read, with `inner` along the reduced axes.
  Context spread(const Node& node, int context, const Coordinates& inner) const;
  int reduction_context(const Node& node);
  int combine(const Node& node, std::span<const int> terms, std::size_t first, std::size_t stride);

  std::span<const Replacement> replacements_;
  std::uint64_t walk_ = new_walk();
  std::vector<Context> contexts_;
  SmallVector<Note, 32> notes_;
  SmallVector<int, 16> values_;  // The drafts of the inputs that the open frames have visited,
  SmallVector<int, 16> masks_;   // and the mask of each.
  int reduction_context_ = -1;
  int row_context_ = -1;  // Of the values that a row has one of.
};

}  // namespace isobit::graph
