// Conversions, and arithmetic entry by entry. All of it is composed of array functions, and so has their gradients.
#include <isobit/isobit.hpp>

#include "ops/base/common.hpp"
#include "sparse/pattern.hpp"

namespace isobit::sparse {
namespace {

/// The matrix whose entries are at the ascending row-major `places`.
CsrArray at_places(const Array& data, const Array& places, const MatrixShape& shape) {
  const Array firsts = arange(shape[0] + 1, {int64, places.device()}) * shape[1];
  return {data, places % std::max<std::int64_t>(shape[1], 1), searchsorted(places, firsts), shape};
}

/// The row-major place of each entry.
Array places_of(const CsrArray& a) { return astype(a.row_indices(), int64) * a.shape()[1] + a.indices(); }

/// The same matrix with sorted rows, and one entry at a place.
CsrArray canonical(const CsrArray& a) { return from_coordinates(a.data(), a.row_indices(), a.indices(), a.shape()); }

Array summed_at(const Array& data, const Array& places, std::int64_t count) {
  return astype(segment_sum(data, places, {count}), data.dtype());
}

/// The element of `x` for each entry of `a`.
Array under_entries(std::string_view function, const CsrArray& a, const Array& x) {
  const Array spread = ops::broadcast_to(function, x, {a.shape()[0], a.shape()[1]});
  if (x.size() == 1) return reshape(x, {});
  if (x.shape(-1) == x.size() && x.size() != 0) return picked(reshape(x, {-1}), a.indices());
  return spread.at(a.row_indices(), a.indices());
}

using OfTwo = Array (*)(const Operand&, const Operand&);

CsrArray scaled(std::string_view function, OfTwo operation, const CsrArray& a, const Operand& x) {
  const Array* array = Access::array(x);
  return a.with_data(array == nullptr ? operation(a.data(), x)
                                      : operation(a.data(), under_entries(function, a, *array)));
}

void check_alike(std::string_view function, const CsrArray& a, const CsrArray& b) {
  ops::check_same_device(function, node_of(a.data()), node_of(b.data()));
  if (a.shape() != b.shape())
    fail<ValueError>("{}: the shapes {} and {} differ", function, shape_text(a), shape_text(b));
}

CsrArray merged(std::string_view function, OfTwo operation, const CsrArray& a, const CsrArray& b) {
  check_alike(function, a, b);
  if (Pattern::of(a) == Pattern::of(b)) return a.with_data(operation(a.data(), b.data()));
  // Each keeps its own type until the operation, which then rounds only once.
  const auto [places, inverse] = unique_inverse(concat({places_of(a), places_of(b)}));
  const Array first = summed_at(a.data(), inverse.at(slice(0, a.nnz())), places.size());
  const Array second = summed_at(b.data(), inverse.at(slice(a.nnz(), none)), places.size());
  return at_places(ops::barrier(operation(first, second)), places, a.shape());
}

}  // namespace

CsrArray from_coordinates(const Array& data, const Array& rows, const Array& columns, const MatrixShape& shape) {
  check_matrix_shape("csr_array", shape);
  if (data.ndim() != 1 || rows.shape() != data.shape() || columns.shape() != data.shape())
    fail<ValueError>("csr_array: the data, rows and columns must be vectors of one length, not {}, {} and {}",
                     describe(data.shape()), describe(rows.shape()), describe(columns.shape()));
  if (data.size() == 0) return at_places(data, zeros({0}, {int64, data.device()}), shape);
  for (const Array& it : {rows, columns}) {
    ops::check_same_device("csr_array", node_of(data), node_of(it));
    if (!is_integer(it.dtype()))
      fail<TypeError>("csr_array: the rows and columns must be integers, not {}", name(it.dtype()));
  }
  const Array down = astype(rows, int64);
  const Array across = astype(columns, int64);
  const auto ends = stack({min(down), max(down), min(across), max(across)}).to_vector<std::int64_t>();
  check_positions("row", ends[0], ends[1], shape[0]);
  check_positions("column", ends[2], ends[3], shape[1]);
  const auto [places, inverse] = unique_inverse(down * shape[1] + across);
  return at_places(ops::barrier(summed_at(data, inverse, places.size())), places, shape);
}

CsrArray from_dense(const Array& x) {
  if (x.ndim() != 2) fail<ValueError>("csr_array: it takes a matrix, not the shape {}", describe(x.shape()));
  const Array flat = reshape(x, {x.size()});
  const Array places = nonzero(flat)[0];
  return at_places(ops::barrier(picked(flat, places)), places, {x.shape(0), x.shape(1)});
}

Array to_dense(const CsrArray& a) {
  const auto [rows, columns] = a.shape();
  return reshape(summed_at(a.data(), places_of(a), rows * columns), {rows, columns});
}

Array diagonal(const CsrArray& a) {
  const Array sums = sum(a.with_data(where(a.indices() == a.row_indices(), a.data(), zeros_like(a.data()))), 1);
  return astype(sums.at(slice(0, a.shape()[1])), a.data().dtype());
}

CsrArray transpose(const CsrArray& a) {
  const auto& [pattern, order] = Pattern::of(a)->transposed();
  return Pattern::filled(pattern, ops::barrier(picked(a.data(), order)));
}

CsrArray multiply(const CsrArray& a, const Operand& factors) {
  return scaled("multiply", isobit::multiply, a, factors);
}

CsrArray multiply(const CsrArray& a, const CsrArray& b) {
  check_alike("multiply", a, b);
  const CsrArray first = canonical(a);
  const CsrArray second = canonical(b);
  const Array places = places_of(first);
  const Array others = places_of(second);
  const Array partners = searchsorted(others, places);
  const Array kept = nonzero(searchsorted(others, places, {Side::right}) != partners)[0];
  return at_places(ops::barrier(picked(first.data(), kept) * picked(second.data(), picked(partners, kept))),
                   picked(places, kept), a.shape());
}

CsrArray divide(const CsrArray& a, const Operand& divisors) { return scaled("divide", isobit::divide, a, divisors); }
CsrArray add(const CsrArray& a, const CsrArray& b) { return merged("add", isobit::add, a, b); }
CsrArray subtract(const CsrArray& a, const CsrArray& b) { return merged("subtract", isobit::subtract, a, b); }

Array sum(const CsrArray& a, std::optional<int> axis) {
  if (!axis) return isobit::sum(a.data());
  if (normalize_axis("sum", *axis, 2) == 0) return segment_sum(a.data(), a.indices(), {a.shape()[1]});
  return segment_sum(a.data(), a.row_indices(), {a.shape()[0], true});
}

}  // namespace isobit::sparse
