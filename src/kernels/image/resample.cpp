#include "kernels/image/resample.hpp"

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

/// The value at `at`, from `pixel(position)`.
Value interpolated(Interpolation interpolation, const Coordinate& at, const std::function<Value(Value)>& pixel) {
  if (interpolation == Interpolation::nearest) return pixel(at.whole);
  const Value t = at.fraction;
  const Value first = pixel(at.whole);
  const Value second = pixel(at.whole + 1);
  const Value u = 1 - t;
  // At a pixel's centre the neighbours do not count, even if they are infinite.
  if (interpolation == Interpolation::bilinear) return select(t == 0, first, fma(t, second, u * first));
  // The weights add up to 1, so that of the first pixel is implied.
  const Value outer = t * u * -0.75;
  const Value inner = fma(fma(u, 1.25, -2.25), u * u, 1);
  const Value before = fma(outer * u, pixel(at.whole - 1) - first, first);
  return select(t == 0, first, fma(outer * t, pixel(at.whole + 2) - first, fma(inner, second - first, before)));
}

/// The results that a lane computes: one channel of one column, in a few rows.
class ResultTile {
 public:
  ResultTile(Routine& routine, const Resampling& job, int rows)
      : rows_(job.machine.kind == Machine::Kind::threads ? 1 : rows),
        channels_(job.source.channels),
        read_type_(job.read_type()),
        height_(routine.index(job.height)),
        row_length_(routine.index(job.result().row_length(), job.machine.is_host() ? 1 : 4)),
        source_length_(routine.index(job.source.row_length())),
        source_size_(routine.index(job.source.height * job.source.row_length())),
        tiles_(routine.divisor(ceil_div(job.height, rows_))) {
    const int group = std::max(routine.group, 1);
    routine.depends_on(rows_, channels_, job.interpolation, job.working);
    routine.grid = {ceil_div(job.result().row_length(), group) * group, job.source.count * ceil_div(job.height, rows_)};
    routine.work = job.result().size() * 20 * taps_of(job.interpolation);
    routine.outputs = {{job.dtype, {job.result().size()}}};
  }

  int channels() const { return channels_; }
  DType read_type() const { return read_type_; }
  Value source_length(const Scope& scope) const { return scope[source_length_]; }
  Value column(Value x) const { return channels_ == 1 ? x : x / channels_; }
  Value channel(Value x) const { return channels_ == 1 ? like(x, 0) : x - column(x) * channels_; }

  /// Where a row of the lane's image starts.
  Value row_start(const Scope& scope, Value row) const {
    return scope.divide(scope.builder.y(), tiles_)[0] * scope[source_size_] + row * scope[source_length_];
  }

  /// Stores `formula(row)` for the lane's rows. All loads come before the first store, so that they overlap.
  void fill(const Scope& scope, const std::function<Value(Value)>& formula) const {
    const auto [image, number] = scope.divide(scope.builder.y(), tiles_);
    const Value x = scope.builder.x();
    std::vector<Value> results(rows_);
    for (int i = 0; i < rows_; ++i) results[i] = formula(min(number * rows_ + i, scope[height_] - 1));
    for (int i = 0; i < rows_; ++i) {
      const Value row = number * rows_ + i;
      scope.write(0, (image * scope[height_] + row) * scope[row_length_] + x,
                  as_pixel({read_type_, results[i]}, scope.output_type(0)),
                  (row < scope[height_]) & (x < scope[row_length_]));
    }
  }

 private:
  int rows_;
  int channels_;
  DType read_type_;
  Word height_;
  Word row_length_;
  Word source_length_;
  Word source_size_;
  Divisor tiles_;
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
      : tile(routine, job, rows),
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

  Value read(const Scope& scope, const Coordinate& row, const Coordinate& column) const {
    return interpolated(interpolation_, row, [&](Value down) {
      const BorderedAxis::Place y = rows_.find(scope, down);
      return interpolated(interpolation_, column, [&](Value right) {
        const BorderedAxis::Place x = columns_.find(scope, right);
        const Value inside = both(y.inside, x.inside);
        const Value index =
            tile.row_start(scope, y.index) + x.index * tile.channels() + tile.channel(scope.builder.x());
        const Value pixel = math::cast(scope.read(0, index, inside), tile.read_type()).real;
        return inside.present() ? select(inside, pixel, math::decode(tile.read_type(), scope[fill_]).real) : pixel;
      });
    });
  }

  ResultTile tile;

 private:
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

}  // namespace

Routine resize(const Resampling& job) {
  Routine routine("resize", std::max({largest_index(job), ScaledAxis::largest_index(job.source.height, job.height),
                                      ScaledAxis::largest_index(job.source.width, job.width)}));
  const Interpolation interpolation = job.interpolation;
  const int lanes = job.machine.vector_bytes / std::max<int>(4, static_cast<int>(itemsize(job.read_type())));
  const int registers = registers_to_permute(job, lanes);
  routine.depends_on(registers);
  routine.group = job.machine.is_host() ? lanes : job.width >= job.source.width ? lanes : 2;
  const ResultTile tile(routine, job, interpolation == Interpolation::bicubic ? 2 : job.machine.is_host() ? 8 : 4);
  const ScaledAxis rows(routine, job.source.height, job.height, job);
  const ScaledAxis columns(routine, job.source.width, job.width, job);

  routine.body = [=](Scope& scope) {
    const Value x = scope.builder.x();
    const Coordinate across = columns.find(scope, tile.column(x));
    const Value leftmost =
        columns.find(scope, tile.column(group_start(scope.builder, lanes))).whole - taps_of(interpolation) / 4;
    const Value start =
        min(columns.clamped(scope, leftmost) * tile.channels(), tile.source_length(scope) - registers * lanes);
    tile.fill(scope, [&](Value row) {
      // Rows are mixed first, which leaves fewer registers to permute.
      const auto mixed = [&, place = rows.find(scope, row)](Value index) {
        return interpolated(interpolation, place, [&](Value down) {
          return math::cast(scope.read(0, tile.row_start(scope, rows.clamped(scope, down)) + index), tile.read_type())
              .real;
        });
      };
      return interpolated(interpolation, across, [&](Value right) {
        const Value index = columns.clamped(scope, right) * tile.channels() + tile.channel(x);
        if (registers == 0) return mixed(index);
        Value found;
        for (int i = 0; i < registers; ++i) {
          const Value part = mixed(start + i * lanes + (x & (lanes - 1)));
          // Not every processor permutes narrower lanes.
          const Value moved =
              permute(ir::bit_width(part.type()) < 32 ? convert(part, ir::Type::i32) : part, index - start);
          found = i == 0 ? moved : select(index - start >= i * lanes, moved, found);
        }
        return convert(found, math::lane_type(tile.read_type()));
      });
    });
  };
  return routine;
}

Routine warp(const Resampling& job, const image::Affine& matrix, DType precision) {
  const DefaultFloatMode mode;
  Routine routine("warp", largest_index(job));
  routine.group = job.machine.is_host() ? 32 : 1;
  routine.strip = job.machine.is_host() ? 64 : 16;
  const Sampler sampler(routine, job, job.interpolation == Interpolation::nearest ? 4 : 1);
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
    const ir::Type real = scope[parts[0][0]].type();
    const Value column = convert(sampler.tile.column(scope.builder.x()), real);
    sampler.tile.fill(scope, [&](Value row) {
      const auto sum = [&](const Word* words) {
        return fma(convert(row, real), scope[words[0]], fma(column, scope[words[1]], scope[words[2]]));
      };
      const auto coordinate = [&](int axis) {
        return sampler.split(scope, sum(parts[axis].data()), sum(&parts[axis][3]));
      };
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
