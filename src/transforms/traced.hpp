#pragma once

#include <memory>
#include <unordered_map>

#include "ops/rules/tape.hpp"

namespace isobit::transforms {

/// A function that has run once, on placeholders. Calling this makes its nodes again, and shows its operations to the
/// open tapes, without the program that wrote them.
class Traced {
 public:
  /// Which of the function's work belongs to it. The rest is done outside, and is among its constants.
  enum class Extent : std::uint8_t {
    dependent,  ///< What depends on its arguments.
    all,        ///< Also what it makes of the arrays that it closes over, unless it evaluates that.
  };

  /// `name` is a literal for errors. The placeholders have the types and the shapes of `examples`.
  Traced(std::string_view name, const ArrayFunction& function, const Arrays& examples, Extent extent,
         ops::OuterArrays::Watch::Loses loses = ops::OuterArrays::Watch::Loses::all);

  /// `inputs` has the arguments, and then what stands for each of the constants.
  Arrays operator()(const Arrays& inputs) const;

  /// They have no values.
  const Arrays& results() const { return results_; }
  std::size_t size() const { return nodes_.size(); }
  /// Whether result `i` is argument `i` itself.
  bool passes_on(std::size_t i) const { return &node_of(results_[i]) == &node_of(placeholders_[i]); }
  /// Whether it has an index, a guard or a loop, and so may fail or never end on some values.
  bool can_fail() const { return can_fail_; }
  /// Whether something that can fail does not depend on the arguments.
  bool has_invariant_checks() const { return has_invariant_checks_; }
  /// What the function closes over.
  const Arrays& constants() const { return constants_; }

 private:
  Arrays placeholders_;
  Arrays results_;
  Arrays constants_;
  bool can_fail_ = false;
  bool has_invariant_checks_ = false;
  std::vector<ops::Entry> entries_;
  std::unordered_map<const graph::Node*, std::size_t> makers_;  // The entry of each output.
  // Each after its inputs, which it would forget if it were evaluated.
  std::vector<std::pair<graph::NodeRef, decltype(graph::Node::inputs)>> nodes_;
};

using TracedRef = std::shared_ptr<const Traced>;

inline Shape stacked(std::int64_t length, Shape shape) {
  shape.insert(shape.begin(), length);
  return shape;
}

/// `a`, and then `b`.
Arrays joined(Arrays a, const Arrays& b);
/// `count` of them from `first`, or all the rest.
Arrays part_of(const Arrays& arrays, std::size_t first, std::size_t count = SIZE_MAX);

/// The cotangents of the `wanted` inputs of `function`, which is run again for them. An input that the given ones do
/// not reach gets none: zeros in its place would turn into NaN at an infinite slope before it.
ops::Cotangents vjp_again(const ArrayFunction& function, Arrays inputs, const std::vector<bool>& wanted,
                          const ops::Cotangents& given);

/// `function` over the leading axis of those inputs that have one. All its results get it.
Arrays over_batch(const ArrayFunction& function, const Arrays& inputs, const std::vector<bool>& has_axis);

}  // namespace isobit::transforms
