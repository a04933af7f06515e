// The Array API's linear algebra, and some of SciPy's. The last two axes are matrices, and the others are a batch.
// Factorisations work in float64 for 32- and 64-bit integers, and in float32 for narrower types.
// A LinAlgError is thrown when the result is read.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include <isobit/array.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/product.hpp>
#include <isobit/reduction.hpp>

#pragma GCC visibility push(default)

namespace isobit::linalg {

/// The standard has it in both namespaces.
using isobit::matmul;
/// Likewise.
using isobit::matrix_transpose;
/// Likewise.
using isobit::tensordot;
/// Likewise.
using isobit::vecdot;

/// The options of `cholesky`.
struct CholeskyOptions {
  Flag upper = false;  ///< Whether to give the conjugate transpose of the lower factor, from the upper triangle.
};

/// The lower triangle `L` for which `x` is `L L'`. It reads the lower triangle of `x`, which must be positive definite.
Array cholesky(const Array& x, const CholeskyOptions& options = {});

/// The result of `lu`: `x` is `L[permutation] @ U`, as with SciPy's `p_indices`.
struct LuResult {
  Array permutation;  ///< int64.
  Array L;            ///< Lower triangular, with ones on its diagonal.
  Array U;            ///< Upper triangular.
};

/// Elimination with partial pivoting, of any shape and rank.
LuResult lu(const Array& x);

/// The determinant.
Array det(const Array& x);

/// The result of `slogdet`.
struct SlogdetResult {
  Array sign;       ///< Of magnitude 1, or 0 for a singular matrix.
  Array logabsdet;  ///< Real.
};

/// The determinant as a sign and a logarithm, which do not overflow.
SlogdetResult slogdet(const Array& x);

/// The `x` for which `a @ x` is `b`. A `b` of one axis is a vector. A singular `a` is a LinAlgError.
Array solve(const Array& a, const Array& b);

/// The options of `solve_triangular`.
struct SolveTriangularOptions {
  Flag lower = false;          ///< Which triangle of `a` is read.
  Flag unit_diagonal = false;  ///< Whether the diagonal is taken to be ones, and not read.
};

/// `solve` for a triangular `a`.
Array solve_triangular(const Array& a, const Array& b, const SolveTriangularOptions& options = {});

/// The result of `lu_factor`, as SciPy has it.
struct LuFactors {
  Array lu;   ///< `U`, and below the diagonal `L`.
  Array piv;  ///< int32. Row `i` was exchanged with row `piv[i]`, in ascending order of `i`.
};

/// `lu` in the form for `lu_solve`.
LuFactors lu_factor(const Array& x);

/// The options of `lu_solve`.
struct LuSolveOptions {
  int trans = 0;  ///< 1 solves for the transpose of the matrix, and 2 for its conjugate transpose.
};

/// `solve` for a square matrix that has been factored.
Array lu_solve(const LuFactors& factors, const Array& b, const LuSolveOptions& options = {});

/// The result of `cho_factor`.
struct CholeskyFactor {
  Array c;             ///< The factor. `cho_solve` reads only its triangle.
  Flag lower = false;  ///< Which triangle that is.
};

/// The options of `cho_factor`.
struct ChoFactorOptions {
  Flag lower = false;  ///< Which triangle of `x` is read, and which factor is given.
};

/// `cholesky` in the form for `cho_solve`. As in SciPy, it defaults to the upper triangle.
CholeskyFactor cho_factor(const Array& x, const ChoFactorOptions& options = {});

/// `solve` for a positive definite matrix that has been factored.
Array cho_solve(const CholeskyFactor& factor, const Array& b);

/// The inverse. A singular `x` is a LinAlgError.
Array inv(const Array& x);

/// `x` multiplied by itself `n` times; its inverse for a negative `n`.
Array matrix_power(const Array& x, std::int64_t n);

/// The shapes of `qr`'s factors, for `m` rows, `n` columns and the lesser of the two, `k`.
enum class QrMode : std::uint8_t {
  reduced,   ///< `m` x `k` and `k` x `n`.
  complete,  ///< `m` x `m` and `m` x `n`.
};

/// The options of `qr`.
struct QrOptions {
  QrMode mode = QrMode::reduced;  ///< The factors' shapes.
};

/// The result of `qr`.
struct QrResult {
  Array Q;  ///< With orthonormal columns.
  Array R;  ///< Upper triangular.
};

/// `x` as `Q @ R`.
QrResult qr(const Array& x, const QrOptions& options = {});

/// The options of `svd`.
struct SvdOptions {
  Flag full_matrices = true;  ///< Whether `U` and `Vh` are square.
};

/// The result of `svd`.
struct SvdResult {
  Array U;   ///< The left vectors, as columns.
  Array S;   ///< The singular values, descending.
  Array Vh;  ///< The conjugates of the right vectors, as rows.
};

/// `x` as `U @ diag(S) @ Vh`. Here and in all that follows from it or from `eig`, NaN or infinity is a LinAlgError.
SvdResult svd(const Array& x, const SvdOptions& options = {});
/// The singular values, descending.
Array svdvals(const Array& x);

/// The result of `eig` and `eigh`.
struct EigResult {
  Array eigenvalues;   ///< Along the last axis.
  Array eigenvectors;  ///< As columns of length 1.
};

/// The real eigenvalues, ascending, and the eigenvectors of a Hermitian matrix, of which the lower triangle is read.
EigResult eigh(const Array& x);
/// Those eigenvalues alone.
Array eigvalsh(const Array& x);
/// The complex eigenvalues, in no particular order, and right eigenvectors of any square matrix.
EigResult eig(const Array& x);
/// Those eigenvalues alone.
Array eigvals(const Array& x);

/// Singular values up to this times the greatest count as 0: one number, or one for each matrix.
using Tolerance = std::optional<std::variant<double, Array>>;

/// The options of `matrix_rank` and `pinv`.
struct RankOptions {
  Tolerance rtol = {};  ///< By default the type's epsilon times the longer side.
};

/// How many singular values count, as int64.
Array matrix_rank(const Array& x, const RankOptions& options = {});
/// The Moore-Penrose inverse.
Array pinv(const Array& x, const RankOptions& options = {});

/// The options of `lstsq`.
struct LstsqOptions {
  Tolerance rtol = {};  ///< By default the type's epsilon times the square root of the longer side.
};

/// The result of `lstsq`.
struct LstsqResult {
  Array solution;         ///< Of all the best, the shortest.
  Array residuals;        ///< The squared length of `b - a @ solution`, for each column of `b`.
  Array rank;             ///< Of `a`.
  Array singular_values;  ///< Of `a`.
};

/// The `x` that brings `a @ x` nearest to `b`, for an `a` of any shape and rank.
LstsqResult lstsq(const Array& a, const Array& b, const LstsqOptions& options = {});

/// The options of `vector_norm`.
struct VectorNormOptions {
  Axes axis = {};         ///< The axes that make a vector; by default all.
  Flag keepdims = false;  ///< Whether those axes stay, with size 1.
  double ord = 2;         ///< The power. 0 counts what is not zero, and infinities take the extreme magnitudes.
};

/// `sum(abs(x) ** ord) ** (1 / ord)`.
Array vector_norm(const Array& x, const VectorNormOptions& options = {});

/// The norms that have a name and no number.
enum class MatrixNorm : std::uint8_t {
  fro,  ///< The root of the sum of squares.
  nuc,  ///< The sum of the singular values.
};

/// The options of `matrix_norm`.
struct MatrixNormOptions {
  Flag keepdims = false;  ///< Whether the two axes stay, with size 1.
  /// 1, 2 and infinity are the greatest column sum, singular value and row sum, and their negatives the least.
  std::variant<MatrixNorm, double> ord = MatrixNorm::fro;
};

/// A norm of each matrix.
Array matrix_norm(const Array& x, const MatrixNormOptions& options = {});

/// The options of `diagonal`.
struct DiagonalOptions {
  std::int64_t offset = 0;  ///< Positive ones lie above the main diagonal.
};

/// A diagonal of each matrix.
Array diagonal(const Array& x, const DiagonalOptions& options = {});

/// The options of `trace`.
struct TraceOptions {
  std::int64_t offset = 0;          ///< As for `diagonal`.
  std::optional<DType> dtype = {};  ///< As for `sum`.
};

/// The sum of a diagonal.
Array trace(const Array& x, const TraceOptions& options = {});

/// The matrix of each element of the vector `a` times each of the vector `b`.
Array outer(const Array& a, const Array& b);
/// The cross product of vectors of three elements.
Array cross(const Array& a, const Array& b, const VectorOptions& options = {});

}  // namespace isobit::linalg

#pragma GCC visibility pop
