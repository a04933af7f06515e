#include <numeric>

#include "kernels/image/result_tile.hpp"

namespace isobit::kernels {
namespace {

/// Finds source positions in integers, and so exactly: (position + 1/2) * from / to - 1/2.
class ScaledAxis {
 public:
  ScaledAxis(Routine& routine, std::int64_t from, std::int64_t to, const Resampling& job)
      : is_nearest_(job.interpolation == Interpolation::nearest),
        is_off_centre_((from + to) / std::gcd(from, to) % 2 != 0),
        last_(routine.index(from - 1)),
        from_(routine.index(from / std::gcd(from, to))),
        to_(routine.index(to / std::gcd(from, to))),
        divisor_(routine.divisor(2 * to / std::gcd(from, to))),
        inverse_(routine.number(job.working, static_cast<double>(std::gcd(from, to)) / static_cast<double>(2 * to))) {
    routine.depends_on(is_off_centre_);
  }

  static std::int64_t largest_index(std::int64_t from, std::int64_t to) {
    return static_cast<std::int64_t>(
        std::min<__int128_t>(__int128_t{2 * to + 256} * (from / std::gcd(from, to)) + to, INT64_MAX));
  }

  Coordinate find(const Scope& scope, Value position) const {
    const Value scaled = (2 * position + 1) * scope[from_];
    if (is_nearest_) return {scope.divide(scaled, divisor_)[0], {}};
    const auto [next, rest] = scope.divide(scaled + scope[to_], divisor_);
    return {next - 1, convert(rest, scope[inverse_].type()) * scope[inverse_], is_off_centre_};
  }

  Value clamped(const Scope& scope, Value position) const { return min(max(position, 0), scope[last_]); }

 private:
  bool is_nearest_;
  bool is_off_centre_;  // No result lies on a pixel's centre.
  Word last_;
  Word from_;
  Word to_;
  Divisor divisor_;
  Word inverse_;
};

/// How a group of lanes gets its pixels from a row of the source. A CPU gathers slowly, so it takes the first that
/// fits.
enum class Reading : std::uint8_t {
  near,      ///< A few lanes pick from the same few bytes.
  stepped,   ///< The row shrinks by a small whole factor, so the pixels lie evenly.
  permuted,  ///< A few registers hold them all.
  apart,     ///< Each lane reads its own, as a run if it can.
};

/// The most elements of a source row that so many neighbouring results need.
std::int64_t reach_of(const Resampling& job, int lanes) {
  const int channels = job.source.channels;
  const int steps = (lanes - 1 + (lanes % channels == 0 ? 0 : channels - 1)) / channels;
  return (ceil_div(steps * job.source.width, job.width) + taps_of(job.interpolation)) * channels;
}

int register_lanes(const Resampling& job) {
  return job.machine.vector_bytes / std::max<int>(4, static_cast<int>(itemsize(job.read_type())));
}

Reading reading_for(const Resampling& job) {
  if (!job.machine.is_host()) return Reading::apart;
  const std::int64_t length = job.source.row_length();
  if (itemsize(job.dtype) == 1 && reach_of(job, ir::near_lanes) <= ir::near_bytes && length >= ir::near_bytes)
    return Reading::near;
  const std::int64_t factor = job.source.width / job.width;
  if (factor >= 2 && factor * job.width == job.source.width && factor * job.source.channels <= 8 &&
      job.interpolation != Interpolation::bicubic)
    return Reading::stepped;
  const int lanes = register_lanes(job);
  const std::int64_t registers = ceil_div(reach_of(job, lanes), lanes);
  return registers <= 4 && registers * lanes <= length ? Reading::permuted : Reading::apart;
}

/// The lanes that run in lockstep; 0 leaves that to the back end.
int group_for(const Resampling& job, Reading reading) {
  if (!job.machine.is_host()) return job.width >= job.source.width ? register_lanes(job) : 2;
  if (reading != Reading::stepped) return reading == Reading::near ? 16 : register_lanes(job);
  // Where no group is partial, no load has to ask whether it is.
  return itemsize(job.dtype) >= 4 && job.width % (2 * register_lanes(job)) == 0 ? 2 * register_lanes(job) : 0;
}

/// Whether the Columns are worth a launch of their own, which lists them once for all the rows.
bool lists_columns(const Resampling& job, Reading reading) {
  const Images result = job.result();
  return (reading == Reading::near || reading == Reading::permuted) && result.size() >= 1 << 16 &&
         result.count * result.height >= 16 && std::max(result.row_length(), job.source.row_length()) < 1 << 28;
}

ResultTile::Form form_for(const Resampling& job, Reading reading) {
  const bool is_between = job.interpolation == Interpolation::bilinear && job.machine.is_host();
  if (reading == Reading::stepped || (reading == Reading::apart && Runs::length_for(job) != 0))
    return {.has_pixels = true, .is_between = is_between};
  return {.rows = job.interpolation == Interpolation::bicubic ? 2
                  : job.machine.is_host()                     ? 8
                                                              : 4,
          .is_between = is_between,
          .in_turn = reading == Reading::near};
}

/// Where the results of a row lie in a row of the source, when some lanes share a stretch of it.
class Columns {
 public:
  Columns(Routine& routine, const Resampling& job, Reading reading)
      : axis(routine, job.source.width, job.width, job),
        sharing(reading == Reading::near ? ir::near_lanes : register_lanes(job)),
        stretch(reading == Reading::near       ? ir::near_bytes
                : reading == Reading::permuted ? static_cast<int>(ceil_div(reach_of(job, sharing), sharing)) * sharing
                                               : 0),
        taps(taps_of(job.interpolation)),
        channels_(job.source.channels),
        last_start_(routine.index(job.source.row_length() - stretch)),
        pitch_(routine.index(pitch_for(job))) {
    routine.depends_on(sharing, stretch, taps, channels_);
  }

  /// The length of each row of the list, which has room for whole groups of lanes.
  static std::int64_t pitch_for(const Resampling& job) { return ceil_div(job.result().row_length(), 64) * 64; }

  struct Place {
    Value start;     ///< Of the stretch.
    Line offsets;    ///< Of each tap in that.
    Value fraction;  ///< As in a Coordinate.
  };

  Place find(const Scope& scope, Value x) const {
    const Value column = x / channels_;
    const Coordinate across = axis.find(scope, column);
    Place place{start_of(scope, stretch_of(x)), Line(taps), across.fraction};
    for (int i = 0; i < taps; ++i)
      place.offsets[i] = (axis.clamped(scope, across.whole + (i - taps / 4)) - column) * channels_ + x - place.start;
    return place;
  }

  /// The first output has a row for each tap, and then the starts. The second has the fractions.
  void list(const Scope& scope) const {
    const Value x = scope.builder.x();
    const auto write = [&](int row, Value value) {
      scope.write(0, scope[pitch_] * row + x, {int32, convert(value, ir::Type::i32)});
    };
    const Place place = find(scope, x);
    for (int i = 0; i < taps; ++i) write(i, place.offsets[i]);
    write(taps, start_of(scope, min(x, stretch_of(scope[pitch_]))));
    if (taps > 1) scope.write(1, x, {scope.output_type(1), place.fraction});
  }

  Place look_up(const Scope& scope, Value x) const {
    const auto read = [&](int row, Value index) { return scope.read(1, scope[pitch_] * row + index).real; };
    Place place{convert(read(taps, stretch_of(x)), x.type()), Line(taps), taps > 1 ? scope.read(2, x).real : Value()};
    for (int i = 0; i < taps; ++i) place.offsets[i] = read(i, x);
    return place;
  }

  ScaledAxis axis;
  int sharing;  ///< The lanes that share
  int stretch;  ///< so many elements.
  int taps;

 private:
  Value stretch_of(Value x) const { return x >> std::countr_zero(0U + sharing); }

  Value start_of(const Scope& scope, Value number) const {
    const Value leftmost = axis.find(scope, number * sharing / channels_).whole - taps / 4;
    return min(axis.clamped(scope, leftmost) * channels_, scope[last_start_]);
  }

  int channels_;
  Word last_start_;
  Word pitch_;
};

Routine resizing(std::string_view name, const Resampling& job) {
  return {name, std::max({largest_index(job), ScaledAxis::largest_index(job.source.height, job.height),
                          ScaledAxis::largest_index(job.source.width, job.width)})};
}

}  // namespace

std::optional<Routine> resize_columns(const Resampling& job) {
  const Reading reading = reading_for(job);
  if (!lists_columns(job, reading)) return std::nullopt;
  Routine routine = resizing("resize_columns", job);
  const Columns columns(routine, job, reading);
  routine.grid = {Columns::pitch_for(job), 1};
  routine.work = routine.grid.x * 60;
  routine.outputs = {{int32, {columns.taps + 1, routine.grid.x}}};
  if (columns.taps > 1) routine.outputs.push_back({job.working, {routine.grid.x}});
  routine.body = [=](Scope& scope) { columns.list(scope); };
  return routine;
}

Routine resize(const Resampling& job) {
  Routine routine = resizing("resize", job);
  const Reading reading = reading_for(job);
  const bool is_listed = lists_columns(job, reading);
  const int factor = reading == Reading::stepped ? static_cast<int>(job.source.width / job.width) : 0;
  const bool reads_pairs = factor == 2 && job.source.channels == 1 && itemsize(job.dtype) >= 4 && !job.is_pending;
  routine.depends_on(reading, is_listed, factor, reads_pairs);
  routine.group = group_for(job, reading);
  if (job.is_pending && reading != Reading::near && (reading != Reading::apart || Runs::length_for(job) == 0))
    routine.input(0).access = Routine::Input::Access::fused_if_cheap;
  const ResultTile tile(routine, job, form_for(job, reading));
  const Runs runs(routine, job);
  const ScaledAxis rows(routine, job.source.height, job.height, job);
  const Columns columns(routine, job, reading);

  routine.body = [=](Scope& scope) {
    const Value x = scope.builder.x();
    tile.fill(scope, [&](Value row) {
      const Coordinate place = rows.find(scope, row);
      const auto row_start = [&](int down) { return tile.row_start(scope, rows.clamped(scope, place.whole + down)); };
      // Rows are mixed first, which leaves fewer registers to permute.
      const auto mix = [&](const Coordinate& across, const Neighbours& neighbour) {
        return tile.mixed(
            across, [&](int right) { return tile.mixed(place, [&](int down) { return neighbour(down, right); }); });
      };

      if (reading == Reading::stepped) {
        // Each result lies in the middle of its pixels: on one of an odd number, or else between two.
        const int whole = columns.taps == 1 ? factor / 2 : (factor - 1) / 2;
        const Coordinate across{{}, columns.taps == 1 ? Value() : like(place.fraction, factor % 2 == 0 ? 0.5 : 0.0)};
        return tile.each_channel(scope, [&](Value channel) {
          return mix(across, [&](int down, int right) {
            if (reads_pairs) {
              const Value bits = scope.builder.load_pair(scope.input(0), (row_start(down) >> 1) + x)[whole + right];
              return math::cast(math::decode(scope.input_type(0), bits), tile.read_type()).real;
            }
            return tile.read(scope, row_start(down) + x * (factor * tile.channels()) +
                                        (channel + (whole + right) * tile.channels()));
          });
        });
      }

      if (reading == Reading::apart) {
        const Coordinate across = columns.axis.find(scope, tile.column(x));
        const auto of_channel = [&](Value channel) {
          return mix(across, [&](int down, int right) {
            const Value column = columns.axis.clamped(scope, across.whole + right);
            return tile.read(scope, row_start(down) + column * tile.channels() + channel);
          });
        };
        return runs.read(scope, tile, row_start, {}, across.whole, std::bind_front(mix, across),
                         [&] { return tile.each_channel(scope, of_channel); });
      }

      const Columns::Place shared = is_listed ? columns.look_up(scope, x) : columns.find(scope, x);
      const Coordinate across{{}, shared.fraction};
      const auto offset = [&](int right) { return shared.offsets[right + columns.taps / 4]; };
      const auto near = [&](int down, int right) {
        const Value byte = scope.builder.load_near(scope.input(0), row_start(down) + shared.start, offset(right));
        return math::cast(math::decode(scope.input_type(0), byte), tile.read_type()).real;
      };
      const auto permuted = [&](int right) {
        const Value first = shared.start + (x & (columns.sharing - 1));
        Value found;
        for (int i = 0; i < columns.stretch; i += columns.sharing) {
          const Value part = tile.mixed(place, [&](int down) { return tile.read(scope, row_start(down) + first + i); });
          // Not every processor permutes narrower lanes.
          const Value moved =
              permute(ir::bit_width(part.type()) < 32 ? convert(part, ir::Type::i32) : part, offset(right));
          found = i == 0 ? moved : select(offset(right) >= i, moved, found);
        }
        return convert(found, math::lane_type(tile.read_type()));
      };
      return Line{reading == Reading::near ? mix(across, near) : tile.mixed(across, permuted)};
    });
  };
  return routine;
}

}  // namespace isobit::kernels
