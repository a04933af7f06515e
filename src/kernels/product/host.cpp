// A task takes a block of the result, and goes through the depth in slices, which are its chunks. It copies the
// columns' slice into panels that the second-level cache holds, and then for a few rows at a time sweeps those with the
// sums in registers.
#include <isobit/control.hpp>

#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

struct HostTiling {
  int team;   ///< The columns of a panel.
  int rows;   ///< Of a tile.
  int slice;  ///< The most depth at once.
  int block_rows;
  int block_columns;
};

HostTiling tile_for_host(const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                         const Sums& sums) {
  const int bytes = static_cast<int>(itemsize(sums.dtype()));
  return {.team = power_of_two_from(sizes.columns, 4,
                                    std::max(4, tiles.columns * machine.vector_bytes * sums.parts() / bytes)),
          .rows = tiles.rows,
          .slice = tiles.slice,
          .block_rows = bytes == 4   ? 264
                        : bytes == 8 ? 192
                                     : 96,
          .block_columns = 1024 / bytes};
}

/// The size, a multiple of `unit`, that cuts `extent` into blocks of at most `most` evenly.
std::int64_t even_block(std::int64_t extent, std::int64_t most, int unit) {
  return ceil_div(ceil_div(extent, ceil_div(extent, std::max<std::int64_t>(most / unit, 1) * unit)), unit) * unit;
}

class HostTask {
 public:
  /// The lines of one factor that the task has.
  struct Lines {
    Value first;
    Value count;
  };

  HostTask(Scope& scope, const HostTiling& tiling, Sums sums, const Block& block, bool is_update, Value height,
           Value width)
      : builder_(scope.builder),
        tiling_(tiling),
        sums_(sums),
        block_(block),
        is_update_(is_update),
        access_(block.access),
        rows_{block.top, min(block.rows - block.top, height)},
        columns_{block.left, min(block.columns - block.left, width)},
        panels_((columns_.count + (tiling.team - 1)) >> log2_of(tiling.team)),
        row_pitch_(access_.rows.read_run ? tiling.slice + 16 : 1),
        depth_pitch_(access_.rows.read_run ? 1 : std::max(tiling.team, 16)),
        row_plane_(builder_, sums.dtype(), std::max(tiling.rows * row_pitch_, tiling.slice * depth_pitch_)),
        column_plane_(builder_, sums.dtype(), tiling.slice * tiling.block_columns),
        sum_plane_(builder_, sums.dtype(), tiling.block_rows * tiling.block_columns) {}

  void run() const {
    const Value slices = (block_.end - block_.first + (tiling_.slice - 1)) / tiling_.slice;
    builder_.loop(select(rows_.count > 0, slices, 0), [&](Value number) {
      const Value first = block_.first + number * tiling_.slice;
      const Value length = min(block_.end - first, tiling_.slice);
      copy_columns(first, length);
      builder_.loop((rows_.count + (tiling_.rows - 1)) / tiling_.rows, [&](Value tile) {
        copy_rows(tile * tiling_.rows, first, length);
        builder_.loop(panels_, [&](Value panel) {
          is_update_ ? update(tile * tiling_.rows, panel, length)
                     : multiply(tile * tiling_.rows, panel, length, number == 0);
        });
      });
    });
    if (is_update_) return;
    builder_.loop(rows_.count, [&](Value row) {
      builder_.loop(panels_, [&](Value panel) {
        const Value column = panel * tiling_.team + builder_.x();
        block_.finish(rows_.first + row, columns_.first + column, block_.first, sum_plane_.load(sum_at(row, panel)),
                      column < columns_.count);
      });
    });
  }

 private:
  Value column_at(Value panel, Value k) const { return (panel * tiling_.slice + k) * tiling_.team + builder_.x(); }
  Value sum_at(Value row, Value panel) const {
    return (panel * tiling_.block_rows + row) * tiling_.team + builder_.x();
  }

  void copy_columns(Value first, Value length) const {
    const FactorReader& factor = access_.columns;
    const auto copy = [&](Value panel, Value k) {
      const Value column = panel * tiling_.team + builder_.x();
      column_plane_.store(column_at(panel, k),
                          factor.read(columns_.first + column, first + k, column < columns_.count));
    };
    if (!factor.read_run)
      return builder_.loop(length, [&](Value k) { builder_.loop(panels_, [&](Value panel) { copy(panel, k); }); });
    const int run = 64 / static_cast<int>(itemsize(sums_.dtype()));
    builder_.loop(panels_, [&](Value panel) {
      const Value column = columns_.first + min(panel * tiling_.team + builder_.x(), columns_.count - 1);
      builder_.loop(length >> log2_of(run), [&](Value number) {
        const std::vector<Element> elements = factor.read_run(column, first + number * run, run);
        for (int i = 0; i < run; ++i) column_plane_.store(column_at(panel, number * run + i), elements[i]);
      });
      builder_.loop(length & (run - 1), [&](Value k) { copy(panel, (length & -run) + k); });
    });
  }

  /// The rows keep the order that they have in memory, since the sweep reads them one element at a time anyway.
  void copy_rows(Value top, Value first, Value length) const {
    const FactorReader& factor = access_.rows;
    if (!factor.read_run) {
      return builder_.loop(length, [&](Value k) {
        for (int lane = 0; lane < tiling_.rows; lane += tiling_.team) {
          const Value row = builder_.x() + lane;
          const Value live = row < min(rows_.count - top, tiling_.rows);
          row_plane_.store(k * depth_pitch_ + row, factor.read(rows_.first + top + row, first + k, live));
        }
      });
    }
    builder_.loop(tiling_.rows, [&](Value row) {
      builder_.loop((length + (tiling_.team - 1)) >> log2_of(tiling_.team), [&](Value number) {
        const Value k = number * tiling_.team + builder_.x();
        const Value line = rows_.first + min(top + row, rows_.count - 1);
        row_plane_.store(row * row_pitch_ + k, factor.read_behind
                                                   ? factor.read_behind(line, 1 - (first + length) + k, k < length)
                                                   : factor.read(line, first + k, k < length));
      });
    });
  }

  Values chained(Value panel, Value length, const Values& start) const {
    return iterate(length, start, [&](Value k, const Values& before) {
      std::vector<Element> rows(tiling_.rows);
      const Element columns = column_plane_.load(column_at(panel, k));
      const Value place = access_.rows.read_behind ? length - 1 - k : k * depth_pitch_;
      for (int row = 0; row < tiling_.rows; ++row) rows[row] = row_plane_.load(place + row * row_pitch_);
      return sums_.added(before, rows, {columns});
    });
  }

  /// An update keeps its sums in the results.
  void update(Value top, Value panel, Value length) const {
    const Value column = panel * tiling_.team + builder_.x();
    const auto visit = [&](Value is_whole) {
      const auto live = [&](int row) {
        return is_whole.present() ? Value() : (top + row < rows_.count) & (column < columns_.count);
      };
      const auto each_result = [&](const auto& body) {
        for (int row = 0; row < tiling_.rows; ++row)
          body(row, rows_.first + top + row, columns_.first + column, live(row));
      };
      Values tile;
      each_result([&](int, Value down, Value across, Value mask) { block_.start(tile, down, across, mask); });
      tile = block_.closed(chained(panel, length, tile), each_result);
      each_result([&](int i, Value down, Value across, Value mask) {
        block_.finish(down, across, block_.first, sums_.at(tile, i), mask);
      });
    };
    const Value is_whole = (top + tiling_.rows <= rows_.count) & ((panel + 1) * tiling_.team <= columns_.count);
    builder_.either(
        is_whole, [&] { visit(is_whole); }, [&] { visit({}); });
  }

  void multiply(Value top, Value panel, Value length, Value is_first) const {
    const Values tile = chained(panel, length, sums_.zeros(builder_, tiling_.rows));
    for (int row = 0; row < tiling_.rows; ++row) {
      Values total;
      sums_.append(total, sum_plane_.load(sum_at(top + row, panel)));
      for (int i = 0; i < sums_.parts(); ++i) total[i] = select(is_first, 0, total[i]) + tile[row * sums_.parts() + i];
      sum_plane_.store(sum_at(top + row, panel), sums_.at(total, 0));
    }
  }

  ir::Builder& builder_;
  HostTiling tiling_;
  Sums sums_;
  const Block& block_;
  bool is_update_;
  const ProductAccess& access_;
  Lines rows_;
  Lines columns_;
  Value panels_;
  int row_pitch_;
  int depth_pitch_;
  Plane row_plane_;
  Plane column_plane_;
  Plane sum_plane_;
};

}  // namespace

ProductTiles usual_host_tiles(const Machine& machine, const ProductSizes& sizes) {
  const Sums sums(sizes.dtype);
  // AVX2 has 16 registers, and AVX-512 and NEON have 32. The sums take three quarters of them, two for each row.
  const int most_rows = (machine.vector_bytes == 32 ? 6 : 12) - (sums.parts() - 1);
  const bool is_low = sizes.rows <= 4 || sizes.rows == 8;
  return {.rows = sizes.rows == 1 ? 1
                  : is_low        ? std::min(4, most_rows)
                                  : most_rows,
          .columns = 2 / sums.parts(),
          .slice = chunk_terms};
}

void multiply_tiles_on_host(Routine& routine, const Machine& machine, const ProductTask& task) {
  const ProductSizes& sizes = task.sizes;
  const HostTiling tiling = tile_for_host(machine, sizes, task.tiles, task.sums);
  const std::int64_t sheets = sizes.batch * part_count(sizes, task.tiles);
  std::int64_t height = even_block(sizes.rows, tiling.block_rows, tiling.rows);
  std::int64_t width = even_block(sizes.columns, tiling.block_columns, tiling.team);
  const auto tasks = [&] { return sheets * ceil_div(sizes.rows, height) * ceil_div(sizes.columns, width); };
  const std::int64_t threads = thread_count();
  while (tasks() < 4 * threads && tasks() % threads != 0 && height * width * sizes.depth > 1 << 19 &&
         (height > tiling.rows || width > tiling.team)) {
    if (width > tiling.team && (width >= height || height == tiling.rows)) {
      width = even_block(sizes.columns, ceil_div(width / tiling.team, 2) * tiling.team, tiling.team);
    } else {
      height = even_block(sizes.rows, ceil_div(height / tiling.rows, 2) * tiling.rows, tiling.rows);
    }
  }

  const Blocks blocks(routine, task, height, width, 1);
  routine.depends_on(tiling);
  routine.team = tiling.team;
  routine.grid = {tiling.team, blocks.count()};
  const Word block_rows = routine.index(height);
  const Word block_columns = routine.index(width);
  routine.body = [=, sums = task.sums, is_update = sizes.is_update](Scope& scope) {
    HostTask(scope, tiling, sums, blocks.open(scope, scope.builder.y()), is_update, scope[block_rows],
             scope[block_columns])
        .run();
  };
}

}  // namespace isobit::kernels
