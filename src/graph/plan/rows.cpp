#include "graph/plan/rows.hpp"

#include <algorithm>
#include <map>

#include "kernels/fused/rows.hpp"

namespace isobit::graph {
namespace {

/// The kernel is unrolled over every element that a thread holds.
constexpr int most_row_instructions = 160;
constexpr int most_row_loads = 6;
constexpr std::size_t most_row_outputs = 4;

bool is_row_reduction(const Node& node, const Shape& shape) {
  return node.kind == Kind::reduce && !node.is_unrolled && !kernels::finds_position(node.reduction) &&
         node.reduction != kernels::Reduction::prod && is_real_floating(node.dtype) &&
         node.reduced == AxisSet{1} << (shape.size() - 1) && node.shape.size() == shape.size() &&
         node.inputs[0]->shape == shape;
}

bool is_plain(const NodeRef& node) { return node->texture_axis == 0 && !node->storage.buffer; }

bool has_rows_to_hold(const Step& step) {
  const Node& node = *step.outputs[0];
  if (step.kind != Step::Kind::map || node.shape.empty() || step.outputs.size() > 2 ||
      !std::ranges::all_of(step.outputs, is_plain))
    return false;
  // Many short rows are better off with a lane each.
  const std::int64_t length = node.shape.back();
  const std::int64_t few = node.device->traits().holds_rows ? 1 << 16 : 1 << 9;
  return length > 1 && length <= kernels::longest_held_row && (length > 16 || node.size <= few);
}

class RowFuser {
 public:
  RowFuser(std::span<const NodeRef> roots, const std::vector<Visit>& order, std::vector<Step>& steps)
      : order_(order), readings_(order.size()), producers_(order.size()) {
    for (const NodeRef& root : roots) ++readings_[root->slot];
    for (const Visit& visit : order) {
      if (visit.node->is_stored()) continue;
      for (const NodeRef& input : visit.node->inputs) ++readings_[input->slot];
    }
    for (Step& step : steps) {
      for (const NodeRef& output : step.outputs) producers_[output->slot] = &step;
    }
  }

  /// Walks down from the outputs, readers first. A value is enclosed if all its readers are, and read it in their row.
  void widen(Step& step) {
    const Shape& shape = step.outputs[0]->shape;
    std::map<int, int, std::greater<>> enclosed_readings;
    for (const NodeRef& output : step.outputs) enclosed_readings[output->slot] = 0;
    std::vector<const Node*> taken;
    bool reduces = false;
    int instructions = 0;
    int loads = 0;
    for (const auto& [slot, count] : enclosed_readings) {
      const Node& node = *order_[slot].node;
      const Step* producer = producers_[slot];
      const bool is_enclosed = producer == &step || count == readings_[slot];
      const bool is_aligned = is_enclosed && !node.is_stored() &&
                              (node.kind == Kind::apply || is_row_reduction(node, shape) ||
                               (node.shape == shape && is_row_broadcast(node)));
      const bool is_others = producer != nullptr && producer != &step;
      const bool is_taken = is_others && is_aligned && node.shape != shape &&
                            (producer->kind == Step::Kind::map ||
                             (producer->kind == Step::Kind::reduce && is_row_reduction(*producer->reduction, shape)));
      if (node.is_stored() || (is_others && !is_taken)) {
        ++loads;
      } else {
        // An epilogue may also read an argmax, or a reduction of another type, which a team cannot hold.
        if (node.kind == Kind::reduce && !is_row_reduction(node, shape)) return;
        if (is_taken) taken.push_back(&node);
        reduces = reduces || is_row_reduction(node, shape);
        // What a row has one of is computed once, not for each element.
        instructions += (is_aligned && node.shape != shape ? 0 : node.cost) + 1;
        for (const NodeRef& input : node.inputs) enclosed_readings[input->slot] += is_aligned ? 1 : 0;
      }
      if (instructions > most_row_instructions || loads > most_row_loads) return;
    }
    if (!reduces) return;
    step.kind = Step::Kind::rows;
    for (const Node* node : taken) hand_over(*node, nullptr);
  }

  /// The reduction of rows that a step holds and stores is stored by that step too, which spares reading them again.
  void adopt_readers() {
    for (const Visit& visit : order_) {
      const NodeRef node(visit.node);
      if (node->kind != Kind::reduce || producers_[node->slot] == nullptr || !is_plain(node)) continue;
      Step* source = producers_[node->inputs[0]->slot];
      if (source == nullptr || source->kind != Step::Kind::rows || source->outputs.size() >= most_row_outputs ||
          !is_row_reduction(*node, source->outputs[0]->shape))
        continue;
      hand_over(*node, source);
      source->outputs.push_back(node);
    }
  }

 private:
  void hand_over(const Node& node, Step* step) {
    std::erase_if(std::exchange(producers_[node.slot], step)->outputs,
                  [&](const NodeRef& output) { return output.get() == &node; });
  }

  const std::vector<Visit>& order_;
  std::vector<int> readings_;
  std::vector<Step*> producers_;
};

}  // namespace

bool is_row_broadcast(const Node& node) {
  if (node.kind != Kind::view || node.shape.empty() || node.axes.size() != node.shape.size()) return false;
  const Shape& from = node.inputs[0]->shape;
  for (std::size_t axis = 0; axis + 1 < from.size(); ++axis) {
    const AxisMap& map = node.axes[axis];
    const bool is_kept = std::cmp_equal(map.axis, axis) && map.step == 1 && map.start == 0 && !map.wraps;
    if (from[axis] != node.shape[axis] || (from[axis] != 1 && !is_kept)) return false;
  }
  return from.back() == 1;
}

void fuse_rows(std::span<const NodeRef> roots, const std::vector<Visit>& order, std::vector<Step>& steps) {
  if (std::ranges::count(steps, Step::Kind::reduce, &Step::kind) == 0) return;
  RowFuser fuser(roots, order, steps);
  for (Step& step : steps) {
    if (has_rows_to_hold(step)) fuser.widen(step);
  }
  fuser.adopt_readers();
  std::erase_if(steps, [](const Step& step) { return step.outputs.empty(); });
}

}  // namespace isobit::graph
