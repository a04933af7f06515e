// One query and one block of keys for each team of a GPU. All of its threads bring the keys and the values into local
// memory; then one takes each key's score, and one each four columns of the result.
#include "kernels/attention/heads.hpp"
#include "kernels/product/parts.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {
namespace {

constexpr int decoding_threads = 2 * block_keys;

int padded_side(std::int64_t width) { return power_of_two_from(width, 16, 128); }

void attend_to_block(Scope& scope, const Machine& machine, const Head& head, Value query, Value first, Value row,
                     std::array<int, 2> sides, std::array<Value, 2> widths) {
  ir::Builder& builder = scope.builder;
  const Value origin = scope.index(0);
  const Value zero = builder.bits(ir::Type::f32, 0);
  const Value end = head.last_key(query) + 1;
  const int pitch = sides[0] + thread_lanes;
  const auto conveyor = [&](Attention::Input input, int tokens, Value from, Value to) {
    return Conveyor(builder, Sums(float32), head.inputs[input], true, tokens, sides[input == Attention::value ? 1 : 0],
                    from, to);
  };
  const std::array conveyors{conveyor(Attention::query, 1, query, head.queries),
                             conveyor(Attention::key, block_keys, first, end),
                             conveyor(Attention::value, block_keys, first, end)};
  Values registers;
  conveyors[0].fetch(origin, widths[0], registers);
  for (Value& number : registers) number = number * head.scale;
  conveyors[1].fetch(origin, widths[0], registers);
  conveyors[2].fetch(origin, widths[1], registers);
  const Plane queries(builder, float32, sides[0]);
  const Plane keys(builder, float32, block_keys * pitch);
  const Plane values(builder, float32, block_keys * sides[1]);
  const Plane scores(builder, float32, block_keys);
  const Plane weights(builder, float32, block_keys);
  int next = 0;
  conveyors[0].deliver(registers, next, queries, [&](Value, Value k) { return k; });
  conveyors[1].deliver(registers, next, keys, [&](Value key, Value k) { return key * pitch + k; });
  conveyors[2].deliver(registers, next, values, [&](Value key, Value k) { return key * sides[1] + k; });
  builder.barrier();

  const auto whole = [&](const Plane& plane, Value start, int count) {
    std::vector<Element> all;
    for (int i = 0; i < count; i += thread_lanes) plane.load_run(start + i, thread_lanes, all);
    return all;
  };
  const Value thread = builder.x() >> log2_of(thread_lanes);
  const Value key = thread & (block_keys - 1);
  const Value keeps_key = (thread < block_keys) & ((builder.x() & (thread_lanes - 1)) == 0);
  builder.branch(thread < block_keys, [&] {
    const std::array factors{whole(queries, origin, sides[0]), whole(keys, key * pitch, sides[0])};
    Value score = zero;
    for (int k = 0; k < sides[0]; ++k) score = fma(factors[0][k].real, factors[1][k].real, score);
    scores.store(key, {float32, select(first + key < end, head.masked(score, query, first + key), hidden_score)},
                 keeps_key);
  });
  builder.barrier();
  std::vector<Element> tops = whole(scores, origin, block_keys);
  for (int half = block_keys / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) tops[i].real = greater_score(machine, tops[i].real, tops[i + half].real);
  }
  const Value top = tops[0].real;
  weights.store(key, {float32, math::weight_of(scores.load(key).real - level_of(top))}, keeps_key);
  builder.barrier();
  builder.branch(thread < sides[1] / thread_lanes, [&] {
    const Value column = builder.x() & (sides[1] - 1);
    const std::vector<Element> shares = whole(weights, origin, block_keys);
    Value sum = zero;
    Value total = zero;
    for (int i = 0; i < block_keys; ++i) {
      sum = with_value(shares[i].real, values.load(column + i * sides[1]).real, sum);
      total = total + shares[i].real;
    }
    scope.write(0, row * widths[1] + builder.x(), {float32, sum}, builder.x() < widths[1]);
    scope.write(1, row * 2 + builder.x(), {float32, select(builder.x() == 0, top, total)}, builder.x() < 2);
  });
}

}  // namespace

bool suits_decoding(const Machine& machine, const Attention& attention) {
  const int bytes =
      4 * (block_keys + 2) * (padded_side(attention.width) + padded_side(attention.value_width) + thread_lanes);
  return machine.has_warps() && attention.dtype == float32 && attention.queries <= 4 &&
         std::max(attention.width, attention.value_width) <= 128 && bytes <= machine.local_bytes;
}

Routine attend_when_decoding(const Machine& machine, const Attention& attention) {
  const std::int64_t blocks = ceil_div(attention.keys, block_keys);
  Routine routine = attention_routine("decoding_attention", machine, attention, blocks);
  const Heads heads(routine, attention, thread_lanes);
  const std::array sides{padded_side(attention.width), padded_side(attention.value_width)};
  routine.depends_on(sides);
  routine.team = thread_lanes * decoding_threads;
  routine.group = thread_lanes;
  routine.grid = {routine.team, blocks * attention.rows()};
  const std::array widths{routine.index(attention.width, thread_lanes),
                          routine.index(attention.value_width, thread_lanes)};
  const BlockWords words(routine, attention);
  routine.body = [=](Scope& scope) {
    const BlockWords::Place at = words.open(scope, heads);
    attend_to_block(scope, machine, at.head, at.query, at.first, at.row, sides, {scope[widths[0]], scope[widths[1]]});
  };
  return routine;
}

}  // namespace isobit::kernels
