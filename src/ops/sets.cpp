#include <isobit/isobit.hpp>

#include "ops/apply.hpp"
#include "ops/primitives.hpp"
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
  const DType dtype = ops::common_type("isin", {&x, &candidates});
  const Array model = astype(*Access::array(Access::array(x) != nullptr ? x : candidates), dtype);
  const Array wanted = ops::assignable("isin", model, x);
  const Array offered = flat(ops::assignable("isin", model, candidates));
  if (offered.size() == 0) return full_like(wanted, static_cast<bool>(options.invert), {bool_});
  if (is_complex(dtype)) {
    // Complex numbers have no order to search by, so their places among all the distinct ones stand for them.
    const Array places = unique_all(concat({flat(wanted), offered})).inverse_indices;
    return isin(reshape(places.at(slice(0, wanted.size())), wanted.shape()), places.at(slice(wanted.size(), none)),
                options);
  }
  const Array line = sort(offered);
  const Array nearest = take(line, minimum(searchsorted(line, wanted), line.size() - 1));
  return options.invert ? nearest != wanted : nearest == wanted;
}

}  // namespace isobit
