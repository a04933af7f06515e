// The function is one entry of a tape, which holds only its inputs. Its rule makes the nodes again, and since steps run
// in the order in which their nodes were made, those are computed only when the backward pass has come that far.
#include "transforms/traced.hpp"

namespace isobit {
namespace transforms {
namespace {

Arrays with_recomputing(const TracedRef& body, const Arrays& inputs) {
  ops::Composite composite;
  return composite.end(
      "checkpoint", inputs, (*body)(inputs),
      [body](const ops::Entry& entry, const ops::Cotangents& given, const std::vector<bool>& wanted) {
        return spread(vjp_again(std::cref(*body), entry.inputs, wanted, given), wanted);
      },
      [body](const ops::Batched& b) {
        return detail::checkpointed([&](const Arrays& all) { return over_batch(std::cref(*body), all, b.has_axis); },
                                    b.inputs);
      });
}

}  // namespace
}  // namespace transforms

Arrays detail::checkpointed(const ArrayFunction& function, const Arrays& arguments) {
  if (!ops::Tape::is_recording()) return function(arguments);
  const auto body =
      std::make_shared<transforms::Traced>("checkpoint", function, arguments, transforms::Traced::Extent::all);
  return transforms::with_recomputing(body, transforms::joined(arguments, body->constants()));
}

}  // namespace isobit
