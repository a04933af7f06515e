// A forward pass gives each node the earliest stage that can compute it, and stores what must not be fused: a costly
// value that would be computed again through several views, and whatever would make a kernel too long. A backward pass
// then finds which kernel computes each node, and stores the heavy ones that several kernels want.
#include "graph/plan/plan.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "graph/costs.hpp"

namespace isobit::graph {
namespace {

using costs::Weight;

constexpr std::string_view read_by_routine = "a routine reads it";

bool is_small_part(const Node& part, const Node& whole) { return part.size <= whole.size / costs::small_part; }

/// Whether input `i` is read at the coordinates of the node itself.
bool is_direct(const Node& node, std::size_t i) {
  if (node.kind() == Kind::gather) return i > 0;
  return node.kind() == Kind::apply || node.kind() == Kind::check ||
         (node.kind() == Kind::patch && node.has_base() && i == 0);
}

bool same_reduction_space(const Node& a, const Node& b) {
  if (a.kind() == Kind::call || b.kind() == Kind::call) return &a == &b;
  return a.as<op::Reduce>().axes == b.as<op::Reduce>().axes && a.shape == b.shape &&
         a.inputs[0]->shape == b.inputs[0]->shape;
}

const Node& without_reshapes(const Node& node, const Outline& outline) {
  const Node* source = &node;
  while (source->kind() == Kind::reshape && !source->is_barrier && !outline.is_leaf(*source))
    source = source->inputs[0].get();
  return *source;
}

/// Whether each of two shapes of one size starts an axis where the other does not, as (6, 4) and (4, 6) do.
bool cross(Extents a, Extents b) {
  std::array<std::set<std::int64_t>, 2> starts;
  for (const int i : {0, 1}) {
    std::int64_t stride = 1;
    for (const std::int64_t extent : i == 0 ? a : b) starts[i].insert({stride, stride *= extent});
  }
  return !std::ranges::includes(starts[0], starts[1]) && !std::ranges::includes(starts[1], starts[0]);
}

class Planner {
 public:
  explicit Planner(const Outline& outline)
      : outline_(outline), uses_(outline.entries.size()), choices_(outline.entries.size()) {}

  Plan run() {
    std::vector<Node*> pending;
    for (const Outline::Entry& entry : outline_.entries) {
      if (!entry.is_leaf) pending.push_back(entry.node);
      choice(*entry.node).footprint = entry.is_leaf ? entry.node->size : 0;
      choice(*entry.node).lowest = choice(*entry.node).highest = entry.node->slot;
    }
    note_epochs(pending);
    for (const Node* node : pending) note_uses(*node);
    for (const Node* node : pending) note_copies(*node);
    std::for_each(pending.rbegin(), pending.rend(), [&](const Node* node) { note_only_reader(*node); });
    for (const Node* node : pending) place(*node);
    thin_epilogues(pending);
    std::for_each(pending.rbegin(), pending.rend(), [&](const Node* node) { assign_kernel(*node); });

    Plan plan{std::vector<Step>(groups_.size()), {choices_.begin(), choices_.end()}};
    for (Node* node : pending) {
      const Choice& it = choice(*node);
      if (!it.stored()) continue;
      Step& step = plan.steps[it.kernel];
      step = {kind_of(it), it.stage, std::move(step.outputs), it.reduction};
      step.outputs.push_back(node);
    }
    std::ranges::sort(plan.steps, {},
                      [](const Step& step) { return std::tuple(step.stage, step.kind, step.outputs.back()->slot); });
    return plan;
  }

 private:
  static constexpr int no_kernel = -1;
  static constexpr int several_kernels = -2;

  /// How a node is read. It is known before anything is decided.
  struct Use {
    int readers = 0;
    int last_reader = -1;
    /// The most it may cost if the views that read it are to compute it again.
    int view_limit = costs::budget.instructions;
    int epoch = 0;         // How many routines with large results the program called before it,
    int last_epoch = 0;    // and before its last reader.
    int overwritten = -1;  // The first write that could take its memory.
    bool broadcast = false;
    bool read_in_part = false;
    bool is_reduced = false;  // Nothing but one reduction needs it, element by element.
    bool is_passed = false;   // Nothing but one routine needs it, maybe reshaped or padded.
  };

  struct Choice : Treatment {
    // What its expression holds, down to what is stored.
    Weight weight;
    std::int64_t footprint = 0;  // The elements of the largest array that it comes from.
    int lowest = 0;              // The first of the costly nodes under it,
    int highest = 0;             // and the last reader of any of them.
    int fused_patches = 0;
    int temporary = -1;          // A large array that this plan stores,
    bool holds_several = false;  // and whether there is another.
    bool checks = false;         // It checks indices, which is skipped for the elements that nobody reads.
    bool shared = false;         // It, or something costly under it, has another reader.
    bool stale = false;          // It would repeat the work of an earlier evaluation.

    int stage = 0;
    const Node* reduction = nullptr;  // The reduction or call whose kernel computes it, as an epilogue.
    bool fresh = false;               // It reads a result of its own stage.
    bool closes_stage = false;        // Nothing of its own stage can read it.
    bool piecewise = false;
    bool is_derived = false;  // It is part of an epilogue, but later kernels compute it for themselves.
    int kernel = no_kernel;
    int counted_for = -1;

    bool stored() const { return !reason.empty(); }
    void store(std::string_view why) { reason = stored() ? reason : why; }
  };

  Use& use(const Node& node) { return uses_[node.slot]; }
  Choice& choice(const Node& node) { return choices_[node.slot]; }

  static Step::Kind kind_of(const Choice& it) {
    return it.piecewise ? Step::Kind::write : it.reduction != nullptr ? Step::Kind::reduce : Step::Kind::map;
  }

  /// Storing a value that broadcasts made much larger than its sources would cost memory that the user never asked for.
  static bool is_expansion(const Node& node, const Choice& it) {
    return node.size > costs::least_expansion && it.footprint < node.size / 4;
  }

  void note_epochs(const std::vector<Node*>& pending) {
    std::vector<std::uint64_t> calls;
    for (const Node* node : pending) {
      const bool is_made = node->kind() == Kind::call || node->kind() == Kind::result;
      if (is_made && node->bytes() >= costs::large_bytes) calls.push_back(node->birth);
    }
    std::ranges::sort(calls);
    for (const Node* node : pending)
      use(*node).epoch = static_cast<int>(std::ranges::upper_bound(calls, node->birth) - calls.begin());
  }

  void note_uses(const Node& node) {
    const Kind kind = node.kind();
    if (outline_[node].is_root) choice(node).store("it was asked for");
    if (node.has_base() && is_small_part(*node.inputs[1], node) && node.size >= costs::least_overwritten) {
      int& write = use(overwritten_by(node, outline_)).overwritten;
      write = write < 0 ? node.slot : write;
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Node& input = *node.inputs[i];
      Use& used = use(input);
      used.last_epoch = std::max(used.last_epoch, use(node).epoch);
      used.read_in_part |= i == 0 && (kind == Kind::gather || (kind == Kind::view && node.size < input.size));
      if (std::exchange(used.last_reader, node.slot) != node.slot || kind != Kind::apply) ++used.readers;
      if (kind == Kind::guard) choice(input).store("a check reads it");
      if (kind == Kind::call && node.routine().is_passed(i)) choice(input).store(read_by_routine);
      if (is_direct(node, i) || kind >= Kind::scatter) continue;
      // The pieces of a concatenation may share their work, if they are written by one kernel.
      if (kind == Kind::patch && !node.has_base()) continue;
      const bool is_part = is_small_part(node, input) || kind == Kind::patch;
      used.view_limit = std::min(used.view_limit, is_part ? costs::cheap_in_part : costs::cheap);
      used.broadcast |= kind != Kind::patch && node.size >= 2 * input.size;
    }
  }

  /// A small part of an array is copied out where it would keep the rest from being freed or written over.
  void note_copies(const Node& node) {
    if (!node.rearranges() && node.kind() != Kind::gather) return;
    const Node* source = &without_reshapes(*node.inputs[0], outline_);
    if (const int write = use(*source).overwritten; write >= 0 && is_small_part(node, *source)) {
      const Outline::Entry& entry = outline_.entries[write];
      const bool is_in_piece = entry.node->kind() == Kind::patch && node.slot >= entry.first && node.slot < write &&
                               use(node).readers == 1 && !outline_[node].is_root;
      choice(node).is_copied = !is_in_piece && !outline_[*source].has_handle;
      if (choice(node).is_copied) choice(node).store("it is a part of an array that is written over");
    }
    if (!outline_[node].is_root) return;
    while (source->rearranges() && !outline_.is_leaf(*source)) source = source->inputs[0].get();
    choice(node).is_copied |=
        node.size <= source->size / 16 && source->bytes() >= costs::least_pinned_bytes && !outline_[*source].has_handle;
  }

  void note_only_reader(const Node& node) {
    Use& it = use(node);
    if (it.readers != 1) return;
    const Node& reader = *outline_.entries[it.last_reader].node;
    const bool only_moves = reader.kind() == Kind::reshape || reader.kind() == Kind::patch;
    it.is_passed = only_moves && (use(reader).is_passed || choice(reader).reason == read_by_routine);
    if (choice(node).stored()) return;
    it.is_reduced = reader.kind() == Kind::reduce || (reader.kind() == Kind::apply && use(reader).is_reduced);
  }

  /// A short reduction of broadcasts, such as a distance between every pair, is not stored just to be reduced again.
  bool is_worth_unrolling(const Node& node) {
    if (node.kind() != Kind::reduce || !use(node).is_reduced || node.inputs.size() != 1) return false;
    const auto [reduction, axes] = node.as<op::Reduce>();
    const Node& input = *node.inputs[0];
    const Choice& from = choice(input);
    return !kernels::is_scaled(reduction, node.dtype) && std::has_single_bit(axes) && !outline_.is_leaf(input) &&
           !from.stored() && from.reduction == nullptr && is_expansion(input, from) &&
           terms_of(node) <= costs::most_unrolled_terms &&
           from.weight.times(terms_of(node)).within(costs::worth_unrolling_terms);
  }

  bool is_loaded(const Node& input, int stage) {
    const Choice& it = choice(input);
    return outline_.is_leaf(input) || (it.stored() && input.kind() != Kind::scalar) ||
           (it.reduction != nullptr && it.stage < stage);
  }

  Weight weight_as_input(const Node& input, int stage) {
    return is_loaded(input, stage) ? costs::one_load : choice(input).weight;
  }

  /// Whether a patch is better written into its base than chosen element by element by whatever reads it.
  bool is_piecewise(const Node& node) {
    if (node.kind() != Kind::patch)
      return node.kind() == Kind::scatter || (node.kind() >= Kind::call && !node.takes_epilogue());
    if (std::ranges::any_of(node.axes(), [](const AxisMap& map) { return map.step != 1; })) return true;
    if (!node.has_base()) {
      int instructions = 0;
      for (const NodeRef& piece : node.inputs) instructions += weight_as_input(*piece, 0).instructions;
      return node.inputs.size() > costs::most_fused_pieces || instructions > costs::worth_repeating.instructions;
    }
    const Node& base = overwritten_by(node, outline_);
    if (!is_small_part(*node.inputs[1], node)) return false;
    if (is_loaded(base, 0)) return !outline_[base].has_handle;
    return choice(base).fused_patches >= costs::most_fused_pieces ||
           weight_as_input(*node.inputs[1], 0).instructions > costs::worth_repeating.instructions;
  }

  void choose_stage(const Node& node, Choice& it) {
    const auto is_made = [&](const Node& input) { return choice(input).stored() && !outline_.is_leaf(input); };
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Choice& input = choice(*node.inputs[i]);
      const bool made_in_stage = input.reduction != nullptr || input.fresh || is_made(*node.inputs[i]);
      const bool reads_in_place = is_direct(node, i) && !it.piecewise;
      it.stage = std::max(it.stage, input.stage + (input.closes_stage || (made_in_stage && !reads_in_place) ? 1 : 0));
    }
    for (const NodeRef& input : node.inputs) {
      const Choice& from = choice(*input);
      if (from.stage != it.stage) continue;
      it.fresh = it.fresh || from.fresh || is_made(*input);
      if (from.reduction == nullptr) continue;
      if (it.reduction != nullptr && !same_reduction_space(*it.reduction, *from.reduction)) return postpone(it);
      it.reduction = from.reduction;
    }
    if ((node.kind() == Kind::reduce && !it.is_unrolled) || node.takes_epilogue()) it.reduction = &node;
  }

  static void postpone(Choice& it) {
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
      const bool is_unrolled = choice(node).is_unrolled;
      stack.pop_back();
      total += {node.cost, 0, 1};
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const Node& input = *node.inputs[i];
        const bool in_place = is_direct(node, i) || (node.kind() == Kind::reduce && !is_unrolled);
        if (in_place && std::exchange(choice(input).counted_for, count_) == count_) continue;
        if (in_place && input.kind() != Kind::scalar && !is_loaded(input, stage)) {
          stack.push_back(&input);
        } else {
          total += weight_as_input(input, stage).times(is_unrolled ? terms_of(node) : 1);
        }
      }
    }
    return total;
  }

  bool is_within(const Node& node, const Weight& limit) {
    return choice(node).weight.within(limit) || exact_weight(node, choice(node).stage).within(limit);
  }

  static bool is_in_epilogue(const Choice& it) { return it.reduction != nullptr && it.reduction->kind() == Kind::call; }

  bool is_worth_repeating(const Node& node) {
    return is_expansion(node, choice(node)) || is_within(node, costs::worth_repeating);
  }

  void weigh(const Node& node, Choice& it) {
    it.weight = {node.cost, 0, 1};
    for (const NodeRef& input : node.inputs)
      it.weight += weight_as_input(*input, it.stage).times(it.is_unrolled ? terms_of(node) : 1);
    if (node.kind() == Kind::view && is_small_part(*node.inputs[0], node)) it.weight.streams = 0;
    while (!it.weight.within(costs::budget) && !(it.weight = exact_weight(node, it.stage)).within(costs::budget)) {
      const auto size = [&](const NodeRef& input) {
        const Weight weight = is_loaded(*input, it.stage) ? Weight() : choice(*input).weight;
        return weight.instructions + 4 * weight.nodes + 32 * weight.loads;
      };
      const NodeRef& heaviest = *std::ranges::max_element(node.inputs, {}, size);
      if (size(heaviest) == 0) break;
      choice(*heaviest).store("a kernel would be too long");
      choice(*heaviest).closes_stage = true;
      it.reduction = nullptr;
      it.fresh = false;
      choose_stage(node, it);
    }
  }

  /// A routine has many copies of its epilogue, and is far too costly to run again for a value that the user holds.
  /// What the program computes much later, as a backward pass does, would have to be kept until then.
  void place_in_epilogue(const Node& node, Choice& it) {
    const bool is_late = use(node).epoch > use(*it.reduction).epoch + 1 && node.bytes() >= costs::large_bytes;
    if (it.reduction != &node && (is_late || !is_within(node, costs::worth_unrolling))) {
      postpone(it);
      return weigh(node, it);
    }
    if (outline_[node].is_held) it.store("the program holds it");
  }

  /// Gathers what the expression of `node` holds from those of its inputs.
  void inherit(const Node& node, Choice& it) {
    const Kind kind = node.kind();
    it.footprint = kind == Kind::position || kind == Kind::gather || kind == Kind::call ? node.size : 0;
    const auto hold = [&](int temporary) {
      it.holds_several |= it.temporary >= 0 && temporary >= 0 && temporary != it.temporary;
      it.temporary = std::max(it.temporary, temporary);
    };
    for (const NodeRef& input : node.inputs) {
      const Choice& from = choice(*input);
      const bool loaded = is_loaded(*input, it.stage);
      it.footprint = std::max(it.footprint, loaded ? input->size : from.footprint);
      if (loaded) {
        if (!outline_.is_leaf(*input) && input->bytes() >= costs::large_bytes) hold(input->slot);
        continue;
      }
      hold(from.temporary);
      it.holds_several |= from.holds_several;
      it.stale |= from.stale;
      it.checks |= from.checks;
      it.fused_patches = std::max(it.fused_patches, from.fused_patches);
      if (from.weight.instructions <= costs::cheap) continue;
      it.lowest = std::min(it.lowest, from.lowest);
      it.highest = std::max({it.highest, from.highest, use(*input).last_reader});
    }
    if (kind == Kind::patch) ++it.fused_patches;
    it.shared = use(node).readers > 1 || it.lowest < outline_[node].first || it.highest > node.slot;
    it.checks |= kind == Kind::check;
  }

  void place(const Node& node) {
    if (node.kind() == Kind::scalar) return;
    Choice& it = choice(node);
    it.piecewise = is_piecewise(node);
    it.is_unrolled = is_worth_unrolling(node);
    for (std::size_t i = 0; node.kind() == Kind::call && i < node.inputs.size(); ++i) {
      if (node.routine().is_fused(i) && !weight_as_input(*node.inputs[i], 0).within(costs::worth_unrolling))
        choice(*node.inputs[i]).store("it is too long to fuse into a routine");
    }
    if (node.kind() == Kind::reshape && node.inputs[0]->kind() == Kind::apply) {
      Choice& from = choice(*node.inputs[0]);
      if (from.weight.loads > from.weight.streams && from.weight.instructions > costs::cheap &&
          !is_expansion(*node.inputs[0], from) && cross(node.shape, node.inputs[0]->shape))
        from.store("its broadcasts would take divisions after a reshape");
    }
    choose_stage(node, it);
    for (const NodeRef& input : node.inputs) {
      Choice& from = choice(*input);
      // An earlier stage computes most of it anyway.
      if (from.stage < it.stage && from.shared && !is_in_epilogue(from) && !is_worth_repeating(*input)) {
        from.store("several kernels need it");
        from.closes_stage = true;
      }
    }
    if (it.piecewise) it.store(node.kind() >= Kind::call ? "a routine writes it" : "it is written piece by piece");
    if (node.is_barrier) it.store("its operation asks for that");
    if (node.is_carried) it.store("a loop carries it");
    it.closes_stage = it.piecewise || node.is_barrier || node.is_carried;
    if (it.piecewise) return;
    weigh(node, it);
    if (is_in_epilogue(it)) place_in_epilogue(node, it);
    inherit(node, it);

    if (is_expansion(node, it)) return;
    const Use& uses = use(node);
    if (it.checks && uses.read_in_part) it.store("all its indices must be checked");
    if (it.checks && uses.readers > 2 && node.size <= costs::most_merged_elements)
      it.store("its indices are checked once");
    if (it.holds_several && uses.last_epoch > uses.epoch + 1) it.store("that frees the arrays that it comes from");
    if (it.weight.instructions <= costs::cheap) return;
    it.stale |= node.computed;
    if (uses.broadcast) it.store("it is costly, and is broadcast");
    if (it.shared && !uses.is_passed && it.weight.instructions > uses.view_limit)
      it.store("it is costly, and several views read it");
    if (it.stale && outline_[node].is_held) it.store("the program holds it, and its work has been done before");
  }

  /// A routine stores as little as it can for later kernels: a narrow number rather than its conversion, and nothing
  /// that is a short formula of what it stores already.
  void thin_epilogues(const std::vector<Node*>& pending) {
    const auto can_be_derived = [&](const Node& node) {
      return node.kind() == Kind::apply && !choice(node).stored() && use(node).view_limit > costs::cheap_in_part;
    };
    std::vector<bool> is_wanted(choices_.size());
    for (const Node* node : pending | std::views::reverse) {
      const bool widens = is_wanted[node->slot] && can_be_derived(*node) && node->inputs.size() == 1 &&
                          node->inputs[0]->bytes() < node->bytes() && node->cost <= costs::cheap;
      for (const NodeRef& input : node->inputs) {
        if (is_in_epilogue(choice(*input)) && (widens || choice(*input).stage < choice(*node).stage))
          is_wanted[input->slot] = true;
      }
    }
    std::map<int, Weight> derived;
    for (const Node* node : pending) {
      if (!is_in_epilogue(choice(*node))) continue;
      Choice& it = choice(*node);
      Weight weight{node->cost, 0, 1};
      it.is_derived = can_be_derived(*node);
      for (const NodeRef& input : node->inputs) {
        const Choice& from = choice(*input);
        weight += from.is_derived ? derived[input->slot] : weight_as_input(*input, it.stage);
        it.is_derived &=
            from.is_derived || from.stored() || from.stage < it.stage || (from.reduction == nullptr && !from.fresh);
      }
      it.is_derived &= weight.within(costs::worth_deriving);
      if (it.is_derived) derived[node->slot] = weight;
      if (!it.is_derived && is_wanted[node->slot]) it.store("a later kernel reads it");
    }
  }

  /// Outputs of one shape share a kernel, unless that would move large work past a routine.
  bool can_share_kernel(const Node& a, const Node& b) {
    const Choice& ours = choice(a);
    const Choice& theirs = choice(b);
    if (theirs.stage != ours.stage || kind_of(theirs) != kind_of(ours) || a.shape != b.shape || b.is_barrier)
      return false;
    if (ours.reduction != nullptr && !same_reduction_space(*ours.reduction, *theirs.reduction)) return false;
    if (is_in_epilogue(ours)) return true;
    const Node& work = ours.reduction != nullptr ? *ours.reduction->inputs[0] : a;
    const auto epoch = [&](const Node& node) {
      return use(choice(node).reduction != nullptr ? *choice(node).reduction : node).epoch;
    };
    return epoch(a) == epoch(b) || work.bytes() < costs::large_bytes;
  }

  /// The kernel that stores `node`.
  int kernel_for(const Node& node, const Choice& it) {
    if (const auto known = reducing_.find(it.reduction);
        known != reducing_.end() && !node.is_barrier && can_share_kernel(node, *groups_[known->second]))
      return known->second;
    // Nodes arrive in reverse order, so a kernel of the same stage is a recent one.
    const int count = static_cast<int>(groups_.size());
    for (int kernel = count - 1; kernel >= std::max(0, count - 64) && !it.piecewise && !node.is_barrier; --kernel) {
      if (can_share_kernel(node, *groups_[kernel])) return kernel;
    }
    groups_.push_back(&node);
    return count;
  }

  void assign_kernel(const Node& node) {
    Choice& it = choice(node);
    if (it.kernel == several_kernels && !it.is_derived && (node.kind() == Kind::call || !is_worth_repeating(node)))
      it.store("several kernels need it");
    if (it.stored()) it.kernel = kernel_for(node, it);
    if (it.stored() && kind_of(it) == Step::Kind::reduce) reducing_.emplace(it.reduction, it.kernel);
    for (const NodeRef& input : node.inputs) {
      Choice& from = choice(*input);
      if (from.reduction != nullptr && from.stage < it.stage && !from.is_derived) from.store("a later kernel reads it");
      from.kernel = from.kernel == no_kernel || from.kernel == it.kernel ? it.kernel : several_kernels;
    }
  }

  const Outline& outline_;
  std::vector<Use> uses_;
  std::vector<Choice> choices_;
  std::vector<const Node*> groups_;      // One output of each kernel.
  std::map<const Node*, int> reducing_;  // The kernel of each reduction.
  int count_ = 0;
};

}  // namespace

const Node& overwritten_by(const Node& write, const Outline& outline) {
  return without_reshapes(*write.inputs[0], outline);
}

Plan plan(const Outline& outline, const backend::Traits& traits) {
  Plan made = Planner(outline).run();
  order_steps(outline, made.steps);
  if (traits.holds_rows || traits.machine.is_host()) fuse_rows(outline, traits, made);
  return made;
}

}  // namespace isobit::graph
