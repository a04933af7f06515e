// Floats are compared as the integers of `math/order.hpp`, for which the lesser of two is one instruction.
#include <algorithm>
#include <bit>

#include "kernels/image/filters.hpp"
#include "math/basic.hpp"
#include "math/order.hpp"

namespace isobit::kernels {
namespace {

using math::Nans;

Routine masked_routine(std::string_view name, const Filtering& filtering, const Mask& mask) {
  Routine routine(name, largest_index(filtering));
  routine.depends_on(hash_bytes(mask.data(), mask.size()));
  return routine;
}

Line keys_of(const Line& pixels, Nans nans) {
  return each_part([&](Value pixel) { return math::to_ordered(pixel, nans); }, pixels);
}

/// Erosion or dilation. NaN wins in both.
struct Extreme {
  bool greatest;
  DType dtype;
  bool is_native = false;  ///< The machine compares the pixels as they are.

  Line keys(const Line& pixels) const { return is_native ? pixels : keys_of(pixels, nans()); }
  Nans nans() const { return greatest ? Nans::last : Nans::first; }
  Value operator()(Value a, Value b) const { return greatest ? max(a, b) : min(a, b); }
  Line operator()(const Line& a, const Line& b) const { return a.empty() ? b : b.empty() ? a : each_part(*this, a, b); }

  std::vector<Element> results(const Line& best) const {
    if (is_native) return as_elements(dtype, best);
    return as_elements(
        dtype, each_part([&](Value key) { return math::from_ordered(key, math::lane_type(dtype), nans()); }, best));
  }
};

/// Van Herk's method down the columns, whose partial results the tile's rows share, and doubling along the rows.
Value over_rectangle(const Extreme& extreme, const Tile& tile, const std::vector<Line>& rows, int first,
                     const WindowShape& window) {
  const int split = (first / window.rows + 1) * window.rows;
  Line above;
  Line below;
  for (int row = split - 1; row >= first; --row) above = extreme(above, rows[row]);
  for (int row = split; row < first + window.rows; ++row) below = extreme(below, rows[row]);
  Line line = extreme(above, below);
  for (int covered = 1; covered < window.columns; covered *= 2)
    line = extreme(line, tile.moved(line, std::min(covered, window.columns - covered)));
  return tile.at(line, 0);
}

/// Batcher's merge of two sorted lists, of any lengths.
std::vector<Line> merged(const std::vector<Line>& a, const std::vector<Line>& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  const auto every_other = [](const std::vector<Line>& list, std::size_t first) {
    std::vector<Line> part;
    for (std::size_t i = first; i < list.size(); i += 2) part.push_back(list[i]);
    return part;
  };
  std::vector<Line> result;
  const auto add_in_order = [&](const Line& x, const Line& y) {
    result.push_back(each_part(ir::min, x, y));
    result.push_back(each_part(ir::max, x, y));
  };
  if (a.size() + b.size() == 2) return add_in_order(a[0], b[0]), result;
  const std::vector<Line> evens = merged(every_other(a, 0), every_other(b, 0));
  const std::vector<Line> odds = merged(every_other(a, 1), every_other(b, 1));
  result.push_back(evens[0]);
  for (std::size_t i = 0; i < odds.size() || i + 1 < evens.size(); ++i) {
    if (i < odds.size() && i + 1 < evens.size()) {
      add_in_order(odds[i], evens[i + 1]);
    } else {
      result.push_back(i < odds.size() ? odds[i] : evens[i + 1]);
    }
  }
  return result;
}

std::vector<Line> all_merged(std::span<const std::vector<Line>> lists) {
  if (lists.size() <= 1) return lists.empty() ? std::vector<Line>() : lists[0];
  const std::vector<Line> lower = all_merged(lists.first(lists.size() / 2));
  return merged(lower, all_merged(lists.subspan(lists.size() / 2)));
}

/// The mean of the pixels with these keys. That of integers is rounded to even, and neither overflows.
Element between(Value low_key, Value high_key, DType dtype, DType result) {
  const Value low = math::from_ordered(low_key, math::lane_type(dtype), Nans::last);
  const Value high = math::from_ordered(high_key, math::lane_type(dtype), Nans::last);
  if (low.id() == high.id()) return {dtype, low};
  if (is_floating(dtype) || is_floating(result)) {
    const DType real = dtype == float64 || result == float64 ? float64 : float32;
    const Value a = convert(low, math::lane_type(real));
    const Value b = convert(high, math::lane_type(real));
    return {real, select(math::isinf(a + b), a * 0.5 + b * 0.5, (a + b) * 0.5)};
  }
  const Value below = (low & high) + ((low ^ high) >> 1);
  return {dtype, below + (below & (low ^ high) & 1)};
}

Value is_counted(const Scope& scope, bool has_mask, const WindowLoop::Tap& tap) {
  return has_mask ? scope.read(1, tap.number).real != 0 : scope.builder.bits(ir::Type::b1, 1);
}

/// Over every run of nine neighbours on the circle, the `outer` of their `inner`.
Value over_arcs(const Line& circle, Value (*inner)(Value, Value), Value (*outer)(Value, Value)) {
  // Two arcs share each run of eight that starts at an odd place.
  const auto run = [&](auto self, int first, int length) -> Value {
    if (length == 1) return circle[first % 16];
    const Value lower = self(self, first, length / 2);
    return inner(lower, self(self, first + length / 2, length / 2));
  };
  Value best;
  for (int first = 1; first < 16; first += 2) {
    const Value arc = inner(run(run, first, 8), outer(circle[first - 1], circle[(first + 8) % 16]));
    best = best.present() ? outer(best, arc) : arc;
  }
  return best;
}

}  // namespace

Routine extreme_tiles(const Filtering& filtering, const Mask& mask, bool greatest) {
  Routine routine = masked_routine(greatest ? "dilate" : "erode", filtering, mask);
  const WindowShape window = filtering.window;
  const Extreme extreme{greatest, filtering.working, filtering.machine.orders_floats && filtering.working == float32};
  const bool is_long = mask.empty() && window.rows > 5 && itemsize(filtering.working) < 8;
  tile_windows(routine, filtering, {is_long ? 8 : 4, 2}, [=](Scope&, const Tile& tile) {
    std::vector<Line> rows(tile.height() + window.rows - 1);
    for (int row = 0; row < std::ssize(rows); ++row) rows[row] = extreme.keys(tile.row(row));
    Line keys;
    for (int i = 0; i < tile.height(); ++i) {
      Line best = mask.empty() ? Line{over_rectangle(extreme, tile, rows, i, window)} : Line();
      for (int tap = 0; tap < std::ssize(mask); ++tap) {
        if (mask[tap] != 0) best = extreme(best, Line{tile.at(rows[i + tap / window.columns], tap % window.columns)});
      }
      keys.push_back(best[0]);
    }
    return extreme.results(keys);
  });
  return routine;
}

Routine extreme_loop(const Filtering& filtering, bool has_mask, bool greatest) {
  Routine routine(greatest ? "dilate_in_loops" : "erode_in_loops", largest_index(filtering));
  const Extreme extreme{greatest, filtering.working};
  loop_windows(routine, filtering, 4, [=](Scope& scope, const WindowLoop& loop) {
    const ir::Type type = math::to_ordered(loop.centres[0], extreme.nans()).type();
    const Value top = scope.builder.bits(type, ir::bit_mask(type) >> (ir::is_signed(type) ? 1 : 0));
    return extreme.results(
        loop.fold(Line(loop.centres.size(), greatest ? ~top : top), [&](const Line& best, const WindowLoop::Tap& tap) {
          const Value counts = is_counted(scope, has_mask, tap);
          return each_part([&](Value old, Value key) { return select(counts, extreme(old, key), old); }, best,
                           keys_of(tap.pixels, extreme.nans()));
        }));
  });
  return routine;
}

// Each column is sorted once for all the windows that have it. What the middle does not depend on is dropped.
Routine median_tiles(const Filtering& filtering, const Mask& mask) {
  Routine routine = masked_routine("median_filter", filtering, mask);
  const WindowShape window = filtering.window;
  const DType dtype = filtering.working;
  const int rows = window.area() > 16 ? 1 : filtering.machine.has_warps() && itemsize(dtype) < 8 ? 4 : 2;
  tile_windows(routine, filtering, {rows, 1}, [=](Scope& scope, const Tile& tile) {
    std::vector<Element> results;
    for (int i = 0; i < tile.height(); ++i) {
      std::vector<std::vector<Line>> columns(window.columns);
      for (int column = 0; column < window.columns; ++column) {
        std::vector<std::vector<Line>> pixels;
        for (int row = 0; row < window.rows; ++row) {
          if (mask.empty() || mask[row * window.columns + column] != 0)
            pixels.push_back({keys_of(tile.row(i + row), Nans::last)});
        }
        for (const Line& line : all_merged(pixels)) columns[column].push_back({tile.at(line, column)});
      }
      const std::vector<Line> all = all_merged(columns);
      results.push_back(between(all[(all.size() - 1) / 2][0], all[all.size() / 2][0], dtype, scope.output_type(0)));
    }
    return results;
  });
  routine.work *= 4;
  return routine;
}

// The middle keys are found bit by bit from the highest, by counting the pixels below each guess.
Routine median_loop(const Filtering& filtering, bool has_mask, std::int64_t count) {
  Routine routine("median_filter_in_loops", largest_index(filtering));
  std::vector<Word> ranks{routine.number(int32, count / 2)};
  if (count % 2 == 0) ranks.insert(ranks.begin(), routine.number(int32, count / 2 - 1));
  loop_windows(routine, filtering, 1, [=, dtype = filtering.working](Scope& scope, const WindowLoop& loop) {
    const ir::Type type = math::to_ordered(loop.centres[0], Nans::last).type();
    const int width = ir::bit_width(type);
    const Value least = scope.builder.bits(type, ir::is_signed(type) ? std::uint64_t{1} << (width - 1) : 0);
    const Line middle = ir::iterate(scope.index(width), Line(ranks.size(), least), [&](Value turn, const Line& found) {
      const Line guesses = each_part([&](Value key) { return key ^ (1 << convert(width - 1 - turn, type)); }, found);
      const Line below = loop.fold(
          Line(ranks.size(), scope.builder.bits(ir::Type::i32, 0)),
          [&](const Line& counts, const WindowLoop::Tap& tap) {
            const Value key = math::to_ordered(tap.pixels[0], Nans::last);
            const Value wanted = is_counted(scope, has_mask, tap);
            return each_part([&](Value sum, Value guess) { return select(wanted & (key < guess), sum + 1, sum); },
                             counts, guesses);
          });
      Line next;
      for (std::size_t i = 0; i < ranks.size(); ++i)
        next.push_back(select(below[i] <= scope[ranks[i]], guesses[i], found[i]));
      return next;
    });
    return std::vector{between(middle.front(), middle.back(), dtype, scope.output_type(0))};
  });
  routine.work *= 8;
  return routine;
}

Routine corner_scores(const Filtering& filtering, const Scalar& least_difference) {
  constexpr std::array down{3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1, 0, 1, 2, 3};
  Routine routine("fast", largest_index(filtering));
  const DType dtype = filtering.working;
  const Word threshold = routine.number(dtype, least_difference);
  tile_windows(routine, filtering, {.rows = 1, .registers = 1, .is_fixed = true}, [=](Scope& scope, const Tile& tile) {
    const auto key = [&](int row, int column) { return tile.at(keys_of(tile.row(3 + row), Nans::last), 3 + column); };
    const auto on_circle = [&](int i) { return key(down[i], down[(i + 12) % 16]); };
    const auto difference = [&, centre = key(0, 0)](Value high, Value low) {
      const auto value = [&](Value ordered) { return math::from_ordered(ordered, math::lane_type(dtype), Nans::last); };
      const Value brighter = value(max(high, centre)) - value(centre);
      const Value darker = value(centre) - value(min(low, centre));
      return select(brighter > darker, brighter, darker);
    };
    // Every arc has one of each two opposite points, which rules most pixels out.
    const Value bound = difference(min(max(on_circle(0), on_circle(8)), max(on_circle(4), on_circle(12))),
                                   max(min(on_circle(0), on_circle(8)), min(on_circle(4), on_circle(12))));
    const auto score = [&] {
      Line circle;
      for (int i = 0; i < 16; ++i) circle.push_back(on_circle(i));
      const Value high = over_arcs(circle, ir::min, ir::max);
      const Value best = difference(high, over_arcs(circle, ir::max, ir::min));
      return select(best > scope[threshold], best, 0);
    };
    return as_elements(dtype, {rarely(both(bound > scope[threshold], tile.is_inside(0)), score, like(bound, 0))});
  });
  return routine;
}

}  // namespace isobit::kernels
