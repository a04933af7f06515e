// What the kernels of resizes and of warps share.
#pragma once

#include <bit>

#include "kernels/image/resample.hpp"
#include "kernels/image/window.hpp"

namespace isobit::kernels {

/// A position along one axis: the pixel at or before it, or the nearest, and how far past that it lies.
struct Coordinate {
  Value whole;
  Value fraction;
  bool is_off_centre = false;  ///< The fraction is known not to be 0.
};

/// One channel of the pixel so far below and to the right of a position's whole part.
using Neighbours = std::function<Value(int down, int right)>;

inline std::int64_t largest_index(const Resampling& job) {
  const int planes = job.lists_taps ? taps_of(job.interpolation) * taps_of(job.interpolation) : 1;
  return 2 * std::max(job.source.size(), planes * job.result().size());
}

inline void set_all(const std::vector<ir::Variable>& variables, const Line& values) {
  for (std::size_t i = 0; i < values.size(); ++i) variables[i].set(values[i]);
}

inline Line values_of(const std::vector<ir::Variable>& variables) {
  Line line(variables.size());
  std::ranges::transform(variables, line.begin(), &ir::Variable::get);
  return line;
}

/// The results that a lane computes.
class ResultTile {
 public:
  struct Form {
    int rows = 1;
    bool has_pixels = false;  ///< In each row, all the channels of a column, and not one of them.
    bool is_between = false;  ///< No result lies outside the range of the pixels that it is mixed from.
    /// Each row is stored before the next is read, which takes few registers. Otherwise all the loads overlap.
    bool in_turn = false;
  };

  ResultTile(Routine& routine, const Resampling& job, Form form)
      : rows_(job.machine.kind == Machine::Kind::threads ? 1 : form.rows),
        in_turn_(form.in_turn),
        channels_(job.source.channels),
        own_(form.has_pixels ? channels_ : 1),
        interpolation_(job.interpolation),
        is_finite_(job.is_finite),
        is_between_(form.is_between),
        read_type_(job.read_type()),
        height_(routine.index(job.height)),
        lanes_(routine.index(job.result().row_length() / own_, job.machine.is_host() ? 1 : 4)),
        source_length_(routine.index(job.source.row_length())),
        source_size_(routine.index(job.source.height * job.source.row_length())),
        tiles_(routine.divisor(ceil_div(job.height, rows_))) {
    const int group = std::max(routine.group, 1);
    routine.depends_on(rows_, in_turn_, channels_, own_, interpolation_, is_finite_, is_between_, job.working);
    routine.grid = {ceil_div(job.result().row_length() / own_, group) * group,
                    job.source.count * ceil_div(job.height, rows_)};
    routine.work = job.result().size() * 20 * taps_of(job.interpolation);
    routine.outputs = {{job.dtype, {job.result().size()}}};
  }

  int channels() const { return channels_; }
  DType read_type() const { return read_type_; }
  Value source_length(const Scope& scope) const { return scope[source_length_]; }
  Value column(Value x) const { return own_ == channels_ ? x : x / channels_; }
  /// Negative in the lanes that have results.
  Value past_results(const Scope& scope) const { return scope.builder.x() - scope[lanes_]; }
  Value has_results(const Scope& scope) const { return scope.builder.x() < scope[lanes_]; }

  /// The value at `at`, from the pixels that lie `pixel(distance)` after its whole part.
  Value mixed(const Coordinate& at, const std::function<Value(int)>& pixel) const {
    if (interpolation_ == Interpolation::nearest) return pixel(0);
    const Value t = at.fraction;
    const Value first = pixel(0);
    const Value second = pixel(1);
    const Value u = 1 - t;
    // At a pixel's centre the neighbours do not count, even if they are infinite.
    const auto off_centre = [&](Value mix) {
      return is_finite_ || at.is_off_centre ? mix : select(t == 0, first, mix);
    };
    if (interpolation_ == Interpolation::bilinear) return off_centre(fma(t, second, u * first));
    // The weights add up to 1, so that of the first pixel is implied.
    const Value outer = t * u * -0.75;
    const Value inner = fma(fma(u, 1.25, -2.25), u * u, 1);
    const Value before = fma(outer * u, pixel(-1) - first, first);
    return off_centre(fma(outer * t, pixel(2) - first, fma(inner, second - first, before)));
  }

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

  /// Stores `formula(row)` for the lane's rows.
  void fill(const Scope& scope, const std::function<Line(Value)>& formula) const {
    const auto [image, number] = scope.divide(scope.builder.y(), tiles_);
    const int at_once = in_turn_ ? 1 : rows_;
    for (int done = 0; done < rows_; done += at_once) {
      std::vector<Line> results(at_once);
      for (int i = 0; i < at_once; ++i) results[i] = formula(min(number * rows_ + (done + i), scope[height_] - 1));
      for (int i = 0; i < at_once; ++i) {
        const Value row = number * rows_ + (done + i);
        const Value first = ((image * scope[height_] + row) * scope[lanes_] + scope.builder.x()) * own_;
        for (int channel = 0; channel < own_; ++channel)
          scope.write(0, first + channel, pixel(results[i][channel], scope.output_type(0)),
                      (row < scope[height_]) & has_results(scope));
      }
    }
  }

 private:
  Element pixel(Value mix, DType dtype) const {
    if (!is_between_ || read_type_ != float32 || !is_integer(dtype)) return as_pixel({read_type_, mix}, dtype);
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, and nothing needs to saturate.
    return {dtype, convert(bitcast(mix + 0x1.8p23, ir::Type::i32), math::lane_type(dtype))};
  }

  int rows_;
  bool in_turn_;
  int channels_;
  int own_;
  Interpolation interpolation_;
  bool is_finite_;
  bool is_between_;
  DType read_type_;
  Word height_;
  Word lanes_;  // Of one row.
  Word source_length_;
  Word source_size_;
  Divisor tiles_;
};

/// A CPU gathers one element at a time. So there a lane reads all that it needs from a row as one run, of pixels
/// that are stored.
class Runs {
 public:
  Runs(Routine& routine, const Resampling& job)
      : length_(length_for(job)),
        before_(taps_of(job.interpolation) / 4),
        starts_(routine.index((job.source.row_length() - length_) / job.source.channels + 1)),
        last_(routine.index(job.source.size() - length_)) {
    routine.depends_on(length_);
  }

  /// 0 if no runs are read.
  static int length_for(const Resampling& job) {
    const auto length = static_cast<int>(std::bit_ceil(0U + taps_of(job.interpolation) * job.source.channels));
    return job.machine.is_host() && (length > 1 || !job.is_pending) && length <= job.source.row_length() ? length : 0;
  }

  /// `mix` of each channel. Where a run would leave the image, `slowly` gives them all instead.
  /// The optional `row_room` is negative where a row lies outside, and `row_start(down)` may be anything there.
  Line read(const Scope& scope, const ResultTile& tile, const std::function<Value(int)>& row_start, Value row_room,
            Value column, const std::function<Value(const Neighbours&)>& mix,
            const std::function<Line()>& slowly) const {
    if (length_ == 0) return slowly();
    // Signs are joined more cheaply than comparisons.
    const Value column_room = (column - before_) | (scope[starts_] - 1 - (column - before_));
    const Value room = row_room.present() ? column_room | row_room : column_room;
    const Line zeros(tile.channels(), scope.builder.bits(math::lane_type(tile.read_type()), 0));
    const std::vector<ir::Variable> results(zeros.begin(), zeros.end());
    const auto quickly = [&] {
      for (int channel = 0; channel < tile.channels(); ++channel) {
        results[channel].set(mix([&](int down, int right) {
          // Lanes that do not fit may read anything that exists.
          const ir::Type type = ir::unsigned_type(column.type());
          const Value wanted = convert(row_start(down) + (column - before_) * tile.channels(), type);
          const Value start = convert(min(wanted, convert(scope[last_], type)), column.type());
          if (length_ == 1) return tile.read(scope, start);
          const std::vector<Element> run = math::load_run(scope.input_type(0), scope.input(0), start, length_);
          return math::cast(run[(before_ + right) * tile.channels() + channel], tile.read_type()).real;
        }));
      }
    };
    // A group whose lanes disagree takes both ways, and the second is right for all of them.
    scope.builder.either((room & tile.past_results(scope)) >= 0, quickly, [&] { set_all(results, slowly()); });
    return values_of(results);
  }

 private:
  int length_;
  int before_;
  Word starts_;  // The columns at which a whole run can start.
  Word last_;    // The last element of all the images at which one can.
};

}  // namespace isobit::kernels
