#include <cmath>

#include <isobit/isobit.hpp>

#include "ops/base/apply.hpp"
#include "ops/base/primitives.hpp"
#include "ops/scan.hpp"

namespace isobit {
namespace {

Array flat(const Array& x) { return reshape(x, {x.size()}); }

/// A stable order in which equal elements are neighbours.
Array grouping_order(const Array& vector) {
  if (!is_complex(vector.dtype())) return argsort(vector);
  const Array by_imag = argsort(imag(vector));
  return take(by_imag, argsort(take(real(vector), by_imag)));
}

Array in_groups(const Array& x) { return is_complex(x.dtype()) ? take(x, grouping_order(flat(x))) : sort(flat(x)); }

/// Whether each element of a vector differs from the one before it.
Array group_starts(const Array& grouped) {
  if (grouped.size() == 0) return astype(grouped, bool_);
  return pad(grouped.at(slice(1, none)) != grouped.at(slice(none, -1)), {{1, 0}}, {.constant_values = true});
}

Array group_sizes(const Array& firsts, std::int64_t count) {
  return diff(pad(astype(firsts, int64), {{0, 1}}, {.constant_values = count}));
}

Array is_among(const Array& x, const Array& candidates) {
  if (candidates.size() == 0) return full_like(x, false, {bool_});
  if (!is_complex(x.dtype()) && !is_complex(candidates.dtype())) {
    const Array line = sort(candidates);
    return take(line, minimum(searchsorted(line, x), line.size() - 1)) == x;
  }
  // Complex numbers have no order to search by, so their places among all the distinct ones stand for them.
  // An integer that their type rounds is equal to none of them, and nor is NaN.
  const DType dtype = promote("isin", x.dtype(), candidates.dtype());
  const auto as_complex = [&](const Array& it) { return where(astype(it, dtype) == it, astype(it, dtype), NAN); };
  const Array places = unique_all(concat({as_complex(flat(x)), as_complex(candidates)})).inverse_indices;
  return is_among(reshape(places.at(slice(0, x.size())), x.shape()), places.at(slice(x.size(), none)));
}

}  // namespace

UniqueAllResult unique_all(const Array& x) {
  const Array order = grouping_order(flat(x));
  const Array starts = group_starts(take(x, order));
  const Array firsts = ops::true_positions(starts);
  const Array indices = take(order, firsts);
  const Array inverse = ops::scatter(zeros_like(order), cumulative_sum(starts) - 1, {order}, {{.index = 0}}, false);
  return {take(x, indices), indices, reshape(inverse, x.shape()), group_sizes(firsts, x.size())};
}

UniqueCountsResult unique_counts(const Array& x) {
  const Array grouped = in_groups(x);
  const Array firsts = ops::true_positions(group_starts(grouped));
  return {take(grouped, firsts), group_sizes(firsts, x.size())};
}

UniqueInverseResult unique_inverse(const Array& x) {
  const UniqueAllResult all = unique_all(x);
  return {all.values, all.inverse_indices};
}

Array unique_values(const Array& x) { return unique_counts(x).values; }

Array isin(const Operand& x, const Operand& candidates, const IsInOptions& options) {
  const Array* wanted = Access::array(x);
  const Array* given = Access::array(candidates);
  if (wanted == nullptr && given == nullptr)
    fail<TypeError>("isin: at least one argument must be an array; make one with full");
  if (wanted != nullptr && given != nullptr) ops::check_same_device("isin", node_of(*wanted), node_of(*given));
  const Array found = given == nullptr    ? equal(x, candidates)
                      : wanted == nullptr ? any(equal(x, candidates))
                                          : is_among(*wanted, flat(*given));
  return options.invert ? !found : found;
}

}  // namespace isobit
