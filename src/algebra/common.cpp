#include "algebra/common.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace isobit::algebra {

std::vector<int> range_of(int first, int end) {
  std::vector<int> range(end - first);
  std::iota(range.begin(), range.end(), first);
  return range;
}

Shape sizes_of(const Array& x, const std::vector<int>& axes) {
  Shape sizes(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) sizes[i] = x.shape(axes[i]);
  return sizes;
}

Shape common_batch(std::string_view function, const Array& a, const Array& b) try {
  return broadcast(function, batch_of(a), batch_of(b));
} catch (const ValueError&) {
  fail<ValueError>("{}: the axes before the matrices of {} and {} do not broadcast", function, describe(a.shape()),
                   describe(b.shape()));
}

Array with_batch(const Array& x, const Shape& batch) {
  return ops::broadcast_to("broadcast_to", x, extended(batch, {x.shape(-2), x.shape(-1)}));
}

Array aligned(const ops::Batched& batch, std::size_t i, int rank) {
  if (!batch.has_axis[i]) return batch.inputs[i];
  Shape shape = batch.inputs[i].shape();
  shape.insert(shape.begin() + 1, rank + 1 - shape.size(), 1);
  return ops::reshaped(batch.inputs[i], shape);
}

Array identities(const Array& x, std::int64_t side) {
  return with_batch(eye(side, {.dtype = x.dtype(), .device = x.device()}), batch_of(x));
}

void check_matrices(std::string_view function, const Array& x) {
  if (x.ndim() < 2)
    fail<ValueError>("{}: the shape {} has no matrix, which takes two axes", function, describe(x.shape()));
}

void check_square(std::string_view function, const Array& x) {
  check_matrices(function, x);
  if (x.shape(-2) != x.shape(-1))
    fail<ValueError>("{}: the matrices of {} are not square", function, describe(x.shape()));
}

std::array<Array, 2> as_vectors(std::string_view function, const Array& a, const Array& b, int axis) {
  ops::check_same_device(function, node_of(a), node_of(b));
  const int rank = std::max(a.ndim(), b.ndim());
  if (axis >= 0 && a.ndim() != b.ndim()) {
    fail<ValueError>("{}: axis {} is ambiguous for {} and {}; count it from the end", function, axis,
                     describe(a.shape()), describe(b.shape()));
  }
  const int from_end = normalize_axis(function, axis, rank) - rank;
  if (-from_end > std::min(a.ndim(), b.ndim()) || a.shape(from_end) != b.shape(from_end)) {
    fail<ValueError>("{}: {} and {} have no vectors of one length along axis {}", function, describe(a.shape()),
                     describe(b.shape()), axis);
  }
  broadcast(function, a.shape(), b.shape());
  return {moveaxis(a, from_end, -1), moveaxis(b, from_end, -1)};
}

std::array<Array, 2> as_system(std::string_view function, const Array& a, const Array& b) {
  ops::check_same_device(function, node_of(a), node_of(b));
  check_matrices(function, a);
  if (b.ndim() == 0 || b.shape(b.ndim() == 1 ? 0 : -2) != a.shape(-2)) {
    fail<ValueError>("{}: {} has {} rows, but the right-hand side is {}; it is one vector or a stack of matrices",
                     function, describe(a.shape()), a.shape(-2), describe(b.shape()));
  }
  const DType dtype = promote(function, working_type(a.dtype()), working_type(b.dtype()));
  const Array columns = b.ndim() == 1 ? b.at(slice(), newaxis) : b;
  common_batch(function, a, columns);
  return {astype(as_working(function, a), dtype), astype(as_working(function, columns), dtype)};
}

Array checked(std::string_view function, const Array& x, const Array& verdicts, const char* problem) {
  return ops::guarded(
      x, verdicts, [function, problem, batch = verdicts.shape()](std::int64_t entry, std::int64_t verdict) {
        Shape place = batch;
        for (std::size_t axis = batch.size(); axis-- > 0; entry /= batch[axis]) place[axis] = entry % batch[axis];
        fail<LinAlgError>(
            "{}: {} {}", function,
            batch.empty() ? "the matrix" : fmt::format("matrix [{}] of the batch", fmt::join(place, ", ")),
            fmt::format(fmt::runtime(problem), verdict - 1));
      });
}

}  // namespace isobit::algebra
