#include <algorithm>

#include <isobit/elementwise.hpp>
#include <isobit/reduction.hpp>

#include "graph/run/flush.hpp"
#include "ops/base/common.hpp"
#include "ops/base/primitives.hpp"

namespace isobit {
namespace {

using kernels::Reduction;
using ops::widened;

/// One call's axes, worked out.
class ReducedAxes {
 public:
  ReducedAxes(std::string_view function, const Array& x, const Axes& axes, bool keepdims)
      : function_(function), axes_(ops::axis_set(ops::listed_axes(function, axes, x.shape().size()))) {
    for (std::size_t axis = 0; axis < x.shape().size(); ++axis) {
      const bool reduced = contains(axes_, axis);
      if (!reduced || keepdims) shape_.push_back(reduced ? 1 : x.shape()[axis]);
      inner_.push_back(reduced ? x.shape()[axis] : 1);
    }
  }

  /// The elements behind each result.
  std::int64_t count() const { return element_count(inner_); }

  /// In the type of `x`, or for argmin and argmax that of the positions.
  Array operator()(Reduction reduction, const Array& x) const {
    backend::Device& device = *node_of(x).device;
    if (count() == 0 && reduction <= Reduction::prod)
      return ops::constant(function_, shape_, reduction == Reduction::prod, x.dtype(), device);
    if (count() == 0)
      fail<ValueError>("{}: an axis of {} has no elements to choose from", function_, describe(x.shape()));
    if (reduction > Reduction::prod) ops::check_ordered(function_, x.dtype());

    return ops::reduced(function_, reduction, x, axes_, shape_,
                        kernels::finds_position(reduction)
                            ? std::optional(ops::broadcast_to(function_, ops::positions(inner_, device), x.shape()))
                            : std::nullopt);
  }

  /// `any` and `all`, which are `empty` of no elements.
  Array logical(Reduction reduction, const Array& x, bool empty) const {
    return count() == 0 ? full(shape_, empty, {.device = x.device()}) : (*this)(reduction, astype(x, bool_));
  }

 private:
  std::string_view function_;
  AxisSet axes_;
  Shape shape_;
  Shape inner_;
};

Array accumulate(std::string_view function, Reduction reduction, const Array& x, const SumOptions& options) {
  const DType dtype = options.dtype.value_or(ops::total_type(x.dtype()));
  if (dtype == bool_) fail<TypeError>("{}: the result cannot be bool; use any or all", function);
  return astype(ReducedAxes(function, x, options.axis, options.keepdims)(reduction, widened(astype(x, dtype))), dtype);
}

Array extreme(std::string_view function, Reduction reduction, const Array& x, const ReduceOptions& options) {
  return astype(ReducedAxes(function, x, options.axis, options.keepdims)(reduction, widened(x)), x.dtype());
}

Array arg_reduced(std::string_view function, Reduction reduction, const Array& x, const ArgReduceOptions& options) {
  return astype(ReducedAxes(function, x, options.axis, options.keepdims)(reduction, widened(x)), int64);
}

}  // namespace

Array sum(const Array& x, const SumOptions& options) { return accumulate("sum", Reduction::sum, x, options); }
Array prod(const Array& x, const SumOptions& options) { return accumulate("prod", Reduction::prod, x, options); }
Array min(const Array& x, const ReduceOptions& options) { return extreme("min", Reduction::min, x, options); }
Array max(const Array& x, const ReduceOptions& options) { return extreme("max", Reduction::max, x, options); }
Array argmin(const Array& x, const ArgReduceOptions& options) {
  return arg_reduced("argmin", Reduction::argmin, x, options);
}
Array argmax(const Array& x, const ArgReduceOptions& options) {
  return arg_reduced("argmax", Reduction::argmax, x, options);
}

Array any(const Array& x, const ReduceOptions& options) {
  return ReducedAxes("any", x, options.axis, options.keepdims).logical(Reduction::max, x, false);
}

Array all(const Array& x, const ReduceOptions& options) {
  return ReducedAxes("all", x, options.axis, options.keepdims).logical(Reduction::min, x, true);
}

Array count_nonzero(const Array& x, const ReduceOptions& options) {
  return accumulate("count_nonzero", Reduction::sum, astype(x, bool_), {options.axis, options.keepdims});
}

}  // namespace isobit
