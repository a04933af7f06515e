#include <cmath>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// An input with the axes batch, heads, sequence and features. One of three axes has its heads among its features.
Array with_heads(const Call& c, std::size_t input, std::string_view heads) {
  Array x = c[input];
  if (x.ndim() != 3) return x;
  return moveaxis(reshape(x, {x.shape(0), x.shape(1), c.count(heads), x.shape(2) / c.count(heads)}), 2, 1);
}

/// A result, with as many axes as input 0.
Array like_input(const Call& c, const Array& y) {
  return c.shape(0).size() == 3 ? reshape(moveaxis(y, 1, 2), {y.shape(0), y.shape(2), y.shape(1) * y.shape(3)}) : y;
}

/// The scores with the masks applied. `past` keys came from the cache.
Array masked(const Call& c, Array scores, std::int64_t past) {
  const auto keep = [&](const Array& is_seen) { scores = where(is_seen, scores, -infinity); };
  if (c.has(3)) {
    const Array mask = c[3];
    Widths widths(mask.ndim());
    if (mask.ndim() != 0) widths.back().second = scores.shape(3) - mask.shape(-1);
    if (mask.dtype() == bool_) {
      keep(resized(mask, widths));
    } else {
      scores = scores + resized(astype(mask, scores.dtype()), widths, {.constant_values = -infinity});
    }
  }
  const Array keys = positions(scores.shape(3), 3, 4, c.device());
  Array queries = positions(scores.shape(2), 2, 4, c.device()) + past;
  if (c.has(6)) {
    keep(keys < along(c[6], 0, 4));
    if (!c.has(4)) queries = queries + along(c[6], 0, 4) - scores.shape(2);
  }
  if (c.flag("is_causal")) keep(keys <= queries);
  if (const std::int64_t left = c.integer("left_window_size", -1); left >= 0) keep(queries - keys <= left);
  if (const std::int64_t right = c.integer("right_window_size", -1); right >= 0) keep(keys - queries <= right);
  return scores;
}

Arrays attention(const Call& c) {
  const Array query = with_heads(c, 0, "q_num_heads");
  const auto cached = [&](std::size_t input, std::size_t past) {
    const Array own = with_heads(c, input, "kv_num_heads");
    return c.has(past) ? concat({c[past], own}, {2}) : own;
  };
  const Array key = cached(1, 4);
  const Array value = cached(2, 5);
  const auto for_each_query = [&](const Array& x) {
    return x.shape(1) == query.shape(1) ? x
                                        : repeat(x, query.shape(1) / in_range("number of heads", x.shape(1), 1), {1});
  };
  const double scale = c.number("scale", 1 / std::sqrt(static_cast<double>(query.shape(3))));
  const Array raw = matmul(query * scale, matrix_transpose(for_each_query(key)));
  const double cap = c.number("softcap", 0);
  const Array capped = cap == 0 ? raw : cap * tanh(raw / cap);
  const Array scores = masked(c, capped, c.has(4) ? c.shape(4).at(2) : 0);
  // A query that sees no key gives zeros.
  const Array is_blind = all(scores == -infinity, {-1, true});
  const DType precision = c.type("softmax_precision", scores.dtype()) == float64 ? float64 : scores.dtype();
  const Array weights =
      astype(where(is_blind, 0, nn::softmax(astype(where(is_blind, 0, scores), precision))), scores.dtype());
  const Arrays stages{raw, capped, scores, weights};
  return {like_input(c, astype(matmul(weights, for_each_query(value)), query.dtype())), key, value,
          stages.at(c.integer("qk_matmul_output_mode", 0))};
}

Array rotary_embedding(const Call& c) {
  const Array x = with_heads(c, 0, "num_heads");
  const std::int64_t given = c.integer("rotary_embedding_dim", 0);
  const std::int64_t half = (given == 0 ? x.shape(3) : in_range("rotary_embedding_dim", given, 0)) / 2;
  const auto table = [&](std::size_t input) {
    return expand_dims(c.has(3) ? take(c[input], c[3], {0}) : c[input], 1).at(ellipsis, slice(0, half));
  };
  const bool is_interleaved = c.flag("interleaved");
  const Array a = at_axis(x, 3, is_interleaved ? slice(0, 2 * half, 2) : slice(0, half));
  const Array b = at_axis(x, 3, is_interleaved ? slice(1, 2 * half, 2) : slice(half, 2 * half));
  const Array pairs = stack({table(1) * a - table(2) * b, table(2) * a + table(1) * b}, {is_interleaved ? 4 : 3});
  const Array turned = reshape(pairs, {x.shape(0), x.shape(1), x.shape(2), 2 * half});
  return like_input(c, concat({turned, at_axis(x, 3, slice(2 * half, none))}, {3}));
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
       "softmax_precision",
       attention, Operator::widening},
      {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary_embedding, Operator::widening},
  };
}

}  // namespace isobit::onnx
