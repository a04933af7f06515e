#include "kernels/signal/medians.hpp"

#include "kernels/image/border.hpp"
#include "math/order.hpp"

namespace isobit::kernels {
namespace {

/// Batcher's odd-even merge sort. What the middle does not depend on is dropped from the program.
Value middle_of(std::vector<Value> keys) {
  const std::size_t count = keys.size();
  for (std::size_t run = 1; run < count; run *= 2) {
    for (std::size_t gap = run; gap >= 1; gap /= 2) {
      for (std::size_t i = gap % run; i + gap < count; ++i) {
        const bool leads = (i - gap % run) / gap % 2 == 0;
        if (!leads || i / (2 * run) != (i + gap) / (2 * run)) continue;
        const Value lesser = min(keys[i], keys[i + gap]);
        keys[i + gap] = max(keys[i], keys[i + gap]);
        keys[i] = lesser;
      }
    }
  }
  return keys[count / 2];
}

}  // namespace

Routine network_median(DType dtype, const Shape& shape, const Shape& window) {
  Routine routine("median_by_network", element_count(shape) * element_count(window));
  routine.grid = {shape.back(), element_count(shape) / shape.back()};
  routine.work = 16 * element_count(shape) * element_count(window);
  routine.outputs = {{dtype, shape}};
  // From the last axis back: the results along each, and the input's stride along the axis before it.
  std::vector<std::pair<Divisor, Word>> axes;
  std::int64_t samples = 1;
  for (std::size_t i = 1; i <= window.size(); ++i) {
    routine.depends_on(window[window.size() - i]);
    samples *= shape[shape.size() - i] + window[window.size() - i] - 1;
    const Divisor extent = routine.divisor(shape[shape.size() - i]);
    axes.emplace_back(extent, routine.index(samples));
  }
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    std::vector<Value> offsets;
    for (std::int64_t i = 0; i < window.back(); ++i) offsets.push_back(scope.index(i));
    Value rest = builder.y();
    Value start = scope.index(0);
    for (std::size_t axis = 1; axis < axes.size(); ++axis) {
      const Value stride = scope[axes[axis - 1].second];
      const std::array split = scope.divide(rest, axes[axis].first);
      rest = split[0];
      start = start + split[1] * stride;
      const std::size_t inner = offsets.size();
      for (std::size_t i = inner; i < inner * window[window.size() - 1 - axis]; ++i)
        offsets.push_back(offsets[i - inner] + stride);
    }
    const Value corner = start + rest * scope[axes.back().second] + builder.x();
    for (Value& offset : offsets) offset = math::to_ordered(scope.read(0, corner + offset).real, math::Nans::last);
    scope.write(0, builder.y() * scope[axes[0].first.value] + builder.x(),
                {dtype, math::from_ordered(middle_of(offsets), math::lane_type(dtype), math::Nans::last)});
  };
  return routine;
}

// A lane goes along a stretch of a line, and keeps its window in order. Exchanging one sample for another takes four
// instructions for each place, with no branch.
Routine running_median(DType dtype, std::int64_t lines, std::int64_t length, std::int64_t window) {
  constexpr int group = 16;
  // A lane first has to fill its window, which a long stretch repays.
  const std::int64_t stretch = std::min(length, std::clamp(lines * length / 256, window, 16 * window) | 1);
  const std::int64_t groups = ceil_div(lines * ceil_div(length, stretch), group);
  const std::int64_t bytes = ir::byte_width(math::lane_type(dtype));
  Routine routine("running_median", (lines + group) * length + groups * group * (window + 1));
  routine.team = group;
  routine.grid = {group, groups};
  routine.work = 8 * lines * length * window;
  routine.outputs = {{dtype, {lines, length}}, {bytes == 8 ? int64 : int32, {groups, window + 1, group}}};
  const Word rows = routine.index(lines);
  const Word samples = routine.index(length);
  const Word size = routine.index(window);
  const Word results = routine.index(stretch);
  const Divisor stretches = routine.divisor(ceil_div(length, stretch));
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const ir::Type lane = math::lane_type(dtype);
    const ir::Type type = bytes == 8 ? ir::Type::i64 : ir::Type::i32;
    const Value greatest = builder.bits(type, ir::bit_mask(type) >> 1);
    const Value bias = ir::is_float(lane) || ir::is_signed(lane) ? like(greatest, 0) : ~greatest;
    const auto key = [&](Value sample) { return convert(math::to_ordered(sample, math::Nans::last), type) ^ bias; };
    const std::array line_and_stretch = scope.divide(builder.y() * group + builder.x(), stretches);
    const Value line = line_and_stretch[0];
    const Value first = line_and_stretch[1] * scope[results] - (scope[size] >> 1);
    const auto exists = [&](Value place) { return (line < scope[rows]) & is_within(place, scope[samples]); };
    const auto taken = [&](Value turn) {
      const Value is_there = (turn >= 0) & exists(first + turn);
      return key(select(is_there, scope.read(0, line * scope[samples] + first + turn, is_there).real, 0));
    };
    const auto slot = [&](Value i) { return (builder.y() * (scope[size] + 1) + i) * group + builder.x(); };
    const int sorted = scope.output(1);
    builder.loop(scope[size], [&](Value i) { builder.store(sorted, slot(i), key(builder.typed(lane, 0))); });
    builder.store(sorted, slot(scope[size]), greatest);

    builder.loop(scope[results] + scope[size] - 1, [&](Value turn) {
      const Value entering = taken(turn);
      const Value leaving = taken(turn - scope[size]);
      const auto exchange = [&](Value i, const std::vector<Value>& before) {
        const Value next = builder.load(sorted, slot(i + 1));
        const Value kept = select(before[1] < leaving, before[1], next);
        builder.store(sorted, slot(i), min(max(before[0], entering), kept));
        return std::vector{kept, next};
      };
      iterate(scope[size], {~greatest, builder.load(sorted, slot(scope.index(0)))}, exchange);
      const Value middle = builder.load(sorted, slot(scope[size] >> 1)) ^ bias;
      const Value place = first + turn - (scope[size] >> 1);
      scope.write(
          0, line * scope[samples] + place,
          {dtype, math::from_ordered(ir::is_float(lane) ? middle : convert(middle, lane), lane, math::Nans::last)},
          (turn >= scope[size] - 1) & exists(place));
    });
  };
  return routine;
}

}  // namespace isobit::kernels
