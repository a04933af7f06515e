#include "kernels/signal/recursion.hpp"

#include "kernels/plane.hpp"
#include "math/pair.hpp"

namespace isobit::kernels {
namespace {

/// A real number as the sum of floats, of which each is about a rounding error of the one before.
class Expansion {
 public:
  explicit Expansion(Values floats) : parts(std::move(floats)) {}
  Expansion(Value first, std::size_t count) : parts(count, like(first, 0)) { parts[0] = first; }

  /// In one part, this is an FMA.
  void add_product(const Values& a, const Values& b) {
    for (std::size_t i = 0; i < a.size(); ++i) {
      for (std::size_t j = 0; j < b.size() && i + j < parts.size(); ++j) {
        if (i + j + 1 == parts.size()) {
          parts.back() = fma(a[i], b[j], parts.back());
        } else {
          const auto [high, low] = math::toolkit::two_product(a[i], b[j]);
          add(high, i + j);
          add(low, i + j + 1);
        }
      }
    }
  }

  /// Moves the weight back into the first parts, after those have cancelled.
  void settle() {
    for (std::size_t sweep = 1; sweep < parts.size(); ++sweep) {
      for (std::size_t i = parts.size() - 1; i > 0; --i) exchange(parts[i - 1], parts[i]);
    }
  }

  Values parts;

 private:
  static void exchange(Value& high, Value& low) {
    const math::toolkit::Pair sum = math::toolkit::two_sum(high, low);
    high = sum.high;
    low = sum.low;
  }

  void add(Value term, std::size_t level) {
    for (; level + 1 < parts.size(); ++level) exchange(parts[level], term);
    parts.back() = parts.back() + term;
  }
};

using Expansions = std::vector<Expansion>;

/// One filter's coefficients, and its arithmetic. A sample is one expansion, or two if it is complex.
class Sections {
 public:
  Sections(const Scope& scope, const Cascade& cascade, Value filter) : cascade_(cascade) {
    const int count = cascade.sections * 2 * (cascade.order + 1);
    for (int i = 0; i < count; ++i) coefficients_.push_back(scope.read(0, filter * count + i));
  }

  /// The result for the sample `x`. It moves `state` on.
  Expansions step(Expansions x, Expansions& state) const {
    const int order = cascade_.order;
    const auto width = std::ssize(x);
    for (std::ptrdiff_t section = 0; section < cascade_.sections; ++section) {
      const Element* b = &coefficients_[section * 2 * (order + 1)];
      const Element* a = b + order + 1;
      const auto delay = [&](int i) { return state.begin() + (section * order + i) * width; };
      Expansions y(delay(0), delay(1));
      add_product(y, b[0], x);
      for (int i = 1; i <= order; ++i) {
        Expansions next = i < order ? Expansions(delay(i), delay(i + 1))
                                    : Expansions(width, Expansion(like(b->real, 0), x[0].parts.size()));
        add_product(next, b[i], x);
        add_product(next, {a[i].dtype, -a[i].real, width == 2 ? -a[i].imag : Value()}, y);
        std::ranges::copy(next, delay(i - 1));
      }
      x = y;
    }
    return x;
  }

 private:
  static void add_product(Expansions& sum, const Element& factor, const Expansions& x) {
    for (std::size_t i = 0; i < sum.size(); ++i) {
      sum[i].add_product({factor.real}, x[i].parts);
      if (sum.size() == 2) sum[i].add_product({i == 0 ? -factor.imag : factor.imag}, x[1 - i].parts);
      sum[i].settle();
    }
  }

  Cascade cascade_;
  std::vector<Element> coefficients_;
};

/// A team takes neighbouring pieces. It moves a few samples of each at a time through its local memory, so that it
/// reads and writes along the lines while its lanes go across them.
class PieceFilter {
 public:
  PieceFilter(Routine& routine, const Machine& machine, const Cascade& cascade, const Pieces& pieces, bool from_rest)
      : cascade_(cascade),
        from_rest_(from_rest),
        is_host_(machine.is_host()),
        team_(is_host_ ? side : std::clamp(machine.team_threads(), side, 64)),
        length_(routine.index(pieces.length)),
        samples_(routine.index(pieces.samples)),
        lines_(routine.index(pieces.lines)),
        slots_(routine.index(pieces.slots)),
        pieces_(routine.divisor(ceil_div(pieces.length, pieces.samples))) {
    const std::int64_t teams = ceil_div(pieces.lines * ceil_div(pieces.length, pieces.samples), team_);
    teams_ = routine.divisor(teams);
    routine.depends_on(cascade.sections, cascade.order, is_host_);
    routine.team = team_;
    routine.group = is_host_ ? team_ : 1;
    routine.grid = {team_, pieces.filters * teams};
    routine.work = routine.grid.y * team_ * pieces.samples * (8 + 3 * cascade.size());
  }

  void operator()(Scope& scope) const {
    ir::Builder& builder = scope.builder;
    const std::array filter_and_team = scope.divide(builder.y(), teams_);
    const Value filter = filter_and_team[0];
    const Value first = filter_and_team[1] * team_;
    const Sections sections(scope, cascade_, filter);
    const Piece own = piece(scope, filter, first + builder.x());
    const auto slot = [&](int i) {
      return ((filter * cascade_.size() + i) * scope[lines_] + own.line) * scope[slots_] + own.number;
    };
    std::vector<ir::Variable> state;
    state.reserve(cascade_.size());
    for (int i = 0; i < cascade_.size(); ++i)
      state.emplace_back(from_rest_ ? builder.typed(math::lane_type(cascade_.dtype), 0)
                                    : scope.read(2, slot(i), own.samples > 0).real);
    const Plane tile(builder, cascade_.dtype, side * pitch());

    // For each turn of the moves, the piece and the sample that a lane takes.
    const Value column = is_host_ ? builder.x() : builder.x() & (side - 1);
    const auto row = [&](int turn) {
      return is_host_ ? scope.index(turn) : turn * (team_ / side) + (builder.x() >> log2_of(side));
    };
    const auto in_tile = [&](int turn) { return is_host_ ? turn * side + column : column * pitch() + row(turn); };
    std::vector<Piece> moved(side);
    for (int turn = 0; turn < side; ++turn) moved[turn] = piece(scope, filter, first + row(turn));

    builder.loop((scope[samples_] + (side - 1)) >> log2_of(side), [&](Value tiles_done) {
      const Value done = tiles_done * side;
      const auto index = [&](int turn) { return moved[turn].start + done + column; };
      const auto exists = [&](int turn) { return done + column < moved[turn].samples; };
      std::vector<Element> fetched(side);
      for (int turn = 0; turn < side; ++turn) fetched[turn] = scope.read(1, index(turn), exists(turn));
      for (int turn = 0; turn < side; ++turn) tile.store(in_tile(turn), fetched[turn]);
      turn_over(builder, tile);
      builder.loop(min(scope[samples_] - done, side), [&](Value time) {
        const Value place = time * pitch() + builder.x();
        const Element y = advance(sections, tile.load(place), state);
        if (from_rest_) return;
        tile.store(place, y);
        const Value ends = done + time + 1 == own.left;
        builder.branch(ends, [&] {
          for (int i = 0; i < cascade_.size(); ++i)
            builder.store(scope.output(1), (filter * cascade_.size() + i) * scope[lines_] + own.line, state[i].get(),
                          ends);
        });
      });
      if (!from_rest_) {
        turn_over(builder, tile);
        for (int turn = 0; turn < side; ++turn) scope.write(0, index(turn), tile.load(in_tile(turn)), exists(turn));
      }
      builder.barrier();
    });
    for (int i = 0; from_rest_ && i < cascade_.size(); ++i)
      builder.store(scope.output(0), slot(i), state[i].get(), own.samples > 0);
  }

 private:
  static constexpr int side = 16;

  struct Piece {
    Value line;
    Value number;
    Value start;
    Value left;     ///< The samples from its start to its line's end, and
    Value samples;  ///< its own. Both are 0 past the last line.
  };

  Piece piece(const Scope& scope, Value filter, Value index) const {
    const auto [line, number] = scope.divide(index, pieces_);
    const Value before = number * scope[samples_];
    const Value left = select(line < scope[lines_], scope[length_] - before, 0);
    return {line, number, (filter * scope[lines_] + line) * scope[length_] + before, left, min(left, scope[samples_])};
  }

  /// On a GPU, it spreads the samples of a piece over the banks.
  int pitch() const { return is_host_ ? team_ : team_ + 2; }

  /// A GPU's lanes can go through the tile either way. The host's need it transposed.
  void turn_over(ir::Builder& builder, const Plane& tile) const {
    builder.barrier();
    if (!is_host_) return;
    std::vector<Element> rows;
    tile.load_run(builder.x() * side, side, rows);
    builder.barrier();
    for (int i = 0; i < side; ++i) tile.store(i * side + builder.x(), rows[i]);
    builder.barrier();
  }

  static Element advance(const Sections& sections, const Element& x, const std::vector<ir::Variable>& state) {
    Expansions sample{{x.real, 1}};
    if (is_complex(x.dtype)) sample.emplace_back(x.imag, 1);
    Expansions delays;
    for (const ir::Variable& delay : state) delays.emplace_back(delay.get(), 1);
    const Expansions y = sections.step(sample, delays);
    for (std::size_t i = 0; i < state.size(); ++i) state[i].set(delays[i].parts[0]);
    return {x.dtype, y[0].parts[0], is_complex(x.dtype) ? y[1].parts[0] : Value()};
  }

  Cascade cascade_;
  bool from_rest_;
  bool is_host_;
  int team_;
  Word length_;
  Word samples_;
  Word lines_;
  Word slots_;
  Divisor pieces_;
  Divisor teams_;
};

std::int64_t largest_index(const Cascade& cascade, const Pieces& pieces) {
  return (pieces.filters * pieces.lines + 64) * (pieces.length + 2 * pieces.slots * cascade.size());
}

}  // namespace

Routine piece_responses(const Machine& machine, const Cascade& cascade, const Pieces& pieces) {
  Routine routine("filter_from_rest", largest_index(cascade, pieces));
  routine.outputs = {
      {real_type(cascade.dtype), {2, pieces.filters, cascade.size(), pieces.lines * pieces.slots}, true}};
  routine.body = PieceFilter(routine, machine, cascade, pieces, true);
  return routine;
}

Routine filter_pieces(const Machine& machine, const Cascade& cascade, const Pieces& pieces) {
  Routine routine("filter", largest_index(cascade, pieces));
  routine.outputs = {{cascade.dtype, {pieces.filters, pieces.lines, pieces.length}},
                     {real_type(cascade.dtype), {pieces.filters, cascade.size(), pieces.lines}}};
  routine.body = PieceFilter(routine, machine, cascade, pieces, false);
  return routine;
}

// A lane's column is what becomes of a state that is 1 in that place alone.
Routine state_matrices(const Cascade& cascade, std::int64_t filters) {
  const int size = cascade.size();
  Routine routine("state_matrix", 3 * filters * size * size);
  routine.depends_on(cascade.sections, cascade.order);
  routine.grid = {size, filters};
  routine.group = 1;
  routine.work = 200 * filters * size * size;
  routine.outputs = {{real_type(cascade.dtype), {3, filters, size, size}}};
  const Word part_size = routine.index(filters * size * size);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value zero = builder.typed(math::lane_type(cascade.dtype), 0);
    Expansions state;
    for (int i = 0; i < size; ++i) state.emplace_back(select(builder.x() == i, 1, zero), 3);
    Sections(scope, cascade, builder.y()).step(Expansions(is_complex(cascade.dtype) ? 2 : 1, {zero, 3}), state);
    for (int i = 0; i < 3 * size; ++i) {
      builder.store(scope.output(0), i / size * scope[part_size] + (builder.y() * size + i % size) * size + builder.x(),
                    state[i % size].parts[i / size]);
    }
  };
  return routine;
}

// A lane multiplies one row of a matrix by one column.
Routine carry_states(Carry step, DType dtype, std::int64_t filters, std::int64_t size, std::int64_t pairs) {
  const int parts = step == Carry::square ? 3 : 2;
  const std::int64_t columns = step == Carry::square ? size : pairs;
  Routine routine("carry_states", 4 * filters * size * std::max(size, columns));
  routine.depends_on(step);
  routine.grid = {columns, filters * size};
  routine.work = 16 * parts * filters * size * size * columns;
  routine.outputs = {{dtype, {parts, filters, size, step == Carry::split ? 2 * columns : columns}}};
  const Word rows = routine.index(filters * size);
  const Word width = routine.index(columns);
  const Divisor by_size = routine.divisor(size);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value side = scope[by_size.value];
    const Value top = builder.y() - scope.divide(builder.y(), by_size)[1];
    const auto place = [&](int part, Value row) { return (part * scope[rows] + row) * scope[width] + builder.x(); };
    // Of a pair of responses, the first or the second.
    const auto column = [&](int input, Value row, int of_pair) {
      Values found(parts);
      for (int part = 0; part < parts; ++part) {
        found[part] = input == 1 ? builder.load_pair(scope.input(1), place(part, row))[of_pair]
                                 : builder.load(scope.input(input), place(part, row));
      }
      return found;
    };
    const Values start = step == Carry::square ? Values(parts, builder.typed(math::lane_type(dtype), 0))
                                               : column(1, builder.y(), step == Carry::join ? 1 : 0);
    Expansion total(iterate(side, start, [&](Value j, const Values& before) {
      Values entry(parts);
      for (int part = 0; part < parts; ++part)
        entry[part] = builder.load(scope.input(0), (part * scope[rows] + builder.y()) * side + j);
      const Values factor = column(static_cast<int>(step), top + j, 0);
      Expansion sum(before);
      sum.add_product(entry, factor);
      // An unstable filter's matrix may overflow, and must still leave a state of rest at rest. And an infinite state
      // must not reach the sections before its own.
      const Value is_zero = (factor[0] == 0) | (entry[0] == 0);
      for (int part = 0; part < parts; ++part) sum.parts[part] = select(is_zero, before[part], sum.parts[part]);
      return sum.parts;
    }));
    total.settle();
    const Values first = step == Carry::split ? column(2, builder.y(), 0) : Values();
    for (int part = 0; part < parts; ++part) {
      if (step == Carry::split) {
        builder.store_pair(scope.output(0), place(part, builder.y()), first[part], total.parts[part]);
      } else {
        builder.store(scope.output(0), place(part, builder.y()), total.parts[part]);
      }
    }
  };
  return routine;
}

// A team takes a line, and its lanes the samples that follow the one whose turn it is.
Routine feed_back(const Machine& machine, DType dtype, const Pieces& pieces, std::int64_t order) {
  const std::int64_t lines = pieces.filters * pieces.lines;
  const int team = machine.is_host() ? 16 : machine.team_threads();
  Routine routine("feed_back", lines * (pieces.length + order) + team);
  routine.team = team;
  routine.group = machine.is_host() ? team : 1;
  routine.grid = {team, lines};
  routine.work = 8 * lines * pieces.length * order;
  routine.outputs = {{dtype, {pieces.filters, pieces.lines, pieces.length + order}, false, 1}};
  const Word length = routine.index(pieces.length);
  const Word delays = routine.index(order);
  const Divisor by_lines = routine.divisor(pieces.lines);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value denominator = scope.divide(builder.y(), by_lines)[0] * (scope[delays] + 1);
    builder.loop(scope[length], [&](Value time) {
      const Value now = builder.y() * (scope[length] + scope[delays]) + time;
      const Element y = math::load(builder, dtype, scope.output(0), now);
      const Element negated{dtype, -y.real, is_complex(dtype) ? -y.imag : Value()};
      builder.loop((scope[delays] + (team - 1)) >> log2_of(team), [&](Value turn) {
        const Value delay = turn * team + 1 + builder.x();
        const Value exists = delay <= scope[delays];
        const Element later = math::load(builder, dtype, scope.output(0), now + delay, exists);
        scope.write(0, now + delay, math::multiply_add(scope.read(0, denominator + delay, exists), negated, later),
                    exists);
      });
      builder.full_barrier();
    });
  };
  return routine;
}

}  // namespace isobit::kernels
