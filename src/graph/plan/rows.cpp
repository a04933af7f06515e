// Softmax and its kin reduce each row and then map it with the results. Here those steps become one, which reads the
// row from memory once.
#include <algorithm>
#include <map>

#include "graph/costs.hpp"
#include "graph/plan/plan.hpp"
#include "kernels/fused/rows.hpp"

namespace isobit::graph {
namespace {

bool is_plain(const Node* node) { return node->texture_axis == 0 && !node->storage.buffer; }

bool has_rows_to_hold(const Step& step, const backend::Traits& traits) {
  if (step.kind != Step::Kind::map || step.outputs.empty()) return false;
  const Node& node = *step.outputs[0];
  if (node.shape.empty() || step.outputs.size() > 2 || !std::ranges::all_of(step.outputs, is_plain)) return false;
  const std::int64_t length = node.shape.back();
  const std::int64_t few = traits.holds_rows ? costs::few_in_short_rows : costs::few_in_short_rows_on_host;
  return length > 1 && length <= kernels::longest_held_row && (length > costs::short_row || node.size <= few);
}

class RowFuser {
 public:
  RowFuser(const Outline& outline, Plan& plan)
      : outline_(outline), treatments_(plan.treatments), producers_(outline.entries.size()) {
    for (Step& step : plan.steps) {
      for (const Node* output : step.outputs) producers_[output->slot] = &step;
    }
  }

  /// Walks down from the outputs, readers first. A value is enclosed if all its readers are, and read it in their row.
  void widen(Step& step) {
    const Shape& shape = step.outputs[0]->shape;
    std::map<int, int, std::greater<>> enclosed_readings;
    for (const Node* output : step.outputs) enclosed_readings[output->slot] = 0;
    std::vector<const Node*> taken;
    bool reduces = false;
    int instructions = 0;
    int loads = 0;
    for (const auto& [slot, count] : enclosed_readings) {
      const Outline::Entry& entry = outline_.entries[slot];
      const Node& node = *entry.node;
      const Step* producer = producers_[slot];
      const bool is_enclosed = producer == &step || (std::cmp_equal(count, entry.edges) && !entry.is_root);
      const bool is_aligned = is_enclosed && !entry.is_leaf &&
                              (node.kind() == Kind::apply || is_row_reduction(node, shape) ||
                               (node.shape == shape && is_row_broadcast(node)));
      const bool is_others = producer != nullptr && producer != &step;
      const bool is_taken = is_others && is_aligned && node.shape != shape &&
                            (producer->kind == Step::Kind::map ||
                             (producer->kind == Step::Kind::reduce && is_row_reduction(*producer->reduction, shape)));
      if (entry.is_leaf || (is_others && !is_taken)) {
        ++loads;
      } else {
        // An epilogue may also read an argmax, or a reduction of another type, which a team cannot hold.
        if (node.kind() == Kind::reduce && !is_row_reduction(node, shape)) return;
        if (is_taken) taken.push_back(&node);
        reduces = reduces || is_row_reduction(node, shape);
        // What a row has one of is computed once, not for each element.
        instructions += (is_aligned && node.shape != shape ? 0 : node.cost) + 1;
        for (const NodeRef& input : node.inputs) enclosed_readings[input->slot] += is_aligned ? 1 : 0;
      }
      if (instructions > costs::most_row_instructions || loads > costs::most_row_loads) return;
    }
    if (!reduces) return;
    step.kind = Step::Kind::rows;
    for (const Node* node : taken) hand_over(*node, nullptr);
  }

  /// The reduction of rows that a step holds and stores is stored by that step too, which spares reading them again.
  void adopt_readers() {
    for (const Outline::Entry& entry : outline_.entries) {
      Node* node = entry.node;
      if (node->kind() != Kind::reduce || producers_[node->slot] == nullptr || !is_plain(node)) continue;
      Step* source = producers_[node->inputs[0]->slot];
      if (source == nullptr || source->kind != Step::Kind::rows || source->outputs.size() >= costs::most_row_outputs ||
          !is_row_reduction(*node, source->outputs[0]->shape))
        continue;
      hand_over(*node, source);
      source->outputs.push_back(node);
    }
  }

 private:
  bool is_row_reduction(const Node& node, const Shape& shape) const {
    if (node.kind() != Kind::reduce || treatments_[node.slot].is_unrolled) return false;
    const auto [reduction, axes] = node.as<op::Reduce>();
    return !kernels::finds_position(reduction) && reduction != kernels::Reduction::prod &&
           is_real_floating(node.dtype) && axes == AxisSet{1} << (shape.size() - 1) &&
           node.shape.size() == shape.size() && node.inputs[0]->shape == shape;
  }

  void hand_over(const Node& node, Step* step) {
    std::erase(std::exchange(producers_[node.slot], step)->outputs, &node);
  }

  const Outline& outline_;
  const std::vector<Treatment>& treatments_;
  std::vector<Step*> producers_;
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
  for (Step& step : plan.steps) {
    if (has_rows_to_hold(step, traits)) fuser.widen(step);
  }
  fuser.adopt_readers();
  std::erase_if(plan.steps, [](const Step& step) { return step.outputs.empty(); });
}

}  // namespace isobit::graph
