#include "kernels/order/count.hpp"

#include <algorithm>
#include <bit>

namespace isobit::kernels {
namespace {

using ir::Type;

constexpr int few_bins = 256;

/// Counts in memory of the team's own. On the host, neighbouring lanes have a table each, since adding to one count
/// again and again would wait for every store.
void count_locally(Scope& scope, int team, int capacity, int copies, Value bins,
                   const std::function<void(const std::function<void(Value)>&)>& for_each_bin) {
  ir::Builder& builder = scope.builder;
  const int stride = capacity + 16;
  const int table = builder.local_buffer(Type::i32, stride * copies);
  const auto for_each_entry = [&](const std::function<void(Value)>& visit) {
    builder.loop((bins + team) >> std::countr_zero(0U + team), [&](Value i) { visit(i * team + builder.x()); });
  };
  for_each_entry([&](Value bin) {
    for (int copy = 0; copy < copies; ++copy) builder.store(table, bin + copy * stride, 0, bin <= bins);
  });
  builder.barrier();
  const Value own = (builder.x() & (copies - 1)) * stride;
  for_each_bin([&](Value bin) { builder.atomic_add(table, own + bin, 1); });
  builder.barrier();
  for_each_entry([&](Value bin) {
    Value total = builder.bits(Type::i32, 0);
    for (int copy = 0; copy < copies; ++copy) total = total + builder.load(table, bin + copy * stride, bin < bins);
    builder.store(scope.output(0), builder.y() * bins + bin, total, bin < bins);
  });
}

/// Counts in the result itself. A lane adds a whole run of equal bins at once.
void count_globally(Scope& scope, Value bins,
                    const std::function<void(const std::function<void(Value)>&)>& for_each_bin) {
  const ir::Variable current(bins);
  const ir::Variable run(scope.builder.bits(Type::i32, 0));
  const auto flush = [&](Value ends) {
    scope.builder.atomic_add(scope.output(0), current.get(), run.get(), both(ends, current.get() < bins));
  };
  for_each_bin([&](Value bin) {
    const Value ends = bin != current.get();
    scope.builder.branch(ends, [&] { flush(ends); });
    run.set(select(ends, 1, run.get() + 1));
    current.set(bin);
  });
  // The mask depends on x, or only the first lane would count.
  flush(scope.builder.x() >= 0);
}

}  // namespace

std::int64_t most_local_bins(const Machine& machine) { return machine.is_host() ? 1 << 16 : 1 << 12; }

std::int64_t counting_span(const Machine& machine, std::int64_t length, std::int64_t bins) {
  const std::int64_t teams = std::int64_t{machine.is_host() ? thread_count() : machine.processors} * 8;
  const std::int64_t span = std::max(length / teams, std::min(bins, most_local_bins(machine)) * 16);
  return ceil_div(std::min<std::int64_t>(span, 1 << 24), 4096) * 4096;
}

void count_bins(Routine& routine, const Machine& machine, const Counting& counting, std::vector<BinOf> bins_of) {
  const bool is_local = counting.bins <= most_local_bins(machine);
  const int capacity = !is_local                   ? 0
                       : counting.bins <= few_bins ? few_bins
                                                   : static_cast<int>(most_local_bins(machine));
  const int copies = machine.is_host() && capacity == few_bins ? 8 : 1;
  const int loads = machine.has_warps() ? 4 : 1;
  const int team = machine.is_host() ? 64 : 4 * machine.team_threads();
  const std::int64_t spans = ceil_div(counting.length, counting.span);
  const bool is_raw = counting.is_raw;
  routine.depends_on(capacity, copies, loads, is_raw);
  if (!is_raw) routine.input(0).access = Routine::Input::Access::fused;
  routine.team = team;
  routine.group = machine.is_host() ? 0 : 4;
  routine.grid = {team, counting.rows * spans};
  routine.work = 40 * counting.rows * counting.length;
  routine.outputs = {{int32, {counting.rows, is_local ? spans : 1, counting.bins}, !is_local}};
  const Word length = routine.index(counting.length, machine.is_host() ? 1 : 4);
  const Word span = routine.index(counting.span, 4);
  const Word bins = routine.index(counting.bins);
  const Divisor by_spans = routine.divisor(spans);

  routine.body = [=, bins_of = std::move(bins_of)](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const auto for_each_bin = [&](const std::function<void(Value)>& add) {
      const auto [row, part] = scope.divide(builder.y(), by_spans);
      const Value start = part * scope[span];
      const Value first = row * scope[length] + start;
      const Value count = min(scope[length] - start, scope[span]);
      builder.loop((count + (team * loads - 1)) >> std::countr_zero(0U + team * loads), [&](Value turn) {
        std::vector<std::pair<Element, Value>> elements;
        for (int i = 0; i < loads; ++i) {
          const Value at = (turn * loads + i) * team + builder.x();
          const Value live = at < count;
          elements.emplace_back(is_raw ? Element{.real = builder.load(scope.input(0), first + at, live)}
                                       : scope.read(0, first + at, live),
                                live);
        }
        for (const auto& [element, live] : elements) {
          for (const BinOf& bin_of : bins_of)
            add(select(live, convert(bin_of(scope, element), builder.index_type()), scope[bins]));
        }
      });
    };
    is_local ? count_locally(scope, team, capacity, copies, scope[bins], for_each_bin)
             : count_globally(scope, scope[bins], for_each_bin);
  };
}

// The nearest edge is certain, so one comparison with it settles the bin.
BinOf equal_bins(Routine& routine, const EqualBins& bins, DType dtype) {
  routine.depends_on(bins.has_table);
  const Word count = routine.number(int32, bins.count);
  const Word low = routine.number(dtype, bins.low);
  const Word high = routine.number(dtype, bins.high);
  const Word origin = routine.number(dtype, bins.origin);
  const Word width = routine.number(dtype, bins.width);
  const Word scale = routine.number(dtype, 1 / bins.width);
  return [=, has_table = bins.has_table](Scope& scope, const Element& element) {
    const Value x = element.real;
    const Value inside = (x >= scope[low]) & (x <= scope[high]);
    const Value nearest = rint(select(inside, (x - scope[origin]) * scope[scale], 0));
    const Value number = convert(nearest, Type::i32);
    const Value edge = has_table ? scope.read(1, convert(number, scope.builder.index_type())).real
                                 : fma(nearest, scope[width], scope[origin]);
    // Inside the range no bin is negative, and an unsigned minimum costs a GPU less.
    const Value bin = convert(number - convert(x < edge, Type::i32), Type::u32);
    return select(inside, convert(min(bin, convert(scope[count] - 1, Type::u32)), Type::i32), scope[count]);
  };
}

}  // namespace isobit::kernels
