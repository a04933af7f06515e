// A few rows times a large factor, which is read once and in the order that it has in memory, with no copy.
#include <isobit/control.hpp>

#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

/// Of the columns of a task that walks across them with one row or two. With more rows it has fewer.
constexpr int most_task_bytes = 8192;

class ThinTask {
 public:
  ThinTask(Scope& scope, const ProductTask& task, const Block& block, Value width)
      : builder_(scope.builder),
        sums_(task.sums),
        block_(block),
        count_(task.tiles.rows),
        team_(builder_.program().team),
        end_(min(block.left + width, block.columns)),
        panels_((end_ - block.left + (team_ - 1)) >> log2_of(team_)) {}

  /// Each lane follows its own line, and runs of those are transposed in registers.
  void along_depth() const {
    const FactorReader& factor = block_.access.columns;
    const int run = std::min(64 / sums_.bytes(), 16 / sums_.parts());
    // A factor that is computed here has no runs, so a chunk of it is stored first.
    const int pitch = chunk_terms + run;
    const Plane stored(builder_, sums_.dtype(), factor.read_run ? 1 : team_ * pitch);
    builder_.loop(panels_, [&](Value panel) {
      const Value left = block_.left + panel * team_;
      const Value column = min(left + builder_.x(), end_ - 1);
      const auto add_chunk = [&](Value chunk, const Values& totals) {
        const Value first = block_.first + chunk * chunk_terms;
        const Value length = min(block_.end - first, chunk_terms);
        if (!factor.read_run) store_chunk(stored, pitch, left, first, length);
        const Values most = iterate(length >> log2_of(run), zeros(), [&](Value number, Values chains) {
          std::vector<Element> terms;
          if (factor.read_run) terms = factor.read_run(column, first + number * run, run);
          if (!factor.read_run) stored.load_run(builder_.x() * pitch + number * run, run, terms);
          for (int i = 0; i < run; ++i) chains = sums_.added(chains, rows_at(first + number * run + i), {terms[i]});
          return chains;
        });
        return Sums::plus(totals, iterate(length & (run - 1), most, [&](Value i, const Values& chains) {
                            const Value k = first + (length & -run) + i;
                            return sums_.added(chains, rows_at(k), {factor.read(column, k, {})});
                          }));
      };
      finish(panel, iterate(block_.steps(chunk_terms), zeros(), add_chunk));
    });
  }

  /// The chains of all the task's columns wait in the cache, and take a few terms at each visit.
  void along_lines() const {
    const int size = std::min(count_, 2) * most_task_bytes / sums_.bytes();
    const Plane chains(builder_, sums_.dtype(), size);
    const Plane totals(builder_, sums_.dtype(), size);
    builder_.loop(panels_, [&](Value panel) {
      for (const Plane& plane : {chains, totals}) store(plane, panel, zeros());
    });
    const auto add_terms = [&](Value first, int count) {
      std::vector<std::vector<Element>> rows(count);
      for (int i = 0; i < count; ++i) rows[i] = rows_at(first + i);
      const auto visit = [&](Value panel, bool is_whole) {
        const Value column = block_.left + panel * team_ + builder_.x();
        Values sums = load(chains, panel);
        for (int i = 0; i < count; ++i) {
          sums = sums_.added(sums, rows[i],
                             {block_.access.columns.read(column, first + i, is_whole ? Value() : column < end_)});
        }
        store(chains, panel, sums);
      };
      const Value whole = (end_ - block_.left) >> log2_of(team_);
      builder_.loop(whole, [&](Value panel) { visit(panel, true); });
      builder_.branch(whole < panels_, [&] { visit(whole, false); });
    };
    constexpr int run = 8;
    builder_.loop(block_.steps(chunk_terms), [&](Value chunk) {
      const Value first = block_.first + chunk * chunk_terms;
      const Value length = min(block_.end - first, chunk_terms);
      builder_.loop(length >> log2_of(run), [&](Value number) { add_terms(first + number * run, run); });
      builder_.loop(length & (run - 1), [&](Value i) { add_terms(first + (length & -run) + i, 1); });
      builder_.loop(panels_, [&](Value panel) {
        store(totals, panel, Sums::plus(load(totals, panel), load(chains, panel)));
        store(chains, panel, zeros());
      });
    });
    builder_.loop(panels_, [&](Value panel) { finish(panel, load(totals, panel)); });
  }

 private:
  Values zeros() const { return sums_.zeros(builder_, count_); }

  std::vector<Element> rows_at(Value k) const {
    std::vector<Element> rows(count_);
    for (int i = 0; i < count_; ++i) rows[i] = block_.access.rows.read(min(block_.top + i, block_.rows - 1), k, {});
    return rows;
  }

  void store_chunk(const Plane& plane, int pitch, Value left, Value first, Value length) const {
    builder_.loop(team_, [&](Value line) {
      builder_.loop((length + (team_ - 1)) >> log2_of(team_), [&](Value number) {
        const Value k = number * team_ + builder_.x();
        plane.store(line * pitch + k, block_.access.columns.read(min(left + line, end_ - 1), first + k, k < length));
      });
    });
  }

  Values load(const Plane& plane, Value panel) const {
    Values sums;
    for (int i = 0; i < count_; ++i) sums_.append(sums, plane.load((panel * count_ + i) * team_ + builder_.x()));
    return sums;
  }

  void store(const Plane& plane, Value panel, const Values& sums) const {
    for (int i = 0; i < count_; ++i) plane.store((panel * count_ + i) * team_ + builder_.x(), sums_.at(sums, i));
  }

  void finish(Value panel, const Values& totals) const {
    const Value column = block_.left + panel * team_ + builder_.x();
    for (int i = 0; i < count_; ++i) {
      block_.finish(block_.top + i, column, block_.first, sums_.at(totals, i),
                    (column < end_) & (block_.top + i < block_.rows));
    }
  }

  ir::Builder& builder_;
  Sums sums_;
  const Block& block_;
  int count_;
  int team_;
  Value end_;  // Of the task's columns.
  Value panels_;
};

}  // namespace

std::optional<ProductTiles> usual_thin_host_tiles(const ProductSizes& sizes) {
  const bool walks_across = !sizes.along_depth[1];
  if (sizes.rows > (is_complex(sizes.dtype) || sizes.columns < 64 ? 4 : 8)) return std::nullopt;
  // Threads that shared out short lines would each read a few bytes here and there.
  const bool splits = walks_across && sizes.batch < thread_count() && sizes.depth >= std::int64_t{4} * chunk_terms &&
                      sizes.columns * itemsize(sizes.dtype) < std::size_t{2048} * thread_count();
  return ProductTiles{
      .kernel = ProductTiles::Kernel::thin, .rows = power_of_two_from(sizes.rows, 1, 8), .splits = splits ? 1 : 0};
}

void multiply_thin_on_host(Routine& routine, const Machine& machine, const ProductTask& task) {
  const ProductSizes& sizes = task.sizes;
  const bool along_depth = sizes.along_depth[1];
  const int lanes = std::max(4, machine.vector_bytes * task.sums.parts() / task.sums.bytes());
  routine.team = power_of_two_from(sizes.columns, 4,
                                   along_depth || task.tiles.rows * 8 > machine.vector_bytes ? lanes : 2 * lanes);
  const std::int64_t others = sizes.batch * part_count(sizes, task.tiles);
  const std::int64_t panels = ceil_div(sizes.columns, routine.team);
  std::int64_t strips = ceil_div(
      panels, along_depth ? 4 : most_task_bytes / std::max(task.tiles.rows / 2, 1) / task.sums.bytes() / routine.team);
  while (strips < panels && others * strips % thread_count() != 0 && others * strips < std::int64_t{4} * thread_count())
    ++strips;
  const std::int64_t width = ceil_div(panels, strips) * routine.team;
  const Blocks blocks(routine, task, task.tiles.rows, width, 1);
  const Word step = routine.index(width);
  routine.grid = {routine.team, blocks.count()};
  routine.body = [=](Scope& scope) {
    const Block block = blocks.open(scope, scope.builder.y());
    const ThinTask thin(scope, task, block, scope[step]);
    along_depth ? thin.along_depth() : thin.along_lines();
  };
}

}  // namespace isobit::kernels
