#include "image/layout.hpp"
#include "ops/base/apply.hpp"

namespace isobit::image {
namespace {

constexpr ops::Row differing_bits("differing_bits", [](const kernels::FunctionCall& call) {
  return math::Element{int32, convert(count_ones(call.operands[0].real ^ call.operands[1].real), ir::Type::i32)};
});

/// Each row's bytes as words.
Array packed_words(const Array& x) {
  const std::int64_t words = ceil_div(x.shape(1), 4);
  const Array bytes = reshape(astype(pad(x, {{0, 0}, {0, 4 * words - x.shape(1)}}), uint32), {x.shape(0), words, 4});
  return sum(bytes << arange(0, 32, 8, {uint32, x.device()}), {.axis = 2, .dtype = uint32});
}

void check_descriptors(std::string_view function, const Array& a, const Array& b) {
  ops::check_same_device(function, node_of(a), node_of(b));
  if (a.dtype() != uint8 || b.dtype() != uint8)
    fail<TypeError>("{}: descriptors are uint8, not {} and {}", function, name(a.dtype()), name(b.dtype()));
  if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(1))
    fail<ValueError>("{}: it takes matrices with equally long rows, not {} and {}", function, describe(a.shape()),
                     describe(b.shape()));
}

Array distances_between(const Array& a, const Array& b) {
  // With the words outermost, neighbouring results read neighbouring memory.
  const std::vector<Array> both = broadcast_arrays(
      {expand_dims(transpose(packed_words(a)), 2), expand_dims(ops::barrier(copy(transpose(packed_words(b)))), 1)});
  return sum(ops::apply_exactly(differing_bits, int32, both[0].shape(), {ref_of(both[0]), ref_of(both[1])}),
             {.axis = 0, .dtype = int32});
}

/// For each row of `a`, the least distance and its first row in `b`. Only a band of the distances exists at a time.
TopKResult nearest_rows(const Array& a, const Array& b) {
  const std::int64_t band = ceil_div(1 << 24, b.shape(0));
  std::vector<Array> least;
  std::vector<Array> rows;
  for (std::int64_t first = 0; first < a.shape(0); first += band) {
    const Array distances = distances_between(a.at(slice(first, first + band)), b);
    eval(least.emplace_back(min(distances, {1})), rows.emplace_back(argmin(distances, {1})));
  }
  return {concat(least), concat(rows)};
}

}  // namespace

Array hamming_distances(const Array& a, const Array& b) {
  check_descriptors("hamming_distances", a, b);
  return distances_between(a, b);
}

Matches match(const Array& a, const Array& b, const MatchOptions& options) {
  check_descriptors("match", a, b);
  if (a.shape(0) == 0 || b.shape(0) == 0) return {zeros({0, 2}, {int64, a.device()}), zeros({0}, {int32, a.device()})};
  const auto [least, nearest] = nearest_rows(a, b);
  Array kept = least <= std::clamp<std::int64_t>(options.max_distance.value_or(INT32_MAX), -1, INT32_MAX);
  if (options.cross_check)
    kept = kept & (take(nearest_rows(b, a).indices, nearest) == arange(a.shape(0), {.device = a.device()}));
  const Array rows = nonzero(kept)[0];
  return {stack({rows, take(nearest, rows)}, {1}), take(least, rows)};
}

}  // namespace isobit::image
