#include "kernels/order/segments.hpp"

#include <bit>

#include "kernels/fused/reducer.hpp"
#include "kernels/order/warps.hpp"
#include "kernels/plane.hpp"

namespace isobit::kernels {
namespace {

/// The terms that a lane reads at once, where lanes run in lockstep.
constexpr int terms_at_once = 8;
constexpr int staging_team = 128;
constexpr int few_columns = 32;

using StateAt = std::function<State(Value position, Value live)>;

/// The instructions of one segment's fold, for one column.
class Folder {
 public:
  Folder(const Scope& scope, const SegmentFold& fold, Value width, Value column)
      : scope_(scope),
        builder_(scope.builder),
        reducer_{fold.reduction, fold.dtype, fold.dtype, no_term, true},
        source_(fold.source),
        width_(width),
        column_(column) {}

  const Reducer& reducer() const { return reducer_; }

  Element element(Value position, Value live) const {
    const Value row = source_ == SegmentFold::Source::rows
                          ? position
                          : convert(scope_.read(3, position, live).real, builder_.index_type());
    Element own = math::cast(scope_.read(2, row * width_ + column_, live), reducer_.input);
    if (source_ != SegmentFold::Source::weighted) return own;
    const Element weight = math::cast(scope_.read(4, position, live), reducer_.input);
    if (!is_complex(own.dtype)) return {own.dtype, weight.real * own.real};
    const math::Complex product = math::complex_multiply({weight.real, weight.imag}, {own.real, own.imag});
    return {own.dtype, product.real, product.imag};
  }

  StateAt totals(int input) const {
    return [this, input](Value slot, Value live) {
      const Value index = slot * width_ + column_;
      const Element own = scope_.read(input, index, live);
      return State{own.real, own.imag, reducer_.is_scaled() ? scope_.read(input + 1, index, live).real : Value()};
    };
  }

  StateAt terms() const {
    if (source_ == SegmentFold::Source::totals) return totals(2);
    return [this](Value position, Value live) { return reducer_.lifted(element(position, live)); };
  }

  /// A State that loops and branches can change.
  class Sum {
   public:
    explicit Sum(const State& initial) {
      for (std::size_t i = 0; i < initial.size(); ++i) {
        if (initial[i].present()) parts_.emplace_back(i, initial[i]);
      }
    }
    State get() const {
      State state;
      for (const auto& [i, part] : parts_) state[i] = part.get();
      return state;
    }
    void set(const State& state) const {
      for (const auto& [i, part] : parts_) part.set(state[i]);
    }

   private:
    std::vector<std::pair<std::size_t, ir::Variable>> parts_;
  };

  State with(const State& before, const State& next, Value live) const {
    return reducer_.combine(before, Reducer::choose(live, next, reducer_.identity(builder_)));
  }

  /// For lanes that share their `count`.
  State in_turn(const StateAt& at, Value first, Value count) const {
    const Sum sum(reducer_.identity(builder_));
    builder_.loop(count, [&](Value turn) { sum.set(reducer_.combine(sum.get(), at(first + turn, {}))); });
    return sum.get();
  }

  /// The same for any lanes, with a few loads under way at once.
  State in_batches(const StateAt& at, Value first, Value count, const State& before) const {
    const Sum sum(before);
    builder_.loop(segment_run / terms_at_once, [&](Value batch) {
      const Value done = batch * terms_at_once;
      builder_.exit_unless(done < count);
      State state = sum.get();
      for (int i = 0; i < terms_at_once; ++i)
        state = with(state, at(first + done + i, done + i < count), done + i < count);
      sum.set(state);
    });
    return sum.get();
  }

  /// The same for lanes whose `stop`s are consecutive, as their loads then are.
  State up_to(const StateAt& at, Value stop, Value count) const {
    const Sum sum(reducer_.identity(builder_));
    builder_.loop(segment_run / terms_at_once, [&](Value batch) {
      const Value back = segment_run - batch * terms_at_once;
      builder_.branch(back - terms_at_once < count, [&] {
        State state = sum.get();
        for (int i = 0; i < terms_at_once; ++i)
          state = with(state, at(stop - (back - i), back - i <= count), back - i <= count);
        sum.set(state);
      });
    });
    return sum.get();
  }

  /// The same for a GPU's threads, whose runs are uneven or lie far apart. A warp lays its runs end to end, and reads
  /// them side by side into local memory, a window at a time. From there each thread takes its own terms.
  State staged(Value first, Value count) const {
    constexpr int window = terms_at_once * ir::warp_threads;
    const Value lane = builder_.x() & (ir::warp_threads - 1);
    const Value warp = builder_.x() - lane;
    const std::array<Value, 2> sums = sums_in_warp(count, lane);
    const Value offset = sums[0];
    const Value total = sums[1];
    const int offsets = builder_.local_buffer(builder_.index_type(), staging_team);
    const int shifts = builder_.local_buffer(builder_.index_type(), staging_team);
    builder_.store(offsets, builder_.x(), offset);
    builder_.store(shifts, builder_.x(), select(count > 0, first - offset, 0));
    const auto position_of = [&](Value term) {
      Value owner = warp;
      for (int step = ir::warp_threads / 2; step > 0; step /= 2)
        owner = select(builder_.load(offsets, owner + step) <= term, owner + step, owner);
      return max(builder_.load(shifts, owner) + term, 0);
    };

    // A gap after each run's worth keeps whole runs in different banks.
    const Plane plane(builder_, reducer_.input, staging_team * terms_at_once / segment_run * (segment_run + 1));
    const auto slot_of = [&](Value place) {
      const Value slot = warp * terms_at_once + (place & (window - 1));
      return slot + (slot >> segment_run_bits);
    };
    const StateAt staged_term = [&](Value place, Value) { return reducer_.lifted(plane.load(slot_of(place))); };
    const Sum sum(reducer_.identity(builder_));
    builder_.loop(segment_run / terms_at_once, [&](Value turn) {
      const Value done = turn * window;
      builder_.exit_unless(done < total);
      builder_.warp_barrier();
      std::array<Element, terms_at_once> loaded;
      for (int i = 0; i < terms_at_once; ++i)
        loaded[i] = element(position_of(min(done + lane + i * ir::warp_threads, total - 1)), {});
      for (int i = 0; i < terms_at_once; ++i) plane.store(slot_of(lane + i * ir::warp_threads), loaded[i]);
      builder_.warp_barrier();
      const Value from = max(offset, done);
      sum.set(in_batches(staged_term, from, min(offset + count, done + window) - from, sum.get()));
    });
    return sum.get();
  }

 private:
  const Scope& scope_;
  ir::Builder& builder_;
  Reducer reducer_;
  SegmentFold::Source source_;
  Value width_;
  Value column_;
};

}  // namespace

Routine fold_segments(const Machine& machine, const SegmentFold& fold, const Shape& shape) {
  using Access = Routine::Input::Access;
  using Source = SegmentFold::Source;
  const bool is_wide = fold.width > 1;
  const bool is_host = machine.is_host();
  const bool gathers = fold.source == Source::picked || fold.source == Source::weighted;
  const bool stages = machine.has_warps() && !is_wide && gathers && (fold.has_long_runs || fold.levels > 0);
  const int parts = is_scaled(fold.reduction, fold.dtype) ? 2 : 1;
  const int first_level = 2 + std::array{1, 2, 3, parts}[static_cast<int>(fold.source)];

  // A CPU's scalar loops are quickest with indices as wide as its addresses.
  Routine routine("segments", is_host && !is_wide && !fold.is_running
                                  ? INT64_MAX
                                  : std::max(fold.elements, fold.segments * fold.width));
  routine.depends_on(fold.reduction, fold.dtype, fold.source, fold.levels, fold.gives_totals, fold.is_running, is_wide,
                     is_host, stages);
  routine.input(0).access = routine.input(1).access = Access::fused;
  if (fold.source < Source::weighted)
    routine.input(2).access = fold.is_running ? Access::fused_if_cheap : Access::fused;
  if (fold.source == Source::picked) routine.input(3).access = Access::fused;
  if (fold.source == Source::weighted) routine.input(4).access = is_wide ? Access::fused_if_cheap : Access::fused;
  routine.outputs = {{fold.dtype, shape}};
  if (fold.gives_totals && parts == 2) routine.outputs.push_back({int64, shape});
  if (!fold.gives_totals) routine.row_axes = static_cast<int>(shape.size()) - (is_wide ? 1 : 0);
  // A CPU walks a segment by a scalar loop, or across its columns by vectors.
  routine.grid = stages    ? ir::Grid{staging_team, ceil_div(fold.segments, staging_team)}
                 : is_wide ? ir::Grid{fold.width, fold.segments}
                           : ir::Grid{fold.segments, 1};
  routine.team = stages ? staging_team : 1;
  routine.group = is_wide || (fold.is_running && is_host) ? 0 : 1;
  // A CPU gathers rows twice as fast if they fill its lanes, so that no load is masked.
  if (is_host && is_wide && fold.width <= few_columns)
    routine.widest = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(fold.width)));
  routine.work = 32 * (fold.elements + fold.segments * fold.width);
  const Word segments = routine.index(fold.segments);
  const Word width = routine.index(fold.width, is_host || !is_wide ? 1 : 4);

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value own = stages ? builder.y() * staging_team + builder.x() : is_wide ? builder.y() : builder.x();
    const Value live = stages ? own < scope[segments] : Value();
    const Value columns = is_wide ? scope[width] : scope.index(1);
    const Value column = is_wide ? builder.x() : scope.index(0);
    const Folder folder(scope, fold, columns, column);
    const Reducer& reducer = folder.reducer();
    const Value start = convert(scope.read(0, own, live).real, builder.index_type());
    const Value stop = convert(scope.read(1, own, live).real, builder.index_type());
    const Value length = select(both(start < stop, live), stop - start, 0);
    const auto run = [&](const StateAt& at, Value first, Value count) {
      return is_host ? folder.in_turn(at, first, count)
                     : folder.in_batches(at, first, count, reducer.identity(builder));
    };

    // The elements after the last whole run come first, and then the whole groups of each level that no higher one has.
    const Value rest = fold.levels == 0 ? length : length & (segment_run - 1);
    const Folder::Sum sum(stages            ? folder.staged(stop - rest, rest)
                          : fold.is_running ? folder.up_to(folder.terms(), stop, rest)
                                            : run(folder.terms(), stop - rest, rest));
    for (int level = 1; level <= fold.levels; ++level) {
      const int bits = level * segment_run_bits;
      const Value count = (length >> bits) & (segment_run - 1);
      builder.branch(count != 0, [&] {
        const StateAt at = folder.totals(first_level + (level - 1) * parts);
        const Value last = (start + (length >> bits << bits) - 1) >> bits;
        const State before = fold.is_running ? at(last, count != 0) : run(at, last + 1 - count, count);
        sum.set(Reducer::choose(count != 0, reducer.combine(before, sum.get()), sum.get()));
      });
    }

    const State total = sum.get();
    if (!fold.gives_totals && is_wide) return scope.finish(own, column, reducer.finished(total), {});
    const Value index = own * columns + column;
    scope.write(0, index, fold.gives_totals ? Element{fold.dtype, total[0], total[1]} : reducer.finished(total), live);
    if (scope.outputs() == 2) scope.write(1, index, {int64, total[2]}, live);
  };
  return routine;
}

Routine bound_segments(std::int64_t length, std::int64_t segments, DType index_type) {
  Routine routine("segment bounds", std::max(length, segments));
  routine.input(0).access = Routine::Input::Access::fused_if_cheap;
  routine.outputs = {{index_type, {segments}, true}, {index_type, {segments}, true}, {int32, {2}, true}};
  routine.grid = {length, 1};
  routine.work = 12 * length;
  const Word last = routine.index(length - 1);
  const Word count = routine.index(segments);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value x = builder.x();
    const Value has_next = x < scope[last];
    const Value own = scope.read(0, x).real;
    const Value next = scope.read(0, x + 1, has_next).real;
    const Value stops = (!has_next) | (own != next);
    builder.branch(stops, [&] {
      const auto is_inside = [&](Value key) { return (key >= 0) & (key < convert(scope[count], key.type())); };
      const Value after = convert(x + 1, math::lane_type(scope.output_type(0)));
      builder.store(scope.output(0), convert(next, x.type()), after, stops & has_next & is_inside(next));
      builder.store(scope.output(1), convert(own, x.type()), after, stops & is_inside(own));
      const std::array faults{!is_inside(own), has_next & (next < own)};
      for (int i = 0; i < 2; ++i) {
        builder.branch(faults[i], [&] {
          builder.store(scope.output(2), scope.index(i), builder.typed(ir::Type::i32, 1), faults[i]);
        });
      }
    });
  };
  return routine;
}

}  // namespace isobit::kernels
