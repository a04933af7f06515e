// Attention by the matrix instruction. A warp has 16 queries, and its scores and weights stay in its registers.
#include "kernels/attention/heads.hpp"
#include "kernels/product/staging.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {
namespace {

constexpr int group_rows = 64;
constexpr int key_blocks = tensor_block_keys / 8;

struct TensorHeads {
  ir::MatrixForm::Numbers numbers;
  bool is_apart;  ///< A team takes one block of keys.
  std::uint16_t stages;
  int height;
  int width;
  int value_width;

  int bytes() const {
    return 2 * (Staging::size(true, true, height + stages * tensor_block_keys, width) +
                stages * Staging::size(true, false, value_width, tensor_block_keys)) +
           16;
  }
};

/// The same numbers, with the tokens as the depth.
FactorReader turned(FactorReader reader) {
  reader.at = [at = reader.at](Value column, Value token) { return at(token, column); };
  return reader;
}

class TensorAttention {
 public:
  TensorAttention(Scope& scope, const Machine& machine, const TensorHeads& form, const Head& head, Value top,
                  std::array<Value, 2> widths)
      : scope_(scope),
        builder_(scope.builder),
        machine_(machine),
        form_(form),
        head_(head),
        top_(top),
        widths_(widths) {}

  void walk() const {
    open(origin_);
    const Value end = head_.last_key(min(top_ + form_.height, head_.queries) - 1) + 1;
    const Value blocks = (end + (tensor_block_keys - 1)) >> log2_of(tensor_block_keys);
    const auto add_block = [&](Value block, Values state) {
      const auto next = [&] { fetch(block + 1, (block + 1) & (form_.stages - 1), end); };
      const Values own =
          attend_block(block, block & (form_.stages - 1), form_.stages == 2 ? next : std::function<void()>());
      if (form_.stages == 1) builder_.barrier(), next();
      for (int half = 0; half < 2; ++half) {
        const Merge merge(state[half], own[half]);
        state[half] = merge.top;
        for (std::size_t i = 2 + half; i < state.size(); i += 2) state[i] = merge(state[i], own[i]);
      }
      return state;
    };
    Values state(4 + form_.value_width / 4, zero_);
    state[0] = state[1] = like(zero_, hidden_score);
    state = iterate(blocks, state, add_block);
    builder_.await(0);
    each_result([&](int i, Value query, Value column, Value live) {
      scope_.finish(head_.first_row + query, column, {float32, tensor_result(state[4 + i], state[2 + i % 2])}, live);
    });
  }

  /// `first_row` is where the block starts in the outputs.
  void take_one(Value block, Value first_row) const {
    open(block);
    const Values own = attend_block(block, origin_, {});
    each_result([&](int i, Value query, Value column, Value live) {
      const Value row = first_row + head_.first_row + query;
      scope_.write(0, row * widths_[1] + column, {float32, own[4 + i]}, live);
      if (i < 2)
        scope_.write(1, row * 2 + column, {float32, select(column == 0, own[i], own[2 + i])},
                     (query < head_.queries) & (column < 2));
    });
  }

 private:
  Value query_of(int i) const { return top_ + row_ + i % 2 * 8; }

  void each_result(const std::function<void(int, Value, Value, Value)>& body) const {
    for (int i = 0; i < form_.value_width / 4; ++i) {
      const Value column = column_ + i / 2 * 8;
      body(i, query_of(i), column, (query_of(i) < head_.queries) & (column < widths_[1]));
    }
  }

  void open(Value block) const {
    queries_.fetch(origin_, top_, head_.queries, origin_, widths_[0]);
    fetch(block, origin_, head_.keys);
    builder_.store(flags_, builder_.x(), -1, builder_.x() < 2);
    builder_.barrier();
  }

  void fetch(Value block, Value stage, Value end) const {
    keys_.fetch(stage, block * tensor_block_keys, end, origin_, widths_[0]);
    values_.fetch(stage, origin_, widths_[1], block * tensor_block_keys, end);
    builder_.commit();
  }

  /// Returns, for the thread's two rows in turn, the greatest scores, the totals and the weighted values.
  Values attend_block(Value block, Value stage, const std::function<void()>& meanwhile) const {
    const Value first = block * tensor_block_keys;
    const auto if_some_are_hidden = [&](const std::function<void()>& body) {
      head_.has_mask() ? body() : builder_.branch(head_.last_key(top_) < first + (tensor_block_keys - 1), body);
    };
    builder_.await(0);
    if_some_are_hidden([&] { clear_unfit_values(block, stage); });
    builder_.barrier();
    const Value scoring = builder_.matrix(
        {form_.numbers, tensor_block_keys, form_.width, {queries_.form(), keys_.form()}},
        std::array{(builder_.x() >> 8) * (group_rows * ir::tile_width)}, std::array{keys_.start(stage)}, {});
    if (meanwhile) meanwhile();
    std::vector<ir::Variable> scores;
    for (const Value product : builder_.sums_of(scoring)) scores.emplace_back(product * head_.scale);
    if_some_are_hidden([&] {
      for (int i = 0; i < 2 * key_blocks; ++i) scores[i].set(seen(scores[i].get(), i, first + column_ + i / 2 * 8));
    });

    Values weights(scores.size());
    std::ranges::transform(scores, weights.begin(), &ir::Variable::get);
    const auto greater = [&](Value a, Value b) { return greater_score(machine_, a, b); };
    const Values tops{along_row(weights, 0, greater), along_row(weights, 1, greater)};
    for (int i = 0; i < 2 * key_blocks; ++i)
      weights[i] = math::weight_of(weights[i] - level_of(tops[i % 2]), {.orders_floats = true, .is_rough = true});
    const Value weighing =
        builder_.matrix({form_.numbers, form_.value_width, tensor_block_keys, {{{}, values_.form()}}}, weights,
                        std::array{values_.start(stage)}, {});
    const Values totals{along_row(weights, 0, std::plus()), along_row(weights, 1, std::plus())};
    return appended(appended(tops, totals), with_unfit_values(builder_.sums_of(weighing), block));
  }

  Value seen(Value score, int i, Value key) const {
    return select(key <= head_.last_key(query_of(i)), head_.masked(score, query_of(i), key), hidden_score);
  }

  /// Joins each eighth column in turn, and then those in pairs.
  static Value along_row(const Values& blocks, int half, const std::function<Value(Value, Value)>& join) {
    Value all = blocks[half];
    for (std::size_t i = 2 + half; i < blocks.size(); i += 2) all = join(all, blocks[i]);
    for (const int distance : {1, 2, 4}) {
      const auto [lower, upper] = partners(all, distance);
      all = join(lower, upper);
    }
    return all;
  }

  /// The instruction cannot leave out a hidden key, whose weight of zero would make NaN of an infinite value. So each
  /// thread puts zeros for those that it has copied, and raises a flag.
  void clear_unfit_values(Value block, Value stage) const {
    const int exponent = form_.numbers == ir::MatrixForm::Numbers::float16 ? 0x7C00 : 0x7F80;
    const auto clear = [&](Value index, Value exists) {
      const Values numbers = builder_.load_run(values_.buffer(), index, 8);
      Value all_fit;
      for (const Value number : numbers) all_fit = both(all_fit, (number & exponent) != exponent);
      const Value is_unfit = both(!all_fit, exists);
      builder_.branch(is_unfit, [&] {
        for (int i = 0; i < 8; ++i)
          builder_.store(values_.buffer(), index + i, 0, is_unfit & ((numbers[i] & exponent) == exponent));
        builder_.atomic_max(flags_, block & 1, convert(block, ir::Type::i32), is_unfit);
      });
    };
    values_.each_piece([&](const Staging::Piece& piece) {
      const Value index = values_.start(stage) + piece.index;
      if (!piece.exists.present()) return clear(index, {});
      builder_.branch(piece.exists, [&] { clear(select(piece.exists, index, 0) & -8, piece.exists); });
    });
  }

  /// Puts NaN where a query does see such a value.
  Values with_unfit_values(Values sums, Value block) const {
    const std::vector<ir::Variable> results(sums.begin(), sums.end());
    builder_.branch(builder_.load(flags_, block & 1) == convert(block, ir::Type::i32), [&] {
      const Value first = block * tensor_block_keys;
      builder_.loop(min(head_.keys - first, tensor_block_keys), [&](Value k) {
        each_result([&](int i, Value, Value column, Value) {
          const Value value = head_.inputs[Attention::value].read(first + k, column, column < widths_[1]).real;
          results[i].set(
              select(seen(zero_, i, first + k) == hidden_score, results[i].get(), fma(value, 0, results[i].get())));
        });
      });
    });
    std::ranges::transform(results, sums.begin(), &ir::Variable::get);
    return sums;
  }

  Scope& scope_;
  ir::Builder& builder_;
  const Machine& machine_;
  TensorHeads form_;
  const Head& head_;
  Value top_;
  std::array<Value, 2> widths_;
  Value origin_ = scope_.index(0);
  Value zero_ = builder_.bits(ir::Type::f32, 0);
  Value row_ = (builder_.x() >> 6) * 16 + ((builder_.x() >> 3) & 7);
  Value column_ = builder_.x() & 7;
  Staging queries_{builder_, head_.inputs[Attention::query], true, form_.height, form_.width, 1};
  Staging keys_{builder_, head_.inputs[Attention::key], true, tensor_block_keys, form_.width, form_.stages};
  Staging values_{builder_,    turned(head_.inputs[Attention::value]), false, form_.value_width, tensor_block_keys,
                  form_.stages};
  int flags_ = builder_.local_buffer(ir::Type::i32, 2);
};

}  // namespace

Routine attend_on_tensors(const Machine& machine, const Attention& attention) {
  using Numbers = ir::MatrixForm::Numbers;
  const std::int64_t heads_count = element_count(attention.batch);
  const std::int64_t blocks = ceil_div(attention.keys, tensor_block_keys);
  const bool is_apart =
      attention.queries <= group_rows && heads_count < 2 * std::int64_t{machine.processors} && blocks > 2;
  TensorHeads form{attention.dtype == float16 ? Numbers::float16 : Numbers::bfloat16,
                   is_apart,
                   static_cast<std::uint16_t>(is_apart ? 1 : 2),
                   group_rows,
                   static_cast<int>(ceil_div(attention.width, 16)) * 16,
                   static_cast<int>(ceil_div(attention.value_width, 8)) * 8};
  // Wide heads leave room for one group of warps and two stages only, unless two groups share those.
  if (attention.queries > group_rows && 3 * form.bytes() > machine.local_bytes) form.height = 2 * group_rows;
  if (form.bytes() > machine.local_bytes) form.stages = 1;

  Routine routine = attention_routine("tensor_attention", machine, attention, is_apart ? blocks : 0);
  const Heads heads(routine, attention, ir::matrix_lanes);
  routine.depends_on(form);
  routine.team = form.height / 16 * ir::matrix_warp_lanes;
  routine.group = ir::matrix_lanes;
  const std::int64_t tiles = is_apart ? blocks : ceil_div(attention.queries, form.height);
  routine.grid = {routine.team, heads_count * tiles};
  const Divisor by_tiles = routine.divisor(tiles);
  const Word rows = routine.index(attention.rows());
  const std::array widths{routine.index(attention.width, 2), routine.index(attention.value_width, 2)};
  routine.body = [=](Scope& scope) {
    const auto [number, tile] = scope.divide(scope.builder.y(), by_tiles);
    const Head head = heads.open(scope, number);
    // Later queries see more keys, so they start first.
    const Value top = is_apart ? scope.index(0) : (scope[by_tiles.value] - 1 - tile) * form.height;
    const TensorAttention kernel(scope, machine, form, head, top, {scope[widths[0]], scope[widths[1]]});
    is_apart ? kernel.take_one(tile, tile * scope[rows]) : kernel.walk();
  };
  return routine;
}

}  // namespace isobit::kernels
