#include "image/layout.hpp"
#include "ops/apply.hpp"

namespace isobit::image {
namespace {

constexpr kernels::Function differing_bits("differing_bits", [](const kernels::Call& call) {
  return math::Element{int32, convert(count_ones(call.operands[0].real ^ call.operands[1].real), ir::Type::i32)};
});

/// Each row's bytes as words.
Array packed_words(const Array& x) {
  const std::int64_t words = ceil_div(x.shape(1), 4);
  const Array bytes = reshape(astype(pad(x, {{0, 0}, {0, 4 * words - x.shape(1)}}), uint32), {x.shape(0), words, 4});
  return sum(bytes << arange(0, 32, 8, {uint32, x.device()}), {.axis = 2, .dtype = uint32});
}

Array distances_between(std::string_view function, const Array& a, const Array& b) {
  ops::check_same_device(function, node_of(a), node_of(b));
  if (a.dtype() != uint8 || b.dtype() != uint8)
    fail<TypeError>("{}: descriptors are uint8, not {} and {}", function, name(a.dtype()), name(b.dtype()));
  if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(1))
    fail<ValueError>("{}: it takes matrices with equally long rows, not {} and {}", function, describe(a.shape()),
                     describe(b.shape()));
  // With the words outermost, neighbouring results read neighbouring memory.
  const std::vector<Array> both = broadcast_arrays(
      {expand_dims(transpose(packed_words(a)), 2), expand_dims(ops::barrier(copy(transpose(packed_words(b)))), 1)});
  return sum(ops::apply_exactly(differing_bits, int32, both[0].shape(), {ref_of(both[0]), ref_of(both[1])}),
             {.axis = 0, .dtype = int32});
}

}  // namespace

Array hamming_distances(const Array& a, const Array& b) { return distances_between("hamming_distances", a, b); }

Matches match(const Array& a, const Array& b, const MatchOptions& options) {
  const Array distances = distances_between("match", a, b);
  if (distances.size() == 0) return {zeros({0, 2}, {int64, a.device()}), zeros({0}, {int32, a.device()})};
  const Array own = arange(a.shape(0), {.device = a.device()});
  const Array nearest = argmin(distances, {1});
  const Array least = min(distances, {1});
  eval(nearest, least, distances);
  Array kept = least <= std::clamp<std::int64_t>(options.max_distance.value_or(INT32_MAX), -1, INT32_MAX);
  if (options.cross_check) kept = kept & (take(argmin(distances, {0}), nearest) == own);
  const Array rows = nonzero(kept)[0];
  return {stack({rows, take(nearest, rows)}, {1}), take(least, rows)};
}

}  // namespace isobit::image
