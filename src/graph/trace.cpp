#include <algorithm>

#include "core/check.hpp"
#include "core/open_transforms.hpp"
#include "graph/node.hpp"

namespace isobit::graph {
namespace {

struct OpenTrace {
  std::uint64_t number;
  std::string_view function;
};

thread_local std::vector<OpenTrace> open_traces;

}  // namespace

Trace::Trace(std::string_view function) : number_(new_walk()) {
  open_traces.push_back({number_, function});
  ++open_transforms;
}

Trace::~Trace() {
  open_traces.pop_back();
  --open_transforms;
}

NodeRef Trace::placeholder(DType dtype, const Shape& shape, backend::Device& device) const {
  NodeRef node = make_node(op::Buffer(), dtype, shape, device);
  node->trace = number_;
  node->largest_bytes = node->bytes();
  return node;
}

std::string_view Trace::innermost() { return open_traces.empty() ? "" : open_traces.back().function; }

std::uint64_t Trace::number_of(std::string_view function) {
  const auto found = std::ranges::find(open_traces.rbegin(), open_traces.rend(), function, &OpenTrace::function);
  return found == open_traces.rend() ? 0 : found->number;
}

std::uint64_t Trace::number_of_repeated() {
  const auto found = std::find_if(open_traces.rbegin(), open_traces.rend(), [](const OpenTrace& trace) {
    return trace.function != "vmap" && trace.function != "checkpoint" && trace.function != "cond";
  });
  return found == open_traces.rend() ? 0 : found->number;
}

void Trace::check_open(const Node& node) {
  if (std::ranges::count(open_traces, node.trace, &OpenTrace::number) == 0)
    fail<ValueError>(
        "an array from inside vmap, capture or a loop's body has no values outside that call and its thread; return it "
        "from the "
        "function");
}

void Trace::refuse_reading(const Node& node) {
  check_open(node);
  fail<ValueError>(
      "{}: a value that depends on the function's arguments cannot be read, evaluated or moved inside it, nor decide a "
      "shape; return it, choose with where, or index with an array, as in x[i + arange(2)]",
      std::ranges::find(open_traces, node.trace, &OpenTrace::number)->function);
}

}  // namespace isobit::graph
