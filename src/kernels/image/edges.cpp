// The two filters of Canny's detector. They break ties as OpenCV does, and float32 is exact for uint8 pixels.
#include "kernels/image/filters.hpp"

namespace isobit::kernels {
namespace {

/// Which way a gradient points.
enum Heading : int { along_row, along_column, down_right, down_left };

}  // namespace

Routine gradient_keys(const Filtering& filtering, bool is_squared, bool is_whole) {
  Routine routine("gradient_keys", largest_index(filtering));
  routine.depends_on(is_squared, is_whole);
  tile_windows(routine, filtering, {.rows = 4, .registers = 1, .is_fixed = true}, [=](Scope& scope, const Tile& tile) {
    const DType dtype = scope.output_type(0);
    const auto smoothed = [](Value a, Value b, Value c) { return fma(b, 2, a + c); };
    Line keys;
    for (int i = 0; i < tile.height(); ++i) {
      const auto row = [&](int at) { return smoothed(tile.pixel(at, 0), tile.pixel(at, 1), tile.pixel(at, 2)); };
      const auto step = [&](int at) { return tile.pixel(at, 2) - tile.pixel(at, 0); };
      const Value right = smoothed(step(i), step(i + 1), step(i + 2));
      const Value down = row(i + 2) - row(i);
      const Value size = is_squared ? fma(right, right, down * down) : abs(right) + abs(down);
      // The tangent of 22.5 degrees, to 15 bits. That of 67.5 degrees is 2 more.
      const Value slope = abs(right) * (13573.0 / 32768);
      const Value number = is_whole ? convert(size, ir::Type::i32) : bitcast(select(size > 0, size, 0), ir::Type::i32);
      const Value slant = select((right < 0) ^ (down < 0), like(number, +down_left), +down_right);
      const Value heading =
          select(abs(down) < slope, +along_row, select(fma(abs(right), -2, abs(down)) > slope, +along_column, slant));
      const ir::Type type = is_whole ? ir::Type::i32 : ir::Type::i64;
      keys.push_back(convert((convert(number, type) << 2) | convert(heading, type), math::lane_type(dtype)));
    }
    return as_elements(dtype, keys);
  });
  return routine;
}

Routine ridge_levels(const Filtering& filtering, std::int64_t low, std::int64_t high) {
  Routine routine("ridge_levels", largest_index(filtering));
  const Word least = routine.number(filtering.working, 4 * low + 3);
  const Word strong = routine.number(filtering.working, 4 * high + 3);
  tile_windows(routine, filtering, {.rows = 4, .registers = 1, .is_fixed = true}, [=](Scope& scope, const Tile& tile) {
    Line levels;
    for (int i = 0; i < tile.height(); ++i) {
      const Value key = tile.pixel(i + 1, 1);
      const Value heading = key & 3;
      const auto neighbour = [&](int side) {
        const auto at = [&](int down, int right) { return tile.pixel(i + 1 + side * down, 1 + side * right); };
        return select(heading == +along_row, at(0, 1),
                      select(heading == +along_column, at(1, 0), select(heading == +down_right, at(1, 1), at(1, -1))));
      };
      // Of two equal neighbours in a row or a column, the first is the ridge.
      const Value is_ridge =
          (key - heading > neighbour(-1)) & (select(heading < +down_right, key | 3, key - heading - 1) >= neighbour(1));
      const Value level = select(key > scope[strong], like(key, 2), 1);
      levels.push_back(convert(select(is_ridge & (key > scope[least]), level, 0), ir::Type::u8));
    }
    return as_elements(uint8, levels);
  });
  return routine;
}

}  // namespace isobit::kernels
