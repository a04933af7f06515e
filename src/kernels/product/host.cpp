// A task takes a block of the result, and goes through the depth in slices. It copies the columns' slice into panels
// that the second-level cache holds, and then for a few rows at a time sweeps those with the sums in registers.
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
          .block_columns = bytes == 4 ? 256 : 128};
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

  HostTask(Scope& scope, const HostTiling& tiling, Sums sums, ProductAccess access, Lines rows, Lines columns)
      : builder_(scope.builder),
        tiling_(tiling),
        sums_(sums),
        access_(std::move(access)),
        rows_(rows),
        columns_(columns),
        panels_((columns.count + (tiling.team - 1)) >> log2_of(tiling.team)),
        row_pitch_(access_.rows.read_run ? tiling.slice + 16 : 1),
        depth_pitch_(access_.rows.read_run ? 1 : std::max(tiling.team, 16)),
        row_plane_(builder_, sums.dtype(), std::max(tiling.rows * row_pitch_, tiling.slice * depth_pitch_)),
        column_plane_(builder_, sums.dtype(), tiling.slice * tiling.block_columns),
        sum_plane_(builder_, sums.dtype(), tiling.block_rows * tiling.block_columns) {}

  void run(Value depth, Value slice) {
    builder_.loop((depth + slice - 1) / slice, [&](Value number) {
      const Value first = number * slice;
      const Value length = min(depth - first, slice);
      copy_columns(first, length);
      builder_.loop((rows_.count + (tiling_.rows - 1)) / tiling_.rows, [&](Value tile) {
        copy_rows(tile * tiling_.rows, first, length);
        builder_.loop(panels_, [&](Value panel) { multiply(tile * tiling_.rows, panel, length, number == 0); });
      });
    });
    builder_.loop(rows_.count, [&](Value row) {
      builder_.loop(panels_, [&](Value panel) {
        const Value column = panel * tiling_.team + builder_.x();
        access_.finish(rows_.first + row, columns_.first + column, sums_.settled(sum_plane_.load(sum_at(row, panel))),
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
        row_plane_.store(row * row_pitch_ + k,
                         factor.read(rows_.first + min(top + row, rows_.count - 1), first + k, k < length));
      });
    });
  }

  void multiply(Value top, Value panel, Value length, Value is_first) const {
    std::vector<Value> tile;
    for (int row = 0; row < tiling_.rows; ++row) sums_.append(tile, sum_plane_.load(sum_at(top + row, panel)));
    for (Value& sum : tile) sum = select(is_first, 0, sum);
    tile = iterate(length, tile, [&](Value k, const std::vector<Value>& before) {
      std::vector<Element> rows(tiling_.rows);
      const Element columns = column_plane_.load(column_at(panel, k));
      for (int row = 0; row < tiling_.rows; ++row) rows[row] = row_plane_.load(k * depth_pitch_ + row * row_pitch_);
      return sums_.added(before, rows, {columns});
    });
    for (int row = 0; row < tiling_.rows; ++row) sum_plane_.store(sum_at(top + row, panel), sums_.at(tile, row));
  }

  ir::Builder& builder_;
  HostTiling tiling_;
  Sums sums_;
  ProductAccess access_;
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

ProductTiles usual_host_tiles(const Machine& machine, const ProductSizes& sizes, const Sums& sums) {
  // There are half as many registers as one has bytes, and the sums take three quarters of them.
  const int most_rows = machine.vector_bytes * 3 / 16 / sums.parts();
  const bool is_low = sizes.rows <= 4 || sizes.rows == 8;
  return {.rows = sizes.rows == 1 ? 1
                  : is_low        ? std::min(4, most_rows)
                                  : most_rows,
          .columns = 2,
          .slice = itemsize(sums.dtype()) == 4 ? 192 : 128};
}

void tile_product_on_host(Routine& routine, const Machine& machine, const ProductSizes& sizes,
                          const ProductTiles& tiles, Sums sums, const OpenProduct& open) {
  const HostTiling tiling = tile_for_host(machine, sizes, tiles, sums);
  std::int64_t height = even_block(sizes.rows, tiling.block_rows, tiling.rows);
  std::int64_t width = even_block(sizes.columns, tiling.block_columns, tiling.team);
  const auto tasks = [&] { return sizes.batch * ceil_div(sizes.rows, height) * ceil_div(sizes.columns, width); };
  const std::int64_t threads = thread_count();
  while (tasks() < 4 * threads && tasks() % threads != 0 && height * width * sizes.depth > 1 << 19 &&
         (height > tiling.rows || width > tiling.team)) {
    if (width > tiling.team && (width >= height || height == tiling.rows)) {
      width = even_block(sizes.columns, ceil_div(width / tiling.team, 2) * tiling.team, tiling.team);
    } else {
      height = even_block(sizes.rows, ceil_div(height / tiling.rows, 2) * tiling.rows, tiling.rows);
    }
  }

  routine.depends_on(tiling);
  routine.team = tiling.team;
  routine.grid = {tiling.team, tasks()};
  const Word rows = routine.index(sizes.rows);
  const Word columns = routine.index(sizes.columns);
  const Word depth = routine.index(sizes.depth);
  const Word slice = routine.index(even_block(sizes.depth, tiling.slice, 16));
  const Word block_rows = routine.index(height);
  const Word block_columns = routine.index(width);
  const Divisor by_down = routine.divisor(ceil_div(sizes.rows, height));
  const Divisor by_across = routine.divisor(ceil_div(sizes.columns, width));
  routine.body = [=](Scope& scope) {
    const auto [strip, down] = scope.divide(scope.builder.y(), by_down);
    const auto [number, across] = scope.divide(strip, by_across);
    const auto lines = [&](Value block, Word size, Word extent) {
      return HostTask::Lines{block * scope[size], min(scope[extent] - block * scope[size], scope[size])};
    };
    HostTask(scope, tiling, sums, open(scope, number), lines(down, block_rows, rows),
             lines(across, block_columns, columns))
        .run(scope[depth], scope[slice]);
  };
}

}  // namespace isobit::kernels
