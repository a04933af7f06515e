// A task has a query in each lane, so a softmax needs no exchange between lanes, and keys and values are read where
// they lie, one number at a time for all lanes.
#include "kernels/attention/heads.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {
namespace {

class HostAttention {
 public:
  HostAttention(Scope& scope, const Machine& machine, const Attention& sizes, const Head& head, Value top)
      : scope_(scope),
        builder_(scope.builder),
        machine_(machine),
        head_(head),
        dtype_(sizes.dtype),
        width_(static_cast<int>(sizes.width)),
        value_width_(static_cast<int>(sizes.value_width)),
        top_(top),
        count_(min(head.queries - top, team_)),
        query_(top + min(builder_.x(), count_ - 1)) {}

  void run() const {
    builder_.loop(width_, [&](Value k) {
      queries_.store(at(k), {dtype_, head_.inputs[Attention::query].read(query_, k, {}).real * head_.scale});
    });
    builder_.loop(value_width_, [&](Value column) { sums_.store(at(column), {dtype_, zero_}); });
    const Value end = head_.last_key(top_ + count_ - 1) + 1;
    const auto add_block = [&](Value block, const Values& state) {
      const Value first = block * block_keys;
      const Value length = min(end - first, block_keys);
      score(first);
      const Value top = hide(first, length);
      const Merge merge(state[0], top);
      const Value total = iterate(length, {zero_}, [&](Value i, const Values& before) {
        const Value weight = math::weight_of(scores_.load(at(i)).real - level_of(top));
        scores_.store(at(i), {dtype_, weight});
        return Values{before[0] + weight};
      })[0];
      in_tiles(value_width_, [&](Value left, int count) { add_values(first, length, left, count, merge); });
      return Values{merge.top, merge(state[1], total)};
    };
    finish(iterate((end + (block_keys - 1)) >> log2_of(block_keys), {like(zero_, hidden_score), zero_}, add_block)[1]);
  }

 private:
  Value at(Value line) const { return line * team_ + builder_.x(); }

  /// Calls `body(first, count)` for as many sums as the registers hold.
  void in_tiles(int extent, const std::function<void(Value, int)>& body) const {
    const int tile = machine_.vector_bytes == 64 ? 8 : 6;
    builder_.loop(extent / tile, [&](Value number) { body(number * tile, tile); });
    if (extent % tile != 0) body(scope_.index(extent - extent % tile), extent % tile);
  }

  void score(Value first) const {
    in_tiles(block_keys, [&](Value start, int count) {
      Values keys(count);
      for (int i = 0; i < count; ++i) keys[i] = min(first + start + i, head_.keys - 1);
      const Values scores = iterate(scope_.index(width_), Values(count, zero_), [&](Value k, Values chains) {
        const Value query = queries_.load(at(k)).real;
        for (int i = 0; i < count; ++i)
          chains[i] = fma(query, head_.inputs[Attention::key].read(keys[i], k, {}).real, chains[i]);
        return chains;
      });
      for (int i = 0; i < count; ++i) scores_.store(at(start + i), {dtype_, scores[i]});
    });
  }

  /// Applies the masks, and returns the greatest score.
  Value hide(Value first, Value length) const {
    const auto apply = [&] {
      const Value seen = convert(min(max(head_.last_key(query_) - first, -1), block_keys), ir::Type::i32);
      builder_.loop(length, [&](Value i) {
        const Value score = head_.masked(scores_.load(at(i)).real, query_, first + i);
        scores_.store(at(i), {dtype_, select(convert(i, ir::Type::i32) <= seen, score, hidden_score)});
      });
    };
    head_.has_mask() ? apply() : builder_.branch(head_.last_key(top_) < first + length - 1, apply);
    return iterate(length, {like(zero_, hidden_score)}, [&](Value i, const Values& top) {
      return Values{greater_score(machine_, scores_.load(at(i)).real, top[0])};
    })[0];
  }

  void add_values(Value first, Value length, Value left, int count, const Merge& merge) const {
    const auto chains = [&](Value (*add)(Value, Value, Value)) {
      return iterate(length, Values(count, zero_), [&](Value i, Values sums) {
        const Value weight = scores_.load(at(i)).real;
        for (int j = 0; j < count; ++j)
          sums[j] = add(weight, head_.inputs[Attention::value].read(first + i, left + j, {}).real, sums[j]);
        return sums;
      });
    };
    const Values sums = unless_poisoned(chains(ir::fma), [&] { return chains(with_value); });
    for (int j = 0; j < count; ++j) sums_.store(at(left + j), {dtype_, merge(sums_.load(at(left + j)).real, sums[j])});
  }

  void finish(Value total) const {
    builder_.loop(value_width_, [&](Value column) {
      sums_.store(at(column), {dtype_, attended(sums_.load(at(column)).real, total)});
    });
    builder_.loop(count_, [&](Value row) {
      builder_.loop(ceil_div(value_width_, team_), [&](Value run) {
        const Value column = at(run);
        scope_.finish(head_.first_row + top_ + row, column, sums_.load(min(column, value_width_ - 1) * team_ + row),
                      column < value_width_);
      });
    });
  }

  Scope& scope_;
  ir::Builder& builder_;
  const Machine& machine_;
  const Head& head_;
  DType dtype_;
  int team_ = builder_.program().team;
  int width_;
  int value_width_;
  Value top_;
  Value count_;
  Value query_;
  Value zero_ = builder_.bits(math::lane_type(dtype_), 0);
  Plane queries_{builder_, dtype_, width_* team_};
  Plane scores_{builder_, dtype_, block_keys* team_};
  Plane sums_{builder_, dtype_, value_width_* team_};
};

}  // namespace

Routine attend_on_host(const Machine& machine, const Attention& attention) {
  Routine routine = attention_routine("attention", machine, attention);
  const Heads heads(routine, attention, 1);
  routine.depends_on(attention.width, attention.value_width);
  routine.team = 2 * machine.vector_bytes / static_cast<int>(itemsize(attention.dtype));
  const std::int64_t tiles = ceil_div(attention.queries, routine.team);
  routine.grid = {routine.team, element_count(attention.batch) * tiles};
  const Divisor by_tiles = routine.divisor(tiles);
  routine.body = [=, team = routine.team](Scope& scope) {
    const auto [number, tile] = scope.divide(scope.builder.y(), by_tiles);
    // Later queries see more keys, so they start first.
    HostAttention(scope, machine, attention, heads.open(scope, number), (scope[by_tiles.value] - 1 - tile) * team)
        .run();
  };
  return routine;
}

}  // namespace isobit::kernels
