// The launches that the factorisations share.
#pragma once

#include "kernels/factoring/factoring.hpp"
#include "kernels/plane.hpp"
#include "kernels/product/product.hpp"

namespace isobit::kernels {

/// A part of each matrix of a batch, in one of the buffers.
struct Region {
  int buffer;
  std::int64_t batch_stride;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;
  std::int64_t offset = 0;

  Region from(std::int64_t row, std::int64_t column) const {
    return {buffer, batch_stride, row_stride, column_stride, offset + row * row_stride + column * column_stride};
  }
  Region transposed() const { return {buffer, batch_stride, column_stride, row_stride, offset}; }
  /// Its first `count` rows, from the last.
  Region upside_down(std::int64_t count) const {
    return {buffer, batch_stride, -row_stride, column_stride, from(count - 1, 0).offset};
  }
};

/// A region as a kernel's arguments.
class RegionWords {
 public:
  RegionWords(Routine& routine, const Machine& machine, const Region& region);
  Value at(const Scope& scope, Value matrix, Value row, Value column) const;

 private:
  bool has_rows_;
  std::array<Word, 4> words_;
};

/// What a substitution does with a row once it has all its terms.
enum class Diagonal : int { unit, divides, multiplies, multiplies_by_conjugate };

/// Appends launches on matrices of one type to a list.
class Steps {
 public:
  /// No buffer has more than `largest` elements.
  Steps(const Machine& device, const Matrices& matrices, std::int64_t largest)
      : machine(device), dtype(matrices.dtype), batch(matrices.batch), largest_(largest) {}

  Routine routine(std::string_view name) const { return {name, machine.is_host() ? INT64_MAX : 2 * largest_}; }
  Passes::Operand operand(const Region& region) const { return {region.buffer, dtype}; }

  /// The product of `left`, or its conjugate, and `right`, with `target` as its results' place.
  Product product(const Region& target, const Region& left, const Region& right,
                  std::array<std::int64_t, 3> sizes) const;
  ProductTiles tiles_for(const Product& product) const;
  void multiply(const Product& product, const Region& target, const Region& left, const Region& right);
  /// Takes `left` times `right` off `target`. The sizes are its rows, its columns and the depth.
  void subtract(const Region& target, const Region& left, const Region& right, std::array<std::int64_t, 3> sizes);

  /// Solves for `columns` sides in place. Unless the diagonal is a unit, it is the first column of `diagonal`.
  void solve(const Region& triangle, const Region& sides, std::int64_t size, std::int64_t columns, Diagonal kind,
             const Region& diagonal);

  /// Where to cut `extent`: after its first chunk, and within a chunk near the middle at a multiple of `leaf`.
  static std::int64_t cut_of(std::int64_t extent, std::int64_t leaf) {
    return extent > chunk_terms ? chunk_terms : ceil_div(extent, 2 * leaf) * leaf;
  }

  const Machine& machine;
  DType dtype;
  std::int64_t batch;
  Passes passes;

 private:
  void substitute(const Region& triangle, const Region& sides, std::int64_t size, std::int64_t columns, Diagonal kind,
                  const Region& diagonal);

  std::int64_t largest_;
};

/// The arithmetic of real or complex elements.
Element quotient(const Element& a, const Element& b);
Element conjugated(const Element& x);
/// `c - a * b`.
Element less_product(const Element& c, const Element& a, const Element& b);
/// A zero's sign depends on how the work was cut up, so results lose it.
Element settled(const Element& x);
/// What a pivot is chosen by.
Value pivot_size(const Element& x);
Value is_zero(const Element& x);

}  // namespace isobit::kernels
