// What `grad` and `vmap` know of a function: the operations that depend on its arguments, in order.
//
// A node is an entry by itself, whose rules follow from its kind. An operation that is a routine, or that has better
// rules than its parts, is one entry too: see operation.hpp. A tape holds its arrays, so evaluating them loses nothing.
//
// Cotangents are not conjugated here: a rule is the plain transpose of its function's derivative.
#pragma once

#include <functional>
#include <optional>
#include <unordered_set>

#include <isobit/transforms.hpp>

#include "ops/base/access.hpp"

namespace isobit::ops {

/// The cotangent `g` of a result `y`, on its way to input number `input`.
struct Vjp {
  const Arrays& inputs;
  const Array& y;
  const Array& g;
  std::size_t input;

  const Array& operator[](std::size_t i) const { return inputs[i]; }
  const Array& x() const { return inputs[input]; }
};

/// An operation's inputs, of which some have gained a leading axis.
struct Batched {
  Arrays inputs;
  std::vector<bool> has_axis;
  std::int64_t size;

  /// An input with that axis, even if it is the same all along it.
  Array operator[](std::size_t i) const;
  /// The most axes of an input, without that one.
  int slice_rank() const;
};

/// Nothing stands for zeros.
using Cotangents = std::vector<std::optional<Array>>;

/// A cotangent of `y`, with the zeros that it may stand for.
Array or_zeros(const std::optional<Array>& g, const Array& y);

/// The cotangents of an operation's outputs, on their way to the inputs that are wanted. At least one is given,
/// unless the operation is collective.
struct Pullback {
  const Arrays& inputs;
  const Arrays& outputs;
  const Cotangents& given;
  const std::vector<bool>& wanted;

  /// That of an output, with the zeros that it may stand for.
  Array g(std::size_t output) const { return or_zeros(given[output], outputs[output]); }
};

struct Entry {
  std::string_view name;
  Arrays inputs;
  Arrays outputs;
  /// Gives the cotangents of the inputs that are wanted. Empty if there is no rule.
  std::function<Cotangents(const Pullback&)> vjp;
  /// Gives the outputs with the leading axis. Empty if there is no rule.
  std::function<Arrays(const Entry&, const Batched&)> batch;
  bool stops = false;          ///< No tape for a gradient takes it.
  bool takes_float32 = false;  ///< As the cotangent of a 16-bit result, which thus need not fit that type.
  /// Other ranks take part in its rule. So every tape takes it, and the rule runs even if it is given no cotangent.
  bool is_collective = false;
};

class Tape {
 public:
  enum class Use : std::uint8_t {
    gradient,
    batching,
    everything,  ///< Also what does not depend on the arguments.
  };

  explicit Tape(Use use) : use_(use) {}
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// `function` of `arguments`, which are distinct nodes. Those in `followed` are what the entries depend on.
  Arrays record(const ArrayFunction& function, const Arrays& arguments, const Arrays& followed);
  bool follows(const Array& x) const { return followed_.contains(&node_of(x)); }
  const std::vector<Entry>& entries() const { return entries_; }
  /// Those that `results` depend on, in order, through nodes that `counts`.
  std::vector<const Entry*> leading_to(const Arrays& results,
                                       const std::function<bool(const graph::Node&)>& counts) const;

  /// Whether this thread records, outside any operation's lowering.
  static bool is_recording();
  /// Whether a gradient that this thread is recording depends on `x`.
  static bool carries_gradient(const Array& x);
  /// Adds the entry to each open tape that follows one of its inputs.
  static void add(const Entry& entry);
  /// The same for an entry whose outputs may be among its inputs, or repeat. Returns them, made distinct.
  static Arrays add_operation(Entry entry);

 private:
  void follow(const Array& x);

  Use use_;
  std::vector<graph::Node*> claimed_;  // Those whose `follower` it has set.
  std::vector<graph::NodeRef> held_;   // Those whose `tapes` count it.
  std::vector<Entry> entries_;
  std::unordered_set<const graph::Node*> followed_;
};

/// Completes a node that has its inputs, and records it.
Array made(std::string_view function, graph::NodeRef node);

using VjpOfInput = std::function<Array(const Vjp&)>;
decltype(Entry::vjp) for_each_input(VjpOfInput rule);

/// Throws the ValueError for an operation that has no gradient.
[[noreturn]] void refuse_gradient(std::string_view name);

/// While one lives, the tapes that are open record nothing. The nodes made meanwhile are part of `operation`.
class Unrecorded {
 public:
  explicit Unrecorded(std::string_view operation = {});
  ~Unrecorded();
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;

 private:
  std::string_view outer_;
};

/// The same values in a node of their own.
Array distinct(const Array& x);
/// `output`, in a node that belongs to the trace of that number if its own is an outer one. An entry's outputs must
/// not outlive its inputs' trace, even those that are made of other inputs alone: its rules could not run there.
Array within_trace(const Array& output, std::uint64_t trace);

/// The cotangents of `arguments`, from those of `results`. The tape has recorded the way between them.
Cotangents pull_back(const Tape& tape, const Arrays& arguments, const Arrays& results, const Cotangents& cotangents);
/// The cotangent of `x`, from that of `function(x)`.
Array vjp_through(const std::function<Array(const Array&)>& function, const Array& x, const Array& cotangent);

/// The sum of `g` over the axes along which `shape` was broadcast to it.
Array unbroadcast(const Array& g, const Shape& shape);

/// The rules of a node.
Array vjp_of_node(const Vjp& vjp);
Array batch_node(const Entry& entry, const Batched& batch);

}  // namespace isobit::ops
