// LU with partial pivoting. A leaf of a few columns is factored into a column-major scratch, and the next launches put
// that back and swap the rest of its rows.
#include "kernels/factoring/elimination.hpp"
#include "kernels/factoring/lu_leaves.hpp"
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

constexpr int pivots_buffer = 1;
constexpr int scratch_buffer = 2;
constexpr int places_buffer = 3;
constexpr int sizes_buffer = 4;
constexpr int widest_leaf = 32;
constexpr int narrowest_held = 8;
constexpr int gpu_block = 128;
/// The registers that a thread gives to its rows.
constexpr int held_words = 128;

class Lu {
 public:
  Lu(const Machine& machine, const Matrices& matrices)
      : steps_(
            machine, matrices,
            matrices.batch * (matrices.rows * std::max<std::int64_t>(matrices.pitch, widest_leaf) + SpreadLeaf::bids)),
        machine_(machine),
        matrices_(matrices),
        pivots_(std::min(matrices.rows, matrices.columns)),
        all_{0, matrices.rows * matrices.pitch, matrices.pitch} {
    steps_.passes.outputs = {{matrices.dtype, {matrices.batch, matrices.rows, matrices.pitch}, false, 0},
                             {int64, {matrices.batch, pivots_}},
                             {matrices.dtype, {matrices.batch, widest_leaf, matrices.rows}}};
    if (!is_spread(matrices.rows)) return;
    steps_.passes.outputs.push_back({int64, {matrices.batch, SpreadLeaf::bids + matrices.rows}});
    steps_.passes.outputs.push_back({real_type(matrices.dtype), {matrices.batch, SpreadLeaf::bids}});
  }

  Passes passes() && {
    factor(0, pivots_, matrices_.columns);
    return std::move(steps_.passes);
  }

 private:
  /// Whether a leaf is so tall that a block could hold only a few of its columns.
  bool is_spread(std::int64_t height) const {
    const auto words = static_cast<std::int64_t>(itemsize(steps_.dtype)) / 4;
    return machine_.has_warps() && height * narrowest_held * words > std::int64_t{held_words} * ir::block_threads;
  }

  /// The rows of each thread that holds a leaf that is not spread; 0 if none can.
  int held_rows(std::int64_t height) const {
    const std::int64_t needed = ceil_div(height, ir::block_threads);
    const int rows = needed > 8 && needed <= 12 ? 12 : power_of_two_from(needed, 1, 16);
    return machine_.has_warps() && matrices_.pitch % 4 == 0 ? rows : 0;
  }

  int leaf_width(std::int64_t height) const {
    if (is_spread(height)) return SpreadLeaf::width;
    const int rows = held_rows(height);
    if (rows == 0) return machine_.is_host() && steps_.dtype == float32 ? 16 : 8;
    const auto most = static_cast<int>(std::bit_floor(std::size_t{4} * held_words / rows / itemsize(steps_.dtype)));
    return std::min(most, is_complex(steps_.dtype) ? widest_leaf / 2 : widest_leaf);
  }

  /// Whether other columns get a leaf's swaps only when they are needed, many at once. A GPU spares those launches.
  bool swaps_late() const { return !machine_.has_warps(); }

  /// Factors `width` columns, and brings those after them up to date as far as `end`.
  void factor(std::int64_t first, std::int64_t width, std::int64_t end) {
    const std::int64_t height = matrices_.rows - first;
    const int leaf = leaf_width(height);
    // A GPU's launches cost more than its shallow products lose, so it goes through a block from left to right.
    const std::int64_t cut = machine_.is_host() || width > chunk_terms ? std::min(Steps::cut_of(width, leaf), width)
                             : width > gpu_block                       ? gpu_block
                                                                       : std::min<std::int64_t>(leaf, width);
    cut <= leaf ? factor_leaf({first, height, cut}) : factor(first, cut, first + cut);
    const std::int64_t next = first + cut;
    const Region upper = all_.from(first, next);
    if (swaps_late()) swap_rows({first, height, cut}, next, end);
    steps_.solve(all_.from(first, first), upper, cut, end - next, Diagonal::unit, all_);
    steps_.subtract(all_.from(next, next), all_.from(next, first), upper, {height - cut, end - next, cut});
    if (cut == width) return;
    factor(next, width - cut, end);
    if (swaps_late()) swap_rows({next, height - cut, width - cut}, first, next);
  }

  void factor_leaf(const Leaf& leaf) {
    const Passes::Operand scratch{scratch_buffer, steps_.dtype};
    const Passes::Operand pivots{pivots_buffer, int64};
    if (is_spread(leaf.height)) {
      spread_leaf(leaf);
      return steps_.passes.add(settle_rows(leaf), {pivots, scratch}, {steps_.operand(all_)});
    }
    if (const int rows = held_rows(leaf.height); rows != 0) {
      Routine routine = steps_.routine("lu_leaf");
      const int width = leaf_width(leaf.height);
      routine.depends_on(rows, width);
      routine.team = ir::block_threads;
      routine.group = routine.residents = 1;
      routine.grid = {routine.team, steps_.batch};
      const LuWords words(routine, machine_, all_, leaf, pivots_);
      routine.body = [=](Scope& scope) { factor_held_leaf(scope, words, rows, width); };
      steps_.passes.add(std::move(routine), {steps_.operand(all_)}, {scratch, pivots});
      return steps_.passes.add(settle_rows(leaf), {pivots, scratch}, {steps_.operand(all_)});
    }
    steps_.passes.add(copy_leaf(leaf, false), {steps_.operand(all_)}, {scratch});
    steps_.passes.add(
        lu_panel(machine_, {steps_.dtype, steps_.batch, leaf.height, leaf.width, false}, {{leaf.first, pivots_}}), {},
        {scratch, pivots});
    if (!swaps_late()) swap_rows(leaf, 0, matrices_.columns);
    steps_.passes.add(copy_leaf(leaf, true), {scratch}, {steps_.operand(all_)});
  }

  void spread_leaf(const Leaf& leaf) {
    const std::int64_t turns = ceil_div(leaf.height, SpreadLeaf::most_warps * ir::warp_threads);
    const std::int64_t warps = ceil_div(leaf.height, turns * ir::warp_threads);
    const std::vector<Passes::Operand> written{{scratch_buffer, steps_.dtype},
                                               {pivots_buffer, int64},
                                               {places_buffer, int64},
                                               {sizes_buffer, real_type(steps_.dtype)}};
    for (std::int64_t column = -1; column < leaf.width; ++column) {
      const bool starts = column < 0;
      Routine routine = steps_.routine(starts ? "spread_leaf" : "lu_column");
      routine.team = ir::warp_threads;
      routine.group = 1;
      routine.grid = {routine.team, steps_.batch * warps};
      routine.work = 8 * steps_.batch * leaf.height * leaf.width;
      const SpreadLeaf spread{{routine, machine_, all_, leaf, pivots_},
                              routine.index(warps),
                              routine.divisor(warps),
                              routine.index(turns),
                              routine.index(starts ? 0 : column)};
      routine.body = [=](Scope& scope) { starts ? spread.start(scope) : spread.step(scope); };
      steps_.passes.add(std::move(routine), std::vector(starts ? 1 : 0, steps_.operand(all_)), written);
    }
  }

  Routine copy_leaf(const Leaf& leaf, bool is_back) const {
    Routine routine = steps_.routine("copy_leaf");
    routine.depends_on(is_back);
    routine.group = machine_.is_host() ? 8 : 1;
    routine.grid = {ceil_div(leaf.height, routine.group) * routine.group, steps_.batch};
    // Each row is a miss of the cache.
    routine.work = 1024 * steps_.batch * leaf.height;
    const LuWords words(routine, machine_, all_, leaf, pivots_);
    routine.body = [=](Scope& scope) {
      ir::Builder& builder = scope.builder;
      const Value live = builder.x() < scope[words.height];
      builder.loop(scope[words.width], [&](Value k) {
        const std::array places{words.matrix.at(scope, builder.y(), builder.x(), scope[words.first] + k),
                                words.in_scratch(scope, builder.y(), builder.x(), k)};
        scope.write(0, places[is_back ? 0 : 1], settled(scope.read(0, places[is_back ? 1 : 0], live)), live);
      });
    };
    return routine;
  }

  /// Makes the swaps of the steps of `leaf` in the columns from `begin` below `end`. A lane makes them in turn.
  void swap_rows(const Leaf& leaf, std::int64_t begin, std::int64_t end) {
    if (begin == end) return;
    Routine routine = steps_.routine("swap_rows");
    routine.grid = {end - begin, steps_.batch};
    routine.work = 32 * steps_.batch * (end - begin) * leaf.width;
    const LuWords words(routine, machine_, all_.from(0, begin), leaf, pivots_);
    routine.body = [=](Scope& scope) {
      ir::Builder& builder = scope.builder;
      builder.loop(scope[words.width], [&](Value j) {
        const std::array places{words.matrix.at(scope, builder.y(), j, builder.x()),
                                words.matrix.at(scope, builder.y(), words.pivot(scope, builder.y(), j), builder.x())};
        const auto old = [&](int i) { return math::load(builder, scope.output_type(0), scope.output(0), places[i]); };
        const std::array held{old(0), old(1)};
        for (const int i : {0, 1}) scope.write(0, places[i], held[1 - i]);
      });
    };
    steps_.passes.add(std::move(routine), {{pivots_buffer, int64}}, {steps_.operand(all_)});
  }

  /// After a held or a spread leaf. Each thread follows one row back through the swaps. Some teams put the leaf back,
  /// and each of the others has all the rows that move, for a few of the other columns.
  Routine settle_rows(const Leaf& leaf) const {
    Routine routine = steps_.routine("settle_rows");
    const int width = power_of_two_from(leaf.width, 2, widest_leaf);
    const int across = ir::block_threads / width;
    const std::int64_t swapping = ceil_div(matrices_.columns, across);
    const std::int64_t teams = swapping + ceil_div(leaf.height, across);
    routine.depends_on(width);
    routine.team = ir::block_threads;
    routine.group = 1;
    routine.grid = {routine.team, steps_.batch * teams};
    const LuWords words(routine, machine_, all_, leaf, pivots_);
    const Word first_copying = routine.index(swapping);
    const Word columns = routine.index(matrices_.columns);
    const Divisor by_teams = routine.divisor(teams);
    routine.body = [=](Scope& scope) {
      ir::Builder& builder = scope.builder;
      const std::array<Value, 2> task = scope.divide(builder.y(), by_teams);
      const Value last = scope[words.width] - 1;
      const auto origin_of = [&](Value row) {
        for (int j = width; j-- > 0;) {
          const Value pivot = select(last >= j, words.pivot(scope, task[0], min(last, j)), j);
          row = select(row == j, pivot, select(row == pivot, j, row));
        }
        return row;
      };
      const Value swaps = task[1] < scope[first_copying];
      const Value step = min(builder.x() >> log2_of(across), last);
      const Value column = task[1] * across + (builder.x() & (across - 1));
      const Value outside =
          swaps & (column < scope[columns]) & ((column < scope[words.first]) | (column > scope[words.first] + last));
      const Value own = (task[1] - scope[first_copying]) * across + (builder.x() >> log2_of(width));
      const Value k = builder.x() & (width - 1);
      const Value copies = (!swaps) & (own < scope[words.height]) & (k <= last);

      const std::array rows{select(swaps, step, own), words.pivot(scope, task[0], step)};
      const auto at = [&](Value row) { return words.matrix.at(scope, task[0], row, column); };
      const auto moved = [&](int i) {
        return math::load(builder, scope.output_type(0), scope.output(0), at(origin_of(rows[i])), outside);
      };
      const std::array held{moved(0), moved(1)};
      const Element finished = scope.read(1, words.in_scratch(scope, task[0], origin_of(rows[0]), k), copies);
      builder.full_barrier();
      for (const int i : {0, 1}) scope.write(0, at(rows[i]), held[i], outside);
      scope.write(0, words.matrix.at(scope, task[0], own, scope[words.first] + k), settled(finished), copies);
    };
    return routine;
  }

  Steps steps_;
  const Machine& machine_;
  Matrices matrices_;
  std::int64_t pivots_;
  Region all_;
};

}  // namespace

Passes lu_passes(const Machine& machine, const Matrices& matrices) { return Lu(machine, matrices).passes(); }

}  // namespace isobit::kernels
