#include "transforms/traced.hpp"

#include <algorithm>
#include <unordered_map>

#include "graph/backlog.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/primitives.hpp"
#include "transforms/subprograms.hpp"

namespace isobit::transforms {

Traced::Traced(std::string_view name, const ArrayFunction& function, const Arrays& examples, Extent extent,
               ops::OuterArrays::Watch::Loses loses) {
  const graph::FlushHold hold;
  const graph::Trace trace(name);
  placeholders_ = placeholders_for(trace, examples);
  ops::Tape tape(extent == Extent::all ? ops::Tape::Use::everything : ops::Tape::Use::batching);
  {
    const ops::OuterArrays::Watch watch(trace, loses);
    results_ = tape.record(function, placeholders_, placeholders_);
    if (watch.has_lost_write())
      fail<ValueError>(
          "{}: the function assigns to an array from outside it, but runs only once, to be traced; pass that array in, "
          "and return it",
          name);
  }
  const auto is_own = [&](const graph::Node& node) {
    return node.trace == trace.number() ||
           (extent == Extent::all && node.birth > trace.number() && !node.is_evaluated());
  };
  std::vector<graph::NodeRef> stack = nodes_of(results_);
  for (const graph::NodeRef& result : stack) {
    if (result->trace != 0) graph::Trace::check_open(*result);
  }
  for (const ops::Entry* entry : tape.leading_to(results_, is_own)) {
    for (const Array& y : entry->outputs) makers_[&node_of(y)] = entries_.size();
    entries_.push_back(*entry);
    for (const Array& x : joined(entry->inputs, entry->outputs)) stack.push_back(ref_of(x));
  }
  for (std::unordered_set<const graph::Node*> seen; !stack.empty();) {
    const graph::NodeRef node = std::move(stack.back());
    stack.pop_back();
    if (!seen.insert(node.get()).second) continue;
    const std::lock_guard lock(node->device->queue_mutex());
    if (!is_own(*node)) {
      if (node->kind() != graph::Kind::scalar) constants_.push_back(Access::array(node));
    } else if (node->kind() != graph::Kind::buffer) {
      nodes_.emplace_back(node, node->inputs);
      const bool can_fail = node->kind() == graph::Kind::check || node->kind() == graph::Kind::guard ||
                            (node->kind() == graph::Kind::call && node->as<graph::op::Call>().callee->procedure);
      can_fail_ |= can_fail;
      has_invariant_checks_ |= can_fail && node->trace != trace.number();
      stack.insert(stack.end(), node->inputs.begin(), node->inputs.end());
      const std::lock_guard weak_lock(graph::weak_mutex());
      graph::unlist(*node);
    }
  }
  std::ranges::sort(nodes_, {}, [](const auto& it) { return it.first->birth; });
}

Arrays Traced::operator()(const Arrays& inputs) const {
  const graph::FlushHold hold;
  std::unordered_map<const graph::Node*, graph::NodeRef> copies;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    copies[&node_of(i < placeholders_.size() ? placeholders_[i] : constants_[i - placeholders_.size()])] =
        ref_of(inputs[i]);
  const auto copy_of = [&](graph::Node* node) {
    const auto found = copies.find(node);
    return found == copies.end() ? graph::NodeRef(node) : found->second;
  };
  for (const auto& [node, sources] : nodes_) {
    graph::NodeRef copy = graph::make_node(graph::Op(node->op), node->dtype, node->shape, *node->device);
    copy->numerics = node->numerics;
    copy->cost = node->cost;
    copy->operation = node->operation;
    copy->is_barrier = node->is_barrier;
    copy->texture_axis = node->texture_axis;
    if (auto* call = std::get_if<graph::op::Call>(&copy->op))
      *call = {call->callee, std::vector<graph::Node*>(call->results.size())};
    for (const graph::NodeRef& input : sources) copy->inputs.push_back(copy_of(input.get()));
    copy = graph::finish("a traced function", std::move(copy));
    if (const auto maker = makers_.find(node.get()); ops::Tape::is_recording() && maker != makers_.end()) {
      std::uint64_t trace = 0;
      for (const Array& x : entries_[maker->second].inputs) {
        if (const auto found = copies.find(&node_of(x)); found != copies.end())
          trace = std::max(trace, found->second->trace);
      }
      if (copy->trace < trace) copy = ref_of(ops::within_trace(Access::array(copy), trace));
    }
    copies[node.get()] = std::move(copy);
  }
  const auto copied = [&](Arrays arrays) {
    for (Array& x : arrays) x = Access::array(copy_of(&node_of(x)));
    return arrays;
  };
  for (std::size_t i = 0; ops::Tape::is_recording() && i < entries_.size(); ++i) {
    ops::Entry entry = entries_[i];
    entry.inputs = copied(entry.inputs);
    entry.outputs = copied(entry.outputs);
    ops::Tape::add(entry);
  }
  return copied(results_);
}

Arrays joined(Arrays a, const Arrays& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Arrays part_of(const Arrays& arrays, std::size_t first, std::size_t count) {
  const std::span part = std::span(arrays).subspan(first, std::min(count, arrays.size() - first));
  return {part.begin(), part.end()};
}

ops::Cotangents vjp_again(const ArrayFunction& function, Arrays inputs, const std::vector<bool>& wanted,
                          const ops::Cotangents& given) {
  Arrays followed;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (wanted[i]) followed.push_back(inputs[i] = ops::distinct(inputs[i]));
  }
  ops::Tape tape(ops::Tape::Use::gradient);
  const Arrays results = tape.record(function, inputs, followed);
  const ops::Cotangents gradients = ops::pull_back(tape, followed, results, given);
  ops::Cotangents all(wanted.size());
  auto next = gradients.begin();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) all[i] = *next++;
  }
  return all;
}

Arrays over_batch(const ArrayFunction& function, const Arrays& inputs, const std::vector<bool>& has_axis) {
  VmapOptions options;
  for (const bool is_batched : has_axis) options.in_axes.push_back(is_batched ? std::optional(0) : std::nullopt);
  return detail::mapped(function, inputs, std::vector<std::size_t>(inputs.size(), 1), options);
}

}  // namespace isobit::transforms
