// A few rows times a large factor. A chain is too long for a thread to read by itself, in runs that lie far from its
// neighbours'. So all of a block's threads bring a patch of whole chunks into local memory, and then a few walk them.
//
// The tiles give the rows, the columns of a block, and as the slice its chunks at once.
#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

constexpr int chain_pitch = chunk_terms + thread_lanes;

struct Patch : ProductTiles {
  int chunks() const { return slice / chunk_terms; }
  int chains() const { return columns * chunks(); }
  int elements() const { return (chains() + rows * chunks()) * chain_pitch + rows * chains(); }
};

class ThinKernel {
 public:
  ThinKernel(Scope& scope, const ProductTask& task, const Block& block)
      : builder_(scope.builder),
        patch_{task.tiles},
        sums_(task.sums),
        block_(block),
        along_depth_(task.sizes.along_depth[1]),
        is_one_patch_(task.sizes.depth <= patch_.slice),
        lefts_(builder_, sums_, block.access.rows, task.sizes.along_depth[0], patch_.rows, patch_.slice, block.top,
               block.rows),
        rights_(builder_, sums_, block.access.columns, along_depth_, patch_.columns, patch_.slice, block.left,
                block.columns),
        rows_(builder_, sums_.dtype(), patch_.rows * patch_.chunks() * chain_pitch),
        columns_(builder_, sums_.dtype(), patch_.chains() * chain_pitch),
        board_(builder_, sums_.dtype(), patch_.rows * patch_.chains()) {}

  void run(bool is_early) const {
    if (is_early) rights_.prefetch(block_.first, block_.end);
    const Value result = min(thread_, patch_.rows * patch_.columns - 1);
    const Value row = result >> log2_of(patch_.columns);
    const Value column = result & (patch_.columns - 1);
    const auto total_of = [&](Value chunk) {
      Values total;
      sums_.append(total, board_.load(row * patch_.chains() + chunk * patch_.columns + column));
      return total;
    };
    const Value live = is_first_lane_ & (thread_ < patch_.rows * patch_.columns) & (block_.top + row < block_.rows) &
                       (block_.left + column < block_.columns);
    const auto finish = [&](Value depth, const Values& total) {
      block_.finish(block_.top + row, block_.left + column, depth, sums_.at(total, 0), live & (depth < block_.end));
    };
    if (patch_.splits != 0) {
      walk(fetched(block_.first), {});
      return builder_.loop(patch_.chunks(),
                           [&](Value chunk) { finish(block_.first + chunk * chunk_terms, total_of(chunk)); });
    }
    const auto with_chunks = [&](Values total) {
      for (int chunk = 0; chunk < patch_.chunks(); ++chunk) total = Sums::plus(total, total_of(like(row, chunk)));
      return total;
    };
    // With no next patch to keep in registers, more blocks fit a processor.
    if (is_one_patch_) {
      walk(fetched(block_.first), {});
      return finish(block_.first, with_chunks(sums_.zeros(builder_, 1)));
    }
    const Values start = appended(sums_.zeros(builder_, 1), fetched(block_.first));
    const Values last = iterate(block_.steps(patch_.slice), start, [&](Value number, Values total) {
      const Values coming = walk(cut_off(total, sums_.parts()), block_.first + (number + 1) * patch_.slice);
      return appended(with_chunks(total), coming);
    });
    finish(block_.first, last);
  }

 private:
  Values fetched(Value depth) const {
    Values registers;
    lefts_.fetch(depth, block_.end, registers);
    rights_.fetch(depth, block_.end, registers);
    return registers;
  }

  Value row_at(Value row, Value chunk, Value k) const { return (row * patch_.chunks() + chunk) * chain_pitch + k; }
  Value column_at(Value column, Value chunk, Value k) const {
    return along_depth_ ? (chunk * patch_.columns + column) * chain_pitch + k
                        : (chunk * (chunk_terms + 1) + k) * patch_.columns + column;
  }

  /// Puts the total of each of a patch's chains on the board, and meanwhile fetches the patch at `next`, if there is
  /// one.
  Values walk(const Values& registers, Value next) const {
    int taken = 0;
    lefts_.deliver(registers, taken, rows_,
                   [&](Value row, Value k) { return row_at(row, k >> log2_of(chunk_terms), k & (chunk_terms - 1)); });
    rights_.deliver(registers, taken, columns_, [&](Value column, Value k) {
      return column_at(column, k >> log2_of(chunk_terms), k & (chunk_terms - 1));
    });
    builder_.barrier();
    Values coming = next.present() ? fetched(next) : Values();
    const int each = std::min(patch_.rows, 2);
    const int walkers = patch_.chains() * patch_.rows / each;
    builder_.branch(thread_ < walkers, [&] {
      const Value walker = thread_ & (walkers - 1);
      const Value chain = walker & (patch_.chains() - 1);
      const Value top = (walker >> log2_of(patch_.chains())) * each;
      const Values totals = chained(top, each, chain & (patch_.columns - 1), chain >> log2_of(patch_.columns));
      for (int i = 0; i < each; ++i)
        board_.store((top + i) * patch_.chains() + chain, sums_.at(totals, i), is_first_lane_ & (thread_ < walkers));
    });
    builder_.barrier();
    return coming;
  }

  Values chained(Value top, int count, Value column, Value chunk) const {
    const auto step = [&](Value number, Values chains) {
      const Value k = number * thread_lanes;
      std::vector<std::vector<Element>> rows(count);
      for (int i = 0; i < count; ++i) rows_.load_run(row_at(top + i, chunk, k), thread_lanes, rows[i]);
      std::vector<Element> terms;
      for (int j = 0; j < thread_lanes; j += along_depth_ ? thread_lanes : 1)
        columns_.load_run(column_at(column, chunk, k + j), along_depth_ ? thread_lanes : 1, terms);
      for (int j = 0; j < thread_lanes; ++j) {
        std::vector<Element> lefts(count);
        for (int i = 0; i < count; ++i) lefts[i] = rows[i][j];
        chains = sums_.added(chains, lefts, {terms[j]});
      }
      return chains;
    };
    return iterate(like(top, chunk_terms / thread_lanes), sums_.zeros(builder_, count), step, 8);
  }

  ir::Builder& builder_;
  Patch patch_;
  Sums sums_;
  const Block& block_;
  bool along_depth_;
  bool is_one_patch_;
  Conveyor lefts_;
  Conveyor rights_;
  Plane rows_;
  Plane columns_;
  Plane board_;
  Value thread_ = builder_.x() >> log2_of(thread_lanes);
  Value is_first_lane_ = (builder_.x() & (thread_lanes - 1)) == 0;
};

}  // namespace

ProductTiles usual_thin_gpu_tiles(const Machine& machine, const ProductSizes& sizes) {
  const int bytes = Sums(sizes.dtype).bytes();
  const int chains = std::min(128 / bytes, machine.team_threads() / 8);
  Patch patch{{.kernel = ProductTiles::Kernel::thin, .rows = power_of_two_from(sizes.rows, 1, 8)}};
  // Narrow blocks are more, but each reads all of the rows.
  const int narrowing = !sizes.along_depth[1] || patch.rows > 2                  ? 1
                        : patch.rows == 1 && sizes.batch * sizes.columns <= 2048 ? 8
                                                                                 : 4;
  patch.columns = power_of_two_from(sizes.columns, 1, std::max(chains / narrowing, 1));
  patch.slice = chunk_terms * power_of_two_from(ceil_div(sizes.depth, chunk_terms), 1, chains / patch.columns);
  while (patch.elements() * bytes > std::min(machine.local_bytes, 72 << 10)) {
    (patch.chunks() > 1 ? patch.slice : patch.columns > patch.rows ? patch.columns : patch.rows) /= 2;
  }
  const std::int64_t blocks = sizes.batch * ceil_div(sizes.rows, patch.rows) * ceil_div(sizes.columns, patch.columns);
  patch.splits = blocks < 2 * std::int64_t{machine.processors} && sizes.depth > std::int64_t{4} * patch.slice ? 1 : 0;
  return patch;
}

void multiply_thin_on_gpu(Routine& routine, const Machine& machine, const ProductTask& task) {
  const ProductTiles& tiles = task.tiles;
  const Blocks blocks(routine, task, tiles.rows, tiles.columns, thread_lanes, tiles.splits != 0 ? tiles.slice : 0);
  // Blocks that all start at once may do so before their turn, and can ask for the weights meanwhile.
  const bool is_early = machine.has_warps() && blocks.count() <= 4 * std::int64_t{machine.processors};
  routine.depends_on(is_early, task.sizes.depth <= tiles.slice);
  routine.team = thread_lanes * machine.team_threads();
  routine.group = thread_lanes;
  routine.grid = {routine.team, blocks.count()};
  routine.body = [=](Scope& scope) { ThinKernel(scope, task, blocks.open(scope, scope.builder.y())).run(is_early); };
}

}  // namespace isobit::kernels
