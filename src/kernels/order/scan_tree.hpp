// The balanced tree of a scan, as instructions: totals go up it, and then what comes before each block goes down.
#pragma once

#include "kernels/fused/reducer.hpp"
#include "kernels/order/scan.hpp"

namespace isobit::kernels {

/// A block of elements whose total is known, and which still waits for what comes before it.
struct Swept {
  State total;
  std::function<void(const State&)> finish;
};

inline std::array<State, 2> partners(const State& state, int distance) {
  std::array<State, 2> both;
  for (std::size_t i = 0; i < state.size(); ++i) {
    if (state[i].present()) std::tie(both[0][i], both[1][i]) = std::tuple_cat(ir::partners(state[i], distance));
  }
  return both;
}

inline Swept joined(const Reducer& reducer, const Swept& first, const Swept& second) {
  return {reducer.combine(first.total, second.total), [=](const State& before) {
            first.finish(before);
            second.finish(reducer.combine(before, first.total));
          }};
}

/// Joins the blocks of all the lanes of a team that are a multiple of `distance` apart.
inline Swept across_lanes(const Reducer& reducer, Swept block, int distance, int team) {
  for (; distance < team; distance *= 2) {
    const std::array<State, 2> both = partners(block.total, distance);
    const State lower = both[0];
    const Value is_upper = ((lower[0].builder().x() >> std::countr_zero(static_cast<unsigned>(distance))) & 1) != 0;
    block = {reducer.combine(lower, both[1]), [=, finish = block.finish](const State& before) {
               finish(Reducer::choose(is_upper, reducer.combine(before, lower), before));
             }};
  }
  return block;
}

inline Swept tree_of(const Reducer& reducer, int first, int count, const std::function<Swept(int)>& leaf) {
  if (count == 1) return leaf(first);
  const Swept lower = tree_of(reducer, first, count / 2, leaf);
  return joined(reducer, lower, tree_of(reducer, first + count / 2, count / 2, leaf));
}

inline State state_for(const Reducer& reducer, ScanResult result, const State& before, const State& own) {
  State state = result == ScanResult::inclusive ? reducer.combine(before, own) : before;
  // The identity of a sum is -0, but the sum of no elements is +0.
  for (Value& part : state) {
    if (result == ScanResult::exclusive && reducer.reduction == Reduction::sum && part.present()) part = part + 0;
  }
  return state;
}

}  // namespace isobit::kernels
