#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "ops/base/scaling.hpp"
#include "sparse/pattern.hpp"

namespace isobit::sparse {
namespace {

/// `function`, held to the shape and the type of its argument.
LinearOperator checked_operator(const LinearOperator& function, std::string_view role) {
  return [&function, role](const Array& x) {
    const Array y = function(x);
    if (y.shape() != x.shape())
      fail<ValueError>("cg: the {} makes the shape {} of {}", role, describe(y.shape()), describe(x.shape()));
    if (is_complex(y.dtype()) && !is_complex(x.dtype()))
      fail<TypeError>("cg: the {} gives complex numbers; convert b with astype", role);
    return astype(y, x.dtype());
  };
}

Array real_dot(const Array& a, const Array& b) { return real(vecdot(a, b)); }

Array in_floats(const Array& x) { return ops::widened(astype(x, ops::statistics_type(x.dtype()))); }

}  // namespace

CgResult cg(const LinearOperator& a, const Array& b, const CgOptions& options) {
  if (b.ndim() != 1)
    fail<ValueError>("cg: b must be a vector, not the shape {}; use vmap for several", describe(b.shape()));
  if (options.x0 && options.x0->shape() != b.shape())
    fail<ValueError>("cg: x0 has the shape {}, and b {}", describe(options.x0->shape()), describe(b.shape()));
  const std::int64_t most = options.maxiter.value_or(10 * b.size());
  if (!(options.rtol >= 0 && options.atol >= 0 && most >= 0))
    fail<ValueError>("cg: rtol, atol and maxiter cannot be negative, but are {}, {} and {}", options.rtol, options.atol,
                     most);
  const Array none_yet = zeros({}, {int64, b.device()});
  if (b.size() == 0) return {in_floats(b), none_yet, none_yet};
  const LinearOperator times = checked_operator(a, "matrix");
  const LinearOperator eased = checked_operator(options.preconditioner, "preconditioner");

  // With b scaled to about 1, the squares of the residual stay in range.
  const Array exponent = ops::exponent_of(max(abs(in_floats(b))));
  const Array target = ops::ldexp(in_floats(b), -exponent);
  const Array size = real_dot(target, target);
  const Array enough = maximum(options.rtol * sqrt(size), ops::ldexp(full_like(size, options.atol), -exponent));
  const Array guess =
      options.x0 ? where(size == 0, 0, ops::ldexp(astype(*options.x0, target.dtype()), -exponent)) : zeros_like(target);

  enum : std::uint8_t { solution, residual, direction, rho, norm, steps };
  const auto state_of = [&](const Array& x, const Array& r, const Arrays& last) {
    const Array squares = real_dot(r, r);
    const Array z = options.preconditioner ? eased(r) : r;
    const Array next = options.preconditioner ? real_dot(r, z) : squares;
    if (last.empty()) return Arrays{x, r, z, next, sqrt(squares), none_yet};
    return Arrays{x, r, z + next / last[rho] * last[direction], next, sqrt(squares), last[steps] + 1};
  };
  const auto step = [&](const Arrays& it) {
    const Array turned = times(it[direction]);
    const Array length = it[rho] / real_dot(it[direction], turned);
    return state_of(it[solution] + length * it[direction], it[residual] - length * turned, it);
  };
  const Arrays end = while_loop([&](const Arrays& it) { return (it[norm] > enough) & (it[steps] < most); }, step,
                                state_of(guess, options.x0 ? target - times(guess) : target, {}));
  const Array has_converged = (end[norm] <= enough) & isfinite(end[norm]);
  return {ops::ldexp(end[solution], exponent), where(has_converged, 0, maximum(end[steps], 1)), end[steps]};
}

CgResult cg(const CsrArray& a, const Array& b, const CgOptions& options) {
  ops::check_same_device("cg", node_of(a.data()), node_of(b));
  if (a.shape()[0] != a.shape()[1] || b.shape() != Shape{a.shape()[0]})
    fail<ValueError>("cg: it takes a square matrix and a vector of its size, not {} and {}", shape_text(a),
                     describe(b.shape()));
  const auto solve = [a, options](const Arrays& given) {
    const CsrArray matrix = a.with_data(given[0]);
    const CgResult found = cg([&](const Array& x) { return matmul(matrix, x); }, given[1], options);
    // The solution does not depend on the first guess or on the preconditioner.
    return Arrays{stop_gradient(found.x), found.info, found.steps};
  };
  const auto pull_back = [a, options](const Arrays& given, const Arrays& results, const Arrays& cotangents) {
    CgOptions again = options;
    again.x0.reset();
    if (again.rtol == 0) again.rtol = CgOptions().rtol;
    again.atol = 0;
    const CgResult found = cg(a.with_data(given[0]), cotangents[0], again);
    const Array adjoint = ops::guarded(found.x, found.info != 0, [](std::int64_t, std::int64_t) {
      fail<ValueError>("cg: the solve for the gradient has not converged; raise maxiter or rtol");
    });
    return Arrays{-picked(adjoint, a.row_indices()) * conj(picked(results[0], a.indices())), adjoint};
  };
  const Array target = in_floats(astype(b, promote("cg", a.data().dtype(), b.dtype())));
  const Arrays found = custom_vjp(solve, pull_back)({astype(a.data(), target.dtype()), target});
  return {found[0], found[1], found[2]};
}

}  // namespace isobit::sparse
