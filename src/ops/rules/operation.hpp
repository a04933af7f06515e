// An operation that is a routine, or that has better rules than its parts, is a struct. Its members are its attributes:
//
//   struct Softmax {
//     static constexpr std::string_view name = "softmax";
//     int axis;
//
//     Array lower(const Array& x) const;    // Its nodes.
//     Array vjp(const Vjp& p) const;        // Its gradient, if it has one.
//     Array batch(const Batched& b) const;  // The same work on a leading axis.
//   };
//
// With several outputs, `lower` and `batch` give Arrays, and `vjp` takes a Pullback and gives Cotangents.
#pragma once

#include "ops/rules/tape.hpp"

namespace isobit::ops {

template <class Op>
concept Operation = requires(const Op& op, const Batched& batch) {
  std::string_view(op.name);
  op.batch(batch);
};

/// Shows an operation to the open tapes, as one entry.
template <Operation Op>
Arrays recorded(const Op& op, Arrays inputs, Arrays outputs) {
  const auto kept = std::make_shared<const Op>(op);
  Entry entry{op.name, std::move(inputs), std::move(outputs), {}, {}};
  entry.batch = [kept](const Entry&, const Batched& batch) { return Arrays{kept->batch(batch)}; };
  if constexpr (requires(const Vjp& p) { op.vjp(p); }) {
    entry.vjp = for_each_input([kept](const Vjp& p) { return kept->vjp(p); });
  } else if constexpr (requires(const Pullback& p) { op.vjp(p); }) {
    entry.vjp = [kept](const Pullback& p) { return kept->vjp(p); };
  }
  return Tape::add_operation(std::move(entry));
}

/// The operation's results. Its inputs are each an Array, or are one Arrays.
template <Operation Op, class... Inputs>
auto perform(const Op& op, const Inputs&... inputs) {
  auto outputs = [&] {
    const Unrecorded lowering(op.name);
    return op.lower(inputs...);
  }();
  if (!Tape::is_recording()) return outputs;
  Arrays known = recorded(op, Arrays{inputs...}, Arrays{std::move(outputs)});
  if constexpr (std::is_same_v<decltype(outputs), Array>) {
    return Array(known[0]);
  } else {
    return known;
  }
}

}  // namespace isobit::ops
