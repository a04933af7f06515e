// Stage by stage, independent chains would advance together, and all hold their memory at once: eight micro-batches, or
// sixteen blocks that are computed again for their gradients. In the program's own order, each ends before the next
// begins, as it would in an eager library.
#include <algorithm>
#include <queue>

#include "graph/plan/plan.hpp"

namespace isobit::graph {
namespace {

/// For each step, the earlier ones that it waits for. They may be listed twice.
std::vector<std::vector<int>> list_waits(const Outline& outline, const std::vector<Step>& steps) {
  std::vector<std::vector<int>> waits(steps.size());
  std::vector<int> producers(outline.entries.size(), -1);
  std::vector<int> seen_by(outline.entries.size(), -1);
  std::vector<std::vector<int>> readers(outline.entries.size());
  for (int number = 0; number < std::ssize(steps); ++number) {
    const Step& step = steps[number];
    // A write can take its base's memory only once the others have read that.
    if (step.kind == Step::Kind::write && step.outputs[0]->has_base())
      waits[number] = readers[overwritten_by(*step.outputs[0], outline).slot];
    for (std::vector<Node*> stack = step.outputs; !stack.empty();) {
      const Node& node = *stack.back();
      stack.pop_back();
      if (std::exchange(seen_by[node.slot], number) == number) continue;
      readers[node.slot].push_back(number);
      if (producers[node.slot] >= 0) {
        waits[number].push_back(producers[node.slot]);
      } else if (!outline.is_leaf(node)) {
        for (const NodeRef& input : node.inputs) stack.push_back(input.get());
      }
    }
    for (const Node* output : step.outputs) producers[output->slot] = number;
  }
  return waits;
}

std::uint64_t birth_of(const Step& step) {
  if (step.kind == Step::Kind::reduce) return step.reduction->birth;
  return std::ranges::max(step.outputs, {}, &Node::birth)->birth;
}

}  // namespace

void order_steps(const Outline& outline, std::vector<Step>& steps) {
  if (steps.size() < 2) return;
  const std::vector<std::vector<int>> waits = list_waits(outline, steps);
  std::vector<std::vector<int>> followers(steps.size());
  std::vector<std::size_t> unmet(steps.size());
  // A step is as urgent as any that waits for it. Else all the work between the two would overtake that one.
  std::vector<std::uint64_t> births(steps.size());
  std::ranges::transform(steps, births.begin(), birth_of);
  for (std::size_t number = steps.size(); number-- > 0;) {
    for (const int earlier : waits[number]) births[earlier] = std::min(births[earlier], births[number]);
  }
  using Turn = std::pair<std::uint64_t, int>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready;
  for (int number = 0; number < std::ssize(steps); ++number) {
    for (const int earlier : waits[number]) followers[earlier].push_back(number);
    unmet[number] = waits[number].size();
    if (unmet[number] == 0) ready.emplace(births[number], number);
  }
  std::vector<Step> ordered;
  while (!ready.empty()) {
    const int number = ready.top().second;
    ready.pop();
    ordered.push_back(std::move(steps[number]));
    for (const int follower : followers[number]) {
      if (--unmet[follower] == 0) ready.emplace(births[follower], follower);
    }
  }
  steps = std::move(ordered);
}

}  // namespace isobit::graph
