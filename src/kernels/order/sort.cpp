#include "kernels/order/sort.hpp"

#include <algorithm>
#include <bit>

#include "kernels/fused/reducer.hpp"
#include "math/order.hpp"

namespace isobit::kernels {
namespace {

/// The first position from `low` to `high` at which `is_before` fails. `steps` is the bit width of their distance.
Value first_failing(Value low, Value high, Value steps, const std::function<Value(Value, Value)>& is_before) {
  const ir::Variable from(low);
  const ir::Variable to(high);
  low.builder().loop(steps, [&](Value /*step*/) {
    const Value open = from.get() < to.get();
    low.builder().exit_unless(open);
    const Value middle = from.get() + ((to.get() - from.get()) >> 1);
    const Value onward = open & is_before(middle, open);
    to.set(select(onward, to.get(), middle));
    from.set(select(onward, middle + 1, from.get()));
  });
  return from.get();
}

std::int64_t search_steps(std::int64_t length) { return 64 - std::countl_zero(static_cast<std::uint64_t>(length)); }

}  // namespace

SortKey::SortKey(Routine& routine, const Order& order) : order_{order.dtype, false, order.ties} {
  routine.depends_on(order_);
  const ir::Type type = ir::unsigned_type(math::memory_type(order.dtype));
  const std::uint64_t sign = kind(order.dtype) >= DTypeKind::signed_integer ? (ir::bit_mask(type) >> 1) + 1 : 0;
  flip_ = routine.bits(type, order.descending ? ~sign : sign);
}

Value SortKey::operator()(const Scope& scope, Value word) const {
  const ir::Type type = ir::unsigned_type(word.type());
  Value bits = order_.dtype == bool_ ? min(word, 1) : bitcast(word, type);
  if (!is_floating(order_.dtype)) return bits ^ scope[flip_];
  const std::uint64_t magnitude = ir::bit_mask(type) >> 1;
  const std::uint64_t nans = math::fraction_mask(order_.dtype);
  if (order_.ties)
    bits = select((bits & magnitude) > magnitude - nans, magnitude, select(bits == magnitude + 1, 0, bits));
  const Value negative = bitcast(bitcast(bits, ir::signed_type(type)) >> (ir::bit_width(type) - 1), type);
  // The NaNs at the low end wrap round to the high one.
  return (bits ^ (negative & magnitude) ^ scope[flip_]) - nans;
}

// A lane finds where its piece of the result starts in both runs, and merges from there.
Routine merge_runs(const SortRows& rows, const Order& order, std::int64_t run_length) {
  const std::int64_t piece_length = std::min<std::int64_t>(2 * run_length, 16);
  const std::int64_t pieces = ceil_div(rows.length, piece_length);
  Routine routine("merge", (rows.rows + 2) * rows.length);
  routine.grid = {rows.rows * pieces, 1};
  routine.work = 60 * rows.rows * rows.length;
  const SortKey key_of(routine, order);
  const Word length = routine.index(rows.length);
  const Word run = routine.index(run_length);
  const Word piece = routine.index(piece_length);
  const Word steps = routine.index(search_steps(run_length));
  const Divisor by_pieces = routine.divisor(pieces);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const auto [row, number] = scope.divide(builder.x(), by_pieces);
    const Value first = number * scope[piece];
    const Value start = first & -(2 * scope[run]);
    const Value a = row * scope[length] + start;
    const Value b = a + min(scope[run], scope[length] - start);
    const Value end = a + min(2 * scope[run], scope[length] - start);
    const Value done = first - start;
    const auto word = [&](Value at, Value live) { return builder.load(scope.input(0), at, live); };
    const Value taken =
        first_failing(max(done - (end - b), 0), min(done, b - a), scope[steps], [&](Value i, Value live) {
          return key_of(scope, word(a + i, live)) <= key_of(scope, word(b + (done - i - 1), live));
        });

    const ir::Variable next_a(a + taken);
    const ir::Variable next_b(b + (done - taken));
    builder.loop(scope[piece], [&](Value turn) {
      const Value i = next_a.get();
      const Value j = next_b.get();
      const Value of_a = word(i, i < b);
      const Value of_b = word(j, j < end);
      const Value from_a = (j >= end) | ((i < b) & (key_of(scope, of_a) <= key_of(scope, of_b)));
      const Value place = a + done + turn;
      builder.store(scope.output(0), place, select(from_a, of_a, of_b), place < end);
      if (scope.outputs() > 1)
        builder.store(scope.output(1), place, builder.load(scope.input(1), select(from_a, i, j), place < end),
                      place < end);
      next_a.set(select(from_a, i + 1, i));
      next_b.set(select(from_a, j, j + 1));
    });
  };
  return routine;
}

bool suits_ranking(const Machine& machine, const SortRows& rows) {
  if (machine.kind != Machine::Kind::warps) return rows.length <= 128;
  return rows.length <= 256 || (rows.length <= 2048 && rows.rows * rows.length * rows.length <= 1 << 27);
}

Routine rank_rows(const Machine& machine, const SortRows& rows, std::int64_t k) {
  Routine routine("rank", rows.rows * rows.length);
  routine.grid = {rows.length, rows.rows};
  routine.group = machine.has_warps() && rows.rows * rows.length < std::int64_t{1024} * machine.processors ? 1 : 0;
  routine.work = 4 * rows.rows * rows.length * rows.length;
  routine.outputs = {{int64, {rows.rows, k}}};
  const Word length = routine.index(rows.length);
  const Word kept = routine.index(k);
  routine.body = [=, unroll = machine.has_warps() ? 8 : 1](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const auto key_at = [&](Value i) { return builder.load(scope.input(0), builder.y() * scope[length] + i); };
    const Value own = key_at(builder.x());
    const auto count = [&](Value i, const std::vector<Value>& before) {
      const Value other = key_at(i);
      return std::vector{select((other < own) | ((other == own) & (i < builder.x())), before[0] + 1, before[0])};
    };
    const Value rank = iterate(scope[length], {scope.index(0)}, count, unroll)[0];
    builder.store(scope.output(0), builder.y() * scope[kept] + rank, convert(builder.x(), ir::Type::i64),
                  rank < scope[kept]);
  };
  return routine;
}

Routine search_sorted(std::int64_t lines, std::int64_t sorted_length, const Shape& shape, DType dtype, bool after) {
  Routine routine("searchsorted", std::max(lines * sorted_length, element_count(shape)));
  routine.depends_on(after);
  routine.depends_on(lines > 1);
  routine.grid = {element_count(shape), 1};
  routine.work = 20 * routine.grid.x * search_steps(sorted_length);
  routine.outputs = {{int64, shape}};
  const SortKey key_of(routine, {dtype, false, true});
  const Word length = routine.index(sorted_length);
  const Word steps = routine.index(search_steps(sorted_length));
  const Divisor values_per_line = routine.divisor(element_count(shape) / lines);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value key = key_of(scope, builder.load(scope.input(1), builder.x()));
    const Value start = lines > 1 ? scope.divide(builder.x(), values_per_line)[0] * scope[length] : scope.index(0);
    const Value place = first_failing(scope.index(0), scope[length], scope[steps], [&](Value i, Value live) {
      const Value other = key_of(scope, builder.load(scope.input(0), start + i, live));
      return after ? other <= key : other < key;
    });
    builder.store(scope.output(0), builder.x(), convert(place, ir::Type::i64));
  };
  return routine;
}

}  // namespace isobit::kernels
