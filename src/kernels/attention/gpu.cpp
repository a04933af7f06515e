// A block of 16 x 16 threads, each of four lanes, keeps a tile of queries in local memory, and the keys and values pass
// by. A thread has a few rows, 16 apart; of the scores it has 4 columns, and of the results 4 in each 64.
#include "kernels/attention/heads.hpp"
#include "kernels/product/parts.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {
namespace {

constexpr int block_side = 16;
constexpr int score_pitch = block_keys + thread_lanes;

struct AttentionTiling {
  int rows;  ///< Of a thread.
  int width;
  int runs;  ///< Of 64 columns of the values.

  AttentionTiling(int thread_rows, const Attention& attention)
      : rows(thread_rows),
        width(static_cast<int>(ceil_div(attention.width, block_side)) * block_side),
        runs(static_cast<int>(ceil_div(attention.value_width, block_keys))) {}
  int height() const { return rows * block_side; }
  int bytes() const {
    return 4 *
           (height() * (width + thread_lanes + score_pitch + 4) + width * score_pitch + runs * block_keys * block_keys);
  }
};

class GpuAttention {
 public:
  GpuAttention(Scope& scope, const Machine& machine, const AttentionTiling& tiling, const Head& head, Value top,
               std::array<Value, 2> widths)
      : scope_(scope),
        builder_(scope.builder),
        machine_(machine),
        tiling_(tiling),
        head_(head),
        top_(top),
        widths_(widths) {}

  void run() const {
    const Value start = scope_.index(0);
    Values queries = fetched(Attention::query, top_, tiling_.height(), block_side);
    for (Value& query : queries) query = query * head_.scale;
    deliver(queries, tiling_.height(), block_side, queries_,
            [&](Value row, Value k) { return row * query_pitch_ + k; });
    deliver_keys(fetched(Attention::key, start, block_keys, block_side));
    builder_.barrier();

    const Value end = head_.last_key(min(top_ + tiling_.height(), head_.queries) - 1) + 1;
    const auto add_block = [&](Value block, Values state) {
      const Value first = block * block_keys;
      const Values values = fetched(Attention::value, first, block_keys, block_keys);
      store_weights(hidden(scores(), first));
      deliver(values, block_keys, block_keys, values_,
              [&](Value key, Value column) { return key * (tiling_.runs * block_keys) + column; });
      builder_.barrier();
      const Values keys = fetched(Attention::key, first + block_keys, block_keys, block_side);
      Values sums = cut_off(state, 2);
      state = merged_totals(state);
      const Values own = unless_poisoned(weighted(ir::fma, 2), [&] { return weighted(with_value, 1); });
      deliver_keys(keys);
      builder_.barrier();
      for (int i = 0; i < tiling_.rows; ++i) {
        const Merge merge({}, notes_.load(note(old_factor, row(i))).real, notes_.load(note(new_factor, row(i))).real);
        for (int at = i * tiling_.runs; at < (i + 1) * tiling_.runs; ++at) sums[at] = merge(sums[at], own[at]);
      }
      return appended(state, sums);
    };
    Values state(2 + tiling_.rows * tiling_.runs, zero_);
    state[0] = like(zero_, hidden_score);
    state = iterate((end + (block_keys - 1)) >> log2_of(block_keys), state, add_block);
    notes_.store(note(final_total, own_row_), {float32, state[1]}, keeps_row_);
    builder_.barrier();
    finish(cut_off(state, 2));
  }

 private:
  /// What the threads tell each other about each row.
  enum Note : std::uint8_t { block_top, old_factor, new_factor, final_total };

  Value note(Note which, Value row) const { return row + static_cast<int>(which) * tiling_.height(); }
  Value row(int i) const { return first_row_ + i * block_side; }

  /// So many tokens from `first`, in slices of `slice` numbers.
  Values fetched(Attention::Input input, Value first, int tokens, int slice) const {
    const Conveyor conveyor(builder_, Sums(float32), head_.inputs[input], true, tokens, slice, first,
                            input == Attention::query ? head_.queries : head_.keys);
    const bool is_value = input == Attention::value;
    Values registers;
    for (int k = 0; k < (is_value ? tiling_.runs * block_keys : tiling_.width); k += slice)
      conveyor.fetch(scope_.index(k), widths_[is_value ? 1 : 0], registers);
    return registers;
  }

  void deliver(const Values& registers, int tokens, int slice, const Plane& plane,
               const std::function<Value(Value, Value)>& at) const {
    const Conveyor conveyor(builder_, Sums(float32), {}, true, tokens, slice, {}, {});
    for (int next = 0, start = 0; next < std::ssize(registers); start += slice)
      conveyor.deliver(registers, next, plane, [&](Value token, Value k) { return at(token, k + start); });
  }

  void deliver_keys(const Values& registers) const {
    deliver(registers, block_keys, block_side, keys_, [&](Value key, Value k) { return k * score_pitch + key; });
  }

  /// The product of this thread's rows of `left` with `runs` of its columns of `right`.
  Values product(const Plane& left, int left_pitch, const Plane& right, int right_pitch, int depth, int runs,
                 Value (*add)(Value, Value, Value), int unroll) const {
    const auto step = [&](Value number, Values sums) {
      const Value k = number * thread_lanes;
      std::vector<std::vector<Element>> rows(tiling_.rows);
      for (int i = 0; i < tiling_.rows; ++i) left.load_run(row(i) * left_pitch + k, thread_lanes, rows[i]);
      for (int j = 0; j < thread_lanes; ++j) {
        for (int run = 0; run < runs; ++run) {
          const Value column = right.load((k + j) * right_pitch + column_ + run * block_keys).real;
          for (int i = 0; i < tiling_.rows; ++i)
            sums[i * runs + run] = add(rows[i][j].real, column, sums[i * runs + run]);
        }
      }
      return sums;
    };
    return iterate(scope_.index(depth / thread_lanes), Values(static_cast<std::size_t>(tiling_.rows) * runs, zero_),
                   step, unroll);
  }

  Values scores() const { return product(queries_, query_pitch_, keys_, score_pitch, tiling_.width, 1, ir::fma, 4); }

  Values weighted(Value (*add)(Value, Value, Value), int unroll) const {
    return product(weights_, score_pitch, values_, tiling_.runs * block_keys, block_keys, tiling_.runs, add,
                   unroll == 1 ? 1 : 4 / std::min(tiling_.runs, 2));
  }

  Values hidden(Values scores, Value first) const {
    const Value key = first + column_;
    const std::vector<ir::Variable> seen(scores.begin(), scores.end());
    const auto apply = [&] {
      for (int i = 0; i < tiling_.rows; ++i) {
        const Value query = top_ + row(i);
        seen[i].set(select(key <= head_.last_key(query), head_.masked(scores[i], query, key), hidden_score));
      }
    };
    head_.has_mask() ? apply() : builder_.branch(head_.last_key(top_) < first + (block_keys - 1), apply);
    std::ranges::transform(seen, scores.begin(), &ir::Variable::get);
    return scores;
  }

  void store_weights(const Values& scores) const {
    for (int i = 0; i < tiling_.rows; ++i) {
      Value top = scores[i];
      for (const int distance : {1, 2, 8, 16, 32, 64}) {
        const auto [lower, upper] = partners(top, distance);
        top = greater_score(machine_, lower, upper);
      }
      weights_.store(row(i) * score_pitch + column_,
                     {float32, math::weight_of(scores[i] - level_of(top), {machine_.orders_floats})});
      notes_.store(note(block_top, row(i)), {float32, top}, column_ == 0);
    }
  }

  /// One thread for each row keeps its greatest score and its total, which `state` has.
  Values merged_totals(const Values& state) const {
    const std::array<ir::Variable, 2> kept{ir::Variable(state[0]), ir::Variable(state[1])};
    builder_.branch(thread_ < tiling_.height(), [&] {
      Value total = zero_;
      for (int key = 0; key < block_keys; key += thread_lanes) {
        std::vector<Element> weights;
        weights_.load_run(own_row_ * score_pitch + key, thread_lanes, weights);
        for (const Element& weight : weights) total = total + weight.real;
      }
      const Merge merge(state[0], notes_.load(note(block_top, own_row_)).real);
      notes_.store(note(old_factor, own_row_), {float32, merge.old}, keeps_row_);
      notes_.store(note(new_factor, own_row_), {float32, merge.fresh}, keeps_row_);
      kept[0].set(merge.top);
      kept[1].set(merge(state[1], total));
    });
    return {kept[0].get(), kept[1].get()};
  }

  void finish(const Values& sums) const {
    for (int at = 0; at < std::ssize(sums); ++at) {
      const Value own = row(at / tiling_.runs);
      const Value column = column_ + at % tiling_.runs * block_keys;
      scope_.finish(head_.first_row + top_ + own, column,
                    {float32, attended(sums[at], notes_.load(note(final_total, own)).real)},
                    (top_ + own < head_.queries) & (column < widths_[1]));
    }
  }

  Scope& scope_;
  ir::Builder& builder_;
  const Machine& machine_;
  AttentionTiling tiling_;
  const Head& head_;
  Value top_;
  std::array<Value, 2> widths_;
  int query_pitch_ = tiling_.width + thread_lanes;
  Value zero_ = builder_.bits(ir::Type::f32, 0);
  Value thread_ = builder_.x() >> log2_of(thread_lanes);
  Value lane_ = builder_.x() & (thread_lanes - 1);
  // Neighbours share their columns, and the next but one their rows, so local memory serves half a warp at once.
  Value first_row_ = (thread_ >> 5) * 2 + (thread_ & 1);
  Value column_ = ((thread_ >> 1) & (block_side - 1)) * thread_lanes + lane_;
  Value own_row_ = thread_ & (tiling_.height() - 1);
  Value keeps_row_ = (thread_ < tiling_.height()) & (lane_ == 0);
  Plane queries_{builder_, float32, tiling_.height() * query_pitch_};
  Plane keys_{builder_, float32, tiling_.width* score_pitch};
  Plane values_{builder_, float32, block_keys* tiling_.runs* block_keys};
  Plane weights_{builder_, float32, tiling_.height() * score_pitch};
  Plane notes_{builder_, float32, 4 * tiling_.height()};
};

}  // namespace

int gpu_attention_rows(const Machine& machine, const Attention& attention) {
  if (!machine.has_warps() || attention.dtype != float32 || attention.queries < block_side) return 0;
  const auto blocks = [&](int rows) {
    return element_count(attention.batch) * ceil_div(attention.queries, rows * block_side);
  };
  int rows = attention.value_width <= 128 ? 8 : 4;
  while (rows > 1 &&
         (attention.queries <= rows * block_side / 2 || blocks(rows) < 2 * std::int64_t{machine.processors}))
    rows /= 2;
  while (rows > 0 && AttentionTiling(rows, attention).bytes() > machine.local_bytes) rows /= 2;
  return rows;
}

Routine attend_on_gpu(const Machine& machine, const Attention& attention) {
  Routine routine = attention_routine("attention", machine, attention);
  const Heads heads(routine, attention, thread_lanes);
  const AttentionTiling tiling(gpu_attention_rows(machine, attention), attention);
  routine.depends_on(tiling);
  routine.team = thread_lanes * block_side * block_side;
  routine.group = thread_lanes;
  routine.residents = 2 * (tiling.bytes() + 1024) <= machine.local_bytes ? 2 : 1;
  const std::int64_t tiles = ceil_div(attention.queries, tiling.height());
  routine.grid = {routine.team, element_count(attention.batch) * tiles};
  const Divisor by_heads = routine.divisor(element_count(attention.batch));
  const Word last = routine.index(tiles - 1);
  const std::array widths{routine.index(attention.width, thread_lanes),
                          routine.index(attention.value_width, thread_lanes)};
  routine.body = [=](Scope& scope) {
    // Later queries see more keys, so they start first.
    const auto [tile, number] = scope.divide(scope.builder.y(), by_heads);
    GpuAttention(scope, machine, tiling, heads.open(scope, number), (scope[last] - tile) * tiling.height(),
                 {scope[widths[0]], scope[widths[1]]})
        .run();
  };
  return routine;
}

}  // namespace isobit::kernels
