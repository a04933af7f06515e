// The orthogonal factorisations, of which all but QR are LAPACK's, and what follows from them.
#include <isobit/linalg.hpp>
#include <isobit/type_info.hpp>

#include "algebra/blocked.hpp"
#include "algebra/spectral_rules.hpp"
#include "algebra/vendor.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::algebra {
namespace {

/// Runs an iterative routine on `x`, with the outputs `values`, info and `more`, and returns all its results.
/// On NaN these routines may print, fail or never end, so they get zeros for it.
std::vector<Array> iterated(std::string_view function, const Factoring& request, const Array& x, const Output& values,
                            const std::vector<Output>& more) {
  const Array finite = isfinite(x);
  const Array columns = matrix_transpose(where(finite, x, 0));
  std::vector<Output> outputs{in_place(columns), values, {int32, batch_of(x)}};
  outputs.insert(outputs.end(), more.begin(), more.end());
  std::vector<Array> results = factored(function, request, {columns}, std::move(outputs));
  const Array unfit = !all(finite, {.axis = {-2, -1}});
  const Array info = results[2];
  for (Array& result : results) {
    if (result.dtype() != int32)
      result = checked(function, checked(function, result, unfit, "holds NaN or infinity"), info, "did not converge");
  }
  return results;
}

enum class Vectors : std::uint8_t { none, reduced, full };

linalg::SvdResult decomposed(std::string_view function, const Array& given, Vectors vectors) {
  check_matrices(function, given);
  if (given.shape(-2) < given.shape(-1)) {
    const linalg::SvdResult turned = decomposed(function, matrix_transpose(given), vectors);
    return vectors == Vectors::none
               ? turned
               : linalg::SvdResult{matrix_transpose(turned.Vh), turned.S, matrix_transpose(turned.U)};
  }
  const Array x = as_working(function, given);
  const Shape batch = batch_of(x);
  const std::int64_t m = x.shape(-2);
  const std::int64_t n = x.shape(-1);
  const std::int64_t kept = vectors == Vectors::none ? 0 : vectors == Vectors::full ? m : n;
  const Output values{real_type(x.dtype()), extended(batch, {n})};
  if (x.size() == 0)
    return {identities(x, m).at(ellipsis, slice(0, kept)), zeros(values.shape, {values.dtype, x.device()}),
            identities(x, n)};

  Factoring request = request_for(function, Factoring::Kind::svd, x, kept);
  if (kept == 0) return {{}, iterated(function, request, x, values, {})[1], {}};
  const backend::Solver* solver = own_solver(x, request);
  const bool gives_v = solver != nullptr && solver->gives_v(request);
  if (gives_v) request.others = request.rows;
  const std::vector<Array> results =
      iterated(function, request, x, values,
               {{x.dtype(), extended(batch, {request.others, m})}, {x.dtype(), extended(batch, {n, n})}});
  return {matrix_transpose(results[3]).at(ellipsis, slice(0, kept)), results[1],
          gives_v ? conj(results[4]) : matrix_transpose(results[4])};
}

ops::Cotangents pulled_to_input(const Array& gradient) { return {conjugated(gradient)}; }

linalg::SvdResult singular(std::string_view function, const Array& x, Vectors vectors);

/// Its outputs are S, and then U and Vh if there are vectors.
struct Svd {
  std::string_view name;
  Vectors vectors;

  Arrays lower(const Array& x) const {
    const linalg::SvdResult it = decomposed(name, x, vectors);
    return vectors == Vectors::none ? Arrays{it.S} : Arrays{it.S, it.U, it.Vh};
  }
  ops::Cotangents vjp(const ops::Pullback& p) const {
    if (vectors == Vectors::none)
      return pulled_to_input(vjp_of_svd(singular(name, p.inputs[0], Vectors::reduced), {}, p.given[0], {}));
    if (p.inputs[0].size() == 0) return ops::Cotangents(1);
    const Arrays& own = p.outputs;
    return pulled_to_input(
        vjp_of_svd({own[1], own[0], own[2]}, conjugated(p.given[1]), p.given[0], conjugated(p.given[2])));
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

linalg::SvdResult singular(std::string_view function, const Array& x, Vectors vectors) {
  const Arrays parts = ops::perform(Svd{function, vectors}, x);
  return vectors == Vectors::none ? linalg::SvdResult{{}, parts[0], {}}
                                  : linalg::SvdResult{parts[1], parts[0], parts[2]};
}

linalg::EigResult hermitian(std::string_view function, const Array& given, bool vectors) {
  check_square(function, given);
  const Array x = tril(as_working(function, given));
  if (x.size() == 0) return {real(linalg::diagonal(x)), x};
  const std::vector<Array> results =
      iterated(function, request_for(function, Factoring::Kind::eigh, x, vectors ? 1 : 0), x,
               {real_type(x.dtype()), extended(batch_of(x), {x.shape(-1)})}, {});
  return {results[1], matrix_transpose(results[0])};
}

linalg::EigResult general(std::string_view function, const Array& given, bool vectors) {
  check_square(function, given);
  const Array x = as_working(function, given);
  const DType dtype = complex_type(x.dtype());
  if (x.size() == 0) return {astype(linalg::diagonal(x), dtype), astype(x, dtype)};
  const std::vector<Array> results = iterated(function, request_for(function, Factoring::Kind::eig, x, vectors ? 1 : 0),
                                              x, {dtype, extended(batch_of(x), {x.shape(-1)})},
                                              std::vector(vectors ? 1 : 0, Output{x.dtype(), x.shape()}));
  if (!vectors) return {results[1], {}};
  const Array packed = matrix_transpose(results[3]);
  if (is_complex(x.dtype())) return {results[1], packed};
  // The columns of a conjugate pair hold the real and the imaginary part of its first vector.
  const Array side = imag(results[1]).at(ellipsis, newaxis, slice());
  return {results[1], complex(where(side < 0, roll(packed, 1, {-1}), packed),
                              where(side > 0, roll(packed, -1, {-1}), where(side < 0, -packed, 0)))};
}

/// `solver`, which is one of the two above, as one entry of a tape.
struct Eigen {
  std::string_view name;
  decltype(&general) solver;
  bool vectors;

  Arrays lower(const Array& x) const {
    const linalg::EigResult it = solver(name, x, vectors);
    return vectors ? Arrays{it.eigenvalues, it.eigenvectors} : Arrays{it.eigenvalues};
  }
  ops::Cotangents vjp(const ops::Pullback& p) const {
    if (solver != hermitian) ops::refuse_gradient(name);
    const Arrays own = vectors ? p.outputs : ops::perform(Eigen{name, solver, true}, p.inputs[0]);
    return pulled_to_input(vjp_of_eigh({own[0], own[1]}, p.given[0], vectors ? conjugated(p.given[1]) : std::nullopt));
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

linalg::EigResult eigen(decltype(&general) solver, std::string_view function, const Array& x, bool vectors) {
  const Arrays parts = ops::perform(Eigen{function, solver, vectors}, x);
  return {parts[0], vectors ? parts[1] : Array()};
}

linalg::QrResult reflected(const Array& x, const linalg::QrOptions& options) {
  check_matrices("qr", x);
  const Array matrices = as_working("qr", x);
  const std::int64_t steps = std::min(x.shape(-2), x.shape(-1));
  const std::int64_t kept = options.mode == linalg::QrMode::complete ? x.shape(-2) : steps;
  const auto upper = [&](const Array& packed) { return triu(packed.at(ellipsis, slice(0, kept), slice())); };
  if (x.size() == 0) return {identities(matrices, x.shape(-2)).at(ellipsis, slice(0, kept)), upper(matrices)};

  const Factoring reflecting = request_for("qr", Factoring::Kind::qr, matrices);
  if (own_solver(matrices, reflecting) == nullptr) {
    const auto [q, r] = blocked_qr(matrices, kept);
    return {q, upper(r)};
  }
  const Array columns = matrix_transpose(matrices);
  const std::vector<Array> results =
      factored("qr", reflecting, {columns}, {in_place(columns), {matrices.dtype(), extended(batch_of(x), {steps})}});
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  widths[widths.size() - 2].second = kept - steps;
  const Array reflectors = pad(results[0].at(ellipsis, slice(0, steps), slice()), widths);
  const Factoring request = request_for("qr", Factoring::Kind::orthogonal, matrix_transpose(reflectors), steps);
  return {matrix_transpose(factored("qr", request, {results[1], reflectors}, {in_place(reflectors, 1)})[0]),
          upper(matrix_transpose(results[0]))};
}

double longer_side(const Array& x) { return static_cast<double>(std::max(x.shape(-2), x.shape(-1))); }

/// Which of the singular `values` of `x` count. The default tolerance is so many `epsilons`.
Array significant(std::string_view function, const Array& x, const Array& values, const linalg::Tolerance& given,
                  double epsilons) {
  const auto rtol = given.value_or(finfo(values.dtype()).eps * epsilons);
  const Array greatest = values.at(ellipsis, slice(0, 1));
  const Array* each = std::get_if<Array>(&rtol);
  if (each == nullptr) {
    const double number = std::get<double>(rtol);
    if (std::isnan(number) || number < 0) fail<ValueError>("{}: rtol must be 0 or more, not {}", function, number);
    return values > greatest * number;
  }
  if (is_complex(each->dtype())) fail<TypeError>("{}: rtol must be real, not {}", function, name(each->dtype()));
  ops::check_same_device(function, node_of(x), node_of(*each));
  broadcast(function, each->shape(), batch_of(x));
  return values > greatest * astype(*each, values.dtype()).at(ellipsis, newaxis);
}

/// The pseudo-inverse of a matrix, times some sides if there are any. The inputs are the matrix, its factors U, S and
/// Vh, a row that says which singular values count, and those sides. The gradient goes straight to the matrix, since
/// the factors have none where singular values are equal.
struct PseudoSolve {
  std::string_view name;

  static Array applied(const Array& left, const Array& s, const Array& kept, const Array& right) {
    const Array counts = matrix_transpose(kept);
    return matmul(left, where(counts, right / where(counts, s.at(ellipsis, newaxis), 1), 0));
  }
  static Array lower(const Arrays& inputs) {
    const Array turned = inputs.size() == 6 ? matmul(adjoint(inputs[1]), inputs[5]) : adjoint(inputs[1]);
    return applied(adjoint(inputs[3]), inputs[2], inputs[4], turned);
  }
  static ops::Cotangents vjp(const ops::Pullback& p) {
    const Arrays& own = p.inputs;
    const bool has_sides = own.size() == 6;
    const Array g = conjugated(p.g(0));
    ops::Cotangents pulled(own.size());
    if (p.wanted[0]) {
      const Array of_inverse = has_sides ? matmul(g, adjoint(own[5])) : g;
      const Array gradient = vjp_of_pinv({own[1], own[2], own[3]}, own[4].at(ellipsis, 0, slice()), of_inverse);
      pulled[0] = conjugated(ops::unbroadcast(gradient, own[0].shape()));
    }
    if (has_sides && p.wanted[5])
      pulled[5] = conjugated(ops::unbroadcast(applied(own[1], own[2], own[4], matmul(own[3], g)), own[5].shape()));
    return pulled;
  }
  Array batch(const ops::Batched& b) const {
    const int rank = b.slice_rank();
    Arrays all(b.inputs.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = aligned(b, i, i == 2 ? rank - 1 : rank);
    return ops::perform(*this, all);
  }
};

Array pseudo_solved(std::string_view function, const Arrays& inputs) {
  return ops::perform(PseudoSolve{function}, inputs);
}

struct Qr {
  static constexpr std::string_view name = "qr";
  linalg::QrOptions options;

  Arrays lower(const Array& x) const {
    const linalg::QrResult factors = reflected(x, options);
    return {factors.Q, factors.R};
  }
  static ops::Cotangents vjp(const ops::Pullback& p) {
    if (p.inputs[0].size() == 0) return ops::Cotangents(1);
    return pulled_to_input(
        vjp_of_qr(p.inputs[0], {p.outputs[0], p.outputs[1]}, conjugated(p.given[0]), conjugated(p.given[1])));
  }
  Arrays batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

}  // namespace
}  // namespace isobit::algebra

namespace isobit::linalg {

using namespace algebra;

QrResult qr(const Array& x, const QrOptions& options) {
  const Arrays parts = ops::perform(Qr{options}, x);
  return {parts[0], parts[1]};
}

SvdResult svd(const Array& x, const SvdOptions& options) {
  return singular("svd", x, options.full_matrices ? Vectors::full : Vectors::reduced);
}
Array svdvals(const Array& x) { return singular("svdvals", x, Vectors::none).S; }
EigResult eigh(const Array& x) { return eigen(hermitian, "eigh", x, true); }
Array eigvalsh(const Array& x) { return eigen(hermitian, "eigvalsh", x, false).eigenvalues; }
EigResult eig(const Array& x) { return eigen(general, "eig", x, true); }
Array eigvals(const Array& x) { return eigen(general, "eigvals", x, false).eigenvalues; }

Array matrix_rank(const Array& x, const RankOptions& options) {
  return count_nonzero(
      significant("matrix_rank", x, singular("matrix_rank", x, Vectors::none).S, options.rtol, longer_side(x)),
      {.axis = -1});
}

Array pinv(const Array& x, const RankOptions& options) {
  const auto [u, s, vh] = singular("pinv", x, Vectors::reduced);
  const Array counts = significant("pinv", x, s, options.rtol, longer_side(x));
  return pseudo_solved("pinv", {x, u, s, vh, counts.at(ellipsis, newaxis, slice())});
}

LstsqResult lstsq(const Array& a, const Array& b, const LstsqOptions& options) {
  const auto [matrices, sides] = as_system("lstsq", a, b);
  const auto [u, s, vh] = singular("lstsq", matrices, Vectors::reduced);
  const Array counts = significant("lstsq", a, s, options.rtol, std::sqrt(longer_side(a)));
  const Array x = pseudo_solved("lstsq", {matrices, u, s, vh, counts.at(ellipsis, newaxis, slice()), sides});
  const Array residuals = sum(square(abs(sides - matmul(matrices, x))), {.axis = -2});
  const auto as_given = [&](const Array& columns) { return b.ndim() == 1 ? columns.at(ellipsis, 0) : columns; };
  return {as_given(x), as_given(residuals), count_nonzero(counts, {.axis = -1}), s};
}

}  // namespace isobit::linalg
