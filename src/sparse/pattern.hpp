#pragma once

#include <mutex>

#include <isobit/sparse.hpp>

#include "ops/segments.hpp"

namespace isobit::sparse {

/// The checked positions of a matrix's entries, and what is derived from them alone, which is computed once.
class Pattern {
 public:
  Pattern(const Array& given_indices, const Array& given_indptr, const MatrixShape& given_shape);

  static const std::shared_ptr<const Pattern>& of(const CsrArray& a) { return a.pattern_; }
  static CsrArray filled(const std::shared_ptr<const Pattern>& pattern, const Array& data) { return {data, pattern}; }

  struct Transposed {
    std::shared_ptr<const Pattern> pattern;
    Array order;  ///< For each of its entries, which one that is here.
  };

  const Array& rows() const;
  const Transposed& transposed() const;

  MatrixShape shape;
  Array indices;
  Array indptr;
  ops::Segments segments;

 private:
  mutable std::recursive_mutex mutex_;
  mutable std::optional<Array> rows_;
  mutable std::optional<Transposed> transposed_;
};

/// Throws a ValueError that names `function` for a negative size, or for more places than an int64 can number.
void check_matrix_shape(std::string_view function, const MatrixShape& shape);

/// Throws an IndexError unless the least and the greatest "row" or "column" lie within `extent`.
void check_positions(std::string_view kind, std::int64_t least, std::int64_t greatest, std::int64_t extent);

inline std::string shape_text(const CsrArray& a) { return describe(Shape{a.shape()[0], a.shape()[1]}); }

/// As `ops::slices_at`, for arrays that may be empty.
Array picked(const Array& x, const Array& positions);

}  // namespace isobit::sparse
