// The lazy graph. What a node means never changes; evaluating it only gives it storage and lets go of its inputs.
// Anything may read a node's description. Its inputs, and the fields that walks write, belong to its device's queue
// mutex.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <variant>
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

using QueueLock = std::unique_lock<std::mutex>;

/// Packed arrays, each at the start of its buffer, and the checks that they depend on.
struct Packed {
  std::vector<backend::BufferRef> buffers;
  Faults faults;
};

/// How far one call of a procedure has come. Its caller keeps it, under the queue's mutex.
using Progress = std::shared_ptr<void>;

/// What a call runs.
struct Callee {
  kernels::Routine routine;
  /// If there is one, it runs scripts of its own, and the routine only has the name and the outputs. It may write over
  /// the inputs that are `donated`, so it cannot start again. It may release the lock, and whoever calls it meanwhile,
  /// or after an exception, goes on from its progress.
  std::function<Packed(const std::vector<backend::BufferRef>& inputs, const std::vector<bool>& donated,
                       Progress& progress, QueueLock& lock)>
      procedure = {};
  Hash structure = routine.structure();
  /// The procedure shows its inputs to others, so its progress starts as the Faults of all the checks before it.
  bool is_effect = false;
  mutable bool is_key_checked = false;
};

/// What each kind of node is, besides its type, its shape and its inputs.
namespace op {

using Axes = SmallVector<AxisMap, 2>;

/// Stored from the start, or a placeholder.
struct Buffer {};
/// The same bits in every element.
struct Scalar {
  ElementBits bits;
};
/// Each element's row-major position.
struct Position {};
/// A function of the inputs, which have its shape or are scalars of rank 0.
struct Apply {
  const kernels::Function* function;
};
/// The input as positions along an axis. One that is outside is a Fault.
struct Check {
  std::int64_t extent;
  bool counts_from_start;  ///< The input was signed before it became uint64, so none counts from the end.
};
/// The input, read through `axes`.
struct View {
  Axes axes;
};
/// The input in row-major order.
struct Reshape {};
/// The first input, read through `axes` at positions that the other inputs hold.
struct Gather {
  Axes axes;
};
/// Each input written at its own group of `axes`, over the first if `has_base`. The pieces do not overlap.
struct Patch {
  Axes axes;
  bool has_base;
};
/// The first input, with the second written through `axes` at positions that the others hold.
struct Scatter {
  Axes axes;
  bool keeps_max;  ///< It keeps the greater value, not the new one.
};
/// Of the first input. TermKind::reduce says what the others are.
struct Reduce {
  kernels::Reduction reduction;
  AxisSet axes;
};
/// The result of a routine. If that has several, this node holds nothing, and `results` stand for them.
struct Call {
  std::shared_ptr<const Callee> callee;
  std::vector<Node*> results = {};  ///< Weak references, which are null once their nodes are gone.
  Progress progress = {};
};
/// One result of the input, which is a call.
struct Result {
  std::size_t number;
};
/// The first input. An element of the second, of int32, that is not 0 is a Fault.
struct Guard {
  Fault::Raise raise;
};

}  // namespace op

using Op = std::variant<op::Buffer, op::Scalar, op::Position, op::Apply, op::Check, op::View, op::Reshape, op::Gather,
                        op::Patch, op::Scatter, op::Reduce, op::Call, op::Result, op::Guard>;

/// The alternatives of Op, for a switch.
enum class Kind : std::uint8_t {
  buffer,
  scalar,
  position,
  apply,
  check,
  view,
  reshape,
  gather,
  patch,
  scatter,
  reduce,
  call,
  result,
  guard
};

struct Backlog;

struct Node {
  explicit Node(Op&& what) : op(std::move(what)) {}

  /// A user's Array counts in both halves, and any other reference in the lower.
  static constexpr std::uint64_t one_handle = std::uint64_t{1} << 32;
  std::atomic<std::uint64_t> counts = 1;

  // What a walk reads comes first, to take few cache lines.
  SmallVector<NodeRef, 3> inputs;
  std::uint64_t walk = 0;
  int slot = 0;  ///< A walk's own note, valid while `walk` is that walk's number.
  /// Set once, after `storage`. A pending node that has a buffer already is to be computed into it.
  std::atomic<bool> evaluated = false;
  bool computed = false;          ///< A kernel has computed it without storing it.
  bool is_barrier = false;        ///< It is stored, not fused into what reads it.
  bool is_carried = false;        ///< It is stored, as a loop's carry is between two steps, but may share a kernel.
  std::uint8_t texture_axis = 0;  ///< A reader would have it stored in such a texture.

  DType dtype = float32;
  Numerics numerics = Numerics::standard;
  int cost = 0;  ///< Its own instructions.
  backend::Device* device = nullptr;
  Shape shape;
  std::int64_t size = 0;
  Op op;
  Storage storage;

  std::uint64_t birth = 0;        ///< A later node has a greater one.
  std::size_t largest_bytes = 0;  ///< Of the arrays in memory that it comes from.
  std::uint64_t trace = 0;        ///< If not 0, it depends on a placeholder, and this numbers the innermost such Trace.

  /// Its place in a backlog, which `weak_mutex` guards.
  struct Listing {
    std::atomic<Backlog*> backlog = nullptr;
    Node* earlier = nullptr;
    Node* later = nullptr;
    std::atomic<bool> is_weighed = false;  ///< A backlog has counted its memory.
  } listing;

  /// What the transforms know of it.
  struct Watchers {
    /// While an open tape follows it, something that stands for that tape's thread.
    std::atomic<const void*> follower = nullptr;
    std::atomic<int> tapes = 0;  ///< That hold it, open or not.
    /// A captured function has read it through a handle that is not among its arguments.
    std::atomic<bool> is_captured = false;
  } watchers;

  std::string_view operation;  ///< The name of the one that it is a part of, if any, for `explain`.

  /// Other forms of its value that readers keep for next time, each under a key of theirs.
  std::vector<std::pair<Hash, NodeRef>> forms;

  Kind kind() const { return static_cast<Kind>(op.index()); }
  template <class What>
  const What& as() const {
    return std::get<What>(op);
  }
  /// Of a view, a gather, a patch or a scatter; otherwise empty.
  std::span<const AxisMap> axes() const;
  const kernels::Routine& routine() const { return as<op::Call>().callee->routine; }

  std::uint32_t references() const { return static_cast<std::uint32_t>(counts.load()); }
  bool has_handle() const { return counts.load(std::memory_order_relaxed) >= one_handle; }
  bool is_evaluated() const { return evaluated.load(std::memory_order_acquire); }
  /// Whether kernels get it as an argument, even once it is stored.
  bool is_argument() const { return kind() == Kind::scalar && shape.empty(); }
  /// Whether it only rearranges its input, if it is still to be evaluated.
  bool rearranges() const { return kind() == Kind::view || kind() == Kind::reshape; }
  /// Whether it is its first input with some elements replaced.
  bool has_base() const { return kind() == Kind::scatter || (kind() == Kind::patch && as<op::Patch>().has_base); }
  /// Whether it is a call whose readers can be computed by its own kernel.
  bool takes_epilogue() const { return kind() == Kind::call && routine().fuses_output(); }
  /// Whether broadcasts have made it far larger than the memory that it comes from, so that nobody asked to store it.
  bool is_expansion() const { return bytes() > 4 * std::max(largest_bytes, std::size_t{1} << 20); }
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
NodeRef make_node(Op&& op, DType dtype, Extents shape, backend::Device& device);

/// Gives a pending node its storage, and lets go of its inputs. It needs the queue's mutex if another thread can see
/// it.
void settle(Node& node, Storage storage);

/// Guards the weak references to nodes: those of backlogs, and of calls to their results. No node may be dropped under
/// it.
std::mutex& weak_mutex();

/// A reference from a weak one, under that mutex. It is null if the last reference is gone.
NodeRef revive(Node* node);

/// New packed row-major memory for the elements of `node`.
Storage allocate_storage(const Node& node);

/// Whether the elements lie in row-major order with no gaps.
bool is_packed(Extents shape, const Strides& strides);
inline bool is_packed(Extents shape, const Storage& storage) {
  return storage.texture_axis == 0 && is_packed(shape, storage.strides);
}

/// A number that is greater than all before it.
std::uint64_t new_walk();

/// While one is open, this thread may compute with placeholders, which have a type and a shape but no values.
class Trace {
 public:
  /// `function` is a literal that errors name.
  explicit Trace(std::string_view function);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  std::uint64_t number() const { return number_; }
  NodeRef placeholder(DType dtype, const Shape& shape, backend::Device& device) const;
  /// The number of the innermost one of `function`; 0 if none is open.
  static std::uint64_t number_of(std::string_view function);
  /// The same for those of the functions that run their graph many times: `capture`, `scan` and `while_loop`.
  static std::uint64_t number_of_repeated();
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
