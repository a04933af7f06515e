// `while_loop` and `cond`. The host reads each decision, so on a GPU it waits for the device there.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "graph/run/flush.hpp"
#include "graph/run/launch.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"
#include "transforms/subprograms.hpp"
#include "transforms/traced.hpp"

namespace isobit {
namespace transforms {
namespace {

/// Two functions of the same arguments. An operation's inputs are those, and then the constants of each.
struct Pair {
  std::array<TracedRef, 2> functions;
  std::size_t arguments;

  Pair(std::string_view name, const ArrayFunction& first, const ArrayFunction& second, const Arrays& examples)
      : functions{std::make_shared<Traced>(name, first, examples, Traced::Extent::all),
                  std::make_shared<Traced>(name, second, examples, Traced::Extent::all)},
        arguments(examples.size()) {}

  Arrays inputs(const Arrays& given) const {
    return joined(joined(given, functions[0]->constants()), functions[1]->constants());
  }

  ArrayFunction operator[](std::size_t which) const {
    return [*this, which](const Arrays& all) {
      const std::size_t first = arguments + which * functions[0]->constants().size();
      return (*functions[which])(
          joined(part_of(all, 0, arguments), part_of(all, first, functions[which]->constants().size())));
    };
  }
};

bool read_bool(backend::Device& device, const backend::Buffer& buffer) {
  std::uint8_t byte = 0;
  device.download(buffer, 0, &byte, 1);
  return byte != 0;
}

/// `a` for the slices that are `chosen`, and `b` for the others.
Array by_slice(const Array& chosen, const Array& a, const Array& b) {
  Shape shape(a.shape().size(), 1);
  shape[0] = chosen.size();
  return where(reshape(chosen, shape), a, b);
}

Arrays lowered_loop(const Pair& loop, const Arrays& inputs) {
  const Array holds = loop[0](inputs)[0];
  backend::Device& device = *node_of(holds).device;
  const Arrays init = part_of(inputs, 0, loop.arguments);
  const Arrays constants = part_of(inputs, loop.arguments);
  std::shared_ptr<graph::Subprogram> program;
  Arrays invariants;
  {
    const graph::FlushHold hold;
    const graph::Trace trace("while_loop");
    const Arrays state = placeholders_for(trace, joined({holds}, init));
    Arrays next = loop[1](joined(part_of(state, 1), constants));
    next = joined(loop[0](joined(next, constants)), next);
    // A step that never runs must not fail.
    invariants = invariants_of(trace, next, loop.functions[1]->has_invariant_checks() ? trace.number() : UINT64_MAX);
    program = compiled(joined(state, invariants), next, device);
  }
  const auto procedure = [program, count = init.size(), &device](const std::vector<backend::BufferRef>& given,
                                                                 const std::vector<bool>& donated,
                                                                 graph::Progress& progress, graph::QueueLock& lock) {
    const std::shared_ptr<Repetition> it = Repetition::of(progress, given, donated);
    // A wrong index must end the loop, which might otherwise never.
    while (it->run ||
           (std::ranges::none_of(it->faults, &graph::Fault::happened) && read_bool(device, *it->buffers[0]))) {
      it->faults.clear();
      it->advance(*program, 1, lock);
      graph::allow_interrupt(lock);
    }
    return it->results(1, count);
  };
  return call_procedure("while_loop", joined(joined({holds}, init), invariants), outputs_like(init), procedure, device);
}

/// It goes on until the last slice is done. If a step can fail, those that are done take the steps of one that is not,
/// since their own values may lead to an index that is out of range, or to an inner loop with no end.
Arrays batch_of_loop(const Pair& loop, const ops::Batched& b) {
  std::vector<bool> has_axis = b.has_axis;
  Arrays init;
  for (std::size_t i = 0; i < loop.arguments; ++i) {
    has_axis[i] = true;
    init.push_back(b[i]);
  }
  const Arrays constants = part_of(b.inputs, loop.arguments);
  const auto holds = [&](const Arrays& state) { return over_batch(loop[0], joined(state, constants), has_axis)[0]; };
  const auto step = [&](const Arrays& state) {
    const Array goes_on = holds(state);
    Arrays inputs = joined(state, constants);
    for (std::size_t i = 0; i < inputs.size() && loop.functions[1]->can_fail(); ++i) {
      if (has_axis[i]) inputs[i] = by_slice(goes_on, inputs[i], take(inputs[i], argmax(goes_on), {0}));
    }
    Arrays next = over_batch(loop[1], inputs, has_axis);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = by_slice(goes_on, next[i], state[i]);
    return next;
  };
  return detail::looped([&](const Arrays& state) { return Arrays{any(holds(state))}; }, step, init);
}

Arrays lowered_branch(const Pair& branches, const Array& predicate, const Arrays& inputs) {
  backend::Device& device = *node_of(predicate).device;
  const Arrays operands = part_of(inputs, 0, branches.arguments);
  std::array<std::shared_ptr<graph::Subprogram>, 2> programs;
  Arrays invariants;
  {
    const graph::FlushHold hold;
    const graph::Trace trace("cond");
    const Arrays placeholders = placeholders_for(trace, operands);
    const Arrays all = joined(placeholders, part_of(inputs, branches.arguments));
    const std::array results{branches[0](all), branches[1](all)};
    invariants = invariants_of(trace, joined(results[0], results[1]), trace.number());
    for (const int which : {0, 1}) programs[which] = compiled(joined(placeholders, invariants), results[which], device);
  }
  const auto procedure = [programs, &device](const std::vector<backend::BufferRef>& given,
                                             const std::vector<bool>& donated, graph::Progress& progress,
                                             graph::QueueLock& lock) {
    const std::shared_ptr<Repetition> call =
        Repetition::of(progress, {given.begin() + 1, given.end()}, {donated.begin() + 1, donated.end()});
    call->repeats = false;
    if (call->steps == 0) call->advance(*programs[read_bool(device, *given[0]) ? 0 : 1], 1, lock);
    return call->results(0, programs[0]->script().roots.size());
  };
  return call_procedure("cond", joined(joined({predicate}, operands), invariants),
                        outputs_like(branches.functions[0]->results()), procedure, device);
}

Arrays batch_of_branch(const Pair& branches, const ops::Batched& b) {
  const auto each = [&](int which) {
    return [&, which](const Arrays& all) {
      return over_batch([&](const Arrays& own) { return branches[which](part_of(own, 1)); }, all, b.has_axis);
    };
  };
  if (!b.has_axis[0]) return detail::branched(b.inputs[0], each(0), each(1), b.inputs);
  // A branch may fail, or never end, on the slices that do not take it. So those get the inputs of one that does.
  const auto guarded = [&](int which) {
    const Array takes = which == 0 ? b.inputs[0] : !b.inputs[0];
    const auto run = [&](Arrays all) {
      for (std::size_t i = 1; i < all.size(); ++i) {
        if (b.has_axis[i]) all[i] = by_slice(takes, all[i], take(stop_gradient(all[i]), argmax(takes), {0}));
      }
      return each(which)(all);
    };
    const auto skip = [&](const Arrays&) {
      Arrays nothing = branches.functions[0]->results();
      for (Array& x : nothing) x = zeros(stacked(b.size, x.shape()), {x.dtype(), x.device()});
      return nothing;
    };
    return detail::branched(any(takes), run, skip, b.inputs);
  };
  Arrays results = guarded(0);
  const Arrays others = guarded(1);
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = by_slice(b.inputs[0], results[i], others[i]);
  return results;
}

struct WhileLoop {
  static constexpr std::string_view name = "while_loop";
  Pair loop;

  Arrays lower(const Arrays& inputs) const { return lowered_loop(loop, inputs); }
  Arrays batch(const ops::Batched& b) const { return batch_of_loop(loop, b); }
};

/// Its first input is the predicate.
struct Cond {
  static constexpr std::string_view name = "cond";
  Pair branches;

  Arrays lower(const Arrays& inputs) const { return lowered_branch(branches, inputs[0], part_of(inputs, 1)); }
  ops::Cotangents vjp(const ops::Pullback& p) const {
    const std::vector<bool> wanted(p.wanted.begin() + 1, p.wanted.end());
    std::vector<bool> is_reached(wanted.size());  // By either branch.
    const auto backward = [&](int which) {
      return [&, which](const Arrays& inputs) {
        const ops::Cotangents pulled = vjp_again(branches[which], inputs, wanted, p.given);
        Arrays gradients;
        for (std::size_t i = 0; i < wanted.size(); ++i) {
          if (wanted[i]) gradients.push_back(ops::or_zeros(pulled[i], inputs[i]));
          if (pulled[i]) is_reached[i] = true;
        }
        return gradients;
      };
    };
    const Arrays gradients = detail::branched(p.inputs[0], backward(0), backward(1), part_of(p.inputs, 1));
    ops::Cotangents all(p.wanted.size());
    for (std::size_t i = 0, next = 0; i < wanted.size(); next += wanted[i++] ? 1 : 0) {
      if (is_reached[i]) all[1 + i] = gradients[next];
    }
    return all;
  }
  Arrays batch(const ops::Batched& b) const { return batch_of_branch(branches, b); }
};

}  // namespace
}  // namespace transforms

Arrays detail::looped(const ArrayFunction& condition, const ArrayFunction& step, const Arrays& state) {
  using namespace transforms;
  const Pair loop("while_loop", condition, step, state);
  const Array& holds = loop.functions[0]->results().at(0);
  if (holds.dtype() != bool_ || holds.ndim() != 0)
    fail<TypeError>("while_loop: the condition must give a bool of no axes, not {}{}; reduce it with any or all",
                    name(holds.dtype()), describe(holds.shape()));
  check_same_types("while_loop", "the state starts with", state, "the step gives", loop.functions[1]->results());
  const Arrays inputs = loop.inputs(state);
  check_one_device("while_loop", joined(joined(inputs, {holds}), loop.functions[1]->results()));
  return ops::perform(WhileLoop{loop}, inputs);
}

Arrays detail::branched(const Array& predicate, const ArrayFunction& if_true, const ArrayFunction& if_false,
                        const Arrays& operands) {
  using namespace transforms;
  if (predicate.ndim() != 0)
    fail<ValueError>("cond: the predicate has the shape {}, but must have no axes; choose elements with where",
                     describe(predicate.shape()));
  const Pair branches("cond", if_true, if_false, operands);
  const Arrays& results = branches.functions[0]->results();
  check_same_types("cond", "one branch gives", results, "the other", branches.functions[1]->results());
  const Arrays inputs = joined({astype(predicate, bool_)}, branches.inputs(operands));
  check_one_device("cond", joined(joined(inputs, results), branches.functions[1]->results()));
  return ops::perform(Cond{branches}, inputs);
}

}  // namespace isobit
