// Softmax and its kin reduce each row and then map it with the results. Here those steps become one, which reads the
// row from memory once. It stores what other steps need, such as the statistics that a backward pass reads.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "graph/costs.hpp"
#include "graph/plan/plan.hpp"
#include "kernels/fused/rows.hpp"

namespace isobit::graph {
namespace {

using Slots = std::set<int>;

bool is_plain(const Node* node) { return node->texture_axis == 0 && !node->storage.buffer; }

bool has_rows_to_hold(const Step& step, const backend::Traits& traits) {
  if (step.kind != Step::Kind::map || step.outputs.empty()) return false;
  const Node& node = *step.outputs[0];
  if (node.shape.empty() || !std::ranges::all_of(step.outputs, is_plain)) return false;
  const std::int64_t length = node.shape.back();
  const std::int64_t few = traits.holds_rows ? costs::few_in_short_rows : costs::few_in_short_rows_on_host;
  return length > 1 && length <= kernels::longest_held_row && (length > costs::short_row || node.size <= few);
}

bool runs_routine(const Step& step) {
  return step.kind == Step::Kind::write || (step.reduction != nullptr && step.reduction->kind() == Kind::call);
}

/// Which outputs of other steps a map takes.
enum class Reach : std::uint8_t {
  everything,  ///< Those of the steps around it,
  statistics,  ///< or of these only what a row has one of,
  its_own,     ///< or only such values that nothing else reads.
};

/// What one kernel would do.
struct Region {
  Slots taken;    ///< From other steps,
  Slots dropped;  ///< of which these need not be stored any more.
  Slots aligned;  ///< All that it computes in the row that it belongs to.
  Slots loaded;
  bool reduces = false;
};

class RowFuser {
 public:
  RowFuser(const Outline& outline, Plan& plan)
      : outline_(outline),
        treatments_(plan.treatments),
        steps_(plan.steps),
        producers_(outline.entries.size(), -1),
        readers_(outline.entries.size()) {
    for (int place = 0; place < std::ssize(steps_); ++place) note_producer(place);
    for (const Outline::Entry& entry : outline.entries) {
      for (const NodeRef& input : entry.is_leaf ? std::span<NodeRef>() : entry.node->inputs)
        readers_[input->slot].push_back(entry.node->slot);
    }
  }

  void widen(int place) {
    own_ = first_near_ = last_near_ = place;
    shape_ = steps_[place].outputs[0]->shape;
    const auto is_near = [&](int other) {
      return other >= 0 && other < std::ssize(steps_) && std::abs(other - place) <= costs::most_row_steps &&
             !runs_routine(steps_[other]);
    };
    while (is_near(first_near_ - 1)) --first_near_;
    while (is_near(last_near_ + 1)) ++last_near_;
    for (const Reach reach : {Reach::everything, Reach::statistics, Reach::its_own}) {
      const std::optional<Region> least = survey(reach, {});
      if (!least || !least->reduces) continue;
      const std::optional<Region> most = survey(reach, followers(*least));
      if ((most && fits(*most) && merge(*most)) || (fits(*least) && merge(*least))) return;
    }
  }

 private:
  Node& node_at(int slot) const { return *outline_.entries[slot].node; }
  bool is_near(int place) const { return place >= first_near_ && place <= last_near_; }
  bool is_whole(int slot) const { return node_at(slot).shape == shape_; }

  void note_producer(int place) {
    for (const Node* output : steps_[place].outputs) producers_[output->slot] = place;
  }

  bool is_row_reduction(const Node& node) const {
    if (node.kind() != Kind::reduce || treatments_[node.slot].is_unrolled) return false;
    const auto [reduction, axes] = node.as<op::Reduce>();
    return !kernels::finds_position(reduction) && reduction != kernels::Reduction::prod &&
           is_real_floating(node.dtype) && axes == AxisSet{1} << (shape_.size() - 1) &&
           node.shape.size() == shape_.size() && node.inputs[0]->shape == shape_;
  }

  /// Whether it reads its inputs in its own row alone.
  bool stays_in_row(const Node& node) const {
    return !outline_.is_leaf(node) &&
           (node.kind() == Kind::apply || is_row_reduction(node) || (node.shape == shape_ && is_row_broadcast(node)));
  }

  bool can_leave_its_step(const Node& node) const {
    const Step& step = steps_[producers_[node.slot]];
    return node.kind() != Kind::view && is_plain(&node) &&
           (step.kind == Step::Kind::map || (step.kind == Step::Kind::reduce && is_row_reduction(*step.reduction)));
  }

  /// Walks down from the outputs and from `invited`, readers first. A value is enclosed if no other kernel reads it.
  std::optional<Region> survey(Reach reach, const Slots& invited) const {
    struct Readings {
      std::uint32_t enclosed = 0;
      bool leaves_row = false;
    };
    std::map<int, Readings, std::greater<>> readings;
    for (const Node* output : steps_[own_].outputs) readings[output->slot];
    for (const int slot : invited) readings[slot];
    Region region;
    int instructions = 0;
    for (const auto& [slot, read] : readings) {
      const Outline::Entry& entry = outline_.entries[slot];
      const Node& node = *entry.node;
      const int producer = producers_[slot];
      const bool is_enclosed = read.enclosed == entry.edges && !entry.is_root;
      const bool is_aligned = !read.leaves_row && stays_in_row(node);
      const bool is_others = producer >= 0 && producer != own_;
      const bool is_in_reach = reach == Reach::its_own
                                   ? is_enclosed && !is_whole(slot)
                                   : is_near(producer) && (reach == Reach::everything || !is_whole(slot));
      const bool is_taken =
          is_others && is_aligned && (is_in_reach || invited.contains(slot)) && can_leave_its_step(node);
      if (entry.is_leaf || (is_others && !is_taken)) {
        region.loaded.insert(slot);
        continue;
      }
      // An epilogue may also read an argmax, or a reduction of another type, which a team cannot hold.
      if (node.kind() == Kind::reduce && !is_aligned) return {};
      region.reduces |= node.kind() == Kind::reduce;
      if (is_aligned) region.aligned.insert(slot);
      if (is_taken) region.taken.insert(slot);
      if (is_taken && is_enclosed && !(is_whole(slot) && entry.is_held)) region.dropped.insert(slot);
      // What a row has one of is computed once, not for each element.
      instructions += node.kind() == Kind::scalar || (is_aligned && !is_whole(slot)) ? 0 : node.cost + 1;
      if (instructions > costs::most_row_instructions || std::ssize(readings) > costs::most_row_nodes) return {};
      for (const NodeRef& input : node.inputs) {
        readings[input->slot].enclosed += is_aligned && (is_enclosed || producer >= 0) ? 1 : 0;
        readings[input->slot].leaves_row |= !is_aligned;
      }
    }
    return region;
  }

  /// The outputs of other steps that the region can compute with no further loads.
  Slots followers(const Region& region) const {
    Slots known = region.aligned;
    Slots waiting;
    for (const int slot : known) waiting.insert(readers_[slot].begin(), readers_[slot].end());
    known.insert(region.loaded.begin(), region.loaded.end());
    const auto is_known = [&](const NodeRef& it) { return it->kind() == Kind::scalar || known.contains(it->slot); };
    Slots found;
    for (const int slot : waiting) {
      const Node& node = node_at(slot);
      if (std::ssize(known) > costs::most_row_nodes) break;
      if (known.contains(slot) || !stays_in_row(node) || !std::ranges::all_of(node.inputs, is_known)) continue;
      if (const int producer = producers_[slot]; producer >= 0) {
        if (!can_leave_its_step(node) || (!is_near(producer) && (is_whole(slot) || producer < own_))) continue;
        found.insert(slot);
      }
      known.insert(slot);
      waiting.insert(readers_[slot].begin(), readers_[slot].end());
    }
    return found;
  }

  bool fits(const Region& region) const {
    const auto is_stream = [&](int slot) { return node_at(slot).size > steps_[own_].outputs[0]->size / 2; };
    const auto is_stored_whole = [&](int slot) { return is_whole(slot) && !region.dropped.contains(slot); };
    return std::ranges::count_if(region.loaded, is_stream) <= costs::most_row_streams &&
           std::ranges::count_if(region.taken, is_stored_whole) + std::ssize(steps_[own_].outputs) <=
               costs::most_row_outputs &&
           region.loaded.size() + region.taken.size() - region.dropped.size() <= costs::most_row_buffers;
  }

  /// Whether a step, without what the region takes from it, would read any of `late`.
  bool reads_any(int place, const Region& region, const Slots& late) const {
    std::vector<const Node*> stack;
    for (const Node* output : steps_[place].outputs) {
      if (!region.taken.contains(output->slot)) stack.push_back(output);
    }
    for (Slots seen; !stack.empty();) {
      const Node& node = *stack.back();
      stack.pop_back();
      if (late.contains(node.slot)) return true;
      const int producer = producers_[node.slot];
      if (outline_.is_leaf(node) || (producer >= 0 && producer != place) || !seen.insert(node.slot).second) continue;
      for (const NodeRef& input : node.inputs) stack.push_back(input.get());
    }
    return false;
  }

  /// The steps that read what it takes must come after it, which they cannot if it reads their results.
  bool merge(const Region& region) {
    Slots late;
    std::ranges::set_difference(region.taken, region.dropped, std::inserter(late, late.end()));
    std::vector<int> postponed;
    for (int place = first_near_; place < own_ && !late.empty(); ++place) {
      if (!reads_any(place, region, late)) continue;
      postponed.push_back(place);
      for (const Node* output : steps_[place].outputs) late.insert(output->slot);
    }
    if (std::ranges::any_of(region.loaded, [&](int slot) { return late.contains(slot); })) return false;
    steps_[own_].kind = Step::Kind::rows;
    for (const int slot : region.taken) {
      std::erase(steps_[std::exchange(producers_[slot], -1)].outputs, &node_at(slot));
      if (!region.dropped.contains(slot)) steps_[own_].outputs.push_back(&node_at(slot));
    }
    auto end = steps_.begin() + own_ + 1;
    for (auto place = postponed.rbegin(); place != postponed.rend(); ++place, --end)
      std::rotate(steps_.begin() + *place, steps_.begin() + *place + 1, end);
    for (int place = first_near_; place <= own_; ++place) note_producer(place);
    return true;
  }

  const Outline& outline_;
  const std::vector<Treatment>& treatments_;
  std::vector<Step>& steps_;
  std::vector<int> producers_;
  std::vector<std::vector<int>> readers_;
  // The step that is being widened, and those around it with no routine between.
  int own_ = 0;
  int first_near_ = 0;
  int last_near_ = 0;
  Shape shape_;
};

}  // namespace

bool is_row_broadcast(const Node& node) {
  if (node.kind() != Kind::view || node.shape.empty() || node.axes().size() != node.shape.size()) return false;
  const Shape& from = node.inputs[0]->shape;
  for (std::size_t axis = 0; axis + 1 < from.size(); ++axis) {
    const AxisMap& map = node.axes()[axis];
    const bool is_kept = std::cmp_equal(map.axis, axis) && map.step == 1 && map.start == 0 && !map.wraps;
    if (from[axis] != node.shape[axis] || (from[axis] != 1 && !is_kept)) return false;
  }
  return from.back() == 1;
}

void fuse_rows(const Outline& outline, const backend::Traits& traits, Plan& plan) {
  if (std::ranges::count(plan.steps, Step::Kind::reduce, &Step::kind) == 0) return;
  RowFuser fuser(outline, plan);
  for (auto place = static_cast<int>(plan.steps.size()); place-- > 0;) {
    if (has_rows_to_hold(plan.steps[place], traits)) fuser.widen(place);
  }
  std::erase_if(plan.steps, [](const Step& step) { return step.outputs.empty(); });
}

}  // namespace isobit::graph
