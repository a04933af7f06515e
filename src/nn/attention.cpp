#include <algorithm>
#include <cmath>

#include <isobit/isobit.hpp>

#include "algebra/multiply.hpp"
#include "kernels/attention/attention.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::nn {
namespace {

using algebra::extended;
using kernels::Attention;
using ops::widened;

constexpr std::string_view attention_name = "scaled_dot_product_attention";
constexpr double hidden = -HUGE_VAL;

/// Where scores are stored, it is for so many queries at a time.
constexpr std::int64_t chunk_queries = 256;

/// The inputs by their parts. A mask has at least two axes, and the offsets have two of size 1 last.
struct Attended {
  Array query;
  Array key;
  Array value;
  std::optional<Array> mask;
  std::optional<Array> offsets;
  std::int64_t offset;  ///< From minus the queries to the keys, which hides none.
  double scale;

  Arrays listed() const {
    Arrays all{query, key, value};
    for (const std::optional<Array>& input : {mask, offsets}) {
      if (input) all.push_back(*input);
    }
    return all;
  }

  Shape batch() const {
    Shape common;
    for (const Array& input : listed()) common = broadcast(attention_name, common, algebra::batch_of(input));
    return common;
  }

  DType result() const {
    return promote(attention_name, query.dtype(), promote(attention_name, key.dtype(), value.dtype()));
  }
  DType working_type() const {
    return promote(attention_name, promote(attention_name, result(), float32), mask ? mask->dtype() : bool_);
  }

  /// The queries from `first`, with the keys that they may see.
  Attended chunk(std::int64_t first) const {
    const Slice rows = slice(first, first + chunk_queries);
    const std::int64_t end = std::min(first + chunk_queries, query.shape(-2));
    const Slice seen = offsets ? slice() : slice(0, std::max<std::int64_t>(end + offset, 1));
    Attended part{query.at(ellipsis, rows, slice()),
                  key.at(ellipsis, seen, slice()),
                  value.at(ellipsis, seen, slice()),
                  mask,
                  offsets,
                  offset + first,
                  scale};
    if (mask) part.mask = mask->at(ellipsis, mask->shape(-2) == 1 ? slice() : rows, seen);
    return part;
  }
};

/// `x` with each line in aligned runs of 16 bytes, and zeros up to the next such run.
ops::Strided in_runs(const Array& x) {
  ops::Strided place = ops::strided(x);
  std::int64_t all = place.offset | x.shape(-1);
  for (int axis = 0; axis + 1 < x.ndim(); ++axis) all |= x.shape(axis) == 1 ? 0 : place.strides[axis];
  return place.strides.back() == 1 && all * itemsize(x.dtype()) % 16 == 0 ? place : algebra::padded_lines(x);
}

/// What a kernel is told of `given`, and the arrays that it reads. Only tensor cores take 16-bit floats.
std::pair<Attention, Arrays> described(const Attended& given, DType dtype) {
  Attention attention{dtype,
                      given.result(),
                      given.batch(),
                      given.query.shape(-2),
                      given.key.shape(-2),
                      given.key.shape(-1),
                      given.value.shape(-1),
                      given.scale,
                      given.offset};
  const std::array<std::optional<Array>, 5> inputs{given.query, given.key, given.value, given.mask, given.offsets};
  Arrays bases;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    const Array& x = *inputs[i];
    const ops::Strided place = is_half(dtype) && i < Attention::mask ? in_runs(x) : ops::strided(x);
    const auto stride = [&](std::size_t from_end) {
      return from_end > x.shape().size() || x.shape(-static_cast<int>(from_end)) == 1
                 ? 0
                 : place.strides[place.strides.size() - from_end];
    };
    kernels::Factor factor{place.offset, stride(2), i < Attention::mask && x.shape(-1) == 1 ? 1 : stride(1), {}};
    for (std::size_t axis = attention.batch.size(); axis-- > 0;) factor.batch_strides.push_back(stride(axis + 3));
    attention.inputs[i] = factor;
    attention.largest_input = std::max(attention.largest_input, place.base.size());
    bases.push_back(place.base);
  }
  return {attention, bases};
}

Array finished(const Attention& attention, const Arrays& outputs, bool was_on_tensors) {
  if (outputs.size() == 1) return outputs[0];
  return ops::call(kernels::merge_blocks(ops::machine_of(outputs[0]), attention, outputs[0].shape(0), was_on_tensors),
                   outputs)[0];
}

/// The machine whose tensor cores take it, or null. That may depend on the types and the widths, but on no count.
const kernels::Machine* tensors_for(const Attended& given) {
  const DType dtype = given.query.dtype();
  if (given.key.dtype() != dtype || given.value.dtype() != dtype || given.working_type() != float32 ||
      std::max(given.key.shape(-1), given.value.shape(-1)) > kernels::widest_on_tensors)
    return nullptr;
  return algebra::tensor_machine(attention_name, given.query);
}

Array attend(const Attended& given) {
  if (const kernels::Machine* tensors = tensors_for(given)) {
    const auto [attention, bases] = described(given, given.query.dtype());
    kernels::Routine routine = attend_on_tensors(*tensors, attention);
    routine.variation = algebra::tensor_variation(*tensors);
    return finished(attention, ops::call(std::move(routine), bases), true);
  }
  const DType dtype = given.working_type();
  const kernels::Machine& machine = ops::machine_of(given.query);
  Attended wide = given;
  for (Array* input : {&wide.query, &wide.key, &wide.value}) *input = astype(*input, dtype);
  auto [whole, inputs] = described(wide, dtype);
  whole.result = given.result();
  if (suits_one_kernel(machine, whole)) return ops::call(kernels::attend(machine, whole), inputs)[0];
  if (given.value.dtype() == dtype && given.key.dtype() == dtype && suits_decoding(machine, whole))
    return finished(whole, ops::call(attend_when_decoding(machine, whole), inputs), false);
  wide.value = given.value;  // The kernel widens what it reads.
  Arrays results;
  for (std::int64_t first = 0; first < given.query.shape(-2); first += chunk_queries) {
    Attended part = wide.chunk(first);
    part.query = matmul(part.query * given.scale, matrix_transpose(part.key));
    part.key = part.value;
    auto [attention, bases] = described(part, dtype);
    attention.result = given.result();
    results.push_back(finished(attention, ops::call(attend_by_blocks(machine, attention), bases), false));
  }
  return concat(results, {-2});
}

/// What is hidden may be anything. So the products of a gradient take zeros for what is not finite, and its whole line
/// is spoilt afterwards, where it is seen.
struct Cleaned {
  explicit Cleaned(const Array& x)
      : finite(where(isfinite(x), x, 0)), spoiler(sum(widened(stop_gradient(x)) * 0, {.axis = -1, .keepdims = true})) {}

  Array finite;
  Array spoiler;  ///< 0 or NaN for each line.
};

/// The softmax of all the scores, with zeros for a query that sees no key. `product` multiplies two matrices.
template <class Product>
Array shares_of(const Attended& given, const Array& spoiler, Product product) {
  Array scores = given.query.dtype() == given.working_type()
                     ? product(given.query * given.scale, matrix_transpose(given.key))
                     : product(given.query, matrix_transpose(given.key)) * given.scale;
  scores = ops::barrier(scores) + spoiler;
  if (given.mask) {
    const Array& mask = *given.mask;
    scores = mask.dtype() == bool_ ? where(mask, scores, hidden) : where(mask == hidden, hidden, scores + mask);
  }
  if (given.offsets || given.offset < given.key.shape(-2) - 1) {
    backend::Device& device = *node_of(scores).device;
    const Array last = ops::positions({given.query.shape(-2), 1}, device) + given.offset;
    scores = where(ops::positions({given.key.shape(-2)}, device) <= (given.offsets ? last + *given.offsets : last),
                   scores, hidden);
  }
  const Array top = stop_gradient(max(scores, {.axis = -1, .keepdims = true}));
  const Array weights = exp(scores - where(top == hidden, 0, top));
  const Array total = sum(weights, {.axis = -1, .keepdims = true});
  return weights / where(total == 0, 1, total);
}

/// The scores are computed again, for a chunk of the queries at a time.
ops::Cotangents pull_back(const Attended& given, const Array& cotangent, const std::vector<bool>& wanted) {
  const DType dtype = tensors_for(given) != nullptr ? given.query.dtype() : given.working_type();
  const auto product = [&](const Array& a, const Array& b) {
    return algebra::unrounded_product(astype(a, dtype), astype(b, dtype));
  };
  const auto total_of = [](const Array& x) { return sum(x, {.axis = -1, .keepdims = true}); };
  Attended wide = given;
  Arrays spoilers;
  for (Array* input : {&wide.query, &wide.key, &wide.value}) {
    const Cleaned cleaned(astype(*input, dtype));
    *input = cleaned.finite;
    spoilers.push_back(spoilers.empty() ? cleaned.spoiler : matrix_transpose(cleaned.spoiler));
  }
  const Arrays inputs = given.listed();
  std::array<Arrays, 4> pieces;
  const auto add = [&](int input, const Shape& shape, int keys_axis, const auto& compute) {
    if (input >= std::ssize(wanted) || !wanted[input]) return;
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(shape.size());
    if (keys_axis != 0) widths.end()[keys_axis].second = inputs[input].shape(keys_axis) - shape.end()[keys_axis];
    const Array piece = pad(ops::unbroadcast(compute(), shape), widths);
    const bool is_stacked = keys_axis != -2 && inputs[input].shape(-2) != 1;
    if (is_stacked || pieces[input].empty()) return pieces[input].push_back(piece);
    pieces[input][0] = pieces[input][0] + piece;
  };
  for (std::int64_t first = 0; first < given.query.shape(-2); first += chunk_queries) {
    const Attended part = wide.chunk(first);
    const Slice rows = slice(first, first + chunk_queries);
    const Slice seen = slice(0, part.key.shape(-2));
    const Array g = cotangent.at(ellipsis, rows, slice());
    // With both products stored as they are, all that lies between them and the next three is one kernel over rows.
    const Array of_shares = ops::barrier(product(g, matrix_transpose(part.value)));
    const Array shares =
        shares_of(part, spoilers[0].at(ellipsis, rows, slice()) + spoilers[1].at(ellipsis, seen), product);
    const Array narrow_shares = astype(shares, dtype);
    const Array spoiler = where(shares == 0, 1, spoilers[2].at(ellipsis, seen) + 1);
    const Array slopes = where(shares == 0, 0, of_shares * spoiler);
    // Where one share is near 1, the usual rule cancels to nothing for it. So that takes 1 - share from the others.
    const Array others = where(shares > 0.75, 0, shares);
    Array of_scores = shares * where(shares > 0.75, slopes * total_of(others) - total_of(slopes * others),
                                     slopes - total_of(slopes * shares));
    const Array narrow = astype(of_scores, dtype);
    add(0, part.query.shape(), 0, [&] { return product(narrow, part.key) * given.scale; });
    add(1, part.key.shape(), -2, [&] { return product(matrix_transpose(narrow), part.query) * given.scale; });
    add(2, part.value.shape(), -2, [&] { return product(matrix_transpose(narrow_shares), g); });
    if (part.mask) add(3, part.mask->shape(), -1, [&] { return of_scores; });
  }
  ops::Cotangents cotangents(inputs.size());
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].empty()) cotangents[i] = concat(pieces[i], {-2});
  }
  return cotangents;
}

struct Attend {
  static constexpr std::string_view name = attention_name;
  bool has_mask;
  bool has_offsets;
  std::int64_t offset;
  double scale;

  Attended parts(const Arrays& inputs) const {
    return {inputs[0],
            inputs[1],
            inputs[2],
            has_mask ? std::optional(inputs[3]) : std::nullopt,
            has_offsets ? std::optional(inputs.back()) : std::nullopt,
            offset,
            scale};
  }
  Array lower(const Arrays& inputs) const { return attend(parts(inputs)); }
  ops::Cotangents vjp(const ops::Pullback& p) const { return pull_back(parts(p.inputs), p.g(0), p.wanted); }
  Array batch(const ops::Batched& b) const {
    Arrays inputs;
    for (std::size_t i = 0; i < b.inputs.size(); ++i) inputs.push_back(algebra::aligned(b, i, b.slice_rank()));
    return ops::perform(*this, inputs);
  }
};

void check_mask(const Array& mask, const Attended& given) {
  if (is_integer(mask.dtype()) || is_complex(mask.dtype()))
    fail<TypeError>("{}: attn_mask must be bool, or floats to add, not {}; compare it with 0", attention_name,
                    name(mask.dtype()));
  const Shape scores{given.query.shape(-2), given.key.shape(-2)};
  for (int axis = 1; axis <= std::min(mask.ndim(), 2); ++axis) {
    if (mask.shape(-axis) != 1 && mask.shape(-axis) != scores[2 - axis])
      fail<ValueError>("{}: attn_mask {} does not fit {} queries and {} keys", attention_name, describe(mask.shape()),
                       scores[0], scores[1]);
  }
}

Attended checked(const Array& query, const Array& key, const Array& value, const AttentionOptions& options) {
  for (const Array& x : {query, key, value}) {
    ops::check_floats(attention_name, x);
    algebra::check_matrices(attention_name, x);
  }
  if (query.shape(-1) != key.shape(-1) || key.shape(-2) != value.shape(-2)) {
    fail<ValueError>("{}: the queries {} must be as long as the keys {}, and the keys as many as the values {}",
                     attention_name, describe(query.shape()), describe(key.shape()), describe(value.shape()));
  }
  const std::int64_t keys = key.shape(-2);
  Attended given{
      query, key, value, {}, {}, keys, options.scale.value_or(1 / std::sqrt(static_cast<double>(query.shape(-1))))};
  if (const std::optional<Array>& mask = options.attn_mask) {
    check_mask(*mask, given);
    given.mask = ops::reshaped(*mask, extended(Shape(std::max(2 - mask->ndim(), 0), 1), mask->shape()));
  }
  const auto* number = std::get_if<std::int64_t>(&options.causal_offset);
  if (!options.is_causal && (number == nullptr || *number != 0))
    fail<ValueError>("{}: causal_offset needs is_causal", attention_name);
  if (number != nullptr && options.is_causal) given.offset = std::clamp(*number, -query.shape(-2), keys);
  if (const auto* offsets = std::get_if<Array>(&options.causal_offset)) {
    if (!is_integer(offsets->dtype()))
      fail<TypeError>("{}: causal_offset must be an integer, not {}", attention_name, name(offsets->dtype()));
    if (const int rank = std::max({query.ndim(), key.ndim(), value.ndim()}) - 2;
        offsets->ndim() != 0 && offsets->ndim() != rank) {
      fail<ValueError>(
          "{}: causal_offset {} must have no axes, or the {} that come before the tokens; for one offset "
          "in each sequence of (batch, heads, tokens, width), give it the shape (batch, 1)",
          attention_name, describe(offsets->shape()), rank);
    }
    const Array bounded = offsets->dtype() == uint64 ? minimum(*offsets, keys) : *offsets;
    given.offsets = clip(astype(bounded, int64), -query.shape(-2), keys).at(ellipsis, newaxis, newaxis);
    given.offset = 0;
  }
  for (const Array& input : given.listed()) ops::check_same_device(attention_name, node_of(query), node_of(input));
  return given;
}

/// Gives the heads that share a key an axis of their own, along which the keys and values broadcast.
void group_heads(Attended& given) {
  const auto heads_of = [](const Array& x) { return x.ndim() < 3 ? 1 : x.shape(-3); };
  const std::int64_t heads = heads_of(given.query);
  const std::int64_t shared = heads_of(given.key);
  if (given.query.ndim() < 3 || shared == 0 || heads % shared != 0 || heads_of(given.value) != shared) {
    fail<ValueError>(
        "{}: with enable_gqa, the keys {} and the values {} must have one number of heads, in the third axis from the "
        "end, which divides that of the queries {}",
        attention_name, describe(given.key.shape()), describe(given.value.shape()), describe(given.query.shape()));
  }
  const auto grouped = [&](const Array& x) {
    if (x.ndim() < 3) return x;
    Shape shape = x.shape();
    shape.insert(shape.end() - 2, x.shape(-3) == heads ? heads / shared : 1);
    if (x.shape(-3) == heads) shape.end()[-4] = shared;
    return ops::reshaped(x, shape);
  };
  for (std::optional<Array>* input : {&given.mask, &given.offsets}) {
    if (!*input) continue;
    broadcast(attention_name, {heads}, {heads_of(**input)});
    *input = grouped(**input);
  }
  for (Array* input : {&given.query, &given.key, &given.value}) *input = grouped(*input);
}

}  // namespace

Array scaled_dot_product_attention(const Array& query, const Array& key, const Array& value,
                                   const AttentionOptions& options) {
  Attended given = checked(query, key, value, options);
  if (options.enable_gqa) group_heads(given);
  Shape shape = extended(given.batch(), {query.shape(-2), value.shape(-1)});
  if (options.enable_gqa) {
    shape.end()[-4] *= shape.end()[-3];
    shape.erase(shape.end() - 3);
  }
  check_shape(attention_name, shape);
  if (element_count(shape) == 0 || key.shape(-2) == 0) return zeros(shape, {given.result(), query.device()});
  if (query.shape(-1) == 0) {
    // With nothing to compare, all scores are zero.
    for (Array* input : {&given.query, &given.key})
      *input = zeros(extended(algebra::batch_of(*input), {input->shape(-2), 1}), {input->dtype(), query.device()});
    given.scale = 1;
  }
  const Attend operation{given.mask.has_value(), given.offsets.has_value(), given.offset, given.scale};
  return ops::reshaped(ops::perform(operation, given.listed()), shape);
}

}  // namespace isobit::nn
