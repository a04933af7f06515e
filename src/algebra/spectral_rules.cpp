#include "algebra/spectral_rules.hpp"

#include <isobit/type_info.hpp>

#include "algebra/common.hpp"

namespace isobit::algebra {
namespace {

Array as_row(const Array& vectors) { return vectors.at(ellipsis, newaxis, slice()); }
Array as_column(const Array& vectors) { return vectors.at(ellipsis, newaxis); }
Array columns_of(const Array& x, const Slice& range) { return x.at(ellipsis, range); }
Array diagonal_mask(const Array& x) { return eye(x.shape(-1), {.dtype = bool_, .device = x.device()}); }
Array any_of_matrix(const Array& holds) { return any(holds, {.axis = {-2, -1}}); }
Array skew_part(const Array& x) { return (x - adjoint(x)) * 0.5; }

/// `x / divisor`, and 0 where `is_left_out`.
Array quotient(const Array& x, const Array& divisor, const Array& is_left_out) {
  return where(is_left_out, 0, x / where(is_left_out, 1, divisor));
}

/// How far rounding may have moved the eigenvalues or singular values of a matrix, as a 1 x 1 one.
Array uncertainty(const Array& values) {
  return as_row(max(abs(stop_gradient(values)), {.axis = -1, .keepdims = true})) * (4 * finfo(values.dtype()).eps);
}

/// The part of `g` that is outside the span of the orthonormal columns of `basis`.
Array outside(const Array& basis, const Array& g) { return g - matmul(basis, matmul(adjoint(basis), g)); }

/// The first `count` columns of a cotangent. The others belong to columns that only complete a basis.
Array determined(std::string_view function, const Array& g, std::int64_t count) {
  if (g.shape(-1) == count) return g;
  return checked(function, columns_of(g, slice(0, count)), any_of_matrix(columns_of(g, slice(count, none)) != 0),
                 "does not determine the vectors that complete its basis; use the reduced factors");
}

/// Which pairs of vectors may turn into each other unnoticed by their values, with a result that would notice.
Array is_undetermined(const Array& are_equal, const Array& is_used, const Cotangent& of_values) {
  const Array either = as_row(is_used) | as_column(is_used);
  return any_of_matrix(are_equal & (of_values ? either | (as_row(*of_values) != as_column(*of_values)) : either));
}

/// `gradient`, unless the result depends on the phase of a complex vector. `turns` has that on its diagonal.
Array if_phase_is_free(std::string_view function, const Array& gradient, const Array& turns, const Array& products) {
  if (!is_complex(gradient.dtype())) return gradient;
  const Array limit = max(abs(products), {.axis = {-2, -1}}) * std::sqrt(finfo(gradient.dtype()).eps);
  return checked(function, gradient, max(abs(linalg::diagonal(turns)), {.axis = -1}) > limit,
                 "does not determine the phases of its vectors, and the result depends on them");
}

/// For a square `r`.
Array vjp_of_square_qr(const Array& q, const Array& r, const Array& of_q, const Array& of_r) {
  const Array inner = matmul(r, adjoint(of_r)) - matmul(adjoint(of_q), q);
  const Array below = tril(inner, {-1});
  const Array sides = of_q + matmul(q, where(diagonal_mask(inner), real(inner), below + adjoint(below)));
  const Array noise = max(abs(stop_gradient(r)), {.axis = -2}) * (4 * finfo(r.dtype()).eps);
  const Array regular = checked("qr's gradient", r, any(abs(linalg::diagonal(r)) <= noise, {.axis = -1}),
                                "has columns that depend on each other");
  const Array safe = where(diagonal_mask(r) & (regular == 0), 1, regular);
  return adjoint(linalg::solve_triangular(safe, adjoint(sides), {.lower = false}));
}

}  // namespace

Array vjp_of_qr(const Array& x, const linalg::QrResult& factors, const Cotangent& of_q, const Cotangent& of_r) {
  const std::int64_t steps = std::min(x.shape(-2), x.shape(-1));
  const Slice square = slice(0, steps);
  const Array q = columns_of(factors.Q, square);
  const Array r = factors.R.at(ellipsis, square, square);
  const Array along_q = determined("qr's gradient", ops::or_zeros(of_q, factors.Q), steps);
  const Array along_r = triu(ops::or_zeros(of_r, factors.R).at(ellipsis, square, slice()));
  if (steps == x.shape(-1)) return vjp_of_square_qr(q, r, along_q, along_r);
  // The further columns of R are those of x, turned by Q.
  const Array further = columns_of(along_r, slice(steps, none));
  const Array turning = along_q + matmul(columns_of(x, slice(steps, none)), adjoint(further));
  return concat({vjp_of_square_qr(q, r, turning, columns_of(along_r, square)), matmul(q, further)}, {-1});
}

Array vjp_of_svd(const linalg::SvdResult& factors, const Cotangent& of_u, const Cotangent& of_s,
                 const Cotangent& of_vh) {
  constexpr std::string_view function = "svd's gradient";
  const Array& s = factors.S;
  const std::int64_t count = s.shape(-1);
  const Array u = columns_of(factors.U, slice(0, count));
  const Array v = columns_of(adjoint(factors.Vh), slice(0, count));
  const Array stretch = as_row(ops::or_zeros(of_s, s));
  if (!of_u && !of_vh) return matmul(u * stretch, adjoint(v));

  const Array along_u = determined(function, ops::or_zeros(of_u, factors.U), count);
  const Array along_v = determined(function, adjoint(ops::or_zeros(of_vh, factors.Vh)), count);
  const Array lefts = matmul(adjoint(u), along_u);
  const Array rights = matmul(adjoint(v), along_v);
  const Array together = skew_part(lefts) + skew_part(rights);
  const Array gaps = as_row(s) - as_column(s);
  const Array sums = as_row(s) + as_column(s);
  const Array are_equal = abs(gaps) <= uncertainty(s);
  const Array is_zero = as_row(s) <= uncertainty(s);
  const Array inner = quotient(together, gaps, are_equal) +
                      quotient(skew_part(lefts) - skew_part(rights), sums, sums <= uncertainty(s)) +
                      where(diagonal_mask(gaps), stretch, 0);
  Array gradient = matmul(matmul(u, inner), adjoint(v));
  const Array is_used = any(along_u != 0, {.axis = -2}) | any(along_v != 0, {.axis = -2});
  Array is_unfit = is_undetermined(are_equal & !diagonal_mask(gaps), is_used, of_s);
  if (u.shape(-2) > count) gradient = gradient + matmul(quotient(outside(u, along_u), as_row(s), is_zero), adjoint(v));
  if (v.shape(-2) > count) gradient = gradient + matmul(u, adjoint(quotient(outside(v, along_v), as_row(s), is_zero)));
  // In a matrix that is not square, the missing singular values are zeros too.
  if (u.shape(-2) != v.shape(-2)) is_unfit = is_unfit | any_of_matrix(is_zero & (as_row(is_used) | (stretch != 0)));
  return checked(function, if_phase_is_free(function, gradient, together, abs(lefts) + abs(rights)), is_unfit,
                 "has singular values that are equal, so their vectors have no derivative");
}

Array vjp_of_eigh(const linalg::EigResult& factors, const Cotangent& of_values, const Cotangent& of_vectors) {
  constexpr std::string_view function = "eigh's gradient";
  const auto& [values, v] = factors;
  const Array stretch = as_row(ops::or_zeros(of_values, values));
  const auto folded = [&](const Array& whole) { return where(diagonal_mask(v), real(whole), 2 * tril(whole)); };
  if (!of_vectors) return folded(matmul(v * stretch, adjoint(v)));

  const Array products = matmul(adjoint(v), *of_vectors);
  const Array gaps = as_row(values) - as_column(values);
  const Array are_equal = abs(gaps) <= uncertainty(values);
  const Array inner = where(diagonal_mask(v), stretch, quotient(skew_part(products), gaps, are_equal));
  const Array gradient = folded(matmul(matmul(v, inner), adjoint(v)));
  return checked(function, if_phase_is_free(function, gradient, skew_part(products), products),
                 is_undetermined(are_equal & !diagonal_mask(v), any(*of_vectors != 0, {.axis = -2}), of_values),
                 "has eigenvalues that are equal, so their vectors have no derivative");
}

// The divided differences of 1 / s need no division where both values are kept, so equal ones need no care.
Array vjp_of_pinv(const linalg::SvdResult& factors, const Array& kept, const Array& of_inverse) {
  const auto& [u, s, vh] = factors;
  const Array inverses = quotient(ones_like(s), s, !kept);
  const Array turned = matmul(adjoint(of_inverse), adjoint(vh));
  const Array inner = matmul(adjoint(u), turned);
  const Array are_alike = as_row(kept) == as_column(kept);
  const Array symmetric = quotient(as_row(inverses) - as_column(inverses), as_row(s) - as_column(s), are_alike);
  const Array skew = quotient(as_row(inverses) + as_column(inverses), as_row(s) + as_column(s), are_alike);
  const Array core = (inner + adjoint(inner)) * 0.5 * symmetric + skew_part(inner) * skew -
                     adjoint(inner) * as_row(inverses) * as_column(inverses);
  Array gradient = matmul(matmul(u, core), vh);
  const auto divided = [&](const Array& x) { return x * as_row(inverses) * as_row(inverses); };
  if (u.shape(-2) > s.shape(-1)) gradient = gradient + matmul(divided(outside(u, turned)), vh);
  if (vh.shape(-1) > s.shape(-1))
    gradient = gradient + matmul(u, adjoint(divided(outside(adjoint(vh), matmul(of_inverse, u)))));
  return gradient;
}

}  // namespace isobit::algebra
