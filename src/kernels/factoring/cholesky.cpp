// Cholesky's factorisation. The matrices are column-major, so a region's rows are their columns. A leaf's kernel
// factors the block on the diagonal in every team, and writes to a buffer of its own, so that no team waits for
// another.
#include "kernels/factoring/steps.hpp"
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

constexpr int host_leaf = 8;

Element over_root(const Element& x, Value root, Value is_diagonal) {
  return settled({x.dtype, select(is_diagonal, root, x.real / root),
                  is_complex(x.dtype) ? select(is_diagonal, 0, x.imag / root) : Value()});
}

struct LeafWords {
  RegionWords place;
  Word height;
  Word width;
  Divisor by_teams;
};

/// Every lane has the whole block on the diagonal, and a task goes down a run of rows.
void factor_in_lanes(Scope& scope, const LeafWords& words, int task_rows) {
  ir::Builder& builder = scope.builder;
  const std::array<Value, 2> task = scope.divide(builder.y(), words.by_teams);
  const auto at = [&](Value row, int column) {
    return words.place.at(scope, task[0], min(scope[words.width] - 1, column), row);
  };
  std::array<std::array<Element, host_leaf>, host_leaf> block;
  Values roots(host_leaf);
  const auto finish_row = [&](std::array<Element, host_leaf>& row, int count, Value number) {
    for (int j = 0; j < count; ++j) {
      for (int k = 0; k < j; ++k) row[j] = less_product(row[j], conjugated(block[j][k]), row[k]);
      if (!roots[j].present()) roots[j] = sqrt(row[j].real);
      row[j] = over_root(row[j], roots[j], number == j);
    }
  };
  for (int i = 0; i < host_leaf; ++i) {
    for (int j = 0; j <= i; ++j) block[i][j] = scope.read(0, at(min(scope[words.width] - 1, i), j));
    finish_row(block[i], i + 1, scope.index(i));
  }
  const int team = builder.program().team;
  const Value top = task[1] * task_rows;
  builder.loop((min(scope[words.height] - top, task_rows) + (team - 1)) >> log2_of(team), [&](Value turn) {
    const Value number = top + turn * team + builder.x();
    const Value live = number < scope[words.height];
    std::array<Element, host_leaf> row;
    for (int j = 0; j < host_leaf; ++j) row[j] = scope.read(0, at(number, j), live);
    finish_row(row, host_leaf, number);
    for (int j = 0; j < host_leaf; ++j)
      scope.write(0, at(number, j), row[j], live & (number >= j) & (scope[words.width] > j));
  });
}

/// A thread has a row in its registers, which move left at each step. Half of a team have those of the diagonal block.
void factor_in_threads(Scope& scope, const LeafWords& words, int leaf) {
  ir::Builder& builder = scope.builder;
  const Sums sums(scope.output_type(0));
  const std::array<Value, 2> task = scope.divide(builder.y(), words.by_teams);
  const Value thread = builder.x();
  const Value number = select(thread < leaf, thread, thread + task[1] * leaf);
  const Value live = number < scope[words.height];
  const auto at = [&](Value column) { return words.place.at(scope, task[0], column, number); };
  const Plane columns(builder, sums.dtype(), 2 * leaf);
  const Plane roots(builder, real_type(sums.dtype()), 2);
  Values row;
  for (int j = 0; j < leaf; ++j) sums.append(row, scope.read(0, at(j), live & (scope[words.width] > j)));
  columns.store(thread, sums.at(sums.zeros(builder, 1), 0));
  roots.store(0, {real_type(sums.dtype()), sqrt(row[0])}, thread == 0);
  builder.barrier();
  const auto step = [&](Value j, const Values& before) {
    const Element own = over_root(sums.at(before, 0), roots.load(j & 1).real, number == j);
    const Value board = (j & 1) * leaf;
    columns.store(board + thread - j - 1, own, (thread > j) & (thread < leaf));
    const Value next = less_product(sums.at(before, 1), conjugated(own), own).real;
    roots.store((j + 1) & 1, {real_type(sums.dtype()), sqrt(select(thread == j + 1, next, 1))}, thread == j + 1);
    builder.barrier();
    scope.write(0, at(j), own, live & (number >= j) & ((thread >= leaf) | (task[1] == 0)));
    std::vector<Element> below;
    for (int k = 0; k < leaf; k += 4) columns.load_run(board + k, 4, below);
    Values after;
    for (int k = 1; k < leaf; ++k) sums.append(after, less_product(sums.at(before, k), conjugated(below[k - 1]), own));
    sums.append(after, own);
    return after;
  };
  iterate(scope[words.width], row, step);
}

class Cholesky {
 public:
  Cholesky(const Machine& machine, const Matrices& matrices)
      : steps_(machine, matrices, matrices.batch * matrices.rows * matrices.pitch),
        size_(matrices.rows),
        leaf_(machine.is_host()                                      ? host_leaf
              : machine.has_warps() && itemsize(matrices.dtype) <= 8 ? 64
                                                                     : 16),
        work_{0, matrices.rows * matrices.pitch, matrices.pitch},
        factor_{1, work_.batch_stride, matrices.pitch} {
    const Shape shape{matrices.batch, size_, matrices.pitch};
    steps_.passes.outputs = {{matrices.dtype, shape, false, 0}, {matrices.dtype, shape, true}};
  }

  Passes passes() && {
    factor(0, size_);
    return std::move(steps_.passes);
  }

 private:
  void factor(std::int64_t first, std::int64_t width) {
    if (width <= leaf_) return factor_leaf(first, width);
    const std::int64_t cut = Steps::cut_of(width, leaf_);
    factor(first, cut);
    const std::int64_t next = first + cut;
    const Region known = factor_.from(first, next);
    Product update =
        steps_.product(work_.from(next, next), known.transposed(), known, {width - cut, size_ - next, cut});
    update.sizes.is_update = update.sizes.is_upper = update.conjugates_left = true;
    steps_.multiply(update, work_, factor_, factor_);
    factor(next, width - cut);
  }

  void factor_leaf(std::int64_t first, std::int64_t width) {
    constexpr int task_rows = 512;
    const Machine& machine = steps_.machine;
    const std::int64_t height = size_ - first;
    const std::int64_t teams =
        machine.is_host() ? ceil_div(height, task_rows) : std::max<std::int64_t>(ceil_div(height, leaf_) - 1, 1);
    Routine routine = steps_.routine("cholesky_leaf");
    routine.team =
        machine.is_host() ? machine.vector_bytes / static_cast<int>(itemsize(real_type(steps_.dtype))) : 2 * leaf_;
    routine.group = machine.is_host() ? 0 : 1;
    routine.grid = {routine.team, steps_.batch * teams};
    routine.work = steps_.batch * height * width * width;
    const LeafWords words{{routine, machine, work_.from(first, first)},
                          routine.index(height),
                          routine.index(width),
                          routine.divisor(teams)};
    routine.body = [words, is_host = machine.is_host(), leaf = leaf_](Scope& scope) {
      is_host ? factor_in_lanes(scope, words, task_rows) : factor_in_threads(scope, words, leaf);
    };
    steps_.passes.add(std::move(routine), {steps_.operand(work_)}, {steps_.operand(factor_)});
  }

  Steps steps_;
  std::int64_t size_;
  int leaf_;
  Region work_;
  Region factor_;
};

}  // namespace

Passes cholesky_passes(const Machine& machine, const Matrices& matrices) {
  return Cholesky(machine, matrices).passes();
}

}  // namespace isobit::kernels
