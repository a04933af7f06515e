// A D2Q9 fluid in a channel that is periodic along its rows, with walls above and below.
//
// The fluid starts as one small pattern, repeated. Nothing travels faster than a cell a step, so far from the walls it
// keeps repeating, and a host simulation of one narrow, shortened strip gives the value of every cell at any size.
#include <array>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

#include "bench/check.hpp"
#include "cases/workloads.hpp"

namespace tool::cases {
namespace {

using ib::Array;

constexpr int lattice_steps = 100;
constexpr double relaxation = 1.7;
constexpr std::int64_t period = 16;
constexpr std::int64_t strip_rows = 256;
static_assert(strip_rows / 2 - period > lattice_steps, "the strip needs a whole period that neither wall has reached");

struct Direction {
  int down;
  int right;
  double weight;
  std::size_t opposite;
};

constexpr std::array<Direction, 9> directions{{{0, 0, 4.0 / 9, 0},
                                               {0, 1, 1.0 / 9, 2},
                                               {0, -1, 1.0 / 9, 1},
                                               {1, 0, 1.0 / 9, 4},
                                               {-1, 0, 1.0 / 9, 3},
                                               {1, 1, 1.0 / 36, 6},
                                               {-1, -1, 1.0 / 36, 5},
                                               {1, -1, 1.0 / 36, 8},
                                               {-1, 1, 1.0 / 36, 7}}};

Arrays collide(const Arrays& f) {
  const Array density = ib::add_n(f);
  const Array right = (f[1] - f[2] + f[5] - f[6] - f[7] + f[8]) / density;
  const Array down = (f[3] - f[4] + f[5] - f[6] + f[7] - f[8]) / density;
  const Array at_rest = 1 - 1.5 * (right * right + down * down);
  Arrays relaxed;
  for (std::size_t i = 0; i < directions.size(); ++i) {
    const Array along = directions[i].down * down + directions[i].right * right;
    const Array equilibrium = directions[i].weight * density * (at_rest + along * (3 + 4.5 * along));
    relaxed.push_back(f[i] + relaxation * (equilibrium - f[i]));
  }
  return relaxed;
}

Arrays stream(const Arrays& f) {
  Arrays moved;
  for (std::size_t i = 0; i < directions.size(); ++i) {
    const Direction& direction = directions[i];
    moved.push_back(ib::roll(f[i], {direction.down, direction.right}, {.axis = {0, 1}}));
    if (direction.down == 0) continue;
    // What would come in through a wall is what ran into it, turned back.
    const int wall = direction.down > 0 ? 0 : -1;
    moved.back().set(wall, f[direction.opposite].at(wall));
  }
  return moved;
}

using Cell = std::array<double, directions.size()>;

Cell collide_on_host(Cell cell) {
  double density = 0;
  double down = 0;
  double right = 0;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    density += cell[i];
    down += directions[i].down * cell[i];
    right += directions[i].right * cell[i];
  }
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const double along = directions[i].down * down + directions[i].right * right;
    const double second_order = (4.5 * along * along - 1.5 * (down * down + right * right)) / density;
    cell[i] += relaxation * (directions[i].weight * (density + 3 * along + second_order) - cell[i]);
  }
  return cell;
}

/// The strip after all steps: `strip_rows` rows of `period` cells.
std::vector<Cell> simulate_on_host(const Arrays& pattern) {
  std::vector<Cell> cells(strip_rows * period);
  for (std::size_t i = 0; i < directions.size(); ++i) {
    const std::vector<double> values = read(pattern[i]);
    for (std::size_t at = 0; at < cells.size(); ++at) cells[at][i] = values[at % values.size()];
  }
  std::vector<Cell> next(cells.size());
  for (int step = 0; step < lattice_steps; ++step, cells.swap(next)) {
    for (std::int64_t at = 0; at < std::ssize(cells); ++at) {
      const Cell cell = collide_on_host(cells[at]);
      for (std::size_t i = 0; i < directions.size(); ++i) {
        const std::int64_t row = at / period + directions[i].down;
        const std::int64_t column = (at + period + directions[i].right) % period;
        const bool hits_wall = row < 0 || row == strip_rows;
        (hits_wall ? next[at][directions[i].opposite] : next[row * period + column][i]) = cell[i];
      }
    }
  }
  return cells;
}

/// The row of the strip that equals `row` of a channel of `rows`.
std::int64_t row_in_strip(std::int64_t row, std::int64_t rows) {
  constexpr std::int64_t half = strip_rows / 2;
  if (row < half) return row;
  return row >= rows - half ? row - rows + strip_rows : half + row % period;
}

}  // namespace

Benchmark lattice_boltzmann(Inputs& inputs) {
  const std::int64_t side = inputs.matrix()[0];
  Arrays pattern;
  Arrays start;
  for (const Direction& direction : directions) {
    pattern.push_back(inputs.uniform({period, period}, 0.9 * direction.weight, 1.1 * direction.weight));
    start.push_back(ib::copy(ib::tile(pattern.back(), {side / period, side / period})));
  }
  ib::synchronize(start);
  const auto run = [=] {
    Arrays f = start;
    for (int step = 0; step < lattice_steps; ++step) f = stream(collide(f));
    return f;
  };
  const auto check = [=](const Arrays& results) {
    const std::vector<Cell> strip = simulate_on_host(pattern);
    for (std::size_t i = 0; i < directions.size(); ++i) {
      const auto exact = [&](std::int64_t at) {
        return strip[row_in_strip(at / side, side) * period + at % period][i];
      };
      expect_form(results.at(i), start[i].shape(), start[i].dtype());
      expect_formula(results[i], exact, {.relative = ulps(start[i].dtype(), 2 * lattice_steps).relative});
    }
  };
  return posed({"lattice_boltzmann", start, {{"steps", lattice_steps}, {"relaxation", relaxation}}},
               {.run = run,
                .check = check,
                .bytes = 2 * directions.size() * start[0].nbytes() * lattice_steps,
                .steps = lattice_steps});
}

}  // namespace tool::cases
