// The tiled product of stored float32, where the device can copy into local memory by itself. No register carries a
// factor, and none is transposed: one that lies along the depth is read four terms at a time.
#include "kernels/product/parts.hpp"
#include "kernels/product/staging.hpp"

namespace isobit::kernels {
namespace {

struct StagedTiling : ProductTiles {
  int threads() const { return down * across; }
  int height() const { return rows * down; }
  int width() const { return columns * thread_lanes * across; }
  int sums() const { return rows * columns * thread_lanes; }
  bool has_local_totals() const { return sums() >= 64; }
  int bytes(const ProductSizes& sizes) const {
    const int staged = Staging::size(false, sizes.along_depth[0], height(), slice) +
                       Staging::size(false, sizes.along_depth[1], width(), slice);
    return 4 * (stages * staged + (has_local_totals() && sizes.depth > chunk_terms ? height() * width() : 0));
  }
};

class StagedKernel {
 public:
  StagedKernel(Scope& scope, const ProductTask& task, const Block& block)
      : scope_(scope), builder_(scope.builder), task_(task), tiling_{task.tiles}, block_(block) {}

  void run() const {
    const Value zero = scope_.index(0);
    for (int stage = 0; stage + 1 < tiling_.stages; ++stage) fetch(zero + stage, zero + stage);
    const auto slice = [&](Value number, Values& sums, Values& carried) {
      const Value stage = carried[0];
      builder_.await(tiling_.stages - 2);
      builder_.barrier();
      fetch(select(stage == 0, tiling_.stages - 1, stage - 1), number + (tiling_.stages - 1));
      for (int k = 0; k < tiling_.slice; k += thread_lanes) sums = with_four_terms(sums, stage, k);
      carried[0] = select(stage == tiling_.stages - 1, 0, stage + 1);
    };
    Values sums = sum_slices(builder_, task_, block_, task_.sums.zeros(builder_, tiling_.rows * tiling_.columns),
                             tiling_.has_local_totals(), {zero}, slice);
    builder_.await(0);
    for (int i = 0; i < std::ssize(sums); ++i) {
      const Value row = block_.top + first_row_ + row_step(i / tiling_.columns);
      const Value column = block_.left + first_column_ + column_step(i % tiling_.columns);
      block_.finish(row, column, block_.first, task_.sums.at(sums, i), (row < block_.rows) & (column < block_.columns));
    }
  }

 private:
  int row_step(int i) const { return i / row_run_ * row_run_ * tiling_.down + i % row_run_; }
  int column_step(int i) const { return i * thread_lanes * tiling_.across; }

  void fetch(Value stage, Value number) const {
    const Value depth = block_.first + number * tiling_.slice;
    lefts_.fetch(stage, block_.top, block_.rows, depth, block_.end);
    rights_.fetch(stage, block_.left, block_.columns, depth, block_.end);
    builder_.commit();
  }

  Values with_four_terms(Values sums, Value stage, int k) const {
    const Value zero = scope_.index(0);
    const Value left = lefts_.at(stage, first_row_, zero);
    const Value right =
        rights_.at(stage, task_.sizes.along_depth[1] ? Staging::dealt_place(first_column_) : first_column_, zero);
    std::vector<std::vector<Element>> rows(thread_lanes);
    std::vector<std::vector<Element>> columns(thread_lanes);
    for (int i = 0; i < tiling_.rows; i += row_run_) {
      for (int j = 0; j < row_run_; ++j) {
        const Values run = builder_.load_run(lefts_.buffer(),
                                             left + lefts_.at(zero, zero + row_step(i), zero + (k + j)), thread_lanes);
        for (int n = 0; n < thread_lanes; ++n) rows[row_run_ == 1 ? n : j].push_back({float32, run[n]});
      }
    }
    for (int i = 0; i < tiling_.columns; ++i) {
      const auto at = [&](int j) { return right + rights_.at(zero, zero + column_step(i), zero + (k + j)); };
      const Values run =
          task_.sizes.along_depth[1] ? builder_.load_run(rights_.buffer(), at(0), thread_lanes) : Values();
      for (int j = 0; j < thread_lanes; ++j)
        columns[j].push_back({float32, run.empty() ? builder_.load(rights_.buffer(), at(j)) : run[j]});
    }
    for (int j = 0; j < thread_lanes; ++j) sums = task_.sums.added(sums, rows[j], columns[j]);
    return sums;
  }

  Scope& scope_;
  ir::Builder& builder_;
  const ProductTask& task_;
  StagedTiling tiling_;
  const Block& block_;
  Staging lefts_{builder_,         block_.access.rows, task_.sizes.along_depth[0],
                 tiling_.height(), tiling_.slice,      tiling_.stages};
  Staging rights_{builder_,      block_.access.columns, task_.sizes.along_depth[1],    tiling_.width(),
                  tiling_.slice, tiling_.stages,        {.is_dealt = true, .spare = 0}};
  int row_run_ = task_.sizes.along_depth[0] ? 1 : thread_lanes;
  TilePlace place_{builder_, tiling_.across};
  Value first_row_ = place_.row * row_run_;
  Value first_column_ = place_.column;
};

}  // namespace

std::optional<ProductTiles> staged_tiles(const Machine& machine, const ProductSizes& sizes) {
  const std::int64_t results = sizes.batch * sizes.rows * sizes.columns;
  // With fewer results, the smaller tiles of the other kernel fill the device better.
  if (sizes.dtype != float32 || machine.tensors == Machine::Tensors::none || sizes.depth < 64 ||
      std::min(sizes.rows, sizes.columns) < 64 ||
      results < std::int64_t{sizes.depth < 2048 ? 10000 : 4000} * machine.processors)
    return {};
  std::vector<Candidate> candidates;
  const auto offer = [&](int rows, int columns, int slice, int down, int across, int residents, double rate) {
    StagedTiling tiling{{ProductTiles::Kernel::staged, rows, columns, slice, down, across}};
    tiling.residents = std::min(residents, (machine.local_bytes + 1024) / (tiling.bytes(sizes) + 1024));
    if (tiling.residents > 0)
      candidates.push_back({tiling, tiling.height(), tiling.width(), tiling.threads() / ir::warp_threads, rate, 700});
  };
  offer(8, 2, 16, 16, 8, 3, 108);
  offer(8, 2, 16, 8, 16, 3, 106);
  if (!sizes.along_depth[0] && !sizes.along_depth[1]) offer(8, 2, 16, 8, 8, 6, 107);
  offer(12, 1, 32, 8, 16, 3, sizes.along_depth[0] ? 96 : 105);
  offer(8, 1, 16, 8, 16, 4, sizes.along_depth[1] ? 90 : 102);
  return candidates.empty() ? std::nullopt : std::optional(quickest(machine, sizes, candidates));
}

void multiply_staged(Routine& routine, const ProductTask& task) {
  const StagedTiling tiling{task.tiles};
  const Blocks blocks(routine, task, tiling.height(), tiling.width(), thread_lanes);
  routine.team = thread_lanes * tiling.threads();
  routine.group = thread_lanes;
  routine.residents = tiling.residents;
  routine.grid = {routine.team, blocks.count()};
  routine.body = [=](Scope& scope) { StagedKernel(scope, task, blocks.open(scope, scope.builder.y())).run(); };
}

}  // namespace isobit::kernels
