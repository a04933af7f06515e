// Sparse matrices in compressed rows, with SciPy's meanings. Their products and sums have the same bits on every
// device.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <isobit/creation.hpp>

#pragma GCC visibility push(default)
namespace isobit::sparse {

/// The numbers of rows and of columns.
using MatrixShape = std::array<std::int64_t, 2>;

/// Where a matrix has its entries. Only the library makes one.
class Pattern;

/// A matrix whose row `i` has the entries from `indptr[i]` to before `indptr[i + 1]`. It never changes. Its values are
/// as lazy as any array and may carry gradients, but its positions are read when it is made.
class CsrArray {
 public:
  /// Checks the positions. A row's columns may be in any order, and entries at one place count as their sum.
  CsrArray(const Array& data, const Array& indices, const Array& indptr, const MatrixShape& shape);

  /// The value of each entry.
  const Array& data() const { return data_; }
  /// The column of each entry, as int32 where that holds all positions and else as int64.
  const Array& indices() const;
  /// Where each row's entries start, and then their number.
  const Array& indptr() const;
  /// The row of each entry.
  const Array& row_indices() const;
  /// The numbers of rows and of columns.
  const MatrixShape& shape() const;
  /// The number of entries, which may be zeros.
  std::int64_t nnz() const { return data_.size(); }
  /// The matrix with other values at the same positions. Nothing is read, so it serves inside any transform.
  CsrArray with_data(const Array& data) const;
  /// The same matrix on another device.
  CsrArray to(const Device& device) const;

 private:
  friend class Pattern;
  CsrArray(Array data, std::shared_ptr<const Pattern> pattern);

  Array data_;
  std::shared_ptr<const Pattern> pattern_;
};

/// The matrix with each of `data` at its row and column. Values at one place are added, and each row is sorted.
CsrArray from_coordinates(const Array& data, const Array& rows, const Array& columns, const MatrixShape& shape);
/// The elements of a matrix that are not zero.
CsrArray from_dense(const Array& x);
/// The matrix with all its zeros.
Array to_dense(const CsrArray& a);
/// The elements of the main diagonal.
Array diagonal(const CsrArray& a);
/// The rows and the columns swapped. The first call for some positions sorts them.
CsrArray transpose(const CsrArray& a);

/// The product with a dense vector or matrix. A row's terms are added in the order of `segment_sum`.
Array matmul(const CsrArray& a, const Array& x);
/// The product of a dense vector or matrix and a sparse one.
Array matmul(const Array& x, const CsrArray& a);
/// The product of two sparse matrices. It takes memory for all its terms at once.
CsrArray matmul(const CsrArray& a, const CsrArray& b);
/// Each entry times a number, or times its element of an array that broadcasts to the matrix's shape.
CsrArray multiply(const CsrArray& a, const Operand& factors);
/// Each entry over the same.
CsrArray divide(const CsrArray& a, const Operand& divisors);
/// The product element by element, which has an entry wherever both have one.
CsrArray multiply(const CsrArray& a, const CsrArray& b);
/// The sum, which has an entry wherever either has one.
CsrArray add(const CsrArray& a, const CsrArray& b);
/// The difference, likewise.
CsrArray subtract(const CsrArray& a, const CsrArray& b);
/// The sum of all entries, or the vector of those along an axis.
Array sum(const CsrArray& a, std::optional<int> axis = {});

/// A matrix, given as its product with a vector.
using LinearOperator = std::function<Array(const Array&)>;

/// The options of `cg`.
struct CgOptions {
  std::optional<Array> x0 = {};              ///< The first guess; by default zeros.
  double rtol = 1e-5;                        ///< It stops once the residual's norm is at most this times that of `b`,
  double atol = 0;                           ///< or at most this.
  std::optional<std::int64_t> maxiter = {};  ///< The most steps; by default ten for each unknown.
  LinearOperator preconditioner = {};        ///< It approximates the matrix's inverse, and is positive definite too.
};

/// The result of `cg`.
struct CgResult {
  Array x;      ///< The solution, or the last guess.
  Array info;   ///< An int64 that is 0 if it converged, and otherwise the number of steps, but at least 1.
  Array steps;  ///< The number of steps, in either case.
};

/// Solves `a x = b` for a Hermitian positive definite matrix by conjugate gradients, as one `while_loop`. The gradient
/// is that of the exact solution, by a second solve.
CgResult cg(const CsrArray& a, const Array& b, const CgOptions& options = {});
/// The same for an operator, with no gradient. The vectors have the type of `b`.
CgResult cg(const LinearOperator& a, const Array& b, const CgOptions& options = {});

/// Reads a Matrix Market file of any field and symmetry, as float64, complex128 or int64 unless a type is given.
CsrArray mmread(const std::string& path, const CreateOptions& options = {});
/// Writes a Matrix Market file of coordinates, with every digit. A failure leaves the old file.
void mmwrite(const std::string& path, const CsrArray& a);

}  // namespace isobit::sparse
#pragma GCC visibility pop
