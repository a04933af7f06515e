// Gathers, scatters and selection.
#include <algorithm>
#include <unordered_map>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// For each axis of input 0, the places that GatherElements and ScatterElements name.
Arrays element_places(const Call& c) {
  const Array indices = c[1];
  if (c.shape(0).size() != indices.shape().size()) fail<ValueError>("its indices must have as many axes as its data");
  Arrays places;
  for (int axis = 0; axis < indices.ndim(); ++axis)
    places.push_back(axis == c.axis(0) ? indices : positions(indices.shape(axis), axis, indices.ndim(), c.device()));
  return places;
}

/// The same for GatherND and ScatterND, which name only the first axes.
Arrays tuple_places(const Call& c) {
  const Array indices = c[1];
  if (indices.shape(-1) > std::ssize(c.shape(0))) fail<ValueError>("its indices name more axes than its data has");
  Arrays places;
  for (int axis = 0; axis < c.integer("batch_dims", 0); ++axis)
    places.push_back(positions(indices.shape(axis), axis, indices.ndim() - 1, c.device()));
  for (const Array& part : unstack(indices, {-1})) places.push_back(part);
  return places;
}

Array read_at(const Array& x, const Arrays& places) { return x.at(std::vector<Index>(places.begin(), places.end())); }

/// The update that each place gets first is one round, and so on, since no round may name a place twice.
Array combined_in_rounds(const Call& c, Array rows, const Array& places, const Array& updates,
                         Array (*combine)(const Operand&, const Operand&)) {
  c.read(1);
  std::unordered_map<std::int64_t, std::size_t> seen;
  std::vector<Integers> rounds;
  std::int64_t number = 0;
  for (const std::int64_t place : places.to_vector<std::int64_t>()) {
    const std::size_t round = seen[place]++;
    (round == rounds.size() ? rounds.emplace_back() : rounds[round]).push_back(number++);
  }
  for (const Integers& round : rounds) {
    const Array chosen = asarray(round, {.device = c.device()});
    const Array own = places.at(chosen);
    rows.set(own, combine(rows.at(own), updates.at(chosen)));
  }
  return rows;
}

Array scattered(const Call& c, const Arrays& places) {
  const Array x = c[0];
  const auto named = static_cast<int>(places.size());
  const Array rows = as_matrix(x, named);
  // Reading the rows' numbers checks each index against its own axis.
  const Array numbers =
      reshape(arange(rows.shape(0), c.as(int64)), Shape(x.shape().begin(), x.shape().begin() + named));
  const Array chosen = read_at(numbers, places);
  Shape wanted = chosen.shape();
  wanted.insert(wanted.end(), x.shape().begin() + named, x.shape().end());
  require(c.shape(2) == wanted, "updates of the shape " + describe(wanted));
  const Array flat = reshape(chosen, {chosen.size()});
  const Array updates = reshape(c[2], {flat.size(), rows.shape(1)});
  const std::string_view reduction = c.word("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "none") return reshape(scatter(rows, expand_dims(flat, 1), updates, {0}), x.shape());
  if (reduction == "add") return reshape(add_at(rows, {flat}, updates), x.shape());
  if (reduction == "mean") {
    const auto wide = [](const Array& it) {
      return is_signed_integer(it.dtype()) ? astype(it, int64)
             : is_integer(it.dtype())      ? astype(it, uint64)
                                           : at_least_float32(it);
    };
    const Array sums = add_at(wide(rows), {flat}, wide(updates));
    const Array counts = add_at(ones({rows.shape(0), 1}, c.as(sums.dtype())), {flat}, 1);
    return reshape(astype(is_integer(x.dtype()) ? floor_divide(sums, counts) : sums / counts, x.dtype()), x.shape());
  }
  return reshape(combined_in_rounds(c, rows, flat, updates,
                                    reduction == "mul"   ? multiply
                                    : reduction == "max" ? maximum
                                                         : minimum),
                 x.shape());
}

Array cache_update(const Call& c) {
  const Array update = c[1];
  const int axis = c.axis(-2);
  Array places = positions(update.shape(axis), axis, update.ndim(), c.device());
  if (c.has(2)) places = places + along(c[2], 0, update.ndim());
  if (c.word("mode", {"linear", "circular"}) == "circular") places = places % c.shape(0)[axis];
  return scatter(c[0], places, update, {axis});
}

Array compressed(const Call& c) {
  c.read(1);
  return take(c[0], nonzero(c[1]).at(0), {c.has("axis") ? std::optional(c.axis(none)) : none});
}

Array nonzero_places(const Call& c) {
  if (c.read(0).ndim() == 0) return zeros({0, count_nonzero(c[0]).item<std::int64_t>()}, c.as(int64));
  return stack(nonzero(c[0]));
}

Array one_hot(const Call& c) {
  const std::int64_t depth = in_range("depth", c.integer(1), 0);
  const int axis = axis_in(c.integer("axis", -1), c.shape(0).size() + 1);
  const Array indices = expand_dims(astype(c[0], int64), axis);
  const Array is_on =
      where(indices < 0, indices + depth, indices) == positions(depth, axis, indices.ndim(), c.device());
  return where(is_on, c[2].at(1), c[2].at(0));
}

Array reversed_sequences(const Call& c) {
  const Array x = c[0];
  const int time = axis_in(c.integer("time_axis", 0), x.shape().size());
  const Array lengths = along(c[1], axis_in(c.integer("batch_axis", 1), x.shape().size()), x.ndim());
  const Array steps = positions(x.shape(time), time, x.ndim(), c.device());
  return take_along_axis(x, where(steps < lengths, lengths - 1 - steps, steps), {time});
}

Arrays top(const Call& c) {
  const Array x = c[0];
  const TopKOptions options{c.axis(-1), c.flag("largest", true)};
  // NaN counts as the largest here, where `top_k` would choose it last.
  const Array keys =
      options.largest && is_floating(x.dtype()) ? where(isnan(x), infinity, minimum(x, finfo(x.dtype()).max)) : x;
  const Array indices = top_k(keys, c.has("k") ? c.integer("k") : c.integer(1), options).indices;
  return {take_along_axis(x, indices, {options.axis}), indices};
}

Arrays unique(const Call& c) {
  c.read(0);
  const int axis = c.has("axis") ? c.axis(none) : 0;
  const Array x = c.has("axis") ? c[0] : reshape(c[0], {element_count(c.shape(0))});
  // Each slice gets its rank among the slices, one element after another.
  Array ranks = zeros({x.shape(axis)}, c.as(int64));
  for (const Array& column : unstack(as_matrix(moveaxis(x, axis, 0), 1), {1}))
    ranks = unique_inverse(ranks * ranks.size() + unique_inverse(column).inverse_indices).inverse_indices;
  auto [values, firsts, inverse, counts] = unique_all(ranks);
  if (!c.flag("sorted", true)) {
    const Array order = argsort(firsts);
    firsts = firsts.at(order);
    inverse = argsort(order).at(inverse);
    counts = counts.at(order);
  }
  return {take(x, firsts, {axis}), firsts, inverse, counts};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Compress", "axis", compressed},
      {"Gather", "axis", [](const Call& c) { return take(c[0], c[1], {c.axis(0)}); }},
      {"GatherElements", "axis", [](const Call& c) { return read_at(c[0], element_places(c)); }},
      {"GatherND", "batch_dims", [](const Call& c) { return read_at(c[0], tuple_places(c)); }},
      {"NonZero", "", nonzero_places},
      {"OneHot", "axis", one_hot},
      {"ReverseSequence", "batch_axis time_axis", reversed_sequences},
      {"Scatter", "axis", [](const Call& c) { return scattered(c, element_places(c)); }},
      {"ScatterElements", "axis reduction", [](const Call& c) { return scattered(c, element_places(c)); }},
      {"ScatterND", "reduction", [](const Call& c) { return scattered(c, tuple_places(c)); }},
      {"TensorScatter", "axis mode", cache_update},
      {"TopK", "axis k largest sorted", top},
      {"Unique", "axis sorted", unique},
  };
}

}  // namespace isobit::onnx
