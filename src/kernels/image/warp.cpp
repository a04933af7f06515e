#include <cmath>

#include "core/float_mode.hpp"
#include "kernels/image/result_tile.hpp"

namespace isobit::kernels {
namespace {

/// Reads images at any coordinates.
class Sampler {
 public:
  Sampler(Routine& routine, const Resampling& job, int rows)
      : tile(routine, job, {.rows = job.lists_taps ? 1 : rows, .has_pixels = Runs::length_for(job) != 0}),
        runs_(routine, job),
        interpolation_(job.interpolation),
        rows_(routine, job.source.height, job.mode),
        columns_(routine, job.source.width, job.mode),
        fill_(routine.number(job.read_type(), job.fill)),
        limit_(routine.is_wide() ? 0x1p60 : 0x1p30),
        skips_outside_(job.mode == Border::constant && Runs::length_for(job) != 0),
        lists_taps_(job.lists_taps) {
    routine.depends_on(lists_taps_);
    if (job.is_pending && Runs::length_for(job) == 0) routine.input(0).access = Routine::Input::Access::fused_if_cheap;
    if (!lists_taps_) return;
    const std::int64_t taps = taps_of(interpolation_);
    size_ = {routine.index(job.height), routine.index(job.width)};
    routine.outputs = {{routine.is_wide() ? int64 : int32, {taps * taps, job.result().size()}},
                       {job.working, {2, job.result().size()}}};
  }

  /// The lane's row and column in the source, for one of its rows in the result.
  using Map = std::function<std::array<Coordinate, 2>(Value row)>;

  void fill(const Scope& scope, const Map& map) const {
    if (lists_taps_) return list_taps(scope, map(scope.builder.y()));
    tile.fill(scope, [&](Value row) {
      const auto [down, across] = map(row);
      return read(scope, down, across);
    });
  }

  /// Splits `high + low`, of which the second may be absent. NaN counts as far below 0.
  Coordinate split(const Scope& scope, Value high, Value low) const {
    Value sum = low.present() ? high + low : high;
    if (interpolation_ == Interpolation::nearest) sum = sum + 0.5;
    const Value raised = select(sum > -limit_, sum, -limit_);
    const Value whole = floor(select(raised < limit_, raised, limit_));
    const Value index = convert(whole, scope.builder.index_type());
    if (interpolation_ == Interpolation::nearest) return {index, {}};
    const Value fraction = select(abs(sum) < limit_, low.present() ? (high - whole) + low : high - whole, 0);
    return {index, convert(fraction, math::lane_type(tile.read_type()))};
  }

  ResultTile tile;

 private:
  void list_taps(const Scope& scope, const std::array<Coordinate, 2>& at) const {
    const int taps = taps_of(interpolation_);
    const auto write = [&](int output, int plane, Value value) {
      const Value row = plane * scope[size_[0]] + scope.builder.y();
      scope.write(output, row * scope[size_[1]] + scope.builder.x(), {scope.output_type(output), value},
                  tile.has_results(scope));
    };
    for (int tap = 0; tap < taps * taps; ++tap) {
      const BorderedAxis::Place y = rows_.find(scope, at[0].whole + (tap / taps - taps / 4));
      const BorderedAxis::Place x = columns_.find(scope, at[1].whole + (tap % taps - taps / 4));
      const Value inside = both(y.inside, x.inside);
      const Value width = scope[columns_.extent];
      const Value place = y.index * width + x.index;
      write(0, tap,
            convert(inside.present() ? select(inside, place, scope[rows_.extent] * width) : place,
                    math::lane_type(scope.output_type(0))));
    }
    for (int axis = 0; axis < 2; ++axis)
      write(1, axis, taps > 1 ? at[axis].fraction : scope.builder.bits(math::lane_type(scope.output_type(1)), 0));
  }

  Line read(const Scope& scope, const Coordinate& row, const Coordinate& column) const {
    const int taps = taps_of(interpolation_);
    const Value row_room = (row.whole - taps / 4) | (scope[rows_.extent] - (taps / 2 + 1) - row.whole);
    const auto mix = [&](const Neighbours& pixel) {
      return tile.mixed(row,
                        [&](int down) { return tile.mixed(column, [&](int right) { return pixel(down, right); }); });
    };
    const Value fill = math::decode(tile.read_type(), scope[fill_]).real;
    const auto careful = [&](Value channel) {
      return [&, channel](int down, int right) {
        const BorderedAxis::Place y = rows_.find(scope, row.whole + down);
        const BorderedAxis::Place x = columns_.find(scope, column.whole + right);
        const Value inside = both(y.inside, x.inside);
        const Value pixel =
            tile.read(scope, tile.row_start(scope, y.index) + x.index * tile.channels() + channel, inside);
        return inside.present() ? select(inside, pixel, fill) : pixel;
      };
    };
    const auto singly = [&] { return tile.each_channel(scope, [&](Value channel) { return mix(careful(channel)); }); };
    const auto unless_outside = [&] {
      const auto reach = [&](Value whole, const BorderedAxis& axis) {
        return (whole + taps / 2) | (scope[axis.extent] + (taps / 4 - 1) - whole);
      };
      const Line fills = tile.each_channel(scope, [&](Value) { return mix([&](int, int) { return fill; }); });
      const std::vector<ir::Variable> results(fills.begin(), fills.end());
      scope.builder.branch((reach(row.whole, rows_) | reach(column.whole, columns_)) >= 0,
                           [&] { set_all(results, singly()); });
      return values_of(results);
    };
    const auto row_start = [&](int down) {
      return tile.row_start(scope, row.whole) + tile.source_length(scope) * down;
    };
    return runs_.read(scope, tile, row_start, row_room, column.whole, mix,
                      [&] { return skips_outside_ ? unless_outside() : singly(); });
  }

  Runs runs_;
  Interpolation interpolation_;
  BorderedAxis rows_;
  BorderedAxis columns_;
  Word fill_;
  double limit_;
  bool skips_outside_;  // A group whose taps are all the fill reads nothing.
  bool lists_taps_;
  std::array<Word, 2> size_;  // Of the result, where its taps are listed.
};

Routine warping(std::string_view name, const Resampling& job) {
  Routine routine(name, largest_index(job));
  routine.group = job.machine.is_host() ? 16 : 1;
  routine.strip = job.machine.is_host() ? 128 : 16;
  return routine;
}

/// Three numbers times the lane's (row, column, 1).
Value warped(const Scope& scope, const ResultTile& tile, Value row, const Word* words) {
  const ir::Type real = scope[words[0]].type();
  const Value column = convert(tile.column(scope.builder.x()), real);
  return fma(convert(row, real), scope[words[0]], fma(column, scope[words[1]], scope[words[2]]));
}

}  // namespace

Routine warp(const Resampling& job, const image::Affine& matrix, DType precision) {
  const DefaultFloatMode mode;
  Routine routine = warping("warp", job);
  const Sampler sampler(routine, job,
                        job.interpolation == Interpolation::nearest && Runs::length_for(job) == 0 ? 4 : 1);
  // The high parts lie on a grid so coarse that sums of their multiples are exact.
  std::array<std::array<Word, 6>, 2> parts;
  for (std::size_t axis = 0; axis < parts.size(); ++axis) {
    const auto [by_row, by_column, offset] = matrix[axis];
    const double reach = std::abs(by_row) * static_cast<double>(job.height) +
                         std::abs(by_column) * static_cast<double>(job.width) + std::abs(offset) + 1;
    const double unit = std::ldexp(1.0, std::ilogb(reach) - (precision == float32 ? 22 : 51));
    for (std::size_t i = 0; i < 3; ++i) {
      const double high = std::trunc(matrix[axis][i] / unit) * unit;
      parts[axis][i] = routine.number(precision, high);
      parts[axis][3 + i] = routine.number(precision, matrix[axis][i] - high);
    }
  }
  routine.body = [=](Scope& scope) {
    sampler.fill(scope, [&](Value row) {
      const auto sum = [&](const Word* words) { return warped(scope, sampler.tile, row, words); };
      const auto coordinate = [&](int axis) {
        return sampler.split(scope, sum(parts[axis].data()), sum(&parts[axis][3]));
      };
      return std::array{coordinate(0), coordinate(1)};
    });
  };
  return routine;
}

Routine warp(const Resampling& job, const image::Perspective& matrix, DType precision) {
  Routine routine = warping("perspective_warp", job);
  const Sampler sampler(routine, job, 1);
  std::array<std::array<Word, 3>, 3> words;
  for (std::size_t i = 0; i < 9; ++i) words[i / 3][i % 3] = routine.number(precision, matrix[i / 3][i % 3]);
  routine.body = [=](Scope& scope) {
    sampler.fill(scope, [&](Value row) {
      const auto sum = [&](int axis) { return warped(scope, sampler.tile, row, words[axis].data()); };
      const auto coordinate = [&](int axis) { return sampler.split(scope, sum(axis) / sum(2), {}); };
      return std::array{coordinate(0), coordinate(1)};
    });
  };
  return routine;
}

Routine sample_at(const Resampling& job) {
  Routine routine("map_coordinates", largest_index(job));
  const Sampler sampler(routine, job, 1);
  routine.body = [=, first = job.lists_taps ? 0 : 1](Scope& scope) {
    const auto coordinate = [&](int input) {
      return sampler.split(scope, scope.read(input, sampler.tile.column(scope.builder.x())).real, {});
    };
    sampler.fill(scope, [&](Value /*row*/) { return std::array{coordinate(first), coordinate(first + 1)}; });
  };
  return routine;
}

}  // namespace isobit::kernels
