// A block of threads, each of four lanes, takes a tile of the result. While it multiplies one slice of the factors out
// of local memory, the next is on its way into registers.
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

struct GpuTiling : ProductTiles {
  int threads() const { return down * across; }
  int height() const { return rows * down; }
  int width() const { return columns * thread_lanes * across; }
  int staged() const { return 2 * slice * (height() + width() + 2 * thread_lanes); }
  /// The registers of a thread's sums.
  int registers(const Sums& sums) const { return rows * columns * thread_lanes * sums.bytes() / 4; }
  /// Totals in registers would leave room for only half the threads of a large tile.
  bool has_local_totals(const Machine& machine, const Sums& sums) const {
    return registers(sums) >= 64 && 3 * (staged() + height() * width()) * sums.bytes() <= machine.local_bytes;
  }
  int resident_blocks(const Machine& machine, const Sums& sums) const {
    return std::max(1, 65536 / threads() / (registers(sums) * (has_local_totals(machine, sums) ? 1 : 2) + 96));
  }
};

/// A factor's slices, in the two halves of a plane.
class Stage {
 public:
  Stage(ir::Builder& builder, const Sums& sums, int lines, int slice)
      : slice_(slice), pitch_(lines + thread_lanes), plane_(builder, sums.dtype(), 2 * slice * pitch_) {}

  Value at(Value number, Value k, Value line) const { return ((number & 1) * slice_ + k) * pitch_ + line; }
  const Plane& plane() const { return plane_; }
  void take(const Conveyor& conveyor, Value number, const Values& registers, int& next) const {
    conveyor.deliver(registers, next, plane_, [&](Value line, Value k) { return at(number, k, line); });
  }

 private:
  int slice_;
  int pitch_;
  Plane plane_;
};

}  // namespace

ProductTiles usual_gpu_tiles(const Machine& machine, const ProductSizes& sizes) {
  const Sums sums(sizes.dtype);
  std::vector<Candidate> candidates;
  const auto offer = [&](int rows, int columns, int down, int across, double rate) {
    const int slice = std::max(4, (machine.has_warps() ? (rows * columns <= 2 ? 128 : 64) : 32) / sums.bytes());
    GpuTiling tiling{{ProductTiles::Kernel::tiled, rows, columns, slice, down, across}};
    tiling.residents = tiling.resident_blocks(machine, sums);
    if (tiling.registers(sums) <= 64 && fits_gpu(machine, sums, tiling))
      candidates.push_back({tiling, tiling.height(), tiling.width(), tiling.threads() / ir::warp_threads, rate, 700});
  };
  offer(4, 1, 16, 16, 70);
  offer(1, 1, 16, 16, 30);
  // Drivers that imitate a GPU compile large tiles very slowly.
  if (machine.has_warps()) {
    offer(8, 2, 8, 16, 94);
    offer(8, 1, 16, 16, 90);
    offer(8, 1, 8, 16, 86);
    offer(8, 1, 4, 32, 78);
    offer(8, 1, 16, 8, 78);
    offer(4, 1, 4, 32, 56);
    offer(4, 1, 8, 8, 56);
    offer(2, 1, 4, 32, 36);
    offer(2, 1, 16, 8, 44);
    offer(1, 1, 16, 8, 28);
  }
  return quickest(machine, sizes, candidates);
}

bool fits_gpu(const Machine& machine, const Sums& sums, const ProductTiles& tiles) {
  const GpuTiling tiling{tiles};
  return tiling.threads() <= ir::block_threads && tiling.staged() * sums.bytes() <= machine.local_bytes;
}

void multiply_tiles_on_gpu(Routine& routine, const Machine& machine, const ProductTask& task) {
  const GpuTiling tiling{task.tiles};
  const Sums sums = task.sums;
  const Blocks blocks(routine, task, tiling.height(), tiling.width(), thread_lanes);
  const int unroll = machine.has_warps() ? tiling.slice : 1;
  const bool has_local_totals = tiling.has_local_totals(machine, sums);
  routine.team = thread_lanes * tiling.threads();
  routine.group = thread_lanes;
  routine.residents = tiling.resident_blocks(machine, sums);
  routine.grid = {routine.team, blocks.count()};

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Block block = blocks.open(scope, builder.y());
    const Conveyor lefts(builder, sums, block.access.rows, task.sizes.along_depth[0], tiling.height(), tiling.slice,
                         block.top, block.rows);
    const Conveyor rights(builder, sums, block.access.columns, task.sizes.along_depth[1], tiling.width(), tiling.slice,
                          block.left, block.columns);
    const Stage a(builder, sums, tiling.height(), tiling.slice);
    const Stage b(builder, sums, tiling.width(), tiling.slice);
    const auto fetched = [&](Value number) {
      Values registers;
      lefts.fetch(block.first + number * tiling.slice, block.end, registers);
      rights.fetch(block.first + number * tiling.slice, block.end, registers);
      return registers;
    };

    // A thread's rows come in runs that one instruction reads.
    const int run = std::min(tiling.rows, thread_lanes);
    const TilePlace place(builder, tiling.across);
    const Value first_row = place.row * run;
    const auto row_of = [&](int i) { return first_row + (i / run * run * tiling.down + i % run); };
    const auto column_of = [&](int i) { return place.column + i * thread_lanes * tiling.across; };

    const auto slice = [&](Value number, Values& tile, Values& registers) {
      int next = 0;
      a.take(lefts, number, registers, next);
      b.take(rights, number, registers, next);
      builder.barrier();
      registers = fetched(number + 1);
      const auto step = [&](Value k, const Values& before) {
        std::vector<Element> rows;
        std::vector<Element> columns(tiling.columns);
        for (int i = 0; i < tiling.rows; i += run) a.plane().load_run(a.at(number, k, row_of(i)), run, rows);
        for (int i = 0; i < tiling.columns; ++i) columns[i] = b.plane().load(b.at(number, k, column_of(i)));
        return sums.added(before, rows, columns);
      };
      tile = iterate(scope.index(tiling.slice), tile, step, unroll);
    };
    const auto each_result = [&](const std::function<void(int, Value, Value, Value)>& body) {
      for (int i = 0; i < tiling.rows * tiling.columns; ++i) {
        const Value row = block.top + row_of(i / tiling.columns);
        const Value column = block.left + column_of(i % tiling.columns);
        body(i, row, column, (row < block.rows) & (column < block.columns));
      }
    };
    Values tile;
    each_result([&](int, Value row, Value column, Value live) { block.start(tile, row, column, live); });
    tile = sum_slices(builder, task, block, tile, has_local_totals, fetched(scope.index(0)), slice);
    tile = block.closed(tile, each_result);
    each_result([&](int i, Value row, Value column, Value live) {
      block.finish(row, column, block.first, sums.at(tile, i), live);
    });
  };
}

}  // namespace isobit::kernels
