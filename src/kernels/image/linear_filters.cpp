#include <numbers>

#include "kernels/image/filters.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {
namespace {

Line negative_zeros(ir::Builder& builder, DType dtype, std::size_t count) {
  return Line(count, builder.typed(math::lane_type(dtype), -0.0));
}

/// A pixel counts by how near and how alike it is. Summing differences from the centre leaves a flat region as it is.
class Bilateral {
 public:
  Bilateral(Routine& routine, DType dtype, double sigma_space, double sigma_range)
      : space_scale_(routine.number(dtype, -0.5 * std::numbers::log2e / (sigma_space * sigma_space))),
        range_scale_(routine.number(dtype, -0.5 * std::numbers::log2e / (sigma_range * sigma_range))) {}

  /// The sums of the weighted differences and of the weights, after a pixel that is `step` above the centre.
  Line add(const Scope& scope, const Line& sums, Value step, Value down, Value right) const {
    const auto squared = [&](Value offset) { return convert(offset * offset, step.type()); };
    const Value distance = fma(squared(right), scope[space_scale_], squared(down) * scope[space_scale_]);
    const Value weight = math::decay(fma(step * step, scope[range_scale_], distance));
    return {fma(weight, step, sums[0]), sums[1] + weight};
  }

 private:
  Word space_scale_;
  Word range_scale_;
};

}  // namespace

Routine correlate_tiles(const Filtering& filtering) {
  Routine routine("correlate", largest_index(filtering));
  const WindowShape window = filtering.window;
  const DType dtype = filtering.working;
  // A GPU loads the weights for each tile. Past some size of window, a taller tile's code outgrows the cache.
  const bool is_tall = window.area() > 49 && window.area() <= (dtype == float64 ? 121 : 81);
  tile_windows(routine, filtering,
               {filtering.machine.is_host() ? 2
                : is_tall                   ? 6
                                            : 4,
                4},
               [=](Scope& scope, const Tile& tile) {
                 Line sums = negative_zeros(scope.builder, dtype, tile.height());
                 // Going by the image's rows uses each pixel for all its results at once.
                 for (int row = 0; row < tile.height() + window.rows - 1; ++row) {
                   for (int column = 0; column < window.columns; ++column) {
                     const Value pixel = tile.pixel(row, column);
                     for (int i = std::max(0, row - window.rows + 1); i <= std::min(row, tile.height() - 1); ++i)
                       sums[i] =
                           fma(scope.read(1, scope.index((row - i) * window.columns + column)).real, pixel, sums[i]);
                   }
                 }
                 return as_elements(dtype, sums);
               });
  return routine;
}

Routine correlate_loop(const Filtering& filtering) {
  Routine routine("correlate_in_loops", largest_index(filtering));
  loop_windows(routine, filtering, 4, [dtype = filtering.working](Scope& scope, const WindowLoop& loop) {
    const auto step = [&](const Line& sums, const WindowLoop::Tap& tap) {
      const Value weight = scope.read(1, tap.number).real;
      return each_part([&](Value sum, Value pixel) { return fma(weight, pixel, sum); }, sums, tap.pixels);
    };
    return as_elements(dtype, loop.fold(negative_zeros(scope.builder, dtype, loop.centres.size()), step));
  });
  return routine;
}

Routine separable_tiles(const Filtering& filtering) {
  Routine routine("separable_filter", largest_index(filtering));
  const WindowShape window = filtering.window;
  const DType dtype = filtering.working;
  const bool is_host = filtering.machine.is_host();
  tile_windows(routine, filtering, {window.columns > 9 && !is_host ? 2 : 4, 2}, [=](Scope& scope, const Tile& tile) {
    std::vector<Line> columns(tile.height(), negative_zeros(scope.builder, dtype, tile.row(0).size()));
    for (int row = 0; row < tile.height() + window.rows - 1; ++row) {
      for (int i = std::max(0, row - window.rows + 1); i <= std::min(row, tile.height() - 1); ++i) {
        const Value weight = scope.read(1, scope.index(row - i)).real;
        columns[i] =
            each_part([&](Value sum, Value pixel) { return fma(weight, pixel, sum); }, columns[i], tile.row(row));
      }
    }
    Line sums = negative_zeros(scope.builder, dtype, tile.height());
    for (int column = 0; column < window.columns; ++column) {
      for (int i = 0; i < tile.height(); ++i)
        sums[i] = fma(scope.read(2, scope.index(column)).real, tile.at(columns[i], column), sums[i]);
    }
    return as_elements(dtype, sums);
  });
  return routine;
}

Routine bilateral_tiles(const Filtering& filtering, double sigma_space, double sigma_range) {
  Routine routine("bilateral_filter", largest_index(filtering));
  const WindowShape window = filtering.window;
  const DType dtype = filtering.working;
  const Bilateral bilateral(routine, dtype, sigma_space, sigma_range);
  tile_windows(routine, filtering, {.rows = 1, .registers = 2, .is_fixed = true}, [=](Scope& scope, const Tile& tile) {
    const Value centre = tile.pixel(window.top, window.left);
    const auto take_row = [&](Value row, Line sums) {
      for (int column = 0; column < window.columns; ++column)
        sums = bilateral.add(scope, sums, tile.pixel(row, column) - centre, row - window.top,
                             scope.index(column - window.left));
      return sums;
    };
    const Line sums = ir::iterate(scope.index(window.rows), Line(2, like(centre, 0)), take_row);
    return as_elements(dtype, {centre + sums[0] / sums[1]});
  });
  routine.work *= 8;
  return routine;
}

Routine bilateral_loop(const Filtering& filtering, double sigma_space, double sigma_range) {
  Routine routine("bilateral_filter_in_loops", largest_index(filtering));
  const DType dtype = filtering.working;
  const Bilateral bilateral(routine, dtype, sigma_space, sigma_range);
  loop_windows(routine, filtering, 1, [=](Scope& scope, const WindowLoop& loop) {
    const Value centre = loop.centres[0];
    const Line sums = loop.fold(Line(2, like(centre, 0)), [&](const Line& state, const WindowLoop::Tap& tap) {
      return bilateral.add(scope, state, tap.pixels[0] - centre, tap.down, tap.right);
    });
    return as_elements(dtype, {centre + sums[0] / sums[1]});
  });
  routine.work *= 4;
  return routine;
}

}  // namespace isobit::kernels
