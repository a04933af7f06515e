// A lane for each result and part: for tiny matrices on a GPU, and for products of two vectors on the host.
#include "kernels/product/parts.hpp"

namespace isobit::kernels {

void multiply_directly(Routine& routine, const Machine& machine, const ProductTask& task) {
  const Blocks blocks(routine, task, 1, 1, 1);
  const Sums sums = task.sums;
  const int run = machine.is_host() ? std::min(machine.vector_bytes / sums.bytes(), 8) : 1;
  routine.group = machine.is_host() ? std::max(run, 4) : 1;
  routine.grid = {ceil_div(blocks.count(), routine.group) * routine.group, 1};
  routine.work *= 4;
  const Word count = routine.index(blocks.count());
  const Word longest = routine.index(std::min(task.sizes.depth, task.part_depth()));
  routine.body = [=, is_update = task.sizes.is_update, prefetches = task.tiles.splits != 0](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Block block = blocks.open(scope, min(builder.x(), scope[count] - 1));
    const ProductAccess& access = block.access;
    const Value row = min(block.top, block.rows - 1);
    // The lanes of a group go in step, though the last part may be shorter than the others.
    const auto one_by_one = [&](Value first, Value length, const Values& start) {
      const auto step = [&](Value i, const Values& before) {
        const Value k = min(first + i, block.end - 1);
        Values next = sums.added(before, {access.rows.read(row, k, {})}, {access.columns.read(block.left, k, {})});
        for (std::size_t j = 0; j < next.size(); ++j) next[j] = select(first + i < block.end, next[j], before[j]);
        return next;
      };
      return iterate(length, start, step, machine.has_warps() ? 8 : 1);
    };
    const auto add_chunk = [&](Value chunk, const Values& totals) {
      const Value first = block.first + chunk * chunk_terms;
      const Value length = min(scope[longest] - chunk * chunk_terms, chunk_terms);
      // An update's chain goes on from one chunk to the next.
      const Values start = is_update ? totals : sums.zeros(builder, 1);
      const auto closed = [&](const Values& chain) { return is_update ? chain : Sums::plus(totals, chain); };
      if (run == 1 || !access.rows.read_run || !access.columns.read_run)
        return closed(one_by_one(first, length, start));
      const ir::Variable runs(length >> log2_of(run));
      builder.branch(first + length > block.end, [&] { runs.set(0); });
      const Value done = runs.get() * run;
      const Values most = iterate(runs.get(), start, [&](Value number, Values chain) {
        const std::vector<Element> left = access.rows.read_run(row, first + number * run, run);
        const std::vector<Element> right = access.columns.read_run(block.left, first + number * run, run);
        // Neighbouring chunks are too short for the processor to see streams in them.
        for (const FactorReader* factor : {&access.rows, &access.columns}) {
          if (prefetches && factor->at)
            builder.prefetch(factor->buffer, factor->at(0, first + number * run + 8 * chunk_terms), true);
        }
        for (int i = 0; i < run; ++i) chain = sums.added(chain, {left[i]}, {right[i]});
        return chain;
      });
      return closed(one_by_one(first + done, length - done, most));
    };
    const Value live = (builder.x() < scope[count]) & (block.top < block.rows);
    Values total;
    block.start(total, row, block.left, live);
    total = iterate((scope[longest] + (chunk_terms - 1)) >> log2_of(chunk_terms), total, add_chunk);
    total = block.closed(total, [&](const auto& body) { body(0, row, block.left, live); });
    block.finish(row, block.left, block.first, sums.at(total, 0), live);
  };
}

}  // namespace isobit::kernels
