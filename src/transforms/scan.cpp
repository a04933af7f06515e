// A scan repeats one script, whose state is the carry, a counter, and the stacked outputs, which are written in place.
// The counter lives on the device, so every step has the same arguments, and many steps can be one command graph.
#include <algorithm>

#include <isobit/isobit.hpp>

#include "graph/costs.hpp"
#include "graph/run/flush.hpp"
#include "graph/run/launch.hpp"
#include "ops/base/common.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"
#include "transforms/subprograms.hpp"
#include "transforms/traced.hpp"

namespace isobit {
namespace transforms {
namespace {

/// A scan's inputs are the carry, the sliced arrays and the constants. Its outputs are the carry and the stacked
/// arrays.
struct Scan {
  static constexpr std::string_view name = "scan";
  TracedRef body;
  std::size_t carries;
  std::size_t slices;
  std::int64_t length;
  bool reverse;
  bool keeps_carries = false;  ///< The carry before each step is stacked too, after the body's outputs.

  Arrays step(const Arrays& inputs) const {
    return keeps_carries ? joined((*body)(inputs), part_of(inputs, 0, carries)) : (*body)(inputs);
  }
  Arrays lower(const Arrays& inputs) const;
  ops::Cotangents vjp(const ops::Pullback& p) const;
  Arrays batch(const ops::Batched& b) const;
};

/// The maps from a slice of an array of `rank` axes to the place that an index names.
ops::AxisMaps at_index(std::size_t rank) {
  ops::AxisMaps maps = ops::identity_maps(rank - 1);
  maps.insert(maps.begin(), {.index = 0});
  return maps;
}

/// The state after so many steps. It is the counter, the carry and the stacked arrays, and `xs` follow it.
Arrays advanced(const Scan& scan, const Arrays& state, const Arrays& xs, const Arrays& constants, int steps) {
  const int direction = scan.reverse ? -1 : 1;
  Arrays carry = part_of(state, 1, scan.carries);
  Arrays ys = part_of(state, 1 + scan.carries);
  for (int step = 0; step < steps; ++step) {
    const Array index = state[0] + step * direction;
    Arrays inputs = carry;
    for (const Array& x : xs)
      inputs.push_back(ops::gather(x, {broadcast_to(index, Shape(x.shape().begin() + 1, x.shape().end()))},
                                   at_index(x.shape().size())));
    const Arrays results = scan.step(joined(inputs, constants));
    carry = part_of(results, 0, scan.carries);
    for (const Array& x : carry) node_of(x).is_carried |= node_of(x).trace == node_of(state[0]).trace;
    for (std::size_t i = 0; i < ys.size(); ++i) {
      const Array& y = results[scan.carries + i];
      ys[i] = ops::scatter(ys[i], y, {broadcast_to(index, y.shape())}, at_index(ys[i].shape().size()), false);
    }
  }
  return joined(joined({xs.empty() && ys.empty() ? state[0] : state[0] + steps * direction}, carry), ys);
}

/// Where launches are most of the time, a command graph takes many steps at once: if it can, a number that leaves none.
int steps_of_graph(const Scan& scan) {
  const auto launches = static_cast<std::int64_t>(std::max<std::size_t>(scan.body->size() / 8, 1));
  const auto most = static_cast<int>(std::clamp<std::int64_t>(graph::costs::launches_of_loop_graph / launches, 1,
                                                              std::max<std::int64_t>(scan.length / 4, 1)));
  for (int steps = most; 2 * steps > most; --steps) {
    if (scan.length % steps == 0) return steps;
  }
  return most;
}

Arrays Scan::lower(const Arrays& inputs) const {
  const Arrays init = part_of(inputs, 0, carries);
  Outputs outputs = outputs_like(init);
  for (const Array& y : joined(part_of(body->results(), carries), keeps_carries ? init : Arrays()))
    outputs.push_back({y.dtype(), stacked(length, y.shape())});
  if (outputs.empty()) return {};
  backend::Device& device = *node_of(joined(inputs, body->results())[0]).device;
  for (const kernels::Routine::Output& output : outputs) check_shape("scan", output.shape);

  const Array first = ops::constant("scan", {}, reverse ? length - 1 : 0, length <= INT32_MAX ? int32 : int64, device);
  const Arrays given_xs = part_of(inputs, carries, slices);
  const int unrolled = device.traits().has_command_graphs ? steps_of_graph(*this) : 1;
  std::vector<std::pair<std::shared_ptr<graph::Subprogram>, std::int64_t>> programs;  // Each with its runs.
  Arrays invariants;
  if (length > 0) {
    const graph::Trace trace("scan");
    Arrays state = placeholders_for(trace, joined({first}, init));
    for (std::size_t i = carries; i < outputs.size(); ++i)
      state.push_back(Access::array(trace.placeholder(outputs[i].dtype, outputs[i].shape, device)));
    const Arrays xs = placeholders_for(trace, given_xs);
    const Arrays constants = part_of(inputs, carries + slices);
    for (const auto& [steps, runs] : {std::pair(unrolled, length / unrolled), {1, length % unrolled}}) {
      if (runs == 0) continue;
      const Arrays next = advanced(*this, state, xs, constants, steps);
      if (programs.empty()) invariants = invariants_of(trace, next, UINT64_MAX);
      programs.emplace_back(compiled(joined(joined(state, xs), invariants), next, device), runs);
    }
  }

  const auto procedure = [programs, outputs, first_stacked = carries, &device](
                             const std::vector<backend::BufferRef>& given, const std::vector<bool>& donated,
                             graph::Progress& progress, graph::QueueLock& lock) {
    if (!progress) {
      Repetition start{given, donated};
      for (std::size_t i = first_stacked; i < outputs.size(); ++i) {
        const std::size_t bytes = element_count(outputs[i].shape) * itemsize(outputs[i].dtype);
        const auto place = 1 + static_cast<std::ptrdiff_t>(i);
        start.buffers.insert(start.buffers.begin() + place, bytes == 0 ? nullptr : device.pool().allocate(bytes));
        start.is_own.insert(start.is_own.begin() + place, true);
      }
      progress = std::make_shared<Repetition>(std::move(start));
    }
    const std::shared_ptr<Repetition> loop = Repetition::of(progress, given, donated);
    std::int64_t end = 0;
    for (const auto& [program, runs] : programs) {
      for (end += runs; loop->steps < end; graph::allow_interrupt(lock)) loop->advance(*program, runs, lock);
    }
    return loop->results(1, outputs.size());
  };
  return call_procedure("scan", joined(joined(joined({first}, init), given_xs), invariants), outputs, procedure,
                        device);
}

/// The inputs that the cotangents reach: of those that are wanted, and of the carries, through which they pass from
/// step to step.
std::vector<bool> reached_inputs(const Scan& scan, const ops::Pullback& p) {
  const ops::Unrecorded hidden;
  const graph::FlushHold hold;
  const graph::Trace trace("scan");
  const auto placeholder = [&](const Array& x, bool is_sliced) {
    return Access::array(
        trace.placeholder(x.dtype(), {x.shape().begin() + (is_sliced ? 1 : 0), x.shape().end()}, *node_of(x).device));
  };
  Arrays inputs;
  std::vector<bool> wanted = p.wanted;
  for (std::size_t i = 0; i < p.inputs.size(); ++i) {
    inputs.push_back(placeholder(p.inputs[i], i >= scan.carries && i < scan.carries + scan.slices));
    if (i < scan.carries) wanted[i] = is_floating(inputs[i].dtype());
  }
  ops::Cotangents given = p.given;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (std::optional<Array>& g = given[i]) g = placeholder(*g, i >= scan.carries);
  }
  std::vector<bool> reached(inputs.size());
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    const ops::Cotangents pulled = vjp_again([&](const Arrays& own) { return scan.step(own); }, inputs, wanted, given);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      reached[i] = pulled[i] || (i < scan.carries && wanted[i] && given[i]);
      if (i >= scan.carries || !pulled[i] || given[i]) continue;
      given[i] = placeholder(inputs[i], false);
      has_spread = true;
    }
  }
  return reached;
}

/// The backward pass is a scan the other way. It computes each step again from its carry, and adds up the constants'
/// gradients as it goes.
ops::Cotangents Scan::vjp(const ops::Pullback& p) const {
  const Arrays& inputs = p.inputs;
  const ops::Cotangents& given = p.given;
  const std::vector<bool> wanted = reached_inputs(*this, p);
  const std::size_t arguments = carries + slices;
  const auto is_slice = [&](std::size_t i) { return i >= carries && i < arguments; };
  Scan keeping = *this;
  keeping.keeps_carries = true;
  const Arrays outputs = keeps_carries ? p.outputs : ops::perform(keeping, inputs);
  Arrays state;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (wanted[i] && i < carries) state.push_back(ops::or_zeros(given[i], inputs[i]));
    if (wanted[i] && i >= arguments) state.push_back(zeros_like(ops::widened(inputs[i])));
  }
  Arrays xs = joined(part_of(outputs, outputs.size() - carries), part_of(inputs, carries, slices));
  for (std::size_t i = carries; i < given.size(); ++i) {
    if (const std::optional<Array>& g = given[i]) xs.push_back(*g);
  }

  const auto backward = [&](const Arrays& all) {
    auto next_state = all.begin();
    auto next_slice = all.begin() + static_cast<std::ptrdiff_t>(state.size() + arguments);
    ops::Cotangents cotangents(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (i < carries ? wanted[i] : given[i].has_value()) cotangents[i] = *(i < carries ? next_state : next_slice)++;
    }
    const Arrays own = joined(part_of(all, state.size(), arguments), part_of(inputs, arguments));
    const ops::Cotangents pulled = vjp_again([&](const Arrays& it) { return step(it); }, own, wanted, cotangents);
    std::array<Arrays, 2> results;  // The state, and the slices' gradients.
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!wanted[i]) continue;
      const Array gradient = ops::or_zeros(pulled[i], own[i]);
      results[is_slice(i) ? 1 : 0].push_back(i < arguments ? gradient : *next_state++ + gradient);
    }
    return joined(results[0], results[1]);
  };
  const Arrays gradients = detail::scanned(backward, state, xs, {length, !reverse});
  std::array<std::size_t, 2> next{0, state.size()};
  ops::Cotangents all(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (wanted[i]) all[i] = gradients[next[is_slice(i) ? 1 : 0]++];
  }
  return all;
}

/// Every carry gets the batch, and the sliced arrays have it as their second axis.
Arrays Scan::batch(const ops::Batched& b) const {
  const std::size_t arguments = carries + slices;
  std::vector<bool> has_axis = b.has_axis;
  Arrays inputs = b.inputs;
  for (std::size_t i = 0; i < arguments; ++i) {
    has_axis[i] = has_axis[i] || i < carries;
    inputs[i] = i < carries ? b[i] : has_axis[i] ? moveaxis(inputs[i], 0, 1) : inputs[i];
  }
  const auto each = [&](const Arrays& all) {
    return over_batch([&](const Arrays& own) { return step(own); }, joined(all, part_of(inputs, arguments)), has_axis);
  };
  Arrays outputs =
      detail::scanned(each, part_of(inputs, 0, carries), part_of(inputs, carries, slices), {length, reverse});
  for (std::size_t i = carries; i < outputs.size(); ++i) outputs[i] = moveaxis(outputs[i], 1, 0);
  return outputs;
}

/// The scan whose step closes over the carries that it only passes on, such as parameters. A gradient would otherwise
/// keep a copy of them for each step.
Arrays with_changing_carries(const Traced& body, const Arrays& carry, const Arrays& xs,
                             const ScanLoopOptions& options) {
  const auto changing = [&](const Arrays& all) {
    Arrays some;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (i >= carry.size() || !body.passes_on(i)) some.push_back(all[i]);
    }
    return some;
  };
  const auto whole = [&](const Arrays& some) {
    Arrays all;
    std::size_t next = 0;
    for (std::size_t i = 0; i < carry.size(); ++i) all.push_back(body.passes_on(i) ? carry[i] : some[next++]);
    return joined(all, part_of(some, next));
  };
  const auto step = [&](const Arrays& some) { return changing(body(joined(whole(some), body.constants()))); };
  return whole(detail::scanned(step, changing(carry), xs, options));
}

}  // namespace
}  // namespace transforms

Arrays detail::scanned(const ArrayFunction& step, const Arrays& carry, const Arrays& xs,
                       const ScanLoopOptions& options) {
  using namespace transforms;
  std::optional<std::int64_t> length = options.length;
  Arrays examples = carry;
  for (const Array& x : xs) {
    if (x.ndim() == 0) fail<ValueError>("scan: an array of xs has no axis to slice");
    if (x.shape(0) != length.value_or(x.shape(0)))
      fail<ValueError>("scan: there are {} steps, but an array of xs has the shape {}", length.value_or(0),
                       describe(x.shape()));
    length = x.shape(0);
    examples.push_back(zeros(Shape(x.shape().begin() + 1, x.shape().end()), {x.dtype(), x.device()}));
  }
  if (!length) fail<ValueError>("scan: with no array in xs, it needs a length");
  if (*length < 0) fail<ValueError>("scan: the length is {}, but must not be negative", *length);
  const auto body = std::make_shared<Traced>("scan", step, examples, Traced::Extent::dependent);
  check_same_types("scan", "the carry starts with", carry, "the step gives", part_of(body->results(), 0, carry.size()));
  const Arrays inputs = joined(joined(carry, xs), body->constants());
  check_one_device("scan", joined(inputs, body->results()));
  for (std::size_t i = 0; i < carry.size(); ++i) {
    if (body->passes_on(i)) return with_changing_carries(*body, carry, xs, {length, options.reverse});
  }
  const Scan scan{body,    carry.size(),    xs.size(),
                  *length, options.reverse, std::ranges::any_of(inputs, ops::Tape::carries_gradient)};
  return part_of(ops::perform(scan, inputs), 0, body->results().size());
}

}  // namespace isobit
