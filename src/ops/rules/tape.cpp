#include "ops/rules/tape.hpp"

#include <algorithm>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>

#include "core/open_transforms.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::ops {
namespace {

/// Null stands for an Unrecorded, which hides the tapes before it.
thread_local std::vector<Tape*> open_tapes;
thread_local constinit std::string_view lowered_operation;  // The outermost.

}  // namespace

Array Batched::operator[](std::size_t i) const {
  if (has_axis[i]) return inputs[i];
  Shape shape = inputs[i].shape();
  shape.insert(shape.begin(), size);
  return broadcast_to("vmap", inputs[i], shape);
}

int Batched::slice_rank() const {
  int rank = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) rank = std::max(rank, inputs[i].ndim() - (has_axis[i] ? 1 : 0));
  return rank;
}

Tape::~Tape() {
  for (const graph::NodeRef& node : held_) --node->watchers.tapes;
}

Arrays Tape::record(const ArrayFunction& function, const Arrays& arguments, const Arrays& followed) {
  // The tape keeps every value, so a flush would free nothing, and would store what no rule reads.
  const graph::FlushHold hold;
  for (const Array& x : followed) follow(x);
  open_tapes.push_back(this);
  ++open_transforms;
  const std::unique_ptr<Tape, void (*)(Tape*)> closer(this, [](Tape* tape) {
    open_tapes.pop_back();
    --open_transforms;
    for (graph::Node* node : tape->claimed_) node->watchers.follower.store(nullptr, std::memory_order_relaxed);
  });
  return function(arguments);
}

void Tape::follow(const Array& x) {
  graph::Node& node = node_of(x);
  if (followed_.insert(&node).second) ++held_.emplace_back(&node)->watchers.tapes;
  if (node.watchers.follower.exchange(&open_tapes, std::memory_order_relaxed) == nullptr) claimed_.push_back(&node);
}

std::vector<const Entry*> Tape::leading_to(const Arrays& results,
                                           const std::function<bool(const graph::Node&)>& counts) const {
  std::unordered_set<const graph::Node*> needed;
  for (const Array& result : results) needed.insert(&node_of(result));
  std::vector<const Entry*> live;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (std::ranges::none_of(entry->outputs,
                             [&](const Array& y) { return needed.contains(&node_of(y)) && counts(node_of(y)); }))
      continue;
    for (const Array& x : entry->inputs) needed.insert(&node_of(x));
    live.push_back(&*entry);
  }
  std::ranges::reverse(live);
  return live;
}

bool Tape::is_recording() { return may_be_transforming() && !open_tapes.empty() && open_tapes.back() != nullptr; }

bool Tape::carries_gradient(const Array& x) {
  return std::any_of(std::find(open_tapes.rbegin(), open_tapes.rend(), nullptr).base(), open_tapes.end(),
                     [&](const Tape* tape) { return tape->use_ == Use::gradient && tape->follows(x); });
}

void Tape::add(const Entry& entry) {
  const auto hidden = std::find(open_tapes.rbegin(), open_tapes.rend(), nullptr);
  // The outermost, which is open longest, claims a node.
  for (auto open = hidden.base(); open != open_tapes.end(); ++open) {
    Tape& tape = **open;
    const bool is_gradient = tape.use_ == Use::gradient;
    // Of a call with several results, the node itself has no type to speak of.
    const auto is_discrete = [](const Array& y) {
      return !is_floating(y.dtype()) &&
             (node_of(y).kind() != graph::Kind::call || node_of(y).as<graph::op::Call>().results.empty());
    };
    if (is_gradient && !entry.is_collective && (entry.stops || std::ranges::all_of(entry.outputs, is_discrete)))
      continue;
    if (tape.use_ != Use::everything && !entry.is_collective &&
        std::ranges::none_of(entry.inputs, [&](const Array& x) { return tape.follows(x); }))
      continue;
    tape.entries_.push_back(entry);
    for (const Array& y : entry.outputs) tape.follow(y);
  }
}

Array made(std::string_view function, graph::NodeRef node) {
  for (const graph::NodeRef& input : node->inputs) {
    if (const void* follower = input->watchers.follower.load(std::memory_order_relaxed);
        follower != nullptr && follower != &open_tapes)
      fail<ValueError>(
          "{}: another thread is inside grad or vmap with this array, and would not see what this one computes",
          function);
  }
  node->operation = lowered_operation;
  if (!Tape::is_recording()) return Access::array(finish(function, std::move(node)));
  Entry entry{function, {}, {}, for_each_input(vjp_of_node), [](const Entry& own, const Batched& batch) {
                return Arrays{batch_node(own, batch)};
              }};
  for (const graph::NodeRef& input : node->inputs) entry.inputs.push_back(Access::array(input));
  if (node->kind() == graph::Kind::call || node->kind() == graph::Kind::result)
    entry = {(node->kind() == graph::Kind::call ? node : node->inputs[0])->routine().name,
             std::move(entry.inputs),
             {},
             {},
             {}};
  entry.takes_float32 = node->kind() == graph::Kind::apply;
  entry.outputs = {Access::array(finish(function, std::move(node)))};
  Tape::add(entry);
  return entry.outputs[0];
}

decltype(Entry::vjp) for_each_input(VjpOfInput rule) {
  return [rule = std::move(rule)](const Pullback& p) {
    Cotangents pulled(p.wanted.size());
    for (std::size_t i = 0; i < pulled.size(); ++i) {
      if (const std::optional<Array>& g = p.given[0]; g && p.wanted[i])
        pulled[i] = rule({p.inputs, p.outputs[0], *g, i});
    }
    return pulled;
  };
}

void refuse_gradient(std::string_view name) {
  fail<ValueError>(
      "grad: {} has no rule for its gradient; give it one with custom_vjp, or pass its inputs through stop_gradient",
      name);
}

Unrecorded::Unrecorded(std::string_view operation) : outer_(lowered_operation) {
  open_tapes.push_back(nullptr);
  if (outer_.empty()) lowered_operation = operation;
}

Unrecorded::~Unrecorded() {
  open_tapes.pop_back();
  lowered_operation = outer_;
}

Arrays Tape::add_operation(Entry entry) {
  {
    // A tape knows an array by its node, so an output must be neither an input nor another output.
    const Unrecorded hidden;
    std::unordered_set<const graph::Node*> seen;
    std::uint64_t trace = 0;
    for (const Array& x : entry.inputs) {
      seen.insert(&node_of(x));
      trace = std::max(trace, node_of(x).trace);
    }
    for (Array& output : entry.outputs) {
      output = within_trace(output, trace);
      if (!seen.insert(&node_of(output)).second) output = distinct(output);
    }
  }
  add(entry);
  return entry.outputs;
}

Array or_zeros(const std::optional<Array>& g, const Array& y) { return g ? *g : zeros_like(y); }

Array distinct(const Array& x) { return view(x, x.shape(), identity_maps(x.shape().size())); }

Array within_trace(const Array& output, std::uint64_t trace) {
  const graph::Node& own = node_of(output);
  if (own.trace >= trace || own.size == 0) return output;
  graph::NodeRef node = graph::make_node(graph::op::View{graph::op::Axes(identity_maps(own.shape.size()))}, own.dtype,
                                         own.shape, *own.device);
  node->inputs.push_back(ref_of(output));
  node->numerics = own.numerics;
  node->cost = own.cost;
  node->trace = trace;
  return Access::array(graph::finish("a traced function", std::move(node)));
}

}  // namespace isobit::ops

namespace isobit {

void detail::check_constant(std::string_view function, const Array& x) {
  const void* const follower = node_of(x).watchers.follower.load(std::memory_order_relaxed);
  const bool is_elsewhere = follower != nullptr && follower != &ops::open_tapes;
  if (is_floating(x.dtype()) && (is_elsewhere || ops::Tape::carries_gradient(x))) {
    fail<ValueError>(
        "{}: this value has a gradient, which would be lost outside isobit; use isobit's functions on it, or pass it "
        "through stop_gradient. To look at it, {}print it.",
        function, function == "item" || function == "tolist" ? "" : "use item or ");
  }
}

Array stop_gradient(const Array& x) {
  if (!ops::Tape::is_recording()) return x;
  Array same = [&] {
    const ops::Unrecorded hidden;
    return ops::distinct(x);
  }();
  ops::Tape::add({"stop_gradient",
                  {x},
                  {same},
                  {},
                  [](const ops::Entry&, const ops::Batched& batch) { return Arrays{stop_gradient(batch[0])}; },
                  true});
  return same;
}

}  // namespace isobit
