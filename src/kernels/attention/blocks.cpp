// Attention with its blocks apart: for a few queries, whose blocks alone can fill a device, and for any size and type.
#include "kernels/attention/heads.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {

Routine attend_by_blocks(const Machine& machine, const Attention& attention) {
  const std::int64_t blocks = ceil_div(attention.keys, block_keys);
  Routine routine = attention_routine("attention_blocks", machine, attention, blocks);
  const Heads heads(routine, attention, machine.is_host() ? 1 : 4);
  // Each group of lanes computes its own weights, so it takes several runs of columns if there are groups enough.
  const int lanes = machine.is_host() ? machine.vector_bytes / static_cast<int>(itemsize(attention.dtype)) : 4;
  const bool is_full = machine.is_host() || attention.rows() * blocks >= std::int64_t{256} * machine.processors;
  const int runs = power_of_two_from(ceil_div(attention.value_width, lanes), 1,
                                     machine.is_host() ? 8
                                     : is_full         ? 4
                                                       : 1);
  const int unroll = machine.has_warps() ? 16 / runs : 1;
  const bool is_whole = attention.value_width % (std::int64_t{runs} * lanes) == 0;
  routine.depends_on(runs, is_whole);
  routine.group = lanes;
  routine.grid = {ceil_div(attention.value_width, std::int64_t{runs} * lanes) * lanes, blocks * attention.rows()};
  const Word step = routine.index(routine.grid.x, lanes);
  const Word width = routine.index(attention.value_width, 4);
  const BlockWords words(routine, attention);
  routine.body = [=, dtype = attention.dtype](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const BlockWords::Place at = words.open(scope, heads);
    const Head& head = at.head;
    const Value query = at.query;
    const Value first = at.first;
    const Value count = min(head.last_key(query) + 1 - first, block_keys);
    const auto score = [&](Value i) {
      return head.masked(head.inputs[Attention::query].read(query, first + i, {}).real, query, first + i);
    };
    const auto column = [&](int run) { return builder.x() + scope[step] * run; };
    const auto exists = [&](int run) { return is_whole ? Value() : column(run) < scope[width]; };
    const auto raise = [&](Value i, const Values& top) { return Values{greater_score(machine, score(i), top[0])}; };
    const Value zero = builder.bits(math::lane_type(dtype), 0);
    const Value top = iterate(count, {like(zero, hidden_score)}, raise, unroll)[0];
    const auto add_key = [&](Value i, Values sums) {
      const Value weight = math::weight_of(score(i) - level_of(top));
      for (int run = 0; run < runs; ++run) {
        const Element value = head.inputs[Attention::value].read(first + i, column(run), exists(run));
        sums[run] = with_value(weight, math::cast(value, dtype).real, sums[run]);
      }
      sums[runs] = sums[runs] + weight;
      return sums;
    };
    const Values sums = iterate(count, Values(runs + 1, zero), add_key, unroll);
    const Value row = at.row;
    for (int run = 0; run < runs; ++run)
      scope.write(0, row * scope[width] + column(run), {dtype, sums[run]}, exists(run));
    scope.write(1, row * 2 + builder.x(), {dtype, select(builder.x() == 0, top, sums[runs])}, builder.x() < 2);
  };
  return routine;
}

Routine merge_blocks(const Machine& machine, const Attention& attention, std::int64_t count, bool was_on_tensors) {
  Attention all = attention;
  all.largest_input = count * attention.rows() * (attention.value_width + 2);
  Routine routine = attention_routine("merge_blocks", machine, all);
  routine.depends_on(was_on_tensors);
  routine.grid = {attention.value_width, attention.rows()};
  routine.group = machine.is_host() || attention.rows() >= std::int64_t{32} * machine.processors ? 0 : 1;
  routine.work = 8 * all.largest_input;
  const Word blocks = routine.index(count);
  const Word rows = routine.index(attention.rows());
  const Word width = routine.index(attention.value_width, 4);
  routine.body = [=, unroll = machine.has_warps() ? 8 : 1](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const DType dtype = scope.input_type(0);
    const auto add_block = [&](Value block, const Values& state) {
      const Value row = block * scope[rows] + builder.y();
      const Merge merge(state[0], scope.read(1, row * 2).real);
      return Values{merge.top, merge(state[1], scope.read(1, row * 2 + 1).real),
                    merge(state[2], scope.read(0, row * scope[width] + builder.x()).real)};
    };
    const Value zero = builder.bits(math::lane_type(dtype), 0);
    const Values last = iterate(scope[blocks], {like(zero, hidden_score), zero, zero}, add_block, unroll);
    scope.finish(builder.y(), builder.x(), {dtype, (was_on_tensors ? tensor_result : attended)(last[2], last[1])}, {});
  };
  return routine;
}

}  // namespace isobit::kernels
