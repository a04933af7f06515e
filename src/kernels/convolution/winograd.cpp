// The three matrices are those of Toom and Cook's multiplication of polynomials, with infinity as the last point.
#include "kernels/convolution/winograd.hpp"

#include <cmath>

#include "kernels/image/reader.hpp"

namespace isobit::kernels {
namespace {

using Coefficients = std::vector<double>;
using Square = std::vector<std::vector<Value>>;

/// With 1/2 and -2, where 2 and -2 are usual, the powers stay nearer to 1 and less is lost to rounding.
Coefficients finite_points(int tile) { return tile == 2 ? Coefficients{0, 1, -1} : Coefficients{0, 1, -1, 0.5, -2}; }

/// The polynomial whose roots are the points but number `skipped`, with its lowest power first.
Coefficients vanishing(const Coefficients& points, std::size_t skipped) {
  Coefficients polynomial(points.size() + 1);
  polynomial[0] = 1;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (i == skipped) continue;
    for (std::size_t power = polynomial.size(); power-- > 0;)
      polynomial[power] = (power == 0 ? 0 : polynomial[power - 1]) - points[i] * polynomial[power];
  }
  return polynomial;
}

/// Row `power` has that power of each point. Infinity picks the last of `count` coefficients.
std::vector<Coefficients> powers(const Coefficients& points, int count) {
  std::vector<Coefficients> rows(count);
  for (int power = 0; power < count; ++power) {
    for (const double point : points) rows[power].push_back(std::pow(point, power));
    rows[power].push_back(power == count - 1 ? 1 : 0);
  }
  return rows;
}

Value combination(const Coefficients& factors, const std::vector<Value>& values) {
  Value sum;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (factors[i] == 0) continue;
    sum = sum.present() ? fma(values[i], factors[i], sum) : values[i] * factors[i];
  }
  return sum;
}

/// `matrix` times `square` times the transpose of `matrix`.
Square sandwiched(const std::vector<Coefficients>& matrix, Square square) {
  for (int side = 0; side < 2; ++side) {
    Square turned(matrix.size());
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      for (const std::vector<Value>& row : square) turned[i].push_back(combination(matrix[i], row));
    }
    square = std::move(turned);
  }
  return square;
}

/// Gives each lane one tile of one channel.
class TileWalk {
 public:
  struct Place {
    Value image;
    Value channel;
    Value row;   ///< In tiles, as the next two are.
    Value line;  ///< The row, counted through all images.
    Value column;
    Value live;
  };

  /// The routine's output has `channels` along `output_axis`.
  TileWalk(Routine& routine, const Machine& machine, const Winograd& winograd, std::int64_t channels, int output_axis)
      : along_channels_(winograd.inner_axis == 3),
        channels_(routine.index(channels, 4)),
        by_across_(routine.divisor(winograd.tiles_across())),
        by_down_(routine.divisor(winograd.tiles_down())) {
    const std::int64_t tiles = winograd.products().pixels();
    // A thread has more than enough to do with one channel, unless it must write a texel.
    routine.writes_texels = routine.texture_axis(0) != 0;
    routine.group = lanes_of(machine, winograd.convolution.sum_type(), routine.writes_texels);
    routine.row_axes = 1;
    routine.column_axis = along_channels_ ? output_axis : -1;
    routine.grid = along_channels_ ? ir::Grid{ceil_div(channels, routine.group) * routine.group, tiles}
                                   : ir::Grid{tiles, channels};
    routine.work = tiles * channels * winograd.points() * 16;
    routine.depends_on(winograd.tile, along_channels_);
  }

  Place locate(Scope& scope) const {
    const Value x = scope.builder.x();
    const Value y = scope.builder.y();
    const auto [line, column] = scope.divide(along_channels_ ? y : x, by_across_);
    const auto [image, row] = scope.divide(line, by_down_);
    return {image, along_channels_ ? x : y, row, line, column, along_channels_ ? x < scope[channels_] : Value()};
  }

  /// Hands on one element of an output whose images have so many rows and columns.
  void finish(Scope& scope, const Place& at, const std::array<Word, 2>& size, const Element& element) const {
    if (along_channels_)
      return scope.finish((at.image * scope[size[0]] + at.row) * scope[size[1]] + at.column, at.channel, element,
                          at.live);
    scope.finish((at.image * scope[channels_] + at.channel) * scope[size[0]] + at.row, at.column, element, at.live);
  }

 private:
  bool along_channels_;
  Word channels_;
  Divisor by_across_;
  Divisor by_down_;
};

std::int64_t largest_index(const Machine& machine, const Winograd& winograd) {
  const Convolution products = winograd.products();
  return machine.is_host()
             ? INT64_MAX
             : 2 * std::max(element_count(products.input_shape()), element_count(products.output_shape()));
}

}  // namespace

std::vector<double> winograd_weight_matrix(int tile) {
  const Coefficients points = finite_points(tile);
  std::vector<Coefficients> columns = powers(points, 3);
  for (Coefficients& column : columns) {
    for (std::size_t i = 0; i < points.size(); ++i) {
      for (const double other : points) column[i] /= other == points[i] ? 1 : points[i] - other;
    }
  }
  const std::size_t side = points.size() + 1;
  std::vector<double> matrix(side * side * 9);
  for (std::size_t i = 0; i < matrix.size(); ++i)
    matrix[i] = columns[i % 9 / 3][i / 9 / side] * columns[i % 3][i / 9 % side];
  return matrix;
}

Routine winograd_forward(const Machine& machine, const Winograd& winograd, bool reads_texture) {
  const Convolution& convolution = winograd.convolution;
  const Convolution products = winograd.products();
  Routine routine("winograd_forward", largest_index(machine, winograd));
  routine.outputs = {{products.dtype, products.input_shape()}};
  const ImageReader images(routine, 0, convolution.input_shape(), convolution.channel_axis, reads_texture);
  const TileWalk walk(routine, machine, winograd, convolution.channels, winograd.inner_axis);
  const std::array size{routine.index(products.height), routine.index(products.width)};
  const std::array padding{routine.index(convolution.down.before), routine.index(convolution.across.before)};
  routine.body = [=, tile = winograd.tile](Scope& scope) {
    const TileWalk::Place place = walk.locate(scope);
    const int side = tile + 2;
    Square square(side);
    std::vector<Coefficients> matrix(side);
    for (int i = 0; i < side; ++i) {
      matrix[i] = vanishing(finite_points(tile), i);
      const Value row = place.row * tile - scope[padding[0]] + i;
      for (int j = 0; j < side; ++j) {
        const Value column = place.column * tile - scope[padding[1]] + j;
        square[i].push_back(
            images.read(scope, images.at(scope, place.image, place.channel, row, column),
                        both(images.has_row(scope, row) & images.has_column(scope, column), place.live)));
      }
    }
    square = sandwiched(matrix, square);
    for (int point = 0; point < side * side; ++point) {
      walk.finish(scope, {scope.index(point), place.channel, place.line, {}, place.column, place.live}, size,
                  {scope.output_type(0), square[point / side][point % side]});
    }
  };
  return routine;
}

Routine winograd_backward(const Machine& machine, const Winograd& winograd, bool reads_texture) {
  const Convolution& convolution = winograd.convolution;
  const Convolution products = winograd.products();
  Routine routine("winograd_backward", largest_index(machine, winograd));
  routine.outputs = {{products.dtype, convolution.output_shape()}};
  const ImageReader sums(routine, 0, products.output_shape(), products.channel_axis, reads_texture);
  const TileWalk walk(routine, machine, winograd, convolution.outputs, convolution.channel_axis);
  const std::array size{routine.index(convolution.out_height()), routine.index(convolution.out_width())};
  routine.body = [=, tile = winograd.tile](Scope& scope) {
    const TileWalk::Place place = walk.locate(scope);
    const int side = tile + 2;
    Square square(side);
    for (int point = 0; point < side * side; ++point)
      square[point / side].push_back(
          scope.read(0, sums.at(scope, scope.index(point), place.channel, place.line, place.column), place.live).real);
    square = sandwiched(powers(finite_points(tile), tile), square);
    for (int i = 0; i < tile * tile; ++i) {
      const Value row = place.row * tile + i / tile;
      const Value column = place.column * tile + i % tile;
      walk.finish(scope,
                  {place.image,
                   place.channel,
                   row,
                   {},
                   column,
                   both((row < scope[size[0]]) & (column < scope[size[1]]), place.live)},
                  size, {scope.output_type(0), square[i / tile][i % tile]});
    }
  };
  return routine;
}

}  // namespace isobit::kernels
