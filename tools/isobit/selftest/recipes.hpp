// The kinds of step that random programs are made of.
#pragma once

#include <functional>
#include <vector>

#include "selftest/dice.hpp"
#include "selftest/program.hpp"

namespace tool::selftest {

/// A call on a value `x`, and perhaps on more arrays of about its type, which have these shapes.
struct Proposal {
  Call call;
  std::vector<ib::Shape> others = {};
  bool needs_values = false;  ///< It evaluates `x`, or has no rules, so it cannot be under a transform.
};

/// Proposes a step that suits the shape of `x`, which has an axis. The library may still refuse it.
using Recipe = std::function<Proposal(const ib::Array& x, Dice& dice)>;

/// Views, joins, pads, gathers, assignments, reductions and scans.
const std::vector<Recipe>& fused_recipes();

/// Sorts, histograms, products, transforms, filters, layers, loops and users' own kernels.
const std::vector<Recipe>& routine_recipes();

}  // namespace tool::selftest
