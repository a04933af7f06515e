#include "graph/plan/cuts.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/backlog.hpp"
#include "graph/costs.hpp"

namespace isobit::graph {
namespace {

constexpr int least_steps = 3;
constexpr int longest_lazy_chain = 32;

std::uint64_t operation_of(const Node& node) {
  const std::uint64_t function = node.kind() == Kind::apply ? node.as<op::Apply>().function->id : 0;
  return (function << 16 | static_cast<unsigned>(node.kind()) << 8 | static_cast<unsigned>(node.dtype)) ^
         node.inputs.size() << 48;
}

/// Whether a pending node is a short formula of arrays that the program has anyway, so that storing it frees nothing.
bool pins_nothing(const Node& node, int& budget) {
  if (node.is_evaluated()) return node.has_handle();
  return --budget >= 0 && node.kind() < Kind::gather &&
         std::ranges::all_of(node.inputs, [&](const NodeRef& input) { return pins_nothing(*input, budget); });
}

}  // namespace

Cuts::Cuts(std::vector<Node*> nodes)
    : nodes_(std::move(nodes)),
      count_(static_cast<int>(nodes_.size())),
      last_readers_(count_),
      is_held_(count_),
      is_root_(count_) {
  std::vector<std::uint32_t> edges(count_);
  for (int place = 0; place < count_; ++place) {
    nodes_[place]->walk = walk_;
    nodes_[place]->slot = last_readers_[place] = place;
    for (const NodeRef& input : nodes_[place]->inputs) {
      if (place_of(*input) < 0) continue;
      last_readers_[input->slot] = place;
      ++edges[input->slot];
    }
  }
  // A tape holds all that it has recorded, but its backward pass will read only some.
  for (int place = 0; place < count_; ++place)
    is_held_[place] = nodes_[place]->references() > edges[place] && nodes_[place]->watchers.tapes == 0;
}

/// Whether a node does what the one a period before it does, with inputs that are the same or one period on.
bool Cuts::repeats(int later, int period) const {
  const Node& a = *nodes_[later - period];
  const Node& b = *nodes_[later];
  return operation_of(a) == operation_of(b) &&
         std::ranges::equal(a.inputs, b.inputs, [&](const NodeRef& x, const NodeRef& y) {
           return place_of(*x) < 0 || x.get() == y.get() || place_of(*y) == x->slot + period;
         });
}

std::vector<std::size_t> Cuts::crossings(bool counts_held) const {
  std::vector<std::size_t> changes(count_ + 2);
  for (int place = 0; place < count_; ++place) {
    const std::size_t weight = std::min(nodes_[place]->bytes(), std::size_t{1} << 40) + 64;
    changes[place + 1] += weight;
    changes[(counts_held && is_held_[place] ? count_ : last_readers_[place]) + 1] -= weight;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

bool Cuts::cut_loop(Extent extent) {
  const int longest = std::min<int>(count_ / least_steps, costs::hard_node_limit / least_steps);
  for (int period = 1; period <= longest; ++period) {
    // The longest stretch around the middle in which every node repeats.
    int begin = std::max(count_ / 2, period);
    int end = begin;
    while (end < count_ && repeats(end, period)) ++end;
    while (begin > period && repeats(begin - 1, period)) --begin;
    begin -= period;
    if (end - begin < std::max(least_steps * period, count_ * 2 / 3)) continue;

    // A step begins where the least crosses, and if several places are alike, where the loop began.
    const std::vector<std::size_t> crossing = crossings(false);
    const auto sample = crossing.begin() + begin + std::max(1, (end - begin) / period / 2) * period;
    const auto phase = static_cast<int>(std::min_element(sample, sample + period) - sample);
    const auto middle = static_cast<int>(sample - crossing.begin()) + phase;
    int cost = 0;
    int carried = 0;
    for (int place = middle - period; place < middle; ++place) {
      cost += nodes_[place]->rearranges() ? 1 : 2 + nodes_[place]->cost / 4;
      carried += last_readers_[place] >= middle && last_readers_[place] < middle + 2 * period ? 1 : 0;
    }
    if (extent == Extent::chained && carried == 0) return false;
    int steps = static_cast<int>(
        std::bit_floor(static_cast<unsigned>(std::max(1, costs::group_cost / (cost + 8 * std::max(carried - 1, 0))))));
    if (extent == Extent::older) end -= least_steps * period;
    int cut = begin + phase;
    if (cut > 0) cuts_.push_back(cut);
    for (; steps > 0; steps = extent == Extent::all ? steps / 2 : 0) {
      while (cut + steps * period <= end) cuts_.push_back(cut += steps * period);
    }
    return !cuts_.empty();
  }
  return false;
}

void Cuts::cut_from(int first) {
  const std::vector<std::size_t> crossing = crossings(true);
  const auto least = std::min_element(crossing.rbegin() + 1, crossing.rend() - first);
  cuts_.push_back(static_cast<int>(crossing.rend() - least) - 1);
}

void Cuts::cut_near_end() { cut_from(count_ - std::min(count_ / 8, 32)); }

void Cuts::cut_in_later_half() { cut_from(count_ / 2); }

void Cuts::cut_everywhere() {
  for (int place = 0; place < count_; ++place) {
    if (!nodes_[place]->rearranges() && nodes_[place]->size <= costs::most_unfused_elements) cuts_.push_back(place + 1);
  }
  if (cuts_.empty() || cuts_.back() < count_ / 2) cut_in_later_half();
}

std::uint64_t Cuts::digest() const {
  return std::accumulate(nodes_.begin(), nodes_.end(), std::uint64_t{0}, [](std::uint64_t sum, const Node* node) {
    return (sum ^ operation_of(*node)) * 0x9E3779B97F4A7C15U + (sum >> 32);
  });
}

/// Adds a node that crosses a cut. Where storing it would only cost memory, its inputs cross in its place.
void Cuts::add_root(Node& node, bool is_read_later, int depth, std::vector<NodeRef>& roots) {
  if (node.is_evaluated() || node.inputs.empty()) return;
  const int place = place_of(node);
  if (place >= 0 && is_root_[place]) return;
  if (place >= 0) is_root_[place] = true;
  const Node& source = *node.inputs[0];
  int budget = 8;
  const bool stays_lazy = node.rearranges() ? node.size > source.size / 16 || source.has_handle() || is_read_later
                          : is_read_later   ? node.is_expansion()
                                            : node.is_expansion() || (node.bytes() >= costs::least_pinned_bytes &&
                                                                    pins_nothing(node, budget));
  if (stays_lazy && depth < longest_lazy_chain) {
    for (const NodeRef& input : node.inputs) add_root(*input, is_read_later, depth + 1, roots);
  } else if (NodeRef root = revive(&node); root.get() != nullptr) {
    roots.push_back(std::move(root));
  }
}

std::vector<std::vector<NodeRef>> Cuts::take_groups() {
  std::vector<std::vector<NodeRef>> groups;
  int place = 0;
  for (const int cut : cuts_) {
    std::vector<NodeRef>& roots = groups.emplace_back();
    for (; place < cut; ++place) {
      const bool is_read_later = last_readers_[place] >= cut;
      if (is_read_later || is_held_[place]) add_root(*nodes_[place], is_read_later, 0, roots);
    }
  }
  // A recent slice may yet become all that is left of its array.
  for (int old = 0; old < place - longest_lazy_chain; ++old) unlist(*nodes_[old]);
  return groups;
}

}  // namespace isobit::graph
