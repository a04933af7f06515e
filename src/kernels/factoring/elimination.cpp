#include "kernels/factoring/elimination.hpp"

#include "kernels/factoring/steps.hpp"

namespace isobit::kernels {
namespace {

/// The lanes whose candidates for a pivot one lane compares.
constexpr int pivot_fan = 16;

/// `start` less `count` products, in turn.
Element less_products(const Element& start, Value count, const std::function<std::array<Element, 2>(Value)>& factors) {
  const bool has_imag = is_complex(start.dtype);
  const auto parts = [&](const Element& x) { return has_imag ? std::vector{x.real, x.imag} : std::vector{x.real}; };
  const auto whole = [&](const std::vector<Value>& x) { return Element{start.dtype, x[0], has_imag ? x[1] : Value()}; };
  const auto step = [&](Value k, const std::vector<Value>& before) {
    const auto [a, b] = factors(k);
    return parts(less_product(whole(before), a, b));
  };
  return whole(iterate(count, parts(start), step, 4));
}

/// A team's matrix. Columns are finished from the left, so a step reads much and writes little.
class Panel {
 public:
  Panel(Scope& scope, int team, Value batch, Value rows, Value columns)
      : scope_(scope), builder_(scope.builder), team_(team), batch_(batch), rows_(rows), columns_(columns) {}

  /// With `record`, it keeps no order, and tells that of each step's row.
  void lu(const std::function<void(Value step, Value row)>& record) {
    std::vector<Plane> board;  // Each lane's best size, and its row.
    for (const DType dtype : team_ == 1 ? std::vector<DType>() : std::vector{real_type(dtype_), int32})
      board.emplace_back(builder_, dtype, team_);
    if (!record)
      each(scope_.index(0), rows_, [&](Value i, Value live) { set_order(i, convert(i, ir::Type::i32), live); });
    builder_.loop(min(rows_, columns_), [&](Value j) {
      const ir::Variable greatest(builder_.typed(math::lane_type(dtype_), -1));
      const ir::Variable row(convert(j, ir::Type::i32));
      const auto consider = [&](Value size, Value place, Value live) {
        const Value best = greatest.get();
        const Value wins = both((size > best) | ((size == best) & (place < row.get())), live);
        greatest.set(select(wins, size, best));
        row.set(select(wins, place, row.get()));
      };
      each(j, rows_, [&](Value i, Value live) {
        const Element x = eliminate(i, j, j, live);
        consider(pivot_size(x), convert(i, ir::Type::i32), live);
      });
      for (int left = team_; left > 1; left /= pivot_fan) {
        board[0].store(lane(), {real_type(dtype_), greatest.get()});
        board[1].store(lane(), {int32, row.get()});
        meet();
        builder_.loop(pivot_fan, [&](Value k) {
          const Value other = left == pivot_fan ? k : (lane() & (pivot_fan - 1)) + k * pivot_fan;
          consider(board[0].load(other).real, board[1].load(other).real, {});
        });
        meet();
      }
      const Value winner = convert(row.get(), j.type());
      swap_rows(j, winner);
      record ? record(j, winner) : swap_order(j, winner);
      meet();
      const Element pivot = get(j, j);
      each(j + 1, rows_, [&](Value i, Value live) {
        const Element x = get(i, j, live);
        set(i, j, math::select(is_zero(pivot), x, quotient(x, pivot)), live);
      });
      each(j + 1, columns_, [&](Value c, Value live) { eliminate(j, c, j, live); });
      meet();
    });
  }

  void cholesky() {
    builder_.loop(columns_, [&](Value j) {
      each(j, rows_, [&](Value i, Value live) {
        const auto factors = [&](Value k) { return std::array{conjugated(get(j, k)), get(i, k, live)}; };
        set(i, j, less_products(get(i, j, live), j, factors), live);
      });
      meet();
      const Value root = sqrt(get(j, j).real);
      meet();
      each(j, rows_, [&](Value i, Value live) {
        const Element x = get(i, j, live);
        set(i, j,
            {dtype_, select(i == j, root, x.real / root),
             is_complex(dtype_) ? select(i == j, 0, x.imag / root) : Value()},
            live);
      });
      meet();
    });
  }

 private:
  Value lane() const { return team_ == 1 ? scope_.index(0) : builder_.x(); }
  Value at(Value position, Value count) const {
    return team_ == 1 ? position * batch_ + builder_.x() : builder_.y() * count + position;
  }
  Element get(Value i, Value j, Value live = {}) const {
    return math::load(builder_, dtype_, scope_.output(0), at(j * rows_ + i, rows_ * columns_), live);
  }
  void set(Value i, Value j, const Element& x, Value live) const {
    scope_.write(0, at(j * rows_ + i, rows_ * columns_), x, live);
  }
  void set_order(Value i, Value row, Value live) const { builder_.store(scope_.output(1), at(i, rows_), row, live); }
  void meet() const {
    if (team_ > 1) builder_.full_barrier();
  }

  /// Shares the indices from `first` below `end` among the team.
  void each(Value first, Value end, const std::function<void(Value, Value)>& body) const {
    builder_.loop((end - first + (team_ - 1)) >> log2_of(team_), [&](Value turn) {
      const Value i = first + turn * team_ + lane();
      body(i, team_ == 1 ? Value() : i < end);
    });
  }

  /// Applies the first `steps` steps to one element.
  Element eliminate(Value i, Value j, Value steps, Value live) const {
    const Element x = less_products(get(i, j, live), steps, [&](Value k) {
      return std::array{get(i, k, live), get(k, j, live)};
    });
    set(i, j, x, live);
    return x;
  }

  void swap_rows(Value a, Value b) const {
    each(scope_.index(0), columns_, [&](Value c, Value live) {
      const std::array held{get(a, c, live), get(b, c, live)};
      set(a, c, held[1], live);
      set(b, c, held[0], live);
    });
  }

  void swap_order(Value a, Value b) const {
    const Value first = team_ == 1 ? Value() : lane() == 0;
    const auto order = [&](Value i) { return builder_.load(scope_.output(1), at(i, rows_), first); };
    const std::array held{order(a), order(b)};
    set_order(a, held[1], first);
    set_order(b, held[0], first);
  }

  Scope& scope_;
  ir::Builder& builder_;
  DType dtype_ = scope_.output_type(0);
  int team_;
  Value batch_;
  Value rows_;
  Value columns_;
};

Routine on_panels(std::string_view name, const Machine& machine, const Panels& panels,
                  const std::function<void(Scope&, Panel&)>& work) {
  const std::int64_t size = panels.batch * panels.rows * panels.columns;
  Routine routine(name, machine.is_host() ? INT64_MAX : 2 * size);
  // The search for a pivot needs a power of its fan.
  const bool is_narrow = machine.is_host() || machine.team_threads() < ir::block_threads;
  const int team = panels.interleaved ? 1 : is_narrow ? pivot_fan : ir::block_threads;
  routine.team = team;
  routine.group = machine.is_host() ? 0 : 1;
  routine.grid = panels.interleaved ? ir::Grid{panels.batch, 1} : ir::Grid{team, panels.batch};
  routine.work = 4 * size * (panels.columns + 8);
  const Word batch = routine.index(panels.batch);
  const Word rows = routine.index(panels.rows);
  const Word columns = routine.index(panels.columns);
  routine.body = [=](Scope& scope) {
    Panel panel(scope, team, scope[batch], scope[rows], scope[columns]);
    work(scope, panel);
  };
  return routine;
}

}  // namespace

Routine lu_panel(const Machine& machine, const Panels& panels, const std::optional<PivotPlace>& pivots) {
  if (!pivots) return on_panels("lu", machine, panels, [](Scope&, Panel& panel) { panel.lu({}); });
  // These follow the three words of `on_panels`.
  constexpr Word first{3};
  constexpr Word count{4};
  Routine routine = on_panels("lu_pivots", machine, panels, [=](Scope& scope, Panel& panel) {
    panel.lu([&](Value step, Value row) {
      scope.write(1, scope.builder.y() * scope[count] + scope[first] + step,
                  {int64, convert(scope[first] + row + 1, ir::Type::i64)}, scope.builder.x() == 0);
    });
  });
  routine.index(pivots->first);
  routine.index(pivots->count);
  return routine;
}

Routine cholesky_panel(const Machine& machine, const Panels& panels) {
  return on_panels("cholesky", machine, panels, [](Scope&, Panel& panel) { panel.cholesky(); });
}

Routine substitute(const Panels& sides, bool unit_diagonal) {
  const bool interleaved = sides.interleaved;
  Routine routine("substitute", 2 * sides.batch * sides.rows * std::max(sides.rows, sides.columns));
  routine.depends_on(interleaved, unit_diagonal);
  routine.grid = interleaved ? ir::Grid{sides.batch, sides.columns} : ir::Grid{sides.columns, sides.batch};
  routine.work = 4 * sides.batch * sides.rows * sides.rows * sides.columns;
  const Word batch = routine.index(sides.batch);
  const Word rows = routine.index(sides.rows);
  const Word columns = routine.index(sides.columns);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value column = interleaved ? builder.y() : builder.x();
    const auto at = [&](Value i, Value j, Word width) {
      return interleaved ? (i * scope[width] + j) * scope[batch] + builder.x()
                         : (builder.y() * scope[rows] + i) * scope[width] + j;
    };
    const auto unknown = [&](Value i) {
      return math::load(builder, scope.output_type(0), scope.output(0), at(i, column, columns));
    };
    builder.loop(scope[rows], [&](Value i) {
      const Element x = less_products(unknown(i), i, [&](Value k) {
        return std::array{scope.read(0, at(i, k, rows)), unknown(k)};
      });
      scope.write(0, at(i, column, columns), unit_diagonal ? x : quotient(x, scope.read(0, at(i, i, rows))));
    });
  };
  return routine;
}

// Each lane follows its own row back through the swaps, since making them in turn would take one lane far longer.
Routine follow_pivots(std::int64_t batch, std::int64_t rows, std::int64_t pivots) {
  Routine routine("follow_pivots", batch * rows);
  routine.grid = {rows, batch};
  routine.work = batch * rows * pivots;
  const Word length = routine.index(rows);
  const Word count = routine.index(pivots);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const auto step = [&](Value turn, const std::vector<Value>& before) {
      const Value k = scope[count] - 1 - turn;
      const Value pivot = convert(scope.read(0, builder.y() * scope[count] + k).real, k.type()) - 1;
      return std::vector{select(before[0] == k, pivot, select(before[0] == pivot, k, before[0]))};
    };
    const Value row = iterate(scope[count], {builder.x()}, step, 16)[0];
    scope.write(0, builder.y() * scope[length] + builder.x(), {int32, convert(row, ir::Type::i32)});
  };
  return routine;
}

// Earlier steps have moved the row that step `i` wants, each time to the place of the row that they wanted themselves.
Routine find_pivots(std::int64_t batch, std::int64_t rows) {
  Routine routine("find_pivots", batch * rows);
  routine.grid = {rows, batch};
  routine.work = 64 * batch * rows;
  routine.outputs = {{int32, {batch, rows}}};
  const Word length = routine.index(rows);
  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value first = builder.y() * scope[length];
    const auto wanted = [&](Value step, Value mask) {
      return convert(scope.read(0, first + step, mask).real, first.type());
    };
    const ir::Variable place(wanted(builder.x(), {}));
    builder.loop(scope[length], [&](Value /*turn*/) {
      const Value has_moved = (place.get() < builder.x()) & (builder.x() < scope[length]);
      builder.exit_unless(has_moved);
      place.set(select(has_moved, wanted(place.get(), has_moved), place.get()));
    });
    scope.write(0, first + builder.x(), {int32, convert(place.get(), ir::Type::i32)});
  };
  return routine;
}

}  // namespace isobit::kernels
