// A function that writes to 24 caches at one position would check that index 24 times in every replay.
#include <map>

#include "graph/costs.hpp"
#include "graph/plan/plan.hpp"

namespace isobit::graph {
namespace {

using Meaning = std::vector<std::int64_t>;

/// All that the value of a small array of integers depends on. It is empty for any other node.
Meaning meaning_of(const Node& node) {
  const Kind kind = node.kind();
  if (!is_integer(node.dtype) || node.size > costs::most_merged_elements || node.is_barrier || node.is_carried ||
      (kind != Kind::apply && kind != Kind::check && !node.rearranges()))
    return {};
  Meaning words{static_cast<int>(kind), static_cast<int>(node.dtype), static_cast<int>(node.numerics),
                std::ssize(node.shape)};
  words.insert(words.end(), node.shape.begin(), node.shape.end());
  if (kind == Kind::apply) words.push_back(node.as<op::Apply>().function->id);
  if (kind == Kind::check)
    words.insert(words.end(), {node.as<op::Check>().extent, node.as<op::Check>().counts_from_start});
  for (const AxisMap& map : node.axes()) words.insert(words.end(), {map.axis, map.start, map.step, map.wraps});
  for (const NodeRef& input : node.inputs) {
    words.push_back(input->is_argument() ? -1 - static_cast<int>(input->dtype) : input->slot);
    if (input->is_argument())
      words.insert(words.end(), input->as<op::Scalar>().bits.begin(), input->as<op::Scalar>().bits.end());
  }
  return words;
}

}  // namespace

void merge_repeats(std::span<const NodeRef> inputs, std::span<const NodeRef> roots) {
  const Outline outline(inputs, roots);
  std::map<Meaning, Node*> first_with;
  std::vector<NodeRef> standing_for;
  std::vector<NodeRef> replaced;  // The outline refers to them until the end.
  for (const Outline::Entry& entry : outline.entries) {
    Node* node = entry.node;
    if (!entry.is_leaf && node->trace != 0) {
      for (NodeRef& input : node->inputs) replaced.push_back(std::exchange(input, standing_for[input->slot]));
      if (Meaning meaning = meaning_of(*node); !meaning.empty())
        node = first_with.emplace(std::move(meaning), node).first->second;
    }
    standing_for.emplace_back(node);
  }
}

}  // namespace isobit::graph
