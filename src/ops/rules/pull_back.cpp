// The backward pass: a tape's entries in reverse, each handing its outputs' cotangents to its inputs.
#include <algorithm>
#include <unordered_map>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/reduction.hpp>

#include "graph/costs.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/common.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {
namespace {

/// The sum of the terms of one array's cotangent.
class CotangentSum {
 public:
  /// With `is_fresh`, no other thread can see `term`.
  void add(const Array& x, const Array& term, bool is_fresh) {
    expect(term.shape() == x.shape(), "a cotangent to have its array's shape");
    const auto converted = [&](const Array& g) {
      return astype(is_complex(g.dtype()) && !is_complex(x.dtype()) ? real(g) : g,
                    is_half(x.dtype()) ? float32 : x.dtype());
    };
    if (++terms_ == 1) {
      sum_ = term.dtype() == x.dtype() ? term : converted(term);
      return;
    }
    const graph::Node& node = node_of(term);
    if (terms_ <= graph::costs::most_fused_pieces || !is_fresh || !is_small_piece_in_zeros(node)) {
      sum_ = converted(sum_) + converted(term);
      return;
    }
    // A loop that reads x[i] would otherwise add a whole array at each step. The zeros around a piece only make -0 into
    // 0.
    if (!std::exchange(has_added_zeros_, true)) sum_ = sum_ + 0;
    const Array piece = converted(Access::array(node.inputs[1]));
    sum_ = patch(x.shape(), sum_, {view(sum_, piece.shape(), maps_of(node)) + piece}, maps_of(node));
  }

  const Array& sum() const { return sum_; }

 private:
  static bool is_small_piece_in_zeros(const graph::Node& node) {
    return node.kind() == graph::Kind::patch && node.has_base() && node.inputs.size() == 2 &&
           node.inputs[0]->kind() == graph::Kind::scalar &&
           node.inputs[0]->as<graph::op::Scalar>().bits == ElementBits{0, 0} &&
           node.inputs[1]->size <= node.size / graph::costs::small_part;
  }

  Array sum_;
  int terms_ = 0;
  bool has_added_zeros_ = false;
};

}  // namespace

Cotangents pull_back(const Tape& tape, const Arrays& arguments, const Arrays& results, const Cotangents& cotangents) {
  const graph::FlushHold hold;
  std::unordered_map<const graph::Node*, CotangentSum> sums;
  const auto add = [&](const Array& x, const std::optional<Array>& g, bool is_fresh) {
    if (g && tape.follows(x) && is_floating(x.dtype())) sums[&node_of(x)].add(x, *g, is_fresh);
  };
  const auto take = [&](const Array& x, bool as_it_is) -> std::optional<Array> {
    const auto found = sums.extract(&node_of(x));
    if (found.empty()) return {};
    return as_it_is ? widened(found.mapped().sum()) : astype(found.mapped().sum(), x.dtype());
  };
  for (std::size_t i = 0; i < results.size(); ++i) add(results[i], cotangents[i], false);
  for (auto entry = tape.entries().rbegin(); entry != tape.entries().rend(); ++entry) {
    const std::uint64_t start = graph::new_walk();
    Cotangents given;
    for (const Array& y : entry->outputs) given.push_back(y.size() == 0 ? std::nullopt : take(y, entry->takes_float32));
    if (!entry->is_collective && std::ranges::count(given, true, &std::optional<Array>::has_value) == 0) continue;
    if (!entry->vjp) refuse_gradient(entry->name);
    std::vector<bool> wanted;
    for (const Array& x : entry->inputs) wanted.push_back(tape.follows(x) && is_floating(x.dtype()) && x.size() != 0);
    const NumericsScope inherited(entry->outputs.empty() ? current_numerics() : node_of(entry->outputs[0]).numerics);
    const Cotangents pulled = entry->vjp({entry->inputs, entry->outputs, given, wanted});
    for (std::size_t i = 0; i < pulled.size(); ++i) {
      const std::optional<Array>& g = pulled[i];
      add(entry->inputs[i], g, g && node_of(*g).birth > start);
    }
  }
  Cotangents gradients;
  for (const Array& x : arguments) gradients.push_back(take(x, false));
  return gradients;
}

Array vjp_through(const std::function<Array(const Array&)>& function, const Array& x, const Array& cotangent) {
  Tape tape(Tape::Use::gradient);
  const Arrays arguments{distinct(x)};
  const Arrays results =
      tape.record([&](const Arrays& given) { return Arrays{function(given[0])}; }, arguments, arguments);
  return or_zeros(pull_back(tape, arguments, results, {cotangent})[0], x);
}

Array unbroadcast(const Array& g, const Shape& shape) {
  const int lead = g.ndim() - static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < g.ndim(); ++axis) {
    if (g.shape(axis) != (axis < lead ? 1 : shape[axis - lead])) axes.push_back(axis);
  }
  return reshaped(axes.empty() ? g : sum(g, {.axis = axes}), shape);
}

}  // namespace isobit::ops
