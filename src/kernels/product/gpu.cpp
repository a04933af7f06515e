// A block of 16 x 16 threads, each of four lanes, takes a tile of the result. While it multiplies one slice of the
// factors out of local memory, the next is on its way into registers.
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

constexpr int thread_lanes = 4;
constexpr int block_lanes = thread_lanes * ir::block_threads;
constexpr int lanes_across = 64;
constexpr int threads_down = block_lanes / lanes_across;

struct GpuTiling : ProductTiles {
  int height() const { return rows * threads_down; }
  int width() const { return columns * lanes_across; }
  std::int64_t blocks(const ProductSizes& sizes) const {
    return sizes.batch * ceil_div(sizes.rows, height()) * ceil_div(sizes.columns, width());
  }
};

/// One factor's way from memory, through registers, to the two halves of a plane.
class Conveyor {
 public:
  Conveyor(ir::Builder& builder, const Sums& sums, FactorReader factor, int lines, int slice, Value first, Value extent)
      : sums_(sums),
        factor_(std::move(factor)),
        slice_(slice),
        pitch_(lines + thread_lanes),
        first_(first),
        extent_(extent),
        plane_(builder, sums.dtype(), 2 * slice * pitch_) {
    for (int start = 0; start < lines * slice; start += block_lanes) {
      const Value lane = builder.x() + start;
      const int fast = factor_.read_run ? slice : lines;
      Spot spot{lane & (fast - 1), lane >> log2_of(fast), lines * slice < block_lanes ? lane < lines * slice : Value()};
      if (factor_.read_run) std::swap(spot.line, spot.k);
      spots_.push_back(spot);
    }
  }

  void fetch(Value number, Value depth, std::vector<Value>& registers) const {
    for (const Spot& spot : spots_) {
      const Value line = first_ + spot.line;
      const Value k = number * slice_ + spot.k;
      sums_.append(registers,
                   math::cast(factor_.read(line, k, both((line < extent_) & (k < depth), spot.live)), sums_.dtype()));
    }
  }

  /// Stores what `fetch` appended, from `next` on.
  void deliver(Value number, const std::vector<Value>& registers, int& next) const {
    for (const Spot& spot : spots_) plane_.store(at(number, spot.k, spot.line), sums_.at(registers, next++), spot.live);
  }

  Value at(Value number, Value k, Value line) const { return ((number & 1) * slice_ + k) * pitch_ + line; }
  const Plane& plane() const { return plane_; }

 private:
  struct Spot {
    Value line;
    Value k;
    Value live;
  };

  Sums sums_;
  FactorReader factor_;
  int slice_;
  int pitch_;
  Value first_;
  Value extent_;
  Plane plane_;
  std::vector<Spot> spots_;
};

/// For matrices that are far smaller than a tile: a thread for each result.
void multiply_directly(Routine& routine, const ProductSizes& sizes, Sums sums, const OpenProduct& open) {
  routine.group = 1;
  routine.grid = {sizes.batch * sizes.rows * sizes.columns, 1};
  const Word depth = routine.index(sizes.depth);
  const Divisor by_columns = routine.divisor(sizes.columns);
  const Divisor by_rows = routine.divisor(sizes.rows);
  routine.body = [=](Scope& scope) {
    const std::array<Value, 2> across = scope.divide(scope.builder.x(), by_columns);
    const std::array<Value, 2> down = scope.divide(across[0], by_rows);
    const ProductAccess access = open(scope, down[0]);
    const auto step = [&](Value k, const std::vector<Value>& before) {
      return sums.added(before, {math::cast(access.rows.read(down[1], k, {}), sums.dtype())},
                        {math::cast(access.columns.read(across[1], k, {}), sums.dtype())});
    };
    const std::vector<Value> sum = iterate(scope[depth], sums.zeros(scope.builder, 1), step, 4);
    access.finish(down[1], across[1], sums.settled(sums.at(sum, 0)), {});
  };
}

}  // namespace

ProductTiles usual_gpu_tiles(const Machine& machine, const ProductSizes& sizes, const Sums& sums) {
  const int bytes = static_cast<int>(itemsize(sums.dtype()));
  const int slice = std::max(4, (machine.has_warps() ? 64 : 32) / bytes);
  const GpuTiling large{{8, 2, slice}};
  const GpuTiling medium{{4, 1, slice}};
  const auto fills = [&](const GpuTiling& tiling) {
    return 2 * sizes.rows > tiling.height() && 4 * tiling.blocks(sizes) >= std::int64_t{3} * machine.processors;
  };
  if (machine.has_warps() && bytes <= 8 && sizes.columns > medium.width() && fills(large)) return large;
  return fills(medium) ? medium : GpuTiling{{1, 1, slice}};
}

bool fits_gpu(const Machine& machine, const Sums& sums, const ProductTiles& tiles) {
  const GpuTiling tiling{tiles};
  const int staged = 2 * tiles.slice * (tiling.height() + tiling.width() + 2 * thread_lanes);
  // OpenCL promises 32 KiB of local memory, and NVIDIA has 48.
  return staged * itemsize(sums.dtype()) <= (machine.has_warps() ? 48U : 32U) * std::size_t{1024};
}

void tile_product_on_gpu(Routine& routine, const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                         Sums sums, const OpenProduct& open) {
  // In a small block each thread would stand in for so many others that the kernel took minutes to compile.
  if (sizes.rows * sizes.columns < 256 || machine.team_threads() < ir::block_threads / 4)
    return multiply_directly(routine, sizes, sums, open);
  const GpuTiling tiling{tiles};
  const int unroll = machine.has_warps() ? tiles.slice : 1;
  routine.depends_on(tiling);
  routine.team = block_lanes;
  routine.group = thread_lanes;
  routine.grid = {block_lanes, tiling.blocks(sizes)};
  const Word rows = routine.index(sizes.rows, thread_lanes);
  const Word columns = routine.index(sizes.columns, thread_lanes);
  const Word depth = routine.index(sizes.depth, thread_lanes);
  const Divisor by_across = routine.divisor(ceil_div(sizes.columns, tiling.width()));
  const Divisor by_down = routine.divisor(ceil_div(sizes.rows, tiling.height()));

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const std::array<Value, 2> across = scope.divide(builder.y(), by_across);
    const std::array<Value, 2> down = scope.divide(across[0], by_down);
    const Value top = down[1] * tiling.height();
    const Value left = across[1] * tiling.width();
    const ProductAccess access = open(scope, down[0]);
    const Conveyor a(builder, sums, access.rows, tiling.height(), tiling.slice, top, scope[rows]);
    const Conveyor b(builder, sums, access.columns, tiling.width(), tiling.slice, left, scope[columns]);
    const auto fetched = [&](Value number, std::vector<Value> registers) {
      a.fetch(number, scope[depth], registers);
      b.fetch(number, scope[depth], registers);
      return registers;
    };

    // A thread's rows come in runs that one instruction reads.
    const int run = std::min(tiling.rows, thread_lanes);
    const int count = tiling.rows * tiling.columns;
    const Value first_row = (builder.x() >> log2_of(lanes_across)) * run;
    const auto row_of = [&](int i) { return first_row + (i / run * run * threads_down + i % run); };
    const auto column_of = [&](int i) { return (builder.x() & (lanes_across - 1)) + i * lanes_across; };

    const auto slice = [&](Value number, const std::vector<Value>& state) {
      int next = count;
      a.deliver(number, state, next);
      b.deliver(number, state, next);
      builder.barrier();
      const std::vector<Value> coming = fetched(number + 1, {});
      const auto step = [&](Value k, const std::vector<Value>& before) {
        std::vector<Element> lefts;
        std::vector<Element> rights(tiling.columns);
        for (int i = 0; i < tiling.rows; i += run) a.plane().load_run(a.at(number, k, row_of(i)), run, lefts);
        for (int i = 0; i < tiling.columns; ++i) rights[i] = b.plane().load(b.at(number, k, column_of(i)));
        return sums.added(before, lefts, rights);
      };
      std::vector<Value> tile(state.begin(), state.begin() + std::ptrdiff_t{count} * sums.parts());
      tile = iterate(scope.index(tiling.slice), tile, step, unroll);
      tile.insert(tile.end(), coming.begin(), coming.end());
      return tile;
    };
    const std::vector<Value> tile = iterate((scope[depth] + (tiling.slice - 1)) >> log2_of(tiling.slice),
                                            fetched(scope.index(0), sums.zeros(builder, count)), slice);
    for (int i = 0; i < count; ++i) {
      const Value row = top + row_of(i / tiling.columns);
      const Value column = left + column_of(i % tiling.columns);
      access.finish(row, column, sums.settled(sums.at(tile, i)), (row < scope[rows]) & (column < scope[columns]));
    }
  };
}

}  // namespace isobit::kernels
