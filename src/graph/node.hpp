// The lazy graph. What a node means never changes; evaluating it only gives it storage and lets go of its inputs.
// Anything may read a node's description. Its inputs, and the fields that walks write, belong to its device's queue
// mutex.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "backend/device.hpp"
#include "core/shape.hpp"
#include "core/types.hpp"
#include "graph/fault.hpp"
#include "kernels/routine.hpp"

namespace isobit::graph {

struct Node;

/// A counted reference to a node. Dropping the last one frees a chain of any length without recursion.
class NodeRef {
 public:
  NodeRef() = default;
  explicit NodeRef(Node* node);
  NodeRef(const NodeRef& other) : NodeRef(other.node_) {}
  NodeRef(NodeRef&& other) noexcept : node_(other.release()) {}
  NodeRef& operator=(NodeRef other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~NodeRef();

  /// Takes over a count that the node has already.
  static NodeRef adopt(Node* node) {
    NodeRef reference;
    reference.node_ = node;
    return reference;
  }

  Node* get() const { return node_; }
  Node* operator->() const { return node_; }
  Node& operator*() const { return *node_; }
  /// Gives up the pointer together with its count.
  Node* release() { return std::exchange(node_, nullptr); }

 private:
  Node* node_ = nullptr;
};

enum class Kind : std::uint8_t {
  buffer,    ///< Stored from the start.
  scalar,    ///< `bits` in every element.
  position,  ///< Each element's row-major position.
  apply,     ///< `function` of the inputs, which have its shape or are scalars of rank 0.
  check,     ///< The input as positions along an axis of `extent`; one that is outside is a Fault.
  view,      ///< The input, read through `axes`.
  reshape,   ///< The input in row-major order.
  gather,    ///< The first input, read through `axes` at positions that the other inputs hold.
  patch,    ///< Each input written at its own group of `axes`, over the first if `has_base`. The pieces do not overlap.
  scatter,  ///< The first input, with the second written through `axes` at positions that the others hold.
  reduce,   ///< `reduction` of the first input over `reduced`. TermKind::reduce has the others.
  call,     ///< The result of `call`. If that has several, this holds nothing, and `result` nodes stand for them.
  result,   ///< Result number `extent` of the input, which is a call.
  guard,    ///< The first input. An element of the second, of int32, that is not 0 is a Fault, which `call` raises.
};

/// The coordinate along one axis of the array that is read or written: `start + step * coordinate[axis]`.
struct AxisMap {
  static constexpr int fixed = -1;

  int axis = fixed;
  std::int64_t start = 0;
  std::int64_t step = 1;
  bool wraps = false;  ///< A coordinate that reaches the axis's size starts again from 0.
  int index = -1;      ///< If not -1, the coordinate is instead the element of that index input, which is in range.
};

/// Where an evaluated node's elements are.
struct Storage {
  backend::BufferRef buffer;  ///< Null for an empty array.
  std::int64_t offset = 0;    ///< In elements, as the strides are.
  Strides strides = {};
  Faults faults = {};
  /// If not 0, the buffer is a texture that holds this node alone, with zeros after the last of the channels, which
  /// lie along this axis.
  int texture_axis = 0;
};

/// A routine with its arguments bound.
struct Call {
  kernels::Routine routine;
  /// Where there are several results, the nodes that get their storage.
  std::vector<NodeRef> results;
  Fault::Raise raise = {};  ///< Of a guard, which has no routine.
};

struct Node {
  /// A user's Array counts in both halves, and any other reference in the lower.
  static constexpr std::uint64_t one_handle = std::uint64_t{1} << 32;
  std::atomic<std::uint64_t> counts = 0;

  // What a walk reads comes first, to take few cache lines.
  SmallVector<NodeRef, 3> inputs;
  std::uint64_t walk = 0;
  int slot = 0;  ///< A walk's own note, valid while `walk` is that walk's number.
  /// The longest chain of pending nodes up to here since the graph was last weighed.
  std::atomic<std::uint32_t> depth = 0;
  /// Set once, after `storage`. A pending node that has a buffer already is to be computed into it.
  std::atomic<bool> evaluated = false;
  bool assumed = false;   ///< `explain` is pretending that it has been evaluated.
  bool computed = false;  ///< A kernel has computed it without storing it.

  Kind kind = Kind::buffer;
  DType dtype = float32;
  Numerics numerics = Numerics::standard;
  kernels::Reduction reduction = kernels::Reduction::sum;
  bool has_base = false;
  bool keeps_max = false;          ///< A scatter keeps the greater value, not the new one.
  bool counts_from_start = false;  ///< A check's input was signed before it became uint64, so none counts from the end.
  bool in_backlog = false;         ///< It has been listed there.
  bool is_barrier = false;         ///< It is stored, not fused into what reads it.
  bool is_unrolled = false;        ///< A short reduction that is computed term by term, wherever it is read.
  std::uint8_t texture_axis = 0;   ///< A reader would have it stored in such a texture.
  int cost = 0;                    ///< Its own instructions.
  backend::Device* device = nullptr;
  Shape shape;
  std::int64_t size = 0;
  const kernels::Function* function = nullptr;
  ElementBits bits{};
  AxisSet reduced = 0;
  std::int64_t extent = 0;
  std::vector<AxisMap> axes;
  std::shared_ptr<const Call> call;

  std::size_t largest_bytes = 0;  ///< Of the stored arrays that it comes from.

  Storage storage;

  /// If not 0, it depends on a placeholder, and this numbers the innermost such Trace.
  std::uint64_t trace = 0;

  /// While an open tape follows it, something that stands for that tape's thread.
  std::atomic<const void*> follower = nullptr;

  /// A captured function has read it through a handle that is not among its arguments.
  std::atomic<bool> is_watched = false;

  /// Other forms of its value that readers keep for next time, each under a key of theirs.
  std::vector<std::pair<Hash, NodeRef>> forms;

  std::uint32_t references() const { return static_cast<std::uint32_t>(counts.load()); }
  bool has_handle() const { return counts.load(std::memory_order_relaxed) >= one_handle; }
  bool is_evaluated() const { return evaluated.load(std::memory_order_acquire); }
  /// Whether a kernel loads it. A scalar of rank 0 is always an argument.
  bool is_stored() const { return (is_evaluated() || assumed) && !(kind == Kind::scalar && shape.empty()); }
  /// Whether it is a call whose readers can be computed by its own kernel.
  bool takes_epilogue() const { return kind == Kind::call && call->routine.fuses_output(); }
  std::size_t bytes() const { return static_cast<std::size_t>(size) * itemsize(dtype); }
};

/// Takes `amount` from the node's counts, and frees what is then unreachable.
void drop(Node* node, std::uint64_t amount) noexcept;

inline NodeRef::NodeRef(Node* node) : node_(node) {
  if (node != nullptr) node->counts.fetch_add(1, std::memory_order_relaxed);
}

inline NodeRef::~NodeRef() {
  if (node_ != nullptr) drop(node_, 1);
}

/// The elements behind each result of a pending reduction.
inline std::int64_t terms_of(const Node& reduction) { return reduction.inputs[0]->size / reduction.size; }

/// A node with no inputs yet, under this thread's numerics. Its shape has been checked.
NodeRef make_node(Kind kind, DType dtype, Shape shape, backend::Device& device);

/// New packed row-major memory for the elements of `node`.
Storage allocate_storage(const Node& node);

/// Whether the elements lie in row-major order with no gaps.
bool is_packed(const Shape& shape, const Storage& storage);

/// A number that no other walk has had.
std::uint64_t new_walk();

/// While one is open, this thread may compute with placeholders, which have a type and a shape but no values.
class Trace {
 public:
  /// `function` is a literal that errors name.
  explicit Trace(std::string_view function);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  NodeRef placeholder(DType dtype, Shape shape, backend::Device& device) const;
  /// The number of the innermost one of `function`; 0 if none is open.
  static std::uint64_t number_of(std::string_view function);
  /// The function of the innermost one; empty if none is open.
  static std::string_view innermost();
  /// Throws a ValueError unless the trace that `node` belongs to is open.
  static void check_open(const Node& node);
  /// Throws the ValueError for reading a node that belongs to a trace.
  [[noreturn]] static void refuse_reading(const Node& node);

 private:
  std::uint64_t number_;
};

}  // namespace isobit::graph
