#include "kernels/attention/heads.hpp"

#include "math/basic.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {

Value Head::masked(Value score, Value query, Value key) const {
  if (!has_mask()) return score;
  const Element given = inputs[Attention::mask].read(min(query, queries - 1), key, key < keys);
  if (given.dtype == bool_) return select(given.real, score, hidden_score);
  const Value bias = convert(given.real, score.type());
  return select(bias == hidden_score, hidden_score, score + bias);
}

Heads::Heads(Routine& routine, const Attention& attention, int alignment)
    : batch_(routine, attention.batch),
      queries_(routine.index(attention.queries)),
      keys_(routine.index(attention.keys)),
      scale_(routine.number(is_half(attention.dtype) ? float32 : attention.dtype, attention.scale)),
      offset_(routine.index(attention.offset)) {
  for (const std::optional<Factor>& input : attention.inputs) {
    routine.depends_on(input.has_value());
    std::optional<FactorWords>& words = inputs_.emplace_back();
    if (input) words.emplace(routine, *input, input->depth_stride == 1, alignment, 8);
  }
}

Head Heads::open(Scope& scope, Value number) const {
  Head head{{}, scope[queries_], scope[keys_], scope[scale_], scope[offset_], number * scope[queries_]};
  const std::vector<Value> batch = batch_.coordinates(scope, number);
  for (int i = 0, next = 0; i < std::ssize(inputs_); ++i) {
    if (const std::optional<FactorWords>& words = inputs_[i]) head.inputs[i] = words->reader(scope, next++, batch);
  }
  if (const auto& read = head.inputs[Attention::offsets].read)
    head.offset = head.offset + convert(read(scope.index(0), scope.index(0), {}).real, number.type());
  return head;
}

BlockWords::BlockWords(Routine& routine, const Attention& attention)
    : rows_(routine.index(attention.rows())),
      by_queries_(routine.divisor(attention.queries)),
      by_blocks_(routine.divisor(ceil_div(attention.keys, block_keys))) {}

BlockWords::Place BlockWords::open(Scope& scope, const Heads& heads) const {
  const auto [outer, query] = scope.divide(scope.builder.y(), by_queries_);
  const auto [number, block] = scope.divide(outer, by_blocks_);
  const Head head = heads.open(scope, number);
  return {head, query, block * block_keys, block * scope[rows_] + head.first_row + query};
}

Routine attention_routine(std::string_view name, const Machine& machine, const Attention& attention,
                          std::int64_t blocks) {
  const std::int64_t rows = attention.rows();
  const std::int64_t results = std::max<std::int64_t>(blocks, 1) * rows * (attention.value_width + 2);
  Routine routine(name, machine.is_host() ? INT64_MAX : 4 * std::max(attention.largest_input, results));
  routine.depends_on(attention.dtype, blocks != 0);
  const double work =
      static_cast<double>(rows * attention.keys) * static_cast<double>(attention.width + attention.value_width);
  routine.work = static_cast<std::int64_t>(std::min(2 * work, 0x1p50));
  if (blocks != 0) {
    const DType sums = is_half(attention.dtype) ? float32 : attention.dtype;
    routine.outputs = {{sums, {blocks, rows, attention.value_width}}, {sums, {blocks, rows, 2}}};
    return routine;
  }
  routine.outputs = {{attention.result, attention.batch}};
  routine.outputs[0].shape.insert(routine.outputs[0].shape.end(), {attention.queries, attention.value_width});
  routine.row_axes = 1;
  return routine;
}

Value greater_score(const Machine& machine, Value a, Value b) {
  return machine.orders_floats && a.type() == ir::Type::f32 ? max(a, b) : select(a > b, a, b);
}

Merge::Merge(Value top_so_far, Value block_top) {
  const Value rises = block_top > top_so_far;
  const Value lesser = math::weight_of(select(block_top == top_so_far, 0, -abs(block_top - top_so_far)));
  top = select(rises, block_top, top_so_far);
  old = select(rises, lesser, 1);
  fresh = select(rises, 1, lesser);
}

Values unless_poisoned(const Values& sums, const std::function<Values()>& careful) {
  Values totals = sums;
  for (std::size_t left = totals.size(); left > 1; left = (left + 1) / 2) {
    for (std::size_t i = 0; i < left / 2; ++i) totals[i] = totals[i] + totals[left - 1 - i];
  }
  const std::vector<ir::Variable> results(sums.begin(), sums.end());
  sums[0].builder().branch(math::isnan(totals[0]), [&] {
    const Values again = careful();
    for (std::size_t i = 0; i < again.size(); ++i) results[i].set(again[i]);
  });
  std::ranges::transform(results, totals.begin(), &ir::Variable::get);
  return totals;
}

bool suits_one_kernel(const Machine& machine, const Attention& attention) {
  if (std::max(attention.width, attention.value_width) > chunk_terms) return false;
  return machine.is_host() ? attention.queries >= 8 : gpu_attention_rows(machine, attention) != 0;
}

Routine attend(const Machine& machine, const Attention& attention) {
  return (machine.is_host() ? attend_on_host : attend_on_gpu)(machine, attention);
}

}  // namespace isobit::kernels
