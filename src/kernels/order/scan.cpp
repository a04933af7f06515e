#include "kernels/order/scan.hpp"

#include <algorithm>
#include <bit>

#include "kernels/order/scan_tree.hpp"
#include "kernels/plane.hpp"

namespace isobit::kernels {
namespace {

/// A chunk has at most 2 to this power tiles.
constexpr int chunk_levels = 8;
/// The most columns that a team on the host goes across before it goes down.
constexpr int widest_sweep = 1024;

/// The blocks of tiles that lie before the next one: one for each set bit of its number, and the identity elsewhere.
class TileStack {
 public:
  /// With a `width`, there is a stack for each of that many columns, in the team's memory.
  TileStack(ir::Builder& builder, const Reducer& reducer, int levels, int width)
      : builder_(builder), reducer_(reducer), identity_(reducer.identity(builder)), levels_(levels), width_(width) {
    for (const Value part : identity_) {
      const bool is_shared = part.present() && levels * width != 0;
      const ir::Type type = ir::bit_width(part.type()) == 1 ? ir::Type::u8 : part.type();
      Stored& stored = parts_.emplace_back(Stored{is_shared ? builder.local_buffer(type, levels * width) : -1, {}});
      for (int level = 0; level < levels && part.present() && width == 0; ++level) stored.variables.emplace_back(part);
    }
  }

  /// Chooses the lanes' stacks, if there are many, and empties them at the first tile.
  void open(Value columns, Value number) {
    columns_ = columns;
    if (width_ == 0) return;
    builder_.branch(number == 0, [&] {
      for (int level = 0; level < levels_; ++level) set(level, identity_);
    });
  }

  State after(State carry, const Reducer& reducer) const {
    for (int level = levels_; level-- > 0;) carry = reducer.combine(carry, get(level));
    return carry;
  }

  /// Adds a tile as a binary counter adds one, and returns the total so far.
  State push(Value number, State total) const {
    for (int level = 0; level < levels_; ++level) {
      const State held = get(level);
      total = reducer_.combine(held, total);
      const Value low_bits = number & ((2 << level) - 1);
      set(level, Reducer::choose(low_bits == (1 << level) - 1, total,
                                 Reducer::choose(low_bits == (2 << level) - 1, identity_, held)));
    }
    return total;
  }

 private:
  /// One part of the states, in one or the other.
  struct Stored {
    int memory;
    std::vector<ir::Variable> variables;
  };

  State get(int level) const {
    State state;
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!identity_[i].present()) continue;
      state[i] = width_ == 0 ? parts_[i].variables[level].get()
                             : convert(builder_.load(parts_[i].memory, columns_ + level * width_), identity_[i].type());
    }
    return state;
  }

  void set(int level, const State& state) const {
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!identity_[i].present()) continue;
      const int memory = parts_[i].memory;
      width_ == 0 ? parts_[i].variables[level].set(state[i])
                  : builder_.store(memory, columns_ + level * width_,
                                   convert(state[i], builder_.program().buffers[memory].element));
    }
  }

  ir::Builder& builder_;
  Reducer reducer_;
  State identity_;
  int levels_;
  int width_;
  Value columns_;
  std::vector<Stored> parts_;
};

/// A state for another pass. A scaled product's exponent is a second output, or the input after that of its mantissa.
void write_state(const Scope& scope, const Reducer& reducer, Value position, Value live, State state) {
  if (reducer.is_scaled() && !is_complex(reducer.input)) state = Reducer::moderated(state);
  scope.write(0, position, {reducer.input, state[0], state[1]}, live);
  if (reducer.is_scaled()) scope.write(1, position, {int64, convert(state[2], ir::Type::i64)}, live);
}

State read_carry(const Scope& scope, const Reducer& reducer, Value position, Value live) {
  const int first = reducer.takes_exponents ? 2 : 1;
  const Element mantissa = scope.read(first, position, live);
  if (!reducer.is_scaled()) return {mantissa.real, mantissa.imag};
  // One chunk cannot bring a product back from so far.
  constexpr int furthest = 1 << 30;
  const Value exponent = scope.read(first + 1, position, live).real;
  return {
      mantissa.real, mantissa.imag,
      reducer.takes_exponents ? exponent : convert(max(min(exponent, furthest), -furthest), reducer.exponent_type())};
}

void emit_result(Scope& scope, const Reducer& reducer, ScanResult result, Value position, Value live,
                 const State& before, const State& own) {
  if (result == ScanResult::places) {
    const Value chosen = own[0] != 0;
    const Value place = convert(before[0], position.type());
    const Element element{scope.output_type(0), convert(position, math::lane_type(scope.output_type(0)))};
    return scope.builder.branch(chosen, [&] { scope.write(0, place, element, chosen); });
  }
  const State state = state_for(reducer, result, before, own);
  if (result == ScanResult::carries) return write_state(scope, reducer, position, live, state);
  scope.write(0, position, reducer.finished(state), live);
}

}  // namespace

ScanTiling tile_scan(const Machine& machine, const ScanLines& lines, DType dtype, Reduction reduction) {
  const auto [outer, length, inner] = lines;
  const int narrow = itemsize(dtype) > 4 ? 1 : 2;
  ScanTiling tiling;
  std::int64_t wanted = machine.is_host() ? thread_count() : 32 * machine.processors;  // Lines at once.
  std::int64_t independent = outer * inner;
  if (machine.is_host() && inner == 1) {
    tiling.team = power_of_two_from(length, 4, 32 * narrow);
    tiling.rows = length > 4 * tiling.team ? 2 : 1;
  } else if (machine.is_host()) {
    tiling.team = tiling.columns = inner <= 32 ? 16 : 32 * narrow;
    tiling.rows = length <= 4 ? 4 : length < 256 ? 8 : 16;
    // The host reads whole pages far faster than narrow strips.
    tiling.sweeps = std::clamp<std::int64_t>(ceil_div(std::min(inner, ceil_div(independent, wanted)), tiling.columns),
                                             1, widest_sweep / tiling.columns);
    independent = outer * ceil_div(inner, tiling.sweeps * tiling.columns);
  } else if (machine.has_warps() && inner == 1 && length > 16) {
    tiling.team = length > 32 ? 128 : 32;
    tiling.rows = length < 512 ? 1 : 2;
  } else if (machine.has_warps() && length >= 256) {
    tiling = {.team = 128, .columns = 8, .rows = 4 * narrow};
  } else {
    tiling.rows = length <= 4 ? 4 : 8;
  }
  if (is_scaled(reduction, dtype) && inner == 1 && tiling.team * tiling.rows >= longest_loose_product) {
    tiling.team = machine.is_host() ? 32 : tiling.team;
    tiling.rows = longest_loose_product / tiling.team;
  }
  const std::int64_t tile = std::int64_t{tiling.team} / tiling.columns * tiling.rows;
  tiling.chunk = tile << chunk_levels;
  // Splitting a line costs a second read of it.
  const bool is_short = length <= 8 * tile || (machine.is_host() && outer * length * inner < 1 << 16);
  if (independent < wanted && !is_short) {
    const auto share = static_cast<std::uint64_t>(length * independent / (8 * wanted));
    tiling.chunk = std::clamp(static_cast<std::int64_t>(std::bit_floor(share)), 2 * tile, tiling.chunk);
  }
  tiling.chunks = ceil_div(length, tiling.chunk);
  return tiling;
}

Routine scan(const Machine& machine, const ScanLines& lines, const ScanTiling& tiling, Reduction reduction,
             ScanResult result, bool takes_exponents) {
  const int team = tiling.team;
  const int columns = tiling.columns;
  const int rows = tiling.rows;
  const int tile = team / columns * rows;
  const int levels = lines.length <= tile ? 0 : chunk_levels;
  const bool is_row = lines.inner == 1;
  const bool is_swept = machine.is_host() && !is_row;
  const bool splits_whole = machine.is_host() && levels != 0;
  const bool is_carried = tiling.chunks > 1 && result != ScanResult::totals;
  const std::int64_t size = lines.outer * lines.length * lines.inner;
  const std::int64_t strips = team > 1 ? ceil_div(lines.inner, columns * tiling.sweeps) : 1;

  Routine routine("scan", 2 * size);
  routine.depends_on(columns, rows, levels, is_row, is_swept, splits_whole, is_carried, reduction, result,
                     takes_exponents);
  routine.input(0).access = Routine::Input::Access::fused;
  routine.team = team;
  routine.group = team > 1 && machine.has_warps() ? team / ir::warp_threads : 0;
  routine.grid = {team > 1 ? team : lines.inner, lines.outer * tiling.chunks * strips};
  routine.work = 12 * size;
  const int alignment = machine.is_host() ? 1 : 4;
  const Word length = routine.index(lines.length, is_row ? alignment : 1);
  const Word inner = routine.index(lines.inner, alignment);
  const Word chunk = routine.index(tiling.chunk, 4);
  const Word sweeps = routine.index(tiling.sweeps);
  const Word last_y = routine.index(routine.grid.y - 1);
  const Divisor by_chunks = routine.divisor(tiling.chunks);
  const Divisor by_strips = routine.divisor(strips);

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const DType dtype = is_half(scope.input_type(0)) ? float32 : scope.input_type(0);
    const Reducer strict{reduction, dtype, dtype, no_term, takes_exponents};
    // Within a tile, a product of real mantissas stays in range as it is.
    Reducer reducer = strict;
    reducer.is_loose = true;
    // The second pass starts on what the first has left in the cache.
    const Value y = is_carried ? scope[last_y] - builder.y() : builder.y();
    const std::array<Value, 2> place = columns > 1 ? scope.divide(y, by_strips) : std::array{y, scope.index(0)};
    const Value stride = is_row ? scope.index(1) : scope[inner];
    const std::array<Value, 2> line = scope.divide(place[0], by_chunks);
    const Value start = line[1] * scope[chunk];
    const Value tiles = (min(scope[length] - start, scope[chunk]) + (tile - 1)) >> std::countr_zero(0U + tile);
    TileStack stack(builder, strict, levels, is_swept ? widest_sweep : 0);

    const auto scan_tile = [&](Value number, Value sweep, bool is_whole) {
      const Value in_strip = is_row     ? scope.index(0)
                             : team > 1 ? sweep * columns + (builder.x() & (columns - 1))
                                        : builder.x();
      const Value column = place[1] * (is_swept ? scope[sweeps] * columns : scope.index(columns)) + in_strip;
      const Value in_line = columns > 1 && !is_whole ? column < scope[inner] : Value();
      const Value summary = place[0] * stride + column;
      stack.open(in_strip, number);
      const auto leaf = [&](Value offset) {
        const Value along = start + number * tile + offset;
        const Value live = is_whole ? Value() : both(along < scope[length], in_line);
        const Value position = (line[0] * scope[length] + along) * stride + column;
        State own = reducer.lifted(scope.read(0, position, live));
        if (takes_exponents) own[2] = own[2] + scope.read(1, position, live).real;
        if (!is_whole) own = Reducer::choose(live, own, reducer.identity(builder));
        return Swept{own, [&scope, reducer, result, position, live, own](const State& before) {
                       emit_result(scope, reducer, result, position, live, before, own);
                     }};
      };
      // Along a row, neighbouring lanes hold neighbouring elements. Down columns, a lane holds a run of them.
      const Value first =
          columns > 1 && columns < team ? (builder.x() >> std::countr_zero(0U + columns)) * rows : scope.index(0);
      const State carry = is_carried ? read_carry(scope, reducer, summary, in_line) : reducer.identity(builder);
      const Swept block =
          is_row && team > 1
              ? tree_of(reducer, 0, rows,
                        [&](int i) { return across_lanes(reducer, leaf(builder.x() + i * team), 1, team); })
              : across_lanes(reducer, tree_of(reducer, 0, rows, [&](int i) { return leaf(first + i); }), columns, team);
      if (result != ScanResult::totals) block.finish(stack.after(carry, reducer));
      const State total = stack.push(number, block.total);
      if (result != ScanResult::totals) return;
      builder.branch(number + 1 == tiles, [&] {
        write_state(scope, reducer, summary, columns > 1 ? both(in_line, builder.x() < columns) : Value(), total);
      });
    };
    // On the host, masks cost about as much as the scan itself.
    const auto visit = [&](Value number, Value sweep) {
      if (!splits_whole) return scan_tile(number, sweep, false);
      const Value in_lines = is_row ? Value() : (place[1] * scope[sweeps] + sweep + 1) * columns <= scope[inner];
      builder.either(
          both(start + (number + 1) * tile <= scope[length], in_lines), [&] { scan_tile(number, sweep, true); },
          [&] { scan_tile(number, sweep, false); });
    };
    builder.loop(tiles, [&](Value number) {
      if (!is_swept) return visit(number, scope.index(0));
      builder.loop(scope[sweeps], [&](Value sweep) { visit(number, sweep); });
    });
  };
  return routine;
}

}  // namespace isobit::kernels
