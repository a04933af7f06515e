#include "kernels/image/resample.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "core/float_mode.hpp"

namespace isobit::kernels {
namespace {

/// A position along one axis: the pixel at or before it, or the nearest, and how far past that it lies.
struct Coordinate {
  Value whole;
  Value fraction;
};

int taps_of(Interpolation interpolation) { return 1 << static_cast<int>(interpolation); }

/// The value at `at`, from the pixels that lie `pixel(distance)` after its whole part.
Value interpolated(Interpolation interpolation, const Coordinate& at, const std::function<Value(int)>& pixel) {
  if (interpolation == Interpolation::nearest) return pixel(0);
  const Value t = at.fraction;
  const Value first = pixel(0);
  const Value second = pixel(1);
  const Value u = 1 - t;
  // At a pixel's centre the neighbours do not count, even if they are infinite.
  if (interpolation == Interpolation::bilinear) return select(t == 0, first, fma(t, second, u * first));
  // The weights add up to 1, so that of the first pixel is implied.
  const Value outer = t * u * -0.75;
  const Value inner = fma(fma(u, 1.25, -2.25), u * u, 1);
  const Value before = fma(outer * u, pixel(-1) - first, first);
  return select(t == 0, first, fma(outer * t, pixel(2) - first, fma(inner, second - first, before)));
}

using Line = std::vector<Value>;

/// One channel of the pixel so far below and to the right of a position's whole part.
using Neighbours = std::function<Value(int down, int right)>;

/// The results that a lane computes in each of a few rows: one channel of one column, or all of them.
class ResultTile {
 public:
  ResultTile(Routine& routine, const Resampling& job, int rows, bool has_all_channels)
      : rows_(job.machine.kind == Machine::Kind::threads ? 1 : rows),
        channels_(job.source.channels),
        own_(has_all_channels ? channels_ : 1),
        read_type_(job.read_type()),
        height_(routine.index(job.height)),
        lanes_(routine.index(job.result().row_length() / own_, job.machine.is_host() ? 1 : 4)),
        source_length_(routine.index(job.source.row_length())),
        source_size_(routine.index(job.source.height * job.source.row_length())),
        tiles_(routine.divisor(ceil_div(job.height, rows_))) {
    const int group = std::max(routine.group, 1);
    routine.depends_on(rows_, channels_, own_, job.interpolation, job.working);
    routine.grid = {ceil_div(job.result().row_length() / own_, group) * group,
                    job.source.count * ceil_div(job.height, rows_)};
    routine.work = job.result().size() * 20 * taps_of(job.interpolation);
    routine.outputs = {{job.dtype, {job.result().size()}}};
  }

  int channels() const { return channels_; }
  DType read_type() const { return read_type_; }
  Value source_length(const Scope& scope) const { return scope[source_length_]; }
  Value column(Value x) const { return own_ == channels_ ? x : x / channels_; }
  Value has_results(const Scope& scope) const { return scope.builder.x() < scope[lanes_]; }

  /// `formula(channel)` for each of the lane's own.
  Line each_channel(const Scope& scope, const std::function<Value(Value)>& formula) const {
    const Value x = scope.builder.x();
    Line line(own_);
    for (int i = 0; i < own_; ++i) line[i] = formula(own_ == channels_ ? like(x, i) : x - column(x) * channels_);
    return line;
  }

  /// Where a row of the lane's image starts.
  Value row_start(const Scope& scope, Value row) const {
    return scope.divide(scope.builder.y(), tiles_)[0] * scope[source_size_] + row * scope[source_length_];
  }

  Value read(const Scope& scope, Value index, Value mask = {}) const {
    return math::cast(scope.read(0, index, mask), read_type_).real;
  }

  /// Stores `formula(row)` for the lane's rows. All loads come before the first store, so that they overlap.
  void fill(const Scope& scope, const std::function<Line(Value)>& formula) const {
    const auto [image, number] = scope.divide(scope.builder.y(), tiles_);
    std::vector<Line> results(rows_);
    for (int i = 0; i < rows_; ++i) results[i] = formula(min(number * rows_ + i, scope[height_] - 1));
    for (int i = 0; i < rows_; ++i) {
      const Value row = number * rows_ + i;
      const Value first = ((image * scope[height_] + row) * scope[lanes_] + scope.builder.x()) * own_;
      for (int channel = 0; channel < own_; ++channel)
        scope.write(0, first + channel, as_pixel({read_type_, results[i][channel]}, scope.output_type(0)),
                    (row < scope[height_]) & has_results(scope));
    }
  }

 private:
  int rows_;
  int channels_;
  int own_;
  DType read_type_;
  Word height_;
  Word lanes_;  // Of one row.
  Word source_length_;
  Word source_size_;
  Divisor tiles_;
};

/// A CPU gathers one element at a time. So there a lane reads all that it needs from a row as one run.
class Runs {
 public:
  Runs(Routine& routine, const Resampling& job)
      : length_(length_for(job)),
        before_(taps_of(job.interpolation) / 4),
        starts_(routine.index((job.source.row_length() - length_) / job.source.channels + 1)) {
    routine.depends_on(length_);
  }

  /// 0 if no runs are read.
  static int length_for(const Resampling& job) {
    const auto length = static_cast<int>(std::bit_ceil(0U + taps_of(job.interpolation) * job.source.channels));
    return job.machine.is_host() && length > 1 && length <= job.source.row_length() ? length : 0;
  }

  /// `mix` of each channel. Where a run would leave the image, `careful(channel)` gives the neighbours instead.
  Line read(const Scope& scope, const ResultTile& tile, const std::function<Value(int)>& row, Value has_rows,
            Value column, const std::function<Value(const Neighbours&)>& mix,
            const std::function<Neighbours(Value)>& careful) const {
    const auto slowly = [&] { return tile.each_channel(scope, [&](Value channel) { return mix(careful(channel)); }); };
    if (length_ == 0 || scope.is_fused(0)) return slowly();
    const Value fits = both(is_within(column - before_, scope[starts_]), has_rows);
    const Line zeros(tile.channels(), scope.builder.bits(math::lane_type(tile.read_type()), 0));
    const std::vector<ir::Variable> results(zeros.begin(), zeros.end());
    const auto quickly = [&] {
      for (int channel = 0; channel < tile.channels(); ++channel) {
        results[channel].set(mix([&](int down, int right) {
          const Value start = select(fits, tile.row_start(scope, row(down)) + (column - before_) * tile.channels(), 0);
          const std::vector<Element> run = math::load_run(scope.input_type(0), scope.input(0), start, length_);
          return math::cast(run[(before_ + right) * tile.channels() + channel], tile.read_type()).real;
        }));
      }
    };
    // A group whose lanes disagree takes both ways, and the second is right for all of them.
    scope.builder.either(fits | !tile.has_results(scope), quickly, [&] {
      const Line all = slowly();
      for (std::size_t i = 0; i < all.size(); ++i) results[i].set(all[i]);
    });
    Line line(results.size());
    std::ranges::transform(results, line.begin(), &ir::Variable::get);
    return line;
  }

 private:
  int length_;
  int before_;
  Word starts_;  // The columns at which a whole run can start.
};

/// Finds source positions in integers, and so exactly: (position + 1/2) * from / to - 1/2.
class ScaledAxis {
 public:
  ScaledAxis(Routine& routine, std::int64_t from, std::int64_t to, const Resampling& job)
      : is_nearest_(job.interpolation == Interpolation::nearest),
        last_(routine.index(from - 1)),
        from_(routine.index(from / std::gcd(from, to))),
        to_(routine.index(to / std::gcd(from, to))),
        divisor_(routine.divisor(2 * to / std::gcd(from, to))),
        inverse_(routine.number(job.working, static_cast<double>(std::gcd(from, to)) / static_cast<double>(2 * to))) {}

  static std::int64_t largest_index(std::int64_t from, std::int64_t to) {
    return static_cast<std::int64_t>(
        std::min<__int128_t>(__int128_t{2 * to + 256} * (from / std::gcd(from, to)) + to, INT64_MAX));
  }

  Coordinate find(const Scope& scope, Value position) const {
    const Value scaled = (2 * position + 1) * scope[from_];
    if (is_nearest_) return {scope.divide(scaled, divisor_)[0], {}};
    const auto [next, rest] = scope.divide(scaled + scope[to_], divisor_);
    return {next - 1, convert(rest, scope[inverse_].type()) * scope[inverse_]};
  }

  Value clamped(const Scope& scope, Value position) const { return min(max(position, 0), scope[last_]); }

 private:
  bool is_nearest_;
  Word last_;
  Word from_;
  Word to_;
  Divisor divisor_;
  Word inverse_;
};

/// Reads images at any coordinates.
class Sampler {
 public:
  Sampler(Routine& routine, const Resampling& job, int rows)
      : tile(routine, job, rows, Runs::length_for(job) != 0),
        runs_(routine, job),
        interpolation_(job.interpolation),
        rows_(routine, job.source.height, job.mode),
        columns_(routine, job.source.width, job.mode),
        fill_(routine.number(job.read_type(), job.fill)),
        limit_(routine.is_wide() ? 0x1p60 : 0x1p30) {}

  /// Splits `high + low`, of which the second may be absent. NaN counts as far below 0.
  Coordinate split(const Scope& scope, Value high, Value low) const {
    Value sum = low.present() ? high + low : high;
    if (interpolation_ == Interpolation::nearest) sum = sum + 0.5;
    const Value whole = floor(select(sum > -limit_, select(sum < limit_, sum, limit_), -limit_));
    const Value index = convert(whole, scope.builder.index_type());
    if (interpolation_ == Interpolation::nearest) return {index, {}};
    const Value fraction = select(abs(sum) < limit_, low.present() ? (high - whole) + low : high - whole, 0);
    return {index, convert(fraction, math::lane_type(tile.read_type()))};
  }

  Line read(const Scope& scope, const Coordinate& row, const Coordinate& column) const {
    const int taps = taps_of(interpolation_);
    const Value has_rows = (row.whole >= taps / 4) & (row.whole < scope[rows_.extent] - taps / 2);
    const auto mix = [&](const Neighbours& pixel) {
      return interpolated(interpolation_, row, [&](int down) {
        return interpolated(interpolation_, column, [&](int right) { return pixel(down, right); });
      });
    };
    const auto careful = [&](Value channel) {
      return [&, channel](int down, int right) {
        const BorderedAxis::Place y = rows_.find(scope, row.whole + down);
        const BorderedAxis::Place x = columns_.find(scope, column.whole + right);
        const Value inside = both(y.inside, x.inside);
        const Value pixel =
            tile.read(scope, tile.row_start(scope, y.index) + x.index * tile.channels() + channel, inside);
        return inside.present() ? select(inside, pixel, math::decode(tile.read_type(), scope[fill_]).real) : pixel;
      };
    };
    return runs_.read(
        scope, tile, [&](int down) { return row.whole + down; }, has_rows, column.whole, mix, careful);
  }

  ResultTile tile;

 private:
  Runs runs_;
  Interpolation interpolation_;
  BorderedAxis rows_;
  BorderedAxis columns_;
  Word fill_;
  double limit_;
};

std::int64_t largest_index(const Resampling& job) { return 2 * std::max(job.source.size(), job.result().size()); }

/// How many registers of a source row hold all that one register of results needs; 0 if gathering is better.
int registers_to_permute(const Resampling& job, int lanes) {
  const Images& source = job.source;
  const std::int64_t pixels =
      ceil_div(ceil_div(lanes - 1, source.channels) * source.width, job.width) + taps_of(job.interpolation);
  const std::int64_t registers = ceil_div(pixels * source.channels, lanes);
  return job.machine.is_host() && registers <= 4 && registers * lanes <= source.row_length()
             ? static_cast<int>(registers)
             : 0;
}

/// By how much each row is shortened, if that is a whole number so small that a CPU reads such steps as vectors; or 0.
int whole_factor(const Resampling& job) {
  const std::int64_t factor = job.source.width / job.width;
  const bool is_whole = factor >= 2 && factor * job.width == job.source.width;
  return job.machine.is_host() && is_whole && factor * job.source.channels <= 8 &&
                 job.interpolation != Interpolation::bicubic
             ? static_cast<int>(factor)
             : 0;
}

Routine warping(std::string_view name, const Resampling& job) {
  Routine routine(name, largest_index(job));
  routine.group = job.machine.is_host() ? 32 : 1;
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

Routine resize(const Resampling& job) {
  Routine routine("resize", std::max({largest_index(job), ScaledAxis::largest_index(job.source.height, job.height),
                                      ScaledAxis::largest_index(job.source.width, job.width)}));
  const Interpolation interpolation = job.interpolation;
  const int lanes = job.machine.vector_bytes / std::max<int>(4, static_cast<int>(itemsize(job.read_type())));
  const int factor = whole_factor(job);
  const int registers = factor != 0 ? 0 : registers_to_permute(job, lanes);
  const bool has_pixels = factor != 0 || (registers == 0 && Runs::length_for(job) != 0);
  routine.depends_on(factor, registers);
  routine.group = factor != 0 ? 0 : job.machine.is_host() || job.width >= job.source.width ? lanes : 2;
  const int height = has_pixels ? 1 : interpolation == Interpolation::bicubic ? 2 : job.machine.is_host() ? 8 : 4;
  const ResultTile tile(routine, job, height, has_pixels);
  const Runs runs(routine, job);
  const ScaledAxis rows(routine, job.source.height, job.height, job);
  const ScaledAxis columns(routine, job.source.width, job.width, job);

  routine.body = [=](Scope& scope) {
    const Value x = scope.builder.x();
    // With a whole factor, every result lies between its pixels as the first does.
    const Coordinate across = columns.find(scope, factor != 0 ? scope.index(0) : tile.column(x));
    const auto place_of = [&](int right, Value channel) {
      return columns.clamped(scope, across.whole + right) * tile.channels() + channel + x * (factor * tile.channels());
    };
    tile.fill(scope, [&](Value row) {
      const Coordinate place = rows.find(scope, row);
      const auto source_row = [&](int down) { return rows.clamped(scope, place.whole + down); };
      const auto pixel = [&](int down, Value index) {
        return tile.read(scope, tile.row_start(scope, source_row(down)) + index);
      };
      // Rows are mixed first, which leaves fewer registers to permute.
      const auto mix = [&](const Neighbours& neighbour) {
        return interpolated(interpolation, across, [&](int right) {
          return interpolated(interpolation, place, [&](int down) { return neighbour(down, right); });
        });
      };
      const auto one_by_one = [&](Value channel) {
        return [&, channel](int down, int right) { return pixel(down, place_of(right, channel)); };
      };
      if (factor != 0) return tile.each_channel(scope, [&](Value channel) { return mix(one_by_one(channel)); });
      if (registers == 0) return runs.read(scope, tile, source_row, {}, across.whole, mix, one_by_one);

      const Value leftmost =
          columns.find(scope, tile.column(group_start(scope.builder, lanes))).whole - taps_of(interpolation) / 4;
      const Value start =
          min(columns.clamped(scope, leftmost) * tile.channels(), tile.source_length(scope) - registers * lanes);
      const auto permuted = [&](Value lane) {
        Value found;
        for (int i = 0; i < registers; ++i) {
          const Value part = interpolated(interpolation, place,
                                          [&](int down) { return pixel(down, start + i * lanes + (x & (lanes - 1))); });
          // Not every processor permutes narrower lanes.
          const Value moved = permute(ir::bit_width(part.type()) < 32 ? convert(part, ir::Type::i32) : part, lane);
          found = i == 0 ? moved : select(lane >= i * lanes, moved, found);
        }
        return convert(found, math::lane_type(tile.read_type()));
      };
      return tile.each_channel(scope, [&](Value channel) {
        return interpolated(interpolation, across,
                            [&](int right) { return permuted(place_of(right, channel) - start); });
      });
    });
  };
  return routine;
}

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
    sampler.tile.fill(scope, [&](Value row) {
      const auto sum = [&](const Word* words) { return warped(scope, sampler.tile, row, words); };
      const auto coordinate = [&](int axis) {
        return sampler.split(scope, sum(parts[axis].data()), sum(&parts[axis][3]));
      };
      return sampler.read(scope, coordinate(0), coordinate(1));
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
    sampler.tile.fill(scope, [&](Value row) {
      const auto sum = [&](int axis) { return warped(scope, sampler.tile, row, words[axis].data()); };
      const auto coordinate = [&](int axis) { return sampler.split(scope, sum(axis) / sum(2), {}); };
      return sampler.read(scope, coordinate(0), coordinate(1));
    });
  };
  return routine;
}

Routine sample_at(const Resampling& job) {
  Routine routine("map_coordinates", largest_index(job));
  const Sampler sampler(routine, job, 1);
  routine.body = [=](Scope& scope) {
    const auto coordinate = [&](int input) {
      return sampler.split(scope, scope.read(input, sampler.tile.column(scope.builder.x())).real, {});
    };
    sampler.tile.fill(scope, [&](Value /*row*/) { return sampler.read(scope, coordinate(1), coordinate(2)); });
  };
  return routine;
}

}  // namespace isobit::kernels
