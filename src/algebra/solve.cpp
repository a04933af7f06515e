// What follows from LU and Cholesky.
#include "algebra/solve.hpp"

#include <cmath>

#include <isobit/linalg.hpp>
#include <isobit/sorting.hpp>

#include "algebra/transforms.hpp"
#include "algebra/vendor.hpp"
#include "kernels/factoring/elimination.hpp"
#include "ops/base/scaling.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::algebra {
namespace {

using Kind = Factoring::Kind;

PackedLu eliminated(std::string_view function, const Array& given) {
  const Array x = as_working(function, given);
  const Shape orders = extended(batch_of(x), {x.shape(-2)});
  if (x.size() == 0) return {x, broadcast_to(arange(x.shape(-2), {int32, x.device()}), orders)};
  const Factoring request = request_for(function, Kind::lu, x);
  if (own_solver(x, request) == nullptr) return blocked_lu(x);
  const Array columns = matrix_transpose(x);
  const std::int64_t steps = std::min(request.rows, request.columns);
  const std::vector<Array> results =
      factored(function, request, {columns}, {in_place(columns), {int64, {request.batch, steps}}});
  return {matrix_transpose(results[0]), order_after(results[1], orders)};
}

/// Of nonempty stacks with one batch.
Array substituted(std::string_view function, const Array& triangle, const Array& sides, Triangle form) {
  Factoring request = request_for(function, Kind::triangular_solve, triangle, sides.shape(-1));
  if (own_solver(triangle, request) == nullptr) return blocked_solve(triangle, sides, form);
  request.transposed = ops::strided(triangle).strides.back() == 1;
  request.lower = form.lower != request.transposed;
  request.unit_diagonal = form.unit_diagonal;
  const Array columns = matrix_transpose(sides);
  return matrix_transpose(factored(function, request,
                                   {request.transposed ? triangle : matrix_transpose(triangle), columns},
                                   {in_place(columns, 1)})[0]);
}

/// `solver` of `b` with the batch that it shares with `a`. For a single `a`, all the columns make one matrix.
Array for_each_side(const Array& a, const Array& b, const std::function<Array(const Array&)>& solver) {
  Array sides = with_batch(b, common_batch("solve", a, b));
  if (sides.size() == 0) return sides;
  if (a.ndim() > 2 || b.ndim() == 2) return solver(sides);
  const Array rows_first = moveaxis(sides, -2, 0);
  return moveaxis(ops::reshaped(solver(reshape(rows_first, {a.shape(0), -1})), rows_first.shape()), 0, -2);
}

/// One more than the position of the first element that holds along the last axis, or 0.
Array first_of(const Array& holds) {
  const std::int64_t count = holds.shape(-1);
  if (count == 0) return any(holds, {.axis = -1});
  return min(where(holds, arange(1, count + 1, {int32, holds.device()}), count + 1), {.axis = -1}) % (count + 1);
}

Array if_regular(std::string_view function, const Array& x, const Array& triangle) {
  return checked(function, x, first_of(linalg::diagonal(triangle) == 0), "is singular: pivot {} is zero");
}

/// The cotangent of a system's matrix or of its sides, from `adjoint`, which solves the transposed system for the
/// result's.
Array vjp_of_system(const ops::Vjp& p, const Array& adjoint) {
  return ops::unbroadcast(p.input == 0 ? -matmul(adjoint, matrix_transpose(p.y)) : adjoint, p.x().shape());
}

struct Solve {
  std::string_view name;

  Array lower(const Array& a, const Array& b) const {
    const auto [matrices, rows, columns] = equilibrated(a);
    const PackedLu lu = packed_lu(name, matrices);
    const Array x = scaled_down(solved_by_factors(name, lu, scaled_down(b, rows)), matrix_transpose(columns));
    return if_regular(name, x, lu.factors);
  }
  Array vjp(const ops::Vjp& p) const { return vjp_of_system(p, ops::perform(*this, matrix_transpose(p[0]), p.g)); }
  Array batch(const ops::Batched& b) const {
    return ops::perform(*this, aligned(b, 0, b.slice_rank()), aligned(b, 1, b.slice_rank()));
  }
};

Array solved(std::string_view function, const Array& a, const Array& b) { return ops::perform(Solve{function}, a, b); }

struct TriangularSolve {
  std::string_view name;
  Triangle form;

  Array lower(const Array& a, const Array& b) const {
    const Array x = for_each_side(
        a, b, [&](const Array& sides) { return substituted(name, with_batch(a, batch_of(sides)), sides, form); });
    return form.unit_diagonal ? x : if_regular(name, x, a);
  }
  Array vjp(const ops::Vjp& p) const {
    const TriangularSolve turned{name, {!form.lower, form.unit_diagonal}};
    const Array whole = vjp_of_system(p, ops::perform(turned, matrix_transpose(p[0]), p.g));
    const int gap = form.unit_diagonal ? 1 : 0;
    return p.input == 1 ? whole : form.lower ? tril(whole, {-gap}) : triu(whole, {gap});
  }
  Array batch(const ops::Batched& b) const {
    return ops::perform(*this, aligned(b, 0, b.slice_rank()), aligned(b, 1, b.slice_rank()));
  }
};

Array solved_by_triangle(std::string_view function, const Array& a, const Array& b, Triangle form) {
  return ops::perform(TriangularSolve{function, form}, a, b);
}

/// Only the lower triangle is read, so an element below the diagonal also stands for the one above it.
Array vjp_of_cholesky(const ops::Vjp& p) {
  const Array on_diagonal = eye(p.y.shape(-1), {.dtype = bool_, .device = p.y.device()});
  const auto halved_triangle = [&](const Array& x) { return where(on_diagonal, x * 0.5, tril(x)); };
  const auto divided = [&](const Array& x) {
    return solved_by_triangle("cholesky", adjoint(p.y), x, {.lower = false, .unit_diagonal = false});
  };
  const Array inner = halved_triangle(matmul(adjoint(p.y), tril(conj(p.g))));
  return conj(halved_triangle(divided(adjoint(divided(inner + adjoint(inner))))));
}

/// The rows of `x` in `order`, of which each broadcasts with the other's batch.
Array rows_in(const Array& x, const Array& order) {
  return reordered(with_batch(x, common_batch("lu", x, order.at(ellipsis, newaxis))), order);
}

/// Factors that are not square are part of square ones, whose rest is the identity.
Array vjp_of_lu(std::string_view function, const PackedLu& lu, const Array& cotangent) {
  const std::int64_t rows = cotangent.shape(-2);
  const std::int64_t columns = cotangent.shape(-1);
  const std::int64_t side = std::max(rows, columns);
  const auto squared = [&](const Array& x) { return fitted(fitted(x, x.ndim() - 2, side), x.ndim() - 1, side); };
  const Array g = squared(cotangent);
  const Array identity = identities(g, side);
  const Array beyond = arange(side, {int32, g.device()}) >= std::min(rows, columns);
  const Array factors = where(beyond & (identity != 0), 1, squared(lu.factors));
  const Array turned = matrix_transpose(factors);
  const Array inner =
      tril(matmul(triu(turned, {1}) + identity, tril(g, {-1})), {-1}) + triu(matmul(triu(g), tril(turned)));
  const Array halfway = solved_by_triangle(function, turned, inner, {.lower = false, .unit_diagonal = true});
  const Array whole = matrix_transpose(
      solved_by_triangle(function, factors, matrix_transpose(halfway), {.lower = false, .unit_diagonal = false}));
  return rows_in(whole.at(ellipsis, slice(0, rows), slice(0, columns)), argsort(lu.order));
}

/// Between the order of the rows and the exchanges that lead to it, which count from 0.
struct Exchanges {
  static constexpr std::string_view name = "lu_factor";
  bool gives_order;

  Array lower(const Array& x) const {
    if (x.size() == 0) return astype(x, int32);
    const std::int64_t rows = x.shape(-1);
    if (gives_order) return order_after(reshape(astype(x, int64) + 1, {-1, rows}), x.shape());
    return ops::reshaped(ops::call(kernels::find_pivots(x.size() / rows, rows), {x})[0], x.shape());
  }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

struct Lu {
  std::string_view name;

  Arrays lower(const Array& x) const {
    const PackedLu lu = eliminated(name, x);
    return {lu.factors, lu.order};
  }
  ops::Cotangents vjp(const ops::Pullback& p) const {
    return {astype(vjp_of_lu(name, {p.outputs[0], p.outputs[1]}, p.g(0)), p.inputs[0].dtype())};
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

struct Cholesky {
  std::string_view name;

  Array lower(const Array& x) const {
    Array factor = as_working(name, x);
    const Factoring request = request_for(name, Kind::cholesky, factor);
    std::optional<Array> info;
    if (own_solver(x, request) == nullptr) {
      factor = blocked_cholesky(factor);
    } else {
      const Array columns = triu(matrix_transpose(factor));
      const std::vector<Array> results = factored(name, request, {columns}, {in_place(columns), {int32, batch_of(x)}});
      factor = matrix_transpose(results[0]);
      info = results[1];
    }
    // Not every library minds a NaN.
    const Array failed = first_of(!(real(linalg::diagonal(factor)) > 0));
    return checked(name, factor, info ? where(*info != 0, *info, failed) : failed,
                   "is not positive definite: pivot {} is not above zero");
  }
  static Array vjp(const ops::Vjp& p) { return vjp_of_cholesky(p); }
  Array batch(const ops::Batched& b) const { return b.size == 0 ? as_working(name, b[0]) : ops::perform(*this, b[0]); }
};

Array cholesky_factor(std::string_view function, const Array& x, bool upper) {
  check_square(function, x);
  // The transpose of a Hermitian matrix is its conjugate, and so has the conjugate factor.
  if (upper) return matrix_transpose(cholesky_factor(function, matrix_transpose(x), false));
  return x.size() == 0 ? as_working(function, x) : ops::perform(Cholesky{function}, x);
}

}  // namespace

Equilibrated equilibrated(const Array& x) {
  if (x.size() == 0) {
    return {x, zeros(extended(batch_of(x), {x.shape(-2), 1}), {int64, x.device()}),
            zeros(extended(batch_of(x), {1, x.shape(-1)}), {int64, x.device()})};
  }
  const double far = real_type(x.dtype()) == float64 ? 0x1p-500 : 0x1p-60;
  const Array sizes = max(abs(stop_gradient(x)), {-1, true});
  const Array greatest = max(sizes, {-2, true});
  const Array is_uneven = min(where(sizes == 0, HUGE_VAL, sizes), {-2, true}) < greatest * far;
  const Array rows = where(is_uneven | (greatest < far) | (greatest > 1 / far), ops::exponent_of(sizes), 0);
  // A small column may underflow once the rows are scaled, so it is measured by its exponents.
  constexpr int of_zero = -(1 << 20);
  const Array widths = max(where(x == 0, of_zero, ops::exponent_of(x) - rows), {-2, true});
  const Array columns = where((widths < std::ilogb(far)) & (widths != of_zero), widths, 0);
  return {scaled_down(x, rows + columns), rows, columns};
}

Array scaled_down(const Array& x, const Array& exponents) { return ops::ldexp(x, -exponents); }

PackedLu packed_lu(std::string_view function, const Array& x) {
  const Arrays parts = ops::perform(Lu{function}, x);
  return {parts[0], parts[1]};
}

Array solved_by_factors(std::string_view function, const PackedLu& lu, const Array& b) {
  return for_each_side(lu.factors, b, [&](const Array& sides) {
    const Array factors = with_batch(lu.factors, batch_of(sides));
    const Array halfway =
        substituted(function, factors, reordered(sides, lu.order), {.lower = true, .unit_diagonal = true});
    return substituted(function, factors, halfway, {.lower = false, .unit_diagonal = false});
  });
}

Array inverted(std::string_view function, const Array& x) {
  const Array matrices = as_working(function, x);
  return solved(function, matrices, identities(matrices, x.shape(-1)));
}

}  // namespace isobit::algebra

namespace isobit::linalg {

using namespace algebra;

Array cholesky(const Array& x, const CholeskyOptions& options) { return cholesky_factor("cholesky", x, options.upper); }

LuResult lu(const Array& x) {
  check_matrices("lu", x);
  const PackedLu packed = packed_lu("lu", x);
  const Slice steps = slice(0, std::min(x.shape(-2), x.shape(-1)));
  const Array lower = packed.factors.at(ellipsis, steps);
  const Array on_diagonal = eye(lower.shape(-2), lower.shape(-1), {.dtype = bool_, .device = x.device()});
  return {argsort(packed.order), where(on_diagonal, 1, tril(lower)), triu(packed.factors.at(ellipsis, steps, slice()))};
}

Array solve(const Array& a, const Array& b) {
  check_square("solve", a);
  const auto [matrices, sides] = as_system("solve", a, b);
  const Array x = solved("solve", matrices, sides);
  return b.ndim() == 1 ? x.at(ellipsis, 0) : x;
}

Array solve_triangular(const Array& a, const Array& b, const SolveTriangularOptions& options) {
  check_square("solve_triangular", a);
  const std::array system = as_system("solve_triangular", a, b);
  const Array x = solved_by_triangle("solve_triangular", system[0], system[1], {options.lower, options.unit_diagonal});
  return b.ndim() == 1 ? x.at(ellipsis, 0) : x;
}

LuFactors lu_factor(const Array& x) {
  check_matrices("lu_factor", x);
  const PackedLu packed = packed_lu("lu_factor", x);
  return {packed.factors, ops::perform(Exchanges{false}, packed.order).at(ellipsis, slice(0, x.shape(-1)))};
}

Array lu_solve(const LuFactors& factors, const Array& b, const LuSolveOptions& options) {
  constexpr std::string_view name = "lu_solve";
  const auto& [lu, piv] = factors;
  check_square(name, lu);
  ops::check_same_device(name, node_of(lu), node_of(piv));
  if (options.trans < 0 || options.trans > 2) fail<ValueError>("lu_solve: trans is {}; give 0, 1 or 2", options.trans);
  if (!is_integer(piv.dtype()))
    fail<TypeError>("lu_solve: the pivots must be integers, not {}", isobit::name(piv.dtype()));
  if (const Shape shape = extended(batch_of(lu), {lu.shape(-1)}); piv.shape() != shape)
    fail<ValueError>("lu_solve: the pivots have the shape {}, but factors of {} need {}", describe(piv.shape()),
                     describe(lu.shape()), describe(shape));
  const std::array system = as_system(name, lu, b);
  const Array order = ops::perform(Exchanges{true}, ops::checked(name, piv, lu.shape(-1), true));
  const bool is_turned = options.trans != 0;
  const Array both = options.trans == 2 ? adjoint(system[0]) : is_turned ? matrix_transpose(system[0]) : system[0];
  Array x = is_turned ? system[1] : rows_in(system[1], order);
  for (const bool lower : {true, false}) x = solved_by_triangle(name, both, x, {lower, lower != is_turned});
  if (is_turned) x = rows_in(x, argsort(order));
  return b.ndim() == 1 ? x.at(ellipsis, 0) : x;
}

CholeskyFactor cho_factor(const Array& x, const ChoFactorOptions& options) {
  return {cholesky_factor("cho_factor", x, !options.lower), options.lower};
}

Array cho_solve(const CholeskyFactor& factor, const Array& b) {
  check_square("cho_solve", factor.c);
  auto [triangle, x] = as_system("cho_solve", factor.c, b);
  for (const bool lower : {true, false})
    x = solved_by_triangle("cho_solve", lower == factor.lower ? triangle : adjoint(triangle), x, {lower, false});
  return b.ndim() == 1 ? x.at(ellipsis, 0) : x;
}

Array inv(const Array& x) {
  check_square("inv", x);
  return inverted("inv", x);
}

Array matrix_power(const Array& x, std::int64_t n) {
  check_square("matrix_power", x);
  if (n == 0) return identities(x, x.shape(-1));
  Array power = n < 0 ? inverted("matrix_power", x) : x;
  std::optional<Array> result;
  for (std::uint64_t left = n < 0 ? -static_cast<std::uint64_t>(n) : n;; power = matmul(power, power)) {
    if (left == 1) return result ? matmul(*result, power) : power;
    if (left % 2 != 0) result = result ? matmul(*result, power) : power;
    left /= 2;
  }
}

}  // namespace isobit::linalg
