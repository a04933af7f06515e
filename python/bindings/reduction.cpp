#include "reducer.hpp"

namespace bindings {
void bind_reduction(nb::module_& module) {
  bind_reducer(module, "sum", ib::sum,
               "The sum, in an order that is the same for every device, layout and thread count.");
  bind_reducer(module, "prod", ib::prod, "The product, in the order of `sum`.");
  bind_reducer(module, "min", ib::min, "The least element. NaN is passed on.");
  bind_reducer(module, "max", ib::max, "The greatest element. NaN is passed on.");
  bind_reducer(module, "argmin", ib::argmin, "The position of the first NaN, else of the first least element.");
  bind_reducer(module, "argmax", ib::argmax, "The position of the first NaN, else of the first greatest element.");
  bind_reducer(module, "any", ib::any, "Whether some element is nonzero.");
  bind_reducer(module, "all", ib::all, "Whether every element is nonzero.");
  bind_reducer(module, "count_nonzero", ib::count_nonzero, "How many elements are nonzero.");
  bind_reducer(module, "logsumexp", ib::logsumexp, "`log(sum(exp(x)))`, with no overflow.");
  bind_reducer(module, "mean", ib::mean, "The sum divided by the count.");
  bind_reducer(module, "median", ib::median, "The middle element, or the mean of the two.");
  bind_reducer(module, "var", ib::var, "The mean squared distance from the mean, in two passes.");
  bind_reducer(module, "std", ib::std, "The square root of `var`.");
}

}  // namespace bindings
