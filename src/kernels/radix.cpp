// One pass of a radix sort, for GPUs with warps. A block of threads walks a span of a row tile by tile. It ranks a tile
// by digit, orders it in local memory, and then writes each digit's elements as one run.
#include <bit>

#include "kernels/count.hpp"
#include "kernels/sort.hpp"

namespace isobit::kernels {
namespace {

using ir::block_threads;
using ir::Type;
using ir::warp_threads;

constexpr int digits = 256;
constexpr int warps = block_threads / warp_threads;
static_assert(digits == block_threads, "each thread looks after one digit");

/// The elements of one thread. Longer runs of a digit are written faster, but a tile and the counts must fit in 48 KiB.
int elements_a_thread(const SortRows& rows, const Order& order) {
  const std::size_t bytes = itemsize(order.dtype) + (!order.ties ? 0 : rows.length <= INT32_MAX ? 4 : 8);
  return bytes > 8 ? 8 : bytes <= 4 && rows.length >= 1 << 24 ? 24 : 16;
}

std::int64_t radix_span(const SortRows& rows, const Order& order) {
  return rows.length < 1 << 24 ? 4096 : std::int64_t{2} * block_threads * std::max(16, elements_a_thread(rows, order));
}

Value digit_of(Value key, Value shift) {
  return convert(convert(key >> convert(shift, key.type()), Type::u32) & (digits - 1), Type::i32);
}

/// The lanes of the warp that have the same digit.
Value peers_of(Value digit) {
  Value differing = digit.builder().bits(Type::u32, 0);
  for (int bit = 1; bit < digits; bit *= 2) {
    const Value is_set = (digit & bit) != 0;
    const Value votes = ballot(is_set);
    differing = differing | select(is_set, ~votes, votes);
  }
  return ~differing;
}

/// Gives each element of a tile its place in the tile's stable order by digit.
class Ranker {
 public:
  explicit Ranker(ir::Builder& builder)
      : builder_(builder),
        warp_(builder.x() >> 5),
        lane_(builder.x() & (warp_threads - 1)),
        counts_(builder.local_buffer(Type::i32, warps * digits)),
        sums_(builder.local_buffer(Type::i32, warps)) {}

  /// Where a thread's first element lies in a tile. The next ones follow a warp apart.
  Value first_of(int each) const { return warp_ * (warp_threads * each) + lane_; }

  struct Ranks {
    std::vector<Value> places;
    Value start;  ///< Of the elements whose digit is the thread's number,
    Value count;  ///< and how many they are.
  };

  Ranks rank(const std::vector<Value>& own_digits) const {
    for (int i = 0; i < digits; i += warp_threads) builder_.store(counts_, warp_ * digits + lane_ + i, 0);
    Ranks ranks;
    for (const Value digit : own_digits) ranks.places.push_back(rank_in_warp(digit));
    builder_.barrier();

    std::vector<Value> earlier{builder_.bits(Type::i32, 0)};
    for (int warp = 0; warp < warps; ++warp)
      earlier.push_back(earlier.back() + builder_.load(counts_, builder_.x() + warp * digits));
    ranks.count = earlier.back();
    ranks.start = sum_before(ranks.count);
    for (int warp = 0; warp < warps; ++warp)
      builder_.store(counts_, builder_.x() + warp * digits, ranks.start + earlier[warp]);
    builder_.barrier();

    for (std::size_t i = 0; i < own_digits.size(); ++i)
      ranks.places[i] = as_index(ranks.places[i] + builder_.load(counts_, counter_of(own_digits[i])));
    return ranks;
  }

 private:
  Value as_index(Value x) const { return convert(x, builder_.index_type()); }
  Value counter_of(Value digit) const { return warp_ * digits + as_index(digit); }

  Value rank_in_warp(Value digit) const {
    const Value peers = peers_of(digit);
    const Value ahead = convert(count_ones(peers & ((1 << convert(lane_, Type::u32)) - 1)), Type::i32);
    builder_.warp_barrier();
    const Value rank = builder_.load(counts_, counter_of(digit)) + ahead;
    builder_.warp_barrier();
    builder_.store(counts_, counter_of(digit), rank + 1, (peers >> convert(lane_, Type::u32)) == 1);
    return rank;
  }

  /// The sum of `count` over the threads with lower numbers.
  Value sum_before(Value count) const {
    Value before = like(count, 0);
    for (int distance = 1; distance < warp_threads; distance *= 2) {
      const auto [lower, upper] = partners(count, distance);
      before = before + select((lane_ & distance) != 0, lower, 0);
      count = lower + upper;
    }
    builder_.store(sums_, warp_, count, lane_ == 0);
    builder_.barrier();
    for (int warp = 0; warp + 1 < warps; ++warp) before = before + select(warp_ > warp, builder_.load(sums_, warp), 0);
    return before;
  }

  ir::Builder& builder_;
  Value warp_;
  Value lane_;
  int counts_;
  int sums_;
};

}  // namespace

Routine count_digits(const Machine& machine, const SortRows& rows, const Order& order, int first_bit) {
  Routine routine("count_digits", rows.rows * rows.length);
  const SortKey key_of(routine, order);
  const Word shift = routine.bits(Type::u32, first_bit);
  count_bins(routine, machine, {rows.rows, rows.length, radix_span(rows, order), digits, true},
             [=](Scope& scope, const Element& element) { return digit_of(key_of(scope, element.real), scope[shift]); });
  return routine;
}

Routine place_by_digit(const SortRows& rows, const Order& order, int first_bit) {
  const std::int64_t span_count = ceil_div(rows.length, radix_span(rows, order));
  Routine routine("place_by_digit", rows.rows * rows.length);
  const int each = elements_a_thread(rows, order);
  routine.depends_on(each);
  routine.team = block_threads;
  routine.group = 1;
  routine.grid = {block_threads, rows.rows * span_count};
  routine.work = 100 * rows.rows * rows.length;
  const SortKey key_of(routine, order);
  const Word shift = routine.bits(Type::u32, first_bit);
  const Word length = routine.index(rows.length);
  const Word span = routine.index(radix_span(rows, order));
  const Divisor spans = routine.divisor(span_count);

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const int tile = each * block_threads;
    const int arrays = scope.outputs();
    const Ranker ranker(builder);
    const int moves =
        builder.local_buffer(builder.index_type(), digits);  // From a place in the tile to one in the result.
    std::vector<int> ordered(arrays);
    for (int i = 0; i < arrays; ++i) ordered[i] = builder.local_buffer(math::memory_type(scope.input_type(i)), tile);
    const auto digit = [&](Value word) { return digit_of(key_of(scope, word), scope[shift]); };

    const auto [row, part] = scope.divide(builder.y(), spans);
    const Value start = part * scope[span];
    const Value count = min(scope[length] - start, scope[span]);
    const Value given = builder.load(scope.input(arrays), (row * digits + builder.x()) * scope[spans.value] + part);
    const ir::Variable next(row * scope[length] + convert(given, builder.index_type()));
    builder.loop((count + (tile - 1)) / tile, [&](Value turn) {
      const Value left = count - turn * tile;
      const Value first = row * scope[length] + start + turn * tile + ranker.first_of(each);
      const auto is_live = [&](int i) { return left - ranker.first_of(each) > i * warp_threads; };
      std::vector<Value> words(each);
      std::vector<Value> own_digits(each);
      for (int i = 0; i < each; ++i) words[i] = builder.load(scope.input(0), first + i * warp_threads, is_live(i));
      // What lies past the end ranks after everything else.
      for (int i = 0; i < each; ++i) own_digits[i] = select(is_live(i), digit(words[i]), digits - 1);

      const Ranker::Ranks ranks = ranker.rank(own_digits);
      builder.store(moves, builder.x(), next.get() - convert(ranks.start, builder.index_type()));
      next.set(next.get() + convert(ranks.count, builder.index_type()));
      for (int i = 0; i < each; ++i) builder.store(ordered[0], ranks.places[i], words[i]);
      for (int i = 0; i < each && arrays > 1; ++i)
        builder.store(ordered[1], ranks.places[i], builder.load(scope.input(1), first + i * warp_threads, is_live(i)));
      builder.barrier();

      for (int i = 0; i < each; ++i) {
        const Value at = builder.x() + i * block_threads;
        const Value word = builder.load(ordered[0], at);
        const Value place = builder.load(moves, convert(digit(word), builder.index_type())) + at;
        builder.store(scope.output(0), place, word, at < left);
        if (arrays > 1) builder.store(scope.output(1), place, builder.load(ordered[1], at), at < left);
      }
    });
  };
  return routine;
}

}  // namespace isobit::kernels
