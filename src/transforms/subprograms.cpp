#include "transforms/subprograms.hpp"

#include <algorithm>
#include <unordered_set>

#include "backend/release.hpp"
#include "graph/costs.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::transforms {

using graph::Kind;

namespace {

/// An evaluated node, or the bytes of its whole buffer if it is a view, which a call would copy.
graph::NodeRef as_packed_input(graph::Node& node) {
  if (node.storage.offset == 0 && is_packed(node.shape, node.storage)) return graph::NodeRef(&node);
  const Shape shape{static_cast<std::int64_t>(node.storage.buffer->bytes())};
  graph::NodeRef whole = graph::make_node(graph::op::Buffer(), uint8, shape, *node.device);
  settle(*whole, {.buffer = node.storage.buffer, .strides = packed_strides(shape)});
  return whole;
}

}  // namespace

std::vector<graph::NodeRef> nodes_of(const Arrays& arrays) {
  std::vector<graph::NodeRef> nodes(arrays.size());
  std::ranges::transform(arrays, nodes.begin(), ref_of);
  return nodes;
}

Arrays placeholders_for(const graph::Trace& trace, const Arrays& arrays) {
  Arrays placeholders;
  for (const Array& x : arrays)
    placeholders.push_back(Access::array(trace.placeholder(x.dtype(), x.shape(), *node_of(x).device)));
  return placeholders;
}

Arrays invariants_of(const graph::Trace& trace, const Arrays& results, std::uint64_t latest) {
  if (results.empty()) return {};
  std::vector<graph::Node*> stack;
  for (const Array& result : results) stack.push_back(&node_of(result));
  std::vector<graph::NodeRef> found;
  {
    const std::lock_guard lock(stack[0]->device->queue_mutex());
    for (const std::uint64_t walk = graph::new_walk(); !stack.empty();) {
      graph::Node& node = *stack.back();
      stack.pop_back();
      if (std::exchange(node.walk, walk) == walk) continue;
      if (node.is_evaluated()) {
        // As the input of a node, its memory counts towards a flush.
        if (node.bytes() >= graph::costs::least_weighed_bytes && node.storage.buffer->form().width == 0)
          found.push_back(as_packed_input(node));
        continue;
      }
      const Kind kind = node.kind();
      const bool is_free = kind == Kind::scalar || kind == Kind::position || node.rearranges();
      const bool is_formula =
          kind != Kind::buffer && kind < Kind::scatter && (node.is_expansion() || !node.has_handle());
      if (node.trace != trace.number() && node.birth < latest && !is_free && !is_formula) {
        found.emplace_back(&node);
      } else {
        for (const graph::NodeRef& input : node.inputs) stack.push_back(input.get());
      }
    }
  }
  Arrays arrays;
  for (graph::NodeRef& node : found) arrays.push_back(Access::array(std::move(node)));
  return arrays;
}

std::shared_ptr<graph::Subprogram> compiled(const Arrays& inputs, Arrays results, backend::Device& device) {
  for (Array& result : results) {
    // These keep the layout of what they come from, and a view of them is packed if that is not.
    const graph::Node& node = node_of(result);
    if (node.size != 0 && (node.trace == 0 || node.kind() == Kind::guard)) result = ops::distinct(result);
  }
  return std::make_shared<graph::Subprogram>(nodes_of(inputs), nodes_of(results), device);
}

std::shared_ptr<Repetition> Repetition::of(graph::Progress& progress, const std::vector<backend::BufferRef>& inputs,
                                           const std::vector<bool>& donated) {
  if (!progress) progress = std::make_shared<Repetition>(Repetition{inputs, donated});
  return std::static_pointer_cast<Repetition>(progress);
}

void Repetition::advance(graph::Subprogram& program, std::int64_t runs, graph::QueueLock& lock) {
  if (!run) {
    for (std::size_t i = 0; i < buffers.size(); ++i) is_own[i] = is_own[i] || buffers[i].use_count() == 1;
    std::vector<bool> donated = is_own;
    // What no result replaces is needed by the next step.
    for (std::size_t i = program.script().roots.size(); repeats && i < donated.size(); ++i) donated[i] = false;
    run = std::make_shared<graph::Replay::Run>(program.start(buffers, donated));
    if (!repeats) run->faults = faults;
    is_own = std::move(donated);
  }
  const std::shared_ptr<graph::Replay::Run> begun = run;
  graph::Packed next = program.finish(*begun, runs, lock);
  if (run != begun) return;
  run.reset();
  std::vector<bool> has_taken(std::max(buffers.size(), next.buffers.size()));
  for (std::size_t i = 0; i < next.buffers.size(); ++i)
    has_taken[i] = graph::has_taken_donor(next.buffers, i, buffers, is_own);
  is_own = std::move(has_taken);
  buffers.resize(is_own.size());
  std::ranges::move(next.buffers, buffers.begin());
  merge_faults(faults, next.faults);
  settle_if_long(faults);
  ++steps;
}

graph::Packed Repetition::results(std::size_t first, std::size_t count) const {
  const std::span part = std::span(buffers).subspan(first, count);
  return {{part.begin(), part.end()}, faults};
}

void check_same_types(std::string_view function, std::string_view first_role, const Arrays& first,
                      std::string_view second_role, const Arrays& second) {
  expect(first.size() == second.size(), "trees that are nested alike");
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].dtype() == second[i].dtype() && first[i].shape() == second[i].shape()) continue;
    fail<TypeError>("{}: as its array {}, {} {}{}, and {} {}{}; they must agree in type and shape", function, i,
                    first_role, name(first[i].dtype()), describe(first[i].shape()), second_role,
                    name(second[i].dtype()), describe(second[i].shape()));
  }
}

void check_one_device(std::string_view function, const Arrays& arrays) {
  for (const Array& x : arrays) ops::check_same_device(function, node_of(arrays[0]), node_of(x));
}

Outputs outputs_like(const Arrays& arrays) {
  Outputs outputs;
  for (const Array& x : arrays) outputs.push_back({x.dtype(), x.shape()});
  return outputs;
}

Arrays call_procedure(std::string_view name, const Arrays& inputs, const Outputs& outputs,
                      decltype(graph::Callee::procedure) procedure, backend::Device& device) {
  if (outputs.empty()) return {};
  kernels::Routine routine(name, 0);
  routine.outputs = outputs;
  return ops::call(std::make_shared<graph::Callee>(graph::Callee{std::move(routine), std::move(procedure)}), inputs,
                   device);
}

}  // namespace isobit::transforms
