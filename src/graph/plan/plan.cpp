// A forward pass gives each node the earliest stage that can compute it, and stores what must not be fused: a costly
// value that would be computed again through several views, and whatever would make a kernel too long. A backward pass
// then finds which kernel computes each node, and stores the heavy ones that several kernels want.
#include "graph/plan/plan.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "graph/pending.hpp"
#include "graph/plan/rows.hpp"

namespace isobit::graph {
namespace {

/// What computing a value takes, from the stored arrays up.
struct Weight {
  int instructions = 0;
  int loads = 0;
  int nodes = 0;

  Weight& operator+=(const Weight& other) {
    instructions += other.instructions;
    loads += other.loads;
    nodes += other.nodes;
    return *this;
  }
  Weight times(std::int64_t count) const {
    const auto factor = static_cast<int>(count);
    return {instructions * factor, loads * factor, nodes * factor};
  }

  bool within(const Weight& limit) const {
    return instructions <= limit.instructions && loads <= limit.loads && nodes <= limit.nodes;
  }
};

constexpr Weight one_load{2, 1, 0};
/// The most that one output's expression may hold.
constexpr Weight budget{1024, 32, 192};
/// Up to here, computing a value again for each view of it is quicker than storing it,
constexpr int cheap = 6;
/// and up to here if the view reads a small part of it.
constexpr int cheap_in_part = 40;
/// Past this, a second kernel loads a value and does not compute it again.
constexpr Weight worth_repeating{48, 3, 48};
constexpr Weight worth_unrolling{128, 8, 64};
constexpr Weight worth_unrolling_terms{512, 32, 160};
constexpr std::int64_t most_unrolled_terms = 16;
/// Each patch that is fused into a read adds a test and a load to every element.
constexpr int most_fused_pieces = 8;

bool is_small_part(const Node& part, const Node& whole) { return part.size <= whole.size / 8; }

/// Whether input `i` is read at the coordinates of the node itself.
bool is_direct(const Node& node, std::size_t i) {
  switch (node.kind) {
    case Kind::apply:
    case Kind::check: return true;
    case Kind::gather: return i > 0;
    case Kind::patch: return node.has_base && i == 0;
    default: return false;
  }
}

bool same_reduction_space(const Node& a, const Node& b) {
  if (a.kind == Kind::call || b.kind == Kind::call) return &a == &b;
  return a.reduced == b.reduced && a.shape == b.shape && a.inputs[0]->shape == b.inputs[0]->shape;
}

class Planner {
 public:
  std::vector<Step> run(std::span<const NodeRef> roots) {
    order_.reserve(32);
    list_pending(roots, order_);
    if (roots.size() == 1 && is_one_map()) {
      std::vector<Step> steps(1);
      steps[0].outputs.push_back(roots[0]);
      return steps;
    }
    entries_.assign(order_.size(), Entry());
    for (const NodeRef& root : roots) entry(root).stored = true;
    for (const Visit& visit : order_) note_uses(*visit.node);
    for (auto visit = order_.rbegin(); visit != order_.rend(); ++visit) note_reduction(*visit->node);
    for (const Visit& visit : order_) place(*visit.node, visit.first);
    for (auto visit = order_.rbegin(); visit != order_.rend(); ++visit) assign_kernel(*visit->node);

    std::vector<Step> steps(groups_.size());
    for (const Visit& visit : order_) {
      const Entry& it = entry(*visit.node);
      if (!it.stored || visit.node->is_evaluated()) continue;
      Step& step = steps[it.kernel];
      step.kind = kind_of(it);
      step.stage = it.stage;
      step.reduction = it.reduction;
      step.outputs.emplace_back(visit.node);
    }
    const auto turn = [](const Step& step) { return std::tuple(step.stage, step.kind, step.outputs.back()->slot); };
    std::sort(steps.begin(), steps.end(), [&](const Step& a, const Step& b) { return turn(a) < turn(b); });
    if (const backend::Traits& traits = roots[0]->device->traits(); traits.holds_rows || traits.machine.is_host())
      fuse_rows(roots, order_, steps);
    return steps;
  }

 private:
  static constexpr int no_kernel = -1;
  static constexpr int several_kernels = -2;

  struct Entry {
    int readers = 0;
    std::uint32_t edges = 0;  // The references that this plan's nodes have to it.
    int last_reader = -1;
    int view_limit = budget.instructions;  // The most it may cost if the views that read it are to compute it again.
    bool broadcast = false;
    bool read_in_part = false;
    bool is_reduced = false;  // Nothing but one reduction needs it, element by element.

    Weight weight;
    std::int64_t footprint = 0;  // The elements of the largest array that it comes from.
    int lowest = 0;              // The first of the costly nodes under it,
    int highest = 0;             // and the last reader of any of them.
    int fused_patches = 0;
    bool checks = false;  // It checks indices, which is skipped for the elements that nobody reads.
    bool shared = false;  // It, or something costly under it, has another reader.
    bool stale = false;   // It would repeat the work of an earlier evaluation.

    int stage = 0;
    const Node* reduction = nullptr;  // The reduction or call whose kernel computes it, as an epilogue.
    bool fresh = false;               // It reads a result of its own stage.
    bool stored = false;
    bool closes_stage = false;  // Nothing of its own stage can read it.
    bool piecewise = false;

    int kernel = no_kernel;
    int counted_for = -1;
  };

  Entry& entry(const Node& node) { return entries_[node.slot]; }
  Entry& entry(const NodeRef& node) { return entries_[node->slot]; }

  /// A short element-wise expression that is new leaves nothing to decide, and is what small arrays mostly wait for.
  bool is_one_map() const {
    Weight total;
    for (const Visit& visit : order_) {
      const Node& node = *visit.node;
      if (!node.is_stored() && node.kind != Kind::scalar && (node.kind != Kind::apply || node.computed)) return false;
      total += node.is_stored() ? one_load : Weight{node.cost, 0, 1};
    }
    return total.within(budget) && !order_.back().node->is_evaluated();
  }

  static Step::Kind kind_of(const Entry& it) {
    return it.piecewise ? Step::Kind::write : it.reduction != nullptr ? Step::Kind::reduce : Step::Kind::map;
  }

  /// Storing a value that broadcasts made much larger than its sources would cost memory that the user never asked for.
  static bool is_expansion(const Node& node, const Entry& it) {
    return node.size > 1 << 16 && it.footprint < node.size / 4;
  }

  void note_uses(const Node& node) {
    if (node.is_stored()) return;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Node& input = *node.inputs[i];
      Entry& used = entry(input);
      ++used.edges;
      used.read_in_part =
          used.read_in_part ||
          (i == 0 && (node.kind == Kind::gather || (node.kind == Kind::view && node.size < input.size)));
      if (std::exchange(used.last_reader, node.slot) != node.slot || node.kind != Kind::apply) ++used.readers;
      if (node.kind == Kind::guard || (node.kind == Kind::call && node.call->routine.is_passed(i))) used.stored = true;
      if (is_direct(node, i) || node.kind >= Kind::scatter) continue;
      // The pieces of a concatenation may share their work, if they are written by one kernel.
      if (node.kind == Kind::patch && !node.has_base) continue;
      used.view_limit =
          std::min(used.view_limit, is_small_part(node, input) || node.kind == Kind::patch ? cheap_in_part : cheap);
      used.broadcast = used.broadcast || (node.kind != Kind::patch && node.size >= 2 * input.size);
    }
  }

  void note_reduction(const Node& node) {
    Entry& it = entry(node);
    if (it.readers != 1 || it.stored) return;
    const Node& reader = *order_[it.last_reader].node;
    it.is_reduced = reader.kind == Kind::reduce || (reader.kind == Kind::apply && entry(reader).is_reduced);
  }

  /// A short reduction of broadcasts, such as a distance between every pair, is not stored just to be reduced again.
  void unroll_if_short(Node& node, const Entry& it) {
    if (node.kind != Kind::reduce || !it.is_reduced || node.inputs.size() != 1 ||
        kernels::is_scaled(node.reduction, node.dtype) || !std::has_single_bit(node.reduced))
      return;
    const Node& input = *node.inputs[0];
    const Entry& from = entry(input);
    if (!input.is_stored() && !from.stored && from.reduction == nullptr && is_expansion(input, from) &&
        terms_of(node) <= most_unrolled_terms && from.weight.times(terms_of(node)).within(worth_unrolling_terms))
      node.is_unrolled = true;
  }

  bool is_loaded(const NodeRef& input, int stage) {
    const Entry& it = entry(input);
    return input->is_stored() || (it.stored && input->kind != Kind::scalar) ||
           (it.reduction != nullptr && it.stage < stage);
  }

  Weight weight_as_input(const NodeRef& input, int stage) {
    return is_loaded(input, stage) ? one_load : entry(input).weight;
  }

  /// Whether a patch is better written into its base than chosen element by element by whatever reads it.
  bool is_piecewise(const Node& node) {
    if (node.kind != Kind::patch)
      return node.kind == Kind::scatter || (node.kind >= Kind::call && !node.takes_epilogue());
    if (std::any_of(node.axes.begin(), node.axes.end(), [](const AxisMap& map) { return map.step != 1; })) return true;
    if (!node.has_base) {
      int instructions = 0;
      for (const NodeRef& piece : node.inputs) instructions += weight_as_input(piece, 0).instructions;
      return node.inputs.size() > most_fused_pieces || instructions > worth_repeating.instructions;
    }
    const NodeRef& base = node.inputs[0];
    if (!is_small_part(*node.inputs[1], node)) return false;
    if (is_loaded(base, 0)) return !base->has_handle();
    return entry(base).fused_patches >= most_fused_pieces ||
           weight_as_input(node.inputs[1], 0).instructions > worth_repeating.instructions;
  }

  void choose_stage(const Node& node, Entry& it) {
    const auto reads_in_place = [&](std::size_t i) { return is_direct(node, i) && !it.piecewise; };
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Entry& input = entry(node.inputs[i]);
      const bool made_in_stage =
          input.reduction != nullptr || input.fresh || (input.stored && !node.inputs[i]->is_stored());
      it.stage =
          std::max(it.stage, input.stage + (input.closes_stage || (made_in_stage && !reads_in_place(i)) ? 1 : 0));
    }
    for (const NodeRef& input : node.inputs) {
      const Entry& from = entry(input);
      if (from.stage != it.stage) continue;
      it.fresh = it.fresh || from.fresh || (from.stored && !input->is_stored());
      if (from.reduction == nullptr) continue;
      if (it.reduction != nullptr && !same_reduction_space(*it.reduction, *from.reduction)) return postpone(it);
      it.reduction = from.reduction;
    }
    if ((node.kind == Kind::reduce && !node.is_unrolled) || node.takes_epilogue()) it.reduction = &node;
  }

  static void postpone(Entry& it) {
    ++it.stage;
    it.reduction = nullptr;
    it.fresh = false;
  }

  /// The weight with each shared value counted once.
  Weight exact_weight(const Node& root, int stage) {
    Weight total;
    ++count_;
    SmallVector<const Node*, 16> stack{&root};
    while (!stack.empty()) {
      const Node& node = *stack.back();
      stack.pop_back();
      total += {node.cost, 0, 1};
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const NodeRef& input = node.inputs[i];
        const bool in_place = is_direct(node, i) || (node.kind == Kind::reduce && !node.is_unrolled);
        if (in_place && std::exchange(entry(input).counted_for, count_) == count_) continue;
        if (in_place && input->kind != Kind::scalar && !is_loaded(input, stage)) {
          stack.push_back(input.get());
        } else {
          total += weight_as_input(input, stage).times(node.is_unrolled ? terms_of(node) : 1);
        }
      }
    }
    return total;
  }

  void weigh(const Node& node, Entry& it) {
    it.weight = {node.cost, 0, 1};
    for (const NodeRef& input : node.inputs)
      it.weight += weight_as_input(input, it.stage).times(node.is_unrolled ? terms_of(node) : 1);
    while (!it.weight.within(budget) && !(it.weight = exact_weight(node, it.stage)).within(budget)) {
      const auto size = [&](const NodeRef& input) {
        const Weight weight = is_loaded(input, it.stage) ? Weight() : entry(input).weight;
        return weight.instructions + 4 * weight.nodes + 32 * weight.loads;
      };
      const NodeRef& heaviest =
          *std::max_element(node.inputs.begin(), node.inputs.end(),
                            [&](const NodeRef& a, const NodeRef& b) { return size(a) < size(b); });
      if (size(heaviest) == 0) break;
      entry(heaviest).stored = entry(heaviest).closes_stage = true;
      it.reduction = nullptr;
      it.fresh = false;
      choose_stage(node, it);
    }
  }

  /// A routine writes its epilogue out many times, and is far too costly to run again for a value that the user holds.
  void place_in_epilogue(const Node& node, Entry& it) {
    if (it.reduction != &node && !it.weight.within(worth_unrolling)) {
      postpone(it);
      return weigh(node, it);
    }
    it.stored = it.stored || node.references() > it.edges;
  }

  void place(Node& node, int first) {
    Entry& it = entry(node);
    it.lowest = it.highest = node.slot;
    if (node.is_stored() || node.kind == Kind::scalar) {
      it.footprint = node.is_stored() ? node.size : 0;
      return;
    }
    it.piecewise = is_piecewise(node);
    unroll_if_short(node, it);
    // A routine writes its fused input out many times.
    if (node.kind == Kind::call && node.call->routine.fuses_input && !is_loaded(node.inputs[0], 0) &&
        !entry(node.inputs[0]).weight.within(worth_unrolling))
      entry(node.inputs[0]).stored = true;
    choose_stage(node, it);
    for (const NodeRef& input : node.inputs) {
      Entry& from = entry(input);
      // An earlier stage computes most of it anyway.
      if (from.stage < it.stage && from.shared && !from.weight.within(worth_repeating) && !is_expansion(*input, from)) {
        from.stored = from.closes_stage = true;
      }
    }
    if (it.piecewise || node.is_barrier) it.stored = it.closes_stage = true;
    if (it.piecewise) return;
    weigh(node, it);
    if (it.reduction != nullptr && it.reduction->kind == Kind::call) place_in_epilogue(node, it);
    it.footprint = node.kind == Kind::position || node.kind == Kind::gather || node.kind == Kind::call ? node.size : 0;
    for (const NodeRef& input : node.inputs) {
      const Entry& from = entry(input);
      const bool loaded = is_loaded(input, it.stage);
      it.footprint = std::max(it.footprint, loaded ? input->size : from.footprint);
      if (loaded) continue;
      it.stale = it.stale || from.stale;
      it.checks = it.checks || from.checks;
      it.fused_patches = std::max(it.fused_patches, from.fused_patches);
      if (from.weight.instructions <= cheap) continue;
      it.lowest = std::min(it.lowest, from.lowest);
      it.highest = std::max({it.highest, from.highest, from.last_reader});
    }
    if (node.kind == Kind::patch) ++it.fused_patches;
    it.shared = it.readers > 1 || it.lowest < first || it.highest > node.slot;

    it.checks = it.checks || node.kind == Kind::check;
    if (is_expansion(node, it)) return;
    it.stored = it.stored || (it.checks && it.read_in_part);
    if (it.weight.instructions <= cheap) return;
    it.stale = it.stale || node.computed;
    const bool repeated_by_views = it.broadcast || (it.shared && it.weight.instructions > it.view_limit);
    it.stored = it.stored || repeated_by_views || (it.stale && node.references() > it.edges);
  }

  /// The kernel that stores `node`.
  int kernel_for(const Node& node, const Entry& it) {
    // Nodes arrive in reverse order, so a kernel of the same stage is a recent one.
    const int count = static_cast<int>(groups_.size());
    for (int kernel = count - 1; kernel >= std::max(0, count - 64) && !it.piecewise && !node.is_barrier; --kernel) {
      const Node& other = *groups_[kernel];
      const Entry& theirs = entry(other);
      if (theirs.stage != it.stage || kind_of(theirs) != kind_of(it) || other.shape != node.shape || other.is_barrier)
        continue;
      if (it.reduction == nullptr || same_reduction_space(*it.reduction, *theirs.reduction)) return kernel;
    }
    groups_.push_back(&node);
    return count;
  }

  void assign_kernel(const Node& node) {
    if (node.is_evaluated()) return;
    Entry& it = entry(node);
    const bool is_costly = node.kind == Kind::call || (!it.weight.within(worth_repeating) && !is_expansion(node, it));
    if (it.kernel == several_kernels && is_costly) it.stored = true;
    if (it.stored) it.kernel = kernel_for(node, it);
    for (const NodeRef& input : node.inputs) {
      Entry& from = entry(input);
      if (from.reduction != nullptr && from.stage < it.stage) from.stored = true;
      from.kernel = from.kernel == no_kernel || from.kernel == it.kernel ? it.kernel : several_kernels;
    }
  }

  std::vector<Visit> order_;
  std::vector<Entry> entries_;
  std::vector<const Node*> groups_;  // One output of each kernel.
  int count_ = 0;
};

}  // namespace

std::vector<Step> plan(std::span<const NodeRef> roots) { return Planner().run(roots); }

}  // namespace isobit::graph
