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

/// The first solution and its residual. The residual is only ever updated, so it would not show the rounding errors
/// that come of a huge guess. Zero replaces a guess that is worse than zero, if those errors could exceed `enough`.
std::pair<Array, Array> start_from(const Array& guess, const LinearOperator& times, const Array& target,
                                   const Array& enough) {
  const Array residual = target - times(guess);
  const Array distance = sqrt(real_dot(residual, residual));
  const Array helps =
      (distance <= sqrt(real_dot(target, target))) | (distance * (16 * finfo(distance.dtype()).eps) < enough);
  return {where(helps, guess, 0), where(helps, residual, target)};
}

/// For a `b` of 32- or 64-bit floats. `rtol` stands for that of the options.
CgResult iterated(const LinearOperator& a, const Array& b, const Array& rtol, const CgOptions& options) {
  if (b.ndim() != 1)
    fail<ValueError>("cg: b must be a vector, not the shape {}; use vmap for several", describe(b.shape()));
  if (options.x0) ops::check_same_device("cg", node_of(b), node_of(*options.x0));
  if (options.x0 && options.x0->shape() != b.shape())
    fail<ValueError>("cg: x0 has the shape {}, and b {}", describe(options.x0->shape()), describe(b.shape()));
  const std::int64_t most = options.maxiter.value_or(10 * b.size());
  if (!(options.rtol >= 0 && options.atol >= 0 && most >= 0))
    fail<ValueError>("cg: rtol, atol and maxiter cannot be negative, but are {}, {} and {}", options.rtol, options.atol,
                     most);
  const Array none_yet = zeros({}, {int64, b.device()});
  if (b.size() == 0) return {b, none_yet, none_yet};
  const LinearOperator times = checked_operator(a, "matrix");
  const LinearOperator eased = checked_operator(options.preconditioner, "preconditioner");

  // With b scaled to about 1, the squares of the residual stay in range.
  const Array exponent = ops::exponent_of(max(abs(b)));
  const Array target = ops::ldexp(b, -exponent);
  const Array size = real_dot(target, target);
  const Array enough = maximum(rtol * sqrt(size), ops::ldexp(full_like(size, options.atol), -exponent));
  const auto [guess, first_residual] =
      options.x0 ? start_from(ops::ldexp(astype(*options.x0, b.dtype()), -exponent), times, target, enough)
                 : std::pair(zeros_like(target), target);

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
                                state_of(guess, first_residual, {}));
  const Array has_converged = (end[norm] <= enough) & isfinite(end[norm]);
  return {ops::ldexp(end[solution], exponent), where(has_converged, 0, maximum(end[steps], 1)), end[steps]};
}

/// The same with a gradient, for data and a `b` of one type.
CgResult differentiably(const CsrArray& a, const Array& b, const Array& rtol, const CgOptions& options) {
  enum : std::uint8_t { data, target, tolerance };
  const auto solve = [a, options](const Arrays& given) {
    const CsrArray matrix = a.with_data(given[data]);
    const CgResult found =
        iterated([&](const Array& x) { return matmul(matrix, x); }, given[target], given[tolerance], options);
    // The solution does not depend on the first guess or on the preconditioner.
    return Arrays{stop_gradient(found.x), found.info, found.steps};
  };
  const auto pull_back = [a, options](const Arrays& given, const Arrays& results, const Arrays& cotangents) {
    CgOptions again = options;
    again.x0.reset();
    again.atol = 0;
    // A cotangent has a scale of its own, so `atol` counts by its share of the norm of b.
    Array share = zeros_like(given[tolerance]);
    if (options.atol > 0)
      share = minimum(options.atol / linalg::vector_norm(stop_gradient(given[target])), CgOptions().rtol);
    const Array relative = maximum(given[tolerance], share);
    const CgResult found = differentiably(a.with_data(given[data]), cotangents[0],
                                          where(relative == 0, CgOptions().rtol, relative), again);
    const Array adjoint = ops::guarded(found.x, found.info != 0, [](std::int64_t, std::int64_t) {
      fail<ValueError>("cg: the solve for the gradient has not converged; raise maxiter or rtol");
    });
    return Arrays{-picked(adjoint, a.row_indices()) * conj(picked(results[0], a.indices())), adjoint,
                  zeros_like(given[tolerance])};
  };
  const Arrays found = custom_vjp(solve, pull_back)({a.data(), b, rtol});
  return {found[0], found[1], found[2]};
}

Array rtol_for(const Array& b, const CgOptions& options) {
  return full({}, options.rtol, {real_type(b.dtype()), b.device()});
}

}  // namespace

CgResult cg(const LinearOperator& a, const Array& b, const CgOptions& options) {
  const Array target = in_floats(b);
  return iterated(a, target, rtol_for(target, options), options);
}

CgResult cg(const CsrArray& a, const Array& b, const CgOptions& options) {
  ops::check_same_device("cg", node_of(a.data()), node_of(b));
  if (a.shape()[0] != a.shape()[1] || b.shape() != Shape{a.shape()[0]})
    fail<ValueError>("cg: it takes a square matrix and a vector of its size, not {} and {}", shape_text(a),
                     describe(b.shape()));
  const DType common = ops::statistics_type(promote("cg", a.data().dtype(), b.dtype()));
  const Array target = astype(b, is_half(common) ? float32 : common);
  return differentiably(a.with_data(astype(a.data(), target.dtype())), target, rtol_for(target, options), options);
}

}  // namespace isobit::sparse
