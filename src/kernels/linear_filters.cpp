#include <numbers>

#include "kernels/filters.hpp"
#include "math/elementary.hpp"

namespace isobit::kernels {
namespace {

Line negative_zeros(ir::Builder& builder, DType dtype, std::size_t count) {
  return Line(count, builder.typed(math::lane_type(dtype), -0.0));
}

}  // namespace

Routine correlate_tiles(const Filtering& filtering) {
  Routine routine("correlate", largest_index(filtering));
  const WindowShape window = filtering.window;
  const DType dtype = filtering.working;
  const int rows = dtype == float64 && !filtering.machine.is_host() && window.area() > 49 ? 2 : 4;
  tile_windows(routine, filtering, filtering.machine.is_host() ? TileSize{2, 4} : TileSize{rows, 0},
               [=](Scope& scope, const Tile& tile) {
                 Line sums = negative_zeros(scope.builder, dtype, tile.height());
                 // Going by the image's rows uses each pixel for all its results at once.
                 for (int row = 0; row < tile.height() + window.rows - 1; ++row) {
                   const Line line = tile.row(row);
                   for (int column = 0; column < window.columns; ++column) {
                     const Value pixel = tile.at(line, column);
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

// A pixel counts by how near and how alike it is. Summing differences from the centre leaves a flat region as it is.
Routine bilateral_loop(const Filtering& filtering, double sigma_space, double sigma_range) {
  Routine routine("bilateral_filter", largest_index(filtering));
  const DType dtype = filtering.working;
  const Word space_scale = routine.number(dtype, -0.5 * std::numbers::log2e / (sigma_space * sigma_space));
  const Word range_scale = routine.number(dtype, -0.5 * std::numbers::log2e / (sigma_range * sigma_range));
  loop_windows(routine, filtering, 1, [=](Scope& scope, const WindowLoop& loop) {
    const Value centre = loop.centres[0];
    const Line sums = loop.fold({like(centre, 0), like(centre, 0)}, [&](const Line& state, const WindowLoop::Tap& tap) {
      const Value distance = convert(tap.down * tap.down + tap.right * tap.right, centre.type());
      const Value step = tap.pixels[0] - centre;
      const Value weight = math::decay(fma(step * step, scope[range_scale], distance * scope[space_scale]));
      return Line{fma(weight, step, state[0]), state[1] + weight};
    });
    return as_elements(dtype, {centre + sums[0] / sums[1]});
  });
  routine.work *= 4;
  return routine;
}

}  // namespace isobit::kernels
