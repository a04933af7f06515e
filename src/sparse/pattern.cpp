#include "sparse/pattern.hpp"

#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::sparse {

void check_matrix_shape(std::string_view function, const MatrixShape& shape) {
  const auto [rows, columns] = shape;
  if (rows < 0 || columns < 0 || rows == INT64_MAX || (rows != 0 && columns > INT64_MAX / rows))
    fail<ValueError>("{}: the shape ({}, {}) must have from 0 to below 2^63 places", function, rows, columns);
}

void check_positions(std::string_view kind, std::int64_t least, std::int64_t greatest, std::int64_t extent) {
  if (least < 0) fail<IndexError>("csr_array: the {} {} is negative", kind, least);
  if (greatest >= extent) fail<IndexError>("csr_array: the {} {} is outside the {} {}s", kind, greatest, extent, kind);
}

Array picked(const Array& x, const Array& positions) {
  if (x.size() != 0 && positions.size() != 0) return ops::slices_at(x, positions);
  Shape shape = x.shape();
  shape[0] = positions.size();
  return zeros(shape, {x.dtype(), x.device()});
}

Pattern::Pattern(const Array& given_indices, const Array& given_indptr, const MatrixShape& given_shape)
    : shape(given_shape) {
  check_matrix_shape("csr_array", shape);
  ops::check_same_device("csr_array", node_of(given_indices), node_of(given_indptr));
  for (const Array& it : {given_indices, given_indptr}) {
    if (!is_integer(it.dtype()) && it.size() != 0)
      fail<TypeError>("csr_array: indices and indptr must be integers, not {}", name(it.dtype()));
  }
  if (given_indices.ndim() != 1 || given_indptr.shape() != Shape{shape[0] + 1})
    fail<ValueError>("csr_array: indices must be a vector and indptr have {} elements, but their shapes are {} and {}",
                     shape[0] + 1, describe(given_indices.shape()), describe(given_indptr.shape()));

  const ops::Unrecorded unrecorded;
  const std::int64_t count = given_indices.size();
  const Array wide = astype(given_indptr, int64);
  const Array before = concat({wide.at(slice(0, 1)), wide.at(slice(0, -1))});
  const Array columns = count == 0 ? wide.at(0) : astype(given_indices, int64);
  const auto facts = stack({wide.at(0), wide.at(-1), astype(any(wide < before), int64), max(wide - before),
                            min(columns), max(columns)})
                         .to_vector<std::int64_t>();
  if (facts[0] != 0 || facts[1] != count || facts[2] != 0)
    fail<ValueError>("csr_array: indptr must ascend from 0 to the {} entries, but it goes {}from {} to {}", count,
                     facts[2] != 0 ? "up and down " : "", facts[0], facts[1]);
  if (count != 0) check_positions("column", facts[4], facts[5], shape[1]);

  const DType dtype = std::max({count, shape[0], shape[1]}) < INT32_MAX ? int32 : int64;
  indices = copy(astype(given_indices, dtype));
  indptr = copy(astype(given_indptr, dtype));
  const auto start_at = [&](const Array& positions) {
    return ops::slices_at(indptr, searchsorted(indptr, positions, {Side::right}) - 1);
  };
  segments = {indptr.at(slice(0, -1)), indptr.at(slice(1, none)),
              ops::segment_groups(count, facts[3], start_at, *node_of(indptr).device)};
  eval(indices, indptr);
  eval(segments.groups);
}

const Array& Pattern::rows() const {
  const std::lock_guard lock(mutex_);
  if (!rows_) {
    const ops::Unrecorded unrecorded;
    const Array turns = arange(indices.size(), {indices.dtype(), indices.device()});
    const Array found = astype(searchsorted(indptr, turns, {Side::right}) - 1, indices.dtype());
    eval(found);
    rows_ = found;
  }
  return *rows_;
}

const Pattern::Transposed& Pattern::transposed() const {
  const std::lock_guard lock(mutex_);
  if (!transposed_) {
    const ops::Unrecorded unrecorded;
    const Array order = astype(argsort(indices), indices.dtype());
    eval(order);
    const Array starts =
        searchsorted(picked(indices, order), arange(shape[1] + 1, {indices.dtype(), indices.device()}));
    transposed_ = {std::make_shared<Pattern>(picked(rows(), order), starts, MatrixShape{shape[1], shape[0]}), order};
  }
  return *transposed_;
}

CsrArray::CsrArray(const Array& data, const Array& indices, const Array& indptr, const MatrixShape& shape)
    : CsrArray(data, std::make_shared<Pattern>(indices, indptr, shape)) {}

CsrArray::CsrArray(Array data, std::shared_ptr<const Pattern> pattern)
    : data_(std::move(data)), pattern_(std::move(pattern)) {
  ops::check_same_device("csr_array", node_of(data_), node_of(indices()));
  if (data_.shape() != indices().shape())
    fail<ValueError>("csr_array: there are {} entries, but the data has the shape {}", indices().size(),
                     describe(data_.shape()));
}

const Array& CsrArray::indices() const { return pattern_->indices; }
const Array& CsrArray::indptr() const { return pattern_->indptr; }
const Array& CsrArray::row_indices() const { return pattern_->rows(); }
const MatrixShape& CsrArray::shape() const { return pattern_->shape; }
CsrArray CsrArray::with_data(const Array& data) const { return {data, pattern_}; }

CsrArray CsrArray::to(const Device& device) const {
  if (device == data_.device()) return *this;
  return {data_.to(device), indices().to(device), indptr().to(device), shape()};
}

}  // namespace isobit::sparse
