#include "ops/base/scaling.hpp"

#include <isobit/isobit.hpp>

#include "math/basic.hpp"
#include "math/scaling.hpp"
#include "ops/base/apply.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {
namespace {

constexpr Row ldexp_function(
    "ldexp",
    [](const kernels::FunctionCall& call) {
      const auto& [x, exponent, c, d] = call.operands;
      return math::Element{x.dtype, math::ldexp(x.real, exponent.real),
                           is_complex(x.dtype) ? math::ldexp(x.imag, exponent.real) : math::Value()};
    },
    [](const Vjp& p) { return ldexp(p.g, p[1]); });

constexpr Row exponent_function("exponent", [](const kernels::FunctionCall& call) {
  const math::Element& x = call.operands[0];
  const math::Value size = is_complex(x.dtype) ? math::maximum(abs(x.real), abs(x.imag)) : abs(x.real);
  const math::Value exponent = select((size > 0) & (size < HUGE_VAL), math::magnitude_of(size).exponent, 0);
  return math::Element{int64, convert(exponent, ir::Type::i64)};
});

}  // namespace

Array ldexp(const Array& x, const Array& exponents) {
  const Arrays both = broadcast_arrays({x, astype(exponents, int64)});
  return apply_exactly(ldexp_function, x.dtype(), both[0].shape(), {ref_of(both[0]), ref_of(both[1])});
}

Array exponent_of(const Array& x) { return apply_exactly(exponent_function, int64, x.shape(), {ref_of(x)}); }

Balanced balanced(const Array& x, int axis) {
  // The logarithms are summed in fixed point, which loses nothing however far the sum goes.
  constexpr int places = 24;
  const Array whole = exponent_of(x);
  const Array part = log2(abs(ldexp(stop_gradient(x), -whole)));
  const Array logarithms = (whole << places) + astype(round(where(isfinite(part), part, 0) * (1 << places)), int64);
  const Array sums = cumulative_sum(logarithms, {.axis = axis}) + (1 << (places - 1));
  const Array exponents = (sums >> places) - ((sums - logarithms) >> places);
  return {ldexp(x, -exponents), exponents, sums >> places};
}

}  // namespace isobit::ops
