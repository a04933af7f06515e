// The function is one entry of a tape, which holds only its inputs. Its rule makes the nodes again, and since steps run
// in the order in which their nodes were made, those are computed only when the backward pass has come that far.
#include "ops/rules/operation.hpp"
#include "transforms/traced.hpp"

namespace isobit {
namespace transforms {
namespace {

struct Checkpoint {
  static constexpr std::string_view name = "checkpoint";
  TracedRef body;

  Arrays lower(const Arrays& inputs) const { return (*body)(inputs); }
  ops::Cotangents vjp(const ops::Pullback& p) const { return vjp_again(std::cref(*body), p.inputs, p.wanted, p.given); }
  Arrays batch(const ops::Batched& b) const {
    return detail::checkpointed([&](const Arrays& all) { return over_batch(std::cref(*body), all, b.has_axis); },
                                b.inputs);
  }
};

}  // namespace
}  // namespace transforms

Arrays detail::checkpointed(const ArrayFunction& function, const Arrays& arguments) {
  if (!ops::Tape::is_recording()) return function(arguments);
  // The function does run once, so only the writes of what has no values are lost.
  const auto body = std::make_shared<transforms::Traced>(
      "checkpoint", function, arguments, transforms::Traced::Extent::all, ops::OuterArrays::Watch::Loses::traced);
  return ops::perform(transforms::Checkpoint{body}, transforms::joined(arguments, body->constants()));
}

}  // namespace isobit
