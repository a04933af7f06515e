// A radix sort for GPUs with warps. One kernel counts the digits of every pass. In a pass, a block of threads ranks a
// tile by digit, orders it in local memory, learns from the tiles before it where each digit's elements go, and writes
// them as one run. This is Adinets and Merrill's Onesweep.
#include <optional>

#include "kernels/order/count.hpp"
#include "kernels/order/sort.hpp"
#include "kernels/order/warps.hpp"
#include "kernels/plane.hpp"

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
  const int most = std::min(rows.rows * rows.length < 1 << 22 ? 16 : 32, 144 / static_cast<int>(bytes));
  return std::min(most, power_of_two_from(ceil_div(rows.length, block_threads), 4, 32));
}

Value digit_of(Value key, Value shift) {
  return convert(convert(key >> convert(shift, key.type()), Type::u32) & (digits - 1), Type::i32);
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

  /// `on_count` gets `Ranks::count` as soon as it is known.
  Ranks rank(const std::vector<Value>& own_digits, const std::function<void(Value)>& on_count) const {
    for (int i = 0; i < digits; i += warp_threads) builder_.store(counts_, warp_ * digits + lane_ + i, 0);
    Ranks ranks;
    for (const Value digit : own_digits) ranks.places.push_back(rank_in_warp(digit));
    builder_.barrier();

    std::vector<Value> earlier{builder_.bits(Type::i32, 0)};
    for (int warp = 0; warp < warps; ++warp)
      earlier.push_back(earlier.back() + builder_.load(counts_, builder_.x() + warp * digits));
    ranks.count = earlier.back();
    on_count(ranks.count);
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
    const Value alike = peers(digit);
    const Value ahead = convert(count_ones(alike & ((1 << convert(lane_, Type::u32)) - 1)), Type::i32);
    builder_.warp_barrier();
    const Value rank = builder_.load(counts_, counter_of(digit)) + ahead;
    builder_.warp_barrier();
    builder_.store(counts_, counter_of(digit), rank + 1, (alike >> convert(lane_, Type::u32)) == 1);
    return rank;
  }

  /// The sum of `count` over the threads with lower numbers.
  Value sum_before(Value count) const {
    auto [before, total] = sums_in_warp(count, lane_);
    builder_.store(sums_, warp_, total, lane_ == 0);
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

/// Tells each tile how many elements of each digit the earlier tiles of its row have. A tile's word for a digit is 0
/// until it has counted, then `~count`, and at last 1 more than the count of the row up to its end.
class Relay {
 public:
  static void add_outputs(Routine& routine, std::int64_t tiles) {
    routine.outputs = {{int32, {}, true}, {routine.is_wide() ? int64 : int32, {tiles, digits}, true}};
  }

  explicit Relay(Scope& scope)
      : builder_(scope.builder), words_(scope.output(1)), tile_(take_ticket(builder_, scope.output(0))) {}

  Value tile() const { return tile_; }

  void announce(Value count, Value is_first) const {
    builder_.store(words_, word_of(tile_), select(is_first, count + 1, ~count));
  }

  /// Adds up the words of the earlier tiles, back to one that has its row's count.
  Value count_before(Value count, Value is_first) const {
    const ir::Variable nearest(tile_ - 1);
    const ir::Variable total(like(count, 0));
    const ir::Variable lacks(!is_first);
    builder_.loop(ir::bit_mask(builder_.index_type()) >> 1, [&](Value /*turn*/) {
      Value reading = lacks.get();
      builder_.exit_unless(reading);
      std::array<Value, 4> words;  // Their loads overlap.
      for (int i = 0; i < std::ssize(words); ++i) words[i] = builder_.poll(words_, word_of(max(nearest.get() - i, 0)));
      for (const Value word : words) {
        const Value ends = reading & (word > 0);
        reading = reading & (word < 0);
        total.set(total.get() + select(ends, word - 1, select(reading, ~word, 0)));
        nearest.set(nearest.get() - convert(reading, builder_.index_type()));
        lacks.set(lacks.get() & !ends);
      }
    });
    builder_.store(words_, word_of(tile_), total.get() + count + 1);
    return total.get();
  }

 private:
  Value word_of(Value tile) const { return tile * digits + builder_.x(); }

  ir::Builder& builder_;
  int words_;
  Value tile_;
};

}  // namespace

bool spans_tiles(const SortRows& rows, const Order& order) {
  return rows.length > std::int64_t{block_threads} * elements_a_thread(rows, order);
}

Routine count_digits(const Machine& machine, const SortRows& rows, const Order& order) {
  Routine routine("count_digits", rows.rows * rows.length);
  const SortKey key_of(routine, order);
  std::vector<BinOf> bins_of(itemsize(order.dtype));
  for (int byte = 0; byte < std::ssize(bins_of); ++byte) {
    bins_of[byte] = [=](Scope& scope, const Element& element) {
      return digit_of(key_of(scope, element.real), scope.index(std::int64_t{8} * byte)) + byte * digits;
    };
  }
  const std::int64_t bins = digits * std::ssize(bins_of);
  count_bins(routine, machine,
             {rows.rows, rows.length, counting_span(machine, rows.rows * rows.length, bins), bins, true},
             std::move(bins_of));
  return routine;
}

Routine place_by_digit(const SortRows& rows, const Order& order, int byte) {
  const int each = elements_a_thread(rows, order);
  const int tile = each * block_threads;
  const int arrays = order.ties ? 2 : 1;
  const std::int64_t tile_count = ceil_div(rows.length, tile);
  const bool is_relayed = tile_count > 1;
  Routine routine("place_by_digit", rows.rows * rows.length);
  routine.depends_on(each, is_relayed);
  routine.team = block_threads;
  routine.group = 1;
  routine.grid = {block_threads, rows.rows * tile_count};
  routine.work = 100 * rows.rows * rows.length;
  if (is_relayed) Relay::add_outputs(routine, routine.grid.y);
  const SortKey key_of(routine, order);
  const Word pass = routine.index(byte);
  const Word length = routine.index(rows.length);
  const Divisor tiles = routine.divisor(tile_count);

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const auto as_index = [&](Value x) { return convert(x, builder.index_type()); };
    const auto digit = [&](Value word) { return digit_of(key_of(scope, word), scope[pass] * 8); };
    const Ranker ranker(builder);
    // From a place in the tile to one in the result.
    const int moves = builder.local_buffer(builder.index_type(), digits);
    std::vector<int> ordered(arrays);
    for (int i = 0; i < arrays; ++i) ordered[i] = builder.local_buffer(math::memory_type(scope.input_type(i)), tile);

    const std::optional<Relay> relay = is_relayed ? std::optional(Relay(scope)) : std::nullopt;
    const auto [row, part] = scope.divide(relay ? relay->tile() : builder.y(), tiles);
    const Value left = scope[length] - part * tile;
    const Value first = row * scope[length] + part * tile + ranker.first_of(each);
    const auto is_live = [&](int i) { return left - ranker.first_of(each) > i * warp_threads; };
    std::vector<Value> words(each);
    std::vector<Value> own_digits(each);
    for (int i = 0; i < each; ++i) words[i] = builder.load(scope.input(0), first + i * warp_threads, is_live(i));
    // What lies past the end ranks after everything else.
    for (int i = 0; i < each; ++i) own_digits[i] = select(is_live(i), digit(words[i]), digits - 1);

    const Ranker::Ranks ranks = ranker.rank(own_digits, [&](Value count) {
      if (relay) relay->announce(as_index(count), part == 0);
    });
    Value move = row * scope[length];
    if (relay) {
      const int bytes = static_cast<int>(itemsize(order.dtype));
      const Value start = builder.load(scope.input(arrays), (row * bytes + scope[pass]) * digits + builder.x());
      move = move + as_index(start) - as_index(ranks.start) + relay->count_before(as_index(ranks.count), part == 0);
    }
    builder.store(moves, builder.x(), move);
    for (int i = 0; i < each; ++i) builder.store(ordered[0], ranks.places[i], words[i]);
    for (int i = 0; i < each && arrays > 1; ++i)
      builder.store(ordered[1], ranks.places[i], builder.load(scope.input(1), first + i * warp_threads, is_live(i)));
    builder.barrier();

    const int result = scope.outputs() - arrays;
    const auto write = [&](Value turn, bool is_whole) {
      const Value at = builder.x() + turn * block_threads;
      const Value live = is_whole ? Value() : at < left;
      const Value word = builder.load(ordered[0], at);
      const Value place = builder.load(moves, as_index(digit(word))) + at;
      builder.store(scope.output(result), place, word, live);
      if (arrays > 1) builder.store(scope.output(result + 1), place, builder.load(ordered[1], at), live);
    };
    // The compiler makes a branch of each masked store, so that its loads no longer overlap with the next one's.
    builder.either(
        left >= tile,
        [&] {
          builder.loop(
              each, [&](Value turn) { write(turn, true); }, each);
        },
        [&] { builder.loop((left + (block_threads - 1)) / block_threads, [&](Value turn) { write(turn, false); }); });
  };
  return routine;
}

}  // namespace isobit::kernels
