// Determinants, and their gradients at any rank.
#include <cmath>
#include <numbers>

#include <isobit/isobit.hpp>

#include "algebra/common.hpp"
#include "algebra/solve.hpp"
#include "ops/base/scaling.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::algebra {
namespace {

Array sign_of_order(const PackedLu& lu) {
  const Array inversions = triu(lu.order.at(ellipsis, newaxis) > lu.order.at(ellipsis, newaxis, slice()));
  return astype(1 - 2 * (sum(inversions, {.axis = {-2, -1}, .dtype = int32}) & 1), lu.factors.dtype());
}

Array as_matrices(const Array& numbers) { return numbers.at(ellipsis, newaxis, newaxis); }

/// The inverse, and the determinant as a mantissa and an exponent. For a singular matrix the mantissa is 0.
struct InverseAndDeterminant {
  static constexpr std::string_view name = "det's gradient";

  static Arrays lower(const Array& x) {
    const PackedLu lu = packed_lu(name, x);
    const Array identity = identities(x, x.shape(-1));
    const ops::Balanced pivots = ops::balanced(linalg::diagonal(lu.factors), x.ndim() - 2);
    const Array is_singular = any(pivots.factors == 0, {.axis = -1});
    return {solved_by_factors(name, {where(as_matrices(is_singular), identity, lu.factors), lu.order}, identity),
            where(is_singular, 0, prod(pivots.factors, {.axis = -1}) * sign_of_order(lu)),
            pivots.totals.at(ellipsis, -1)};
  }
  static ops::Cotangents vjp(const ops::Pullback& p) {
    const Array turned = matrix_transpose(p.outputs[0]);
    const Array& mantissa = p.outputs[1];
    const Array pulled = as_matrices(p.g(1) * mantissa) * turned - matmul(matmul(turned, p.g(0)), turned);
    return {checked("det's second derivative", pulled, mantissa == 0, "lacks two or more of its full rank")};
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

Arrays inverse_and_determinant(const Array& x) { return ops::perform(InverseAndDeterminant(), x); }

/// The transposed adjugate, times 2 to the `exponents`. A matrix A that is singular, or nearly so, is first made
/// regular, as B = A + u v^T, with u and v chosen by the pivots that have cancelled. Sherman and Morrison's formula
/// then gives A's from the inverse of B. If B is singular too, it is 0.
Array cofactors(const Array& x, const PackedLu& lu, const Array& exponents) {
  const Array pivots = linalg::diagonal(lu.factors);
  const Array terms = max(abs(tril(lu.factors, {-1}) * matrix_transpose(lu.factors)), {.axis = -1});
  const Array is_zero = abs(pivots) <= terms * std::sqrt(finfo(x.dtype()).eps);
  const auto zeros_before = [](const Array& it) { return cumulative_sum(it, {-1, int32}); };
  const Array is_first = is_zero & (zeros_before(is_zero) == 1);
  const Array is_last = is_zero & (flip(zeros_before(flip(is_zero, {-1})), {-1}) == 1);
  const Array lower = identities(x, x.shape(-1)) + tril(lu.factors, {-1});
  const Array size = max(abs(stop_gradient(x)), {.axis = {-2, -1}, .keepdims = true});
  const Array column = sum(where(is_last.at(ellipsis, newaxis, slice()), lower, 0), {.axis = -1});
  const Array u = take_along_axis(column, argsort(lu.order), {-1}).at(ellipsis, newaxis) * where(size == 0, 1, size);
  const Array v = astype(is_first, x.dtype()).at(ellipsis, newaxis, slice());

  const Arrays parts = inverse_and_determinant(x + u * v);
  const Array right = matmul(parts[0], u);
  // This share is det(A) / det(B). The difference has its derivative, but the pivots have its digits.
  const Array share = 1 - matmul(v, right);
  const ops::Balanced own = ops::balanced(pivots, x.ndim() - 2);
  const Array ratio = prod(own.factors, {.axis = -1}) * sign_of_order(lu) / where(parts[1] == 0, 1, parts[1]);
  const Array value =
      where(any(pivots == 0, {.axis = -1}), 0, ops::ldexp(ratio, own.totals.at(ellipsis, -1) - parts[2]));
  const Array exact = as_matrices(stop_gradient(value)) + (share - stop_gradient(share));
  const Array adjugate = as_matrices(parts[1]) * (exact * parts[0] + right * matmul(v, parts[0]));
  return ops::ldexp(matrix_transpose(adjugate), as_matrices(parts[2]) + exponents);
}

/// The determinants, and the factors, the order and the rows' and columns' exponents that they come from.
struct Determinant {
  static constexpr std::string_view name = "det";

  static Arrays lower(const Array& x) {
    const auto [matrices, rows, columns] = equilibrated(x);
    const PackedLu lu = packed_lu("det", matrices);
    // A pivot with its own exponents may be out of range, so all of those are spread evenly over the pivots.
    const Array pivots = linalg::diagonal(lu.factors);
    const Array exponents = ops::exponent_of(pivots);
    const Array shares = ops::ldexp(pivots, -exponents);
    const Array total = sum(exponents + rows.at(ellipsis, 0) + columns.at(ellipsis, 0, slice()), {.axis = -1});
    const Array steps = arange(x.shape(-1), {int64, x.device()});
    const Array spread = floor_divide(total.at(ellipsis, newaxis) + steps, x.shape(-1));
    // The other pivots of a singular matrix may overflow.
    const Array results =
        where(any(pivots == 0, {.axis = -1}), 0, prod(ops::ldexp(shares, spread), {.axis = -1}) * sign_of_order(lu));
    return {results, lu.factors, lu.order, rows, columns};
  }
  static ops::Cotangents vjp(const ops::Pullback& p) {
    if (!p.wanted[0]) return ops::Cotangents(1);
    const Arrays& own = p.outputs;
    const Array each = own[3] + own[4];
    return {as_matrices(p.g(0)) * cofactors(scaled_down(p.inputs[0], each), {stop_gradient(own[1]), own[2]},
                                            sum(own[3], {-2, true}) + sum(own[4], {-1, true}) - each)};
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

struct LogDeterminant {
  static constexpr std::string_view name = "slogdet";
  Array pivots;
  Array exponents;

  Array lower(const Array& /*x*/) const {
    return sum(log(abs(pivots)), {.axis = -1}) +
           sum(exponents, {.axis = {-2, -1}, .dtype = real_type(pivots.dtype())}) * std::numbers::ln2;
  }
  static Array vjp(const ops::Vjp& p) {
    return p.g.at(ellipsis, newaxis, newaxis) * matrix_transpose(inverted("slogdet's gradient", p.x()));
  }
  static Array batch(const ops::Batched& b) { return linalg::slogdet(b[0]).logabsdet; }
};

}  // namespace
}  // namespace isobit::algebra

namespace isobit::linalg {

using namespace algebra;

Array det(const Array& x) {
  check_square("det", x);
  return ops::perform(Determinant(), as_working("det", x))[0];
}

SlogdetResult slogdet(const Array& x) {
  check_square("slogdet", x);
  const auto [matrices, rows, columns] = equilibrated(as_working("slogdet", x));
  const Array exponents = rows + matrix_transpose(columns);
  const PackedLu lu = packed_lu("slogdet", matrices);
  const Array pivots = diagonal(lu.factors);
  const Array signs = prod(sign(pivots), {.axis = -1}) * sign_of_order(lu) + 0;
  const Array logarithms = ops::perform(LogDeterminant{pivots, exponents}, x);
  return {is_complex(signs.dtype()) ? signs : stop_gradient(signs), logarithms};
}

}  // namespace isobit::linalg
