// The product by the matrix instruction. A block keeps several slices of the factors on their way into local memory,
// and each of its warps multiplies a tile of the oldest. A warp of 16-bit floats has 16 rows and all the columns.
#include "kernels/product/parts.hpp"
#include "kernels/product/staging.hpp"

namespace isobit::kernels {
namespace {

using Numbers = ir::MatrixForm::Numbers;

struct TensorTiling : ProductTiles {
  int height() const { return rows * (down - idle); }
  int width() const { return columns * across; }
  int threads() const { return down * across * ir::warp_threads; }
  /// Whether the results pass through local memory, 8 x 64 a warp, so that it writes whole lines of the cache.
  bool has_board() const { return columns >= ir::tile_width && rows == 16; }
  /// Idle warps read past the last tile.
  int spare() const { return idle * rows * ir::tile_width; }
  int board_bytes() const { return has_board() ? threads() * 64 : 0; }
  int stage_bytes(const ProductSizes& sizes) const {
    return (Staging::size(is_half(sizes.dtype), sizes.along_depth[0], height(), slice) +
            Staging::size(is_half(sizes.dtype), sizes.along_depth[1], width(), slice)) *
           static_cast<int>(itemsize(sizes.dtype));
  }
};

class TensorKernel {
 public:
  TensorKernel(Scope& scope, const ProductTask& task, const Block& block)
      : builder_(scope.builder),
        task_(task),
        tiling_{task.tiles},
        block_(block),
        lefts_(builder_, block.access.rows, task.sizes.along_depth[0], tiling_.height(), tiling_.slice, tiling_.stages,
               {.is_dealt = false, .spare = tiling_.spare()}),
        rights_(builder_, block.access.columns, task.sizes.along_depth[1], tiling_.width(), tiling_.slice,
                tiling_.stages) {}

  void run() const {
    const Value zero = like(warp_, 0);
    if (tiling_.idle != 0) prefetch_rows();
    for (int stage = 0; stage + 1 < tiling_.stages; ++stage) fetch(zero + stage, zero + stage);
    const auto slice = [&](Value number, Values& sums, Values& carried) {
      const Value stage = carried[0];
      builder_.await(tiling_.stages - 2);
      builder_.barrier();
      // The stage before this one is free now.
      const auto refill = [&] {
        fetch(select(stage == 0, tiling_.stages - 1, stage - 1), number + (tiling_.stages - 1));
      };
      sums = is_half(task_.sizes.dtype) ? add_halves(stage, sums, refill) : add_doubles(stage, sums, refill);
      carried[0] = select(stage == tiling_.stages - 1, 0, stage + 1);
    };
    Values sums;
    each_result([&](int, Value row, Value column, Value live) { block_.start(sums, row, column, live); });
    sums = sum_slices(builder_, task_, block_, sums, false, {zero}, slice);
    builder_.await(0);
    if (tiling_.has_board()) return finish_by_rows(sums);
    sums = block_.closed(sums, [&](const auto& body) { each_result(body); });
    each_result([&](int i, Value row, Value column, Value live) {
      block_.finish(row, column, block_.first, task_.sums.at(sums, i), live);
    });
  }

 private:
  void each_result(const std::function<void(int, Value, Value, Value)>& body) const {
    const int across = tiling_.columns / 4;
    for (int i = 0; i < tiling_.rows / 16 * across; ++i) {
      const Value row = block_.top + top_ + line_ + (i / across * 16 + i % 2 * 8);
      const Value column = block_.left + left_ + i % across / 2 * 8 + (thread_in_row_ * 2 + lane_);
      body(i, row, column, (row < block_.rows) & (column < block_.columns));
    }
  }

  void finish_by_rows(const Values& sums) const {
    const int board = builder_.local_buffer(ir::Type::f32, tiling_.board_bytes() / 4);
    // A row's blocks are in an order of its own, which spreads them over the banks.
    const auto at = [&](Value row, Value block) {
      return (warp_ * 8 + row) * 64 + (block ^ row) * 8 + (builder_.x() & 7);
    };
    for (int left = 0; left < tiling_.columns; left += 64) {
      for (int half = 0; half < 2; ++half) {
        builder_.warp_barrier();
        for (int j = 0; j < 8; ++j) builder_.store(board, at(line_, like(line_, j)), sums[left / 4 + 2 * j + half]);
        builder_.warp_barrier();
        const Value column = block_.left + left + (builder_.x() & 63);
        const auto finish_row = [&](Value i) {
          const Value row = block_.top + top_ + half * 8 + i;
          block_.finish(row, column, block_.first, {float32, builder_.load(board, at(i, line_))},
                        (row < block_.rows) & (column < block_.columns));
        };
        builder_.loop(8, finish_row, 4);
      }
    }
  }

  /// The block may start before its turn, and can ask for all its weights meanwhile.
  void prefetch_rows() const {
    constexpr int line_terms = 64;
    const Value thread = builder_.x() >> log2_of(ir::matrix_lanes);
    const Value row = block_.top + (thread & (tiling_.height() - 1));
    const FactorReader& factor = block_.access.rows;
    for (int first = 0; first < tensor_chunk_terms; first += tiling_.threads() / tiling_.height() * line_terms) {
      const Value k = (thread >> log2_of(tiling_.height())) * line_terms + first;
      builder_.prefetch(factor.buffer, factor.at(row, k), (row < block_.rows) & (k < block_.end));
    }
  }

  void fetch(Value stage, Value number) const {
    const Value depth = block_.first + number * tiling_.slice;
    lefts_.fetch(stage, block_.top, block_.rows, depth, block_.end);
    rights_.fetch(stage, block_.left, block_.columns, depth, block_.end);
    builder_.commit();
  }

  Values add_halves(Value stage, const Values& sums, const std::function<void()>& meanwhile) const {
    const ir::MatrixForm form{task_.sizes.dtype == float16 ? Numbers::float16 : Numbers::bfloat16,
                              tiling_.columns,
                              tiling_.slice,
                              {lefts_.form(), rights_.form()}};
    const Value zero = like(stage, 0);
    const Value started = builder_.matrix(form, std::array{lefts_.at(stage, (warp_ >> 2) * 64, zero)},
                                          std::array{rights_.start(stage)}, sums);
    meanwhile();
    return builder_.sums_of(started);
  }

  Values add_doubles(Value stage, Values sums, const std::function<void()>& meanwhile) const {
    for (int depth = 0; depth < tiling_.slice; depth += 8) {
      const auto blocks = [&](const Staging& staging, Value first, int lines) {
        const Value start = staging.at(stage, first + line_, thread_in_row_ + lane_ * 4);
        Values all;
        for (int line = 0; line < lines; line += 8) {
          const Value zero = like(stage, 0);
          all.push_back(builder_.load(staging.buffer(), start + staging.at(zero, zero + line, zero + depth)));
        }
        return all;
      };
      const Values rows = blocks(lefts_, top_, tiling_.rows);
      const Values columns = blocks(rights_, left_, tiling_.columns);
      auto own = sums.begin();
      for (std::size_t i = 0; i < rows.size(); i += 2) {
        for (const Value& column : columns) {
          const Value started = builder_.matrix({Numbers::float64, 8, 8}, {&rows[i], 2}, {&column, 1}, {own, 2});
          own = std::ranges::copy(builder_.sums_of(started), own).out;
        }
      }
      if (depth == 0) meanwhile();
    }
    return sums;
  }

  ir::Builder& builder_;
  const ProductTask& task_;
  TensorTiling tiling_;
  const Block& block_;
  Staging lefts_;
  Staging rights_;
  Value warp_ = builder_.x() >> log2_of(ir::matrix_warp_lanes);
  Value line_ = (builder_.x() >> 3) & 7;
  Value thread_in_row_ = (builder_.x() >> 1) & 3;
  Value lane_ = builder_.x() & 1;
  Value top_ = (warp_ >> log2_of(tiling_.across)) * tiling_.rows;
  Value left_ = (warp_ & (tiling_.across - 1)) * tiling_.columns;
};

}  // namespace

ProductTiles usual_tensor_tiles(const Machine& machine, const ProductSizes& given) {
  constexpr auto tensor = ProductTiles::Kernel::tensor;
  const ProductSizes sizes = as_seen(given, tensor);
  std::vector<Candidate> candidates;
  const auto offer = [&](TensorTiling tiling, double rate) {
    const int room = (machine.local_bytes + 1024) / tiling.residents - 1024 - tiling.board_bytes() - 2 * tiling.spare();
    tiling.stages = std::min(tiling.stages, room / tiling.stage_bytes(sizes));
    if (tiling.stages >= 2)
      candidates.push_back({tiling, tiling.height(), tiling.width(), tiling.down * tiling.across,
                            tiling.stages == 2 ? 0.9 * rate : rate, 300});
  };
  if (!is_half(sizes.dtype)) {
    offer({{tensor, 32, 32, 16, 2, 2, 0, 3, 2}}, 104);
    offer({{tensor, 16, 16, 32, 2, 2, 0, 4, 2}}, 76);
    offer({{tensor, 16, 8, 32, 4, 1, 0, 4, 2}}, 40);
  } else if (sizes.columns <= 32) {
    // The time goes into reading the rows, and one processor reads only so fast.
    const auto fills = [&](int height) { return sizes.batch * ceil_div(sizes.rows, height) > machine.processors; };
    const int idle = !sizes.along_depth[0] || sizes.depth > tensor_chunk_terms || fills(32) ? 0 : fills(16) ? 2 : 3;
    const int slice = idle == 0 ? 128 : 256;
    offer({{tensor, 16, power_of_two_from(sizes.columns, 8, 32), slice, 4, 1, 0,
            idle != 0 && sizes.depth <= 1024 ? 4 : 6, 1, idle}},
          200);
  } else {
    offer({{tensor, 16, 256, 64, 8, 1, 0, 4, 1}}, 1300);
    offer({{tensor, 16, 128, 64, 8, 1, 0, 3, 2}}, 1200);
    offer({{tensor, 16, 128, 64, 4, 1, 0, 4, 2}}, 980);
    offer({{tensor, 16, 64, 64, 4, 1, 0, 6, 2}}, 740);
  }
  return quickest(machine, sizes, candidates);
}

void multiply_on_tensors(Routine& routine, const ProductTask& task) {
  const TensorTiling tiling{task.tiles};
  const Blocks blocks(routine, task, tiling.height(), tiling.width(), ir::matrix_lanes);
  routine.depends_on(task.sizes.dtype);
  routine.team = ir::matrix_lanes * tiling.threads();
  routine.group = ir::matrix_lanes;
  routine.residents = tiling.residents;
  routine.grid = {routine.team, blocks.count()};
  routine.body = [=](Scope& scope) {
    Block block = blocks.open(scope, scope.builder.y());
    if (tiling.idle != 0) block.rows = min(block.rows, block.top + tiling.height());
    TensorKernel(scope, task, block).run();
  };
}

}  // namespace isobit::kernels
