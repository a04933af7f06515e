// Loops and branches whose functions are traced once, and then run with no planning. They take and give trees.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

#include <isobit/transforms.hpp>

#pragma GCC visibility push(default)
namespace isobit {

/// The options of `scan`.
struct ScanLoopOptions {
  std::optional<std::int64_t> length = {};  ///< The number of steps; by default that of the slices.
  Flag reverse = false;                     ///< It runs from the last slice to the first. The results stay in order.
};

/// What the templates below are made of. Programs should not name it.
namespace detail {

/// `step` goes from the carry and the slices to the carry and the outputs. So does the result, with those stacked.
Arrays scanned(const ArrayFunction& step, const Arrays& carry, const Arrays& xs, const ScanLoopOptions& options);
Arrays looped(const ArrayFunction& condition, const ArrayFunction& step, const Arrays& state);
Arrays branched(const Array& predicate, const ArrayFunction& if_true, const ArrayFunction& if_false,
                const Arrays& operands);

}  // namespace detail

/// Runs `std::tie(carry, y) = step(carry, x)` for each slice `x` along the first axis of `xs`. It gives the last carry
/// and the stacked `y`. An empty `std::tuple` serves where there is no `xs` or no `y`.
template <class Step, class Carry, class Slices>
auto scan(const Step& step, const Carry& init, const Slices& xs, const ScanLoopOptions& options = {}) {
  using Given = std::decay_t<decltype(step(init, xs))>;
  std::pair<Carry, std::tuple_element_t<1, Given>> result;
  const auto flat = [&](const Arrays& given) {
    auto [carry, y] = std::apply(step, tree::with_leaves(std::pair(init, xs), given));
    result = {std::move(carry), std::move(y)};
    detail::check_alike("scan", detail::form_of(init), detail::form_of(result.first));
    return tree::leaves(result);
  };
  const Arrays values = detail::scanned(flat, tree::leaves(init), tree::leaves(xs), options);
  return tree::with_leaves(std::move(result), values);
}

/// Runs `state = step(state)` while `condition(state)`, a bool of no axes, holds. It has no gradient.
template <class Condition, class Step, class State>
State while_loop(const Condition& condition, const Step& step, const State& init) {
  const auto flat_step = [&](const Arrays& given) {
    const State next = step(tree::with_leaves(init, given));
    detail::check_alike("while_loop", detail::form_of(init), detail::form_of(next));
    return tree::leaves(next);
  };
  const auto flat_condition = [&](const Arrays& given) { return Arrays{condition(tree::with_leaves(init, given))}; };
  return tree::with_leaves(init, detail::looped(flat_condition, flat_step, tree::leaves(init)));
}

/// `if_true(operands...)` if `predicate`, which has no axes, is not 0; else `if_false(operands...)`. Only that one
/// runs.
template <class IfTrue, class IfFalse, class... Operands>
auto cond(const Array& predicate, const IfTrue& if_true, const IfFalse& if_false, const Operands&... operands) {
  const std::tuple<Operands...> all(operands...);
  std::decay_t<decltype(if_true(operands...))> result;
  const auto first = [&](const Arrays& given) {
    return tree::leaves(result = std::apply(if_true, tree::with_leaves(all, given)));
  };
  const auto second = [&](const Arrays& given) {
    const decltype(result) other = std::apply(if_false, tree::with_leaves(all, given));
    detail::check_alike("cond", detail::form_of(result), detail::form_of(other));
    return tree::leaves(other);
  };
  const Arrays values = detail::branched(predicate, first, second, tree::leaves(all));
  return tree::with_leaves(std::move(result), values);
}

}  // namespace isobit
#pragma GCC visibility pop
