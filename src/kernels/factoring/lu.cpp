// LU with partial pivoting. One team factors a leaf of a few columns into a column-major scratch, and the next launches
// put that back and swap the rest of its rows.
#include "kernels/factoring/elimination.hpp"
#include "kernels/factoring/steps.hpp"
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

constexpr int pivots_buffer = 1;
constexpr int scratch_buffer = 2;
constexpr int widest_leaf = 32;
constexpr int gpu_block = 128;
/// The registers that a thread gives to its rows.
constexpr int held_words = 128;

/// The columns from `first`, and the rows from there down.
struct Leaf {
  std::int64_t first;
  std::int64_t height;
  std::int64_t width;
};

struct LuWords {
  LuWords(Routine& routine, const Machine& machine, const Region& rows, const Leaf& leaf, std::int64_t all_pivots)
      : matrix(routine, machine, rows.from(leaf.first, 0)),
        first(routine.index(leaf.first, 4)),
        height(routine.index(leaf.height)),
        width(routine.index(leaf.width, 4)),
        pivots(routine.index(all_pivots)) {}

  Value in_scratch(const Scope& scope, Value number, Value row, Value column) const {
    return (number * scope[width] + column) * scope[height] + row;
  }
  Value of_pivot(const Scope& scope, Value number, Value step) const {
    return number * scope[pivots] + scope[first] + step;
  }
  /// The row of the leaf that a step swapped with its own. The pivots are the first input.
  Value pivot(const Scope& scope, Value number, Value step) const {
    return convert(scope.read(0, of_pivot(scope, number, step)).real, step.type()) - 1 - scope[first];
  }

  RegionWords matrix;  ///< From the start of the leaf's first row.
  Word first;
  Word height;
  Word width;
  Word pivots;
};

/// A leaf in the registers of a block of threads. A row stays in its thread, and only its position changes. Its
/// elements move left at each step, and go to its first place in the scratch as they are finished.
class HeldLeaf {
 public:
  HeldLeaf(Scope& scope, const LuWords& words, int rows, int width)
      : scope_(scope), builder_(scope.builder), words_(words), rows_(rows), width_(width) {}

  void run() const {
    Values state;
    for (int i = 0; i < rows_; ++i)
      state.push_back(select(origin(i) < scope_[words_.height], convert(origin(i), ir::Type::i32), -1));
    for (int i = 0; i < rows_; ++i) {
      const Value start =
          words_.matrix.at(scope_, builder_.y(), min(origin(i), scope_[words_.height] - 1), scope_[words_.first]);
      // The pitch leaves room for a whole run, unless it is short.
      for (int k = 0; k < width_; k += run_) {
        for (const Element& x :
             math::load_run(sums_.dtype(), scope_.input(0), start + min((scope_[words_.width] - 1) & -run_, k), run_))
          sums_.append(state, x);
      }
    }
    iterate(scope_[words_.width], state, [&](Value j, Values positions) {
      const Values elements = cut_off(positions, rows_);
      return step(j, positions, elements);
    });
  }

 private:
  Value origin(int i) const { return builder_.x() + i * ir::block_threads; }

  /// The position of the first greatest candidate. One that is NaN comes after all others, and a finished row is none.
  Value winner(const Values& positions, const Values& elements) const {
    Values sizes(rows_);
    for (int i = 0; i < rows_; ++i) {
      const Value size = pivot_size(sums_.at(elements, i * width_));
      sizes[i] = select(positions[i] < 0, -2, select(size >= 0, size, -1));
    }
    const auto in_warp = [](Values all, Value (*join)(Value, Value)) {
      for (std::size_t left = all.size(); left > 1; left = (left + 1) / 2) {
        for (std::size_t i = 0; i < left / 2; ++i) all[i] = join(all[i], all[left - 1 - i]);
      }
      for (int distance = 1; distance < ir::warp_threads; distance *= 2) {
        const auto [lower, upper] = partners(all[0], distance);
        all[0] = join(lower, upper);
      }
      return all[0];
    };
    const auto greater = [](Value a, Value b) { return select(a > b, a, b); };
    const Value best = in_warp(sizes, greater);
    for (int i = 0; i < rows_; ++i) sizes[i] = select(sizes[i] == best, positions[i], INT32_MAX);
    const Value is_first = (builder_.x() & (ir::warp_threads - 1)) == 0;
    places_.store(builder_.x() >> 5, {int32, in_warp(sizes, ir::min)}, is_first);
    bests_.store(builder_.x() >> 5, {real_type(sums_.dtype()), best}, is_first);
    builder_.barrier();
    std::vector<Element> bests;
    std::vector<Element> places;
    bests_.load_run(scope_.index(0), 8, bests);
    places_.load_run(scope_.index(0), 8, places);
    Value greatest = bests[0].real;
    for (const Element& it : bests) greatest = greater(greatest, it.real);
    Value first = like(positions[0], INT32_MAX);
    for (int i = 0; i < 8; ++i) first = min(first, select(bests[i].real == greatest, places[i].real, INT32_MAX));
    return first;
  }

  Values step(Value j, Values positions, const Values& elements) const {
    const Value chosen = winner(positions, elements);
    for (int i = 0; i < rows_; ++i) {
      builder_.branch(positions[i] == chosen, [&] {
        for (int k = 0; k < width_; ++k)
          pivot_row_.store(k, sums_.at(elements, i * width_ + k), positions[i] == chosen);
        places_.store(8, {int32, origin(i)}, positions[i] == chosen);
      });
    }
    builder_.barrier();
    std::vector<Element> pivots;
    for (int k = 0; k < width_; k += run_) pivot_row_.load_run(scope_.index(k), run_, pivots);
    const Value thread = builder_.x();
    scope_.write(0, words_.in_scratch(scope_, builder_.y(), convert(places_.load(8).real, j.type()), j + thread),
                 pivot_row_.load(thread & (width_ - 1)), j + thread < scope_[words_.width]);
    scope_.write(1, words_.of_pivot(scope_, builder_.y(), j),
                 {int32, chosen + convert(scope_[words_.first], chosen.type()) + 1}, thread == 0);
    const Element divisor =
        math::select(is_zero(pivots[0]), math::cast({int32, like(chosen, 1)}, sums_.dtype()), pivots[0]);
    Values after;
    for (int i = 0; i < rows_; ++i) {
      positions[i] =
          select(positions[i] == chosen, -1, select(positions[i] == convert(j, chosen.type()), chosen, positions[i]));
      // A finished row would have zeros, which a GPU divides slowly.
      const Element own = sums_.at(elements, i * width_);
      const Element factor =
          math::select(is_zero(pivots[0]), own, quotient(math::select(positions[i] < 0, divisor, own), divisor));
      scope_.write(0, words_.in_scratch(scope_, builder_.y(), origin(i), j), factor, positions[i] >= 0);
      for (int k = 1; k < width_; ++k)
        sums_.append(after, less_product(sums_.at(elements, i * width_ + k), factor, pivots[k]));
      sums_.append(after, sums_.at(elements, (i + 1) * width_ - 1));
    }
    return appended(positions, after);
  }

  Scope& scope_;
  ir::Builder& builder_;
  const LuWords& words_;
  int rows_;  // Of a thread.
  int width_;
  int run_ = std::min(width_, 4);
  Sums sums_{scope_.output_type(0)};
  Plane pivot_row_{builder_, sums_.dtype(), width_};
  Plane bests_{builder_, real_type(sums_.dtype()), 8};
  Plane places_{builder_, int32, 12};  // Of each warp's best, and then the winner's origin.
};

class Lu {
 public:
  Lu(const Machine& machine, const Matrices& matrices)
      : steps_(machine, matrices, matrices.batch * matrices.rows * std::max<std::int64_t>(matrices.pitch, widest_leaf)),
        machine_(machine),
        matrices_(matrices),
        pivots_(std::min(matrices.rows, matrices.columns)),
        all_{0, matrices.rows * matrices.pitch, matrices.pitch} {
    steps_.passes.outputs = {{matrices.dtype, {matrices.batch, matrices.rows, matrices.pitch}, false, 0},
                             {int64, {matrices.batch, pivots_}},
                             {matrices.dtype, {matrices.batch, widest_leaf, matrices.rows}}};
  }

  Passes passes() && {
    factor(0, pivots_, matrices_.columns);
    return std::move(steps_.passes);
  }

 private:
  /// The rows of each thread of a `HeldLeaf`; 0 if there can be none.
  int held_rows(std::int64_t height) const {
    const int words = static_cast<int>(itemsize(steps_.dtype)) / 4;
    const std::int64_t needed = ceil_div(height, ir::block_threads);
    const int rows = needed > 8 && needed <= 12 ? 12 : power_of_two_from(needed, 1, 64);
    return machine_.has_warps() && rows <= 32 && 2 * rows * words <= held_words && matrices_.pitch % 4 == 0 ? rows : 0;
  }

  int leaf_width(std::int64_t height) const {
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
    if (const int rows = held_rows(leaf.height); rows != 0) {
      Routine routine = steps_.routine("lu_leaf");
      const int width = leaf_width(leaf.height);
      routine.depends_on(rows, width);
      routine.team = ir::block_threads;
      routine.group = routine.residents = 1;
      routine.grid = {routine.team, steps_.batch};
      const LuWords words(routine, machine_, all_, leaf, pivots_);
      routine.body = [=](Scope& scope) { HeldLeaf(scope, words, rows, width).run(); };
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

  /// After a `HeldLeaf`. Each thread follows one row back through the swaps. Some teams put the leaf back, and each of
  /// the others has all the rows that move, for a few of the other columns.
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
