// A lane has a few results below each other, so that their windows share loads and neighbouring lanes still read
// neighbouring memory, and has each of them for a few outputs, which share the pixels.
#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/convolution/convolution.hpp"
#include "kernels/image/reader.hpp"
#include "kernels/plane.hpp"
#include "math/basic.hpp"

namespace isobit::kernels {
namespace {

/// Which channels an output reads.
enum class Reach : int { all, own, group };

Reach reach_of(const Convolution& convolution) {
  return convolution.is_depthwise() ? Reach::own : convolution.groups == 1 ? Reach::all : Reach::group;
}

/// The outputs of one lane. They must read the same pixels.
int lane_outputs(const Convolution& convolution, const Direct& direct) {
  if (reach_of(convolution) == Reach::all) return direct.tile_blocks * (direct.along_channels ? 1 : 4);
  return direct.along_channels ? 1 : static_cast<int>(std::gcd(convolution.group_outputs(), 4 * direct.tile_blocks));
}

/// How many channels one load takes. To keep the order, a lane must hold their whole windows.
int channels_at_once(const Machine& machine, const Convolution& convolution, const Direct& direct) {
  const bool has_fours = direct.textures[0] || (convolution.channels_last() && convolution.channels % 4 == 0);
  return !machine.is_host() && reach_of(convolution) == Reach::all && has_fours &&
                 (!direct.is_ordered || convolution.taps() <= std::clamp(direct.unrolled_taps, 1, 9))
             ? 4
             : 1;
}

class DirectKernel {
 public:
  DirectKernel(Routine& routine, const Machine& machine, const Convolution& convolution, const Direct& direct,
               bool weights_by_image)
      : direct_(direct),
        down_(convolution.down),
        across_(convolution.across),
        dtype_(convolution.sum_type()),
        reach_(reach_of(convolution)),
        count_(lane_outputs(convolution, direct)),
        lanes_(lanes_of(machine, dtype_, direct.along_channels)),
        run_(channels_at_once(machine, convolution, direct)),
        is_host_(machine.is_host()),
        has_row_lanes_(is_host_ && !direct.along_channels),
        has_chunks_(direct.fold == Fold::weighted && direct.is_ordered && convolution.depth() > chunk_terms),
        has_whole_tiles_(convolution.out_height() % direct.tile_rows == 0),
        has_whole_outputs_(convolution.outputs % outputs_unit() == 0),
        images_(routine, 0, convolution.input_shape(), convolution.channel_axis, direct.textures[0]) {
    const auto [channels, columns] = padded_weights(machine, convolution, direct);
    const std::int64_t pitch = direct.textures[1] ? 1 << ir::texture_row_bits : columns;
    const std::int64_t tiles = ceil_div(convolution.out_height(), direct.tile_rows);
    const std::int64_t blocks = ceil_div(convolution.outputs, outputs_unit());
    const std::int64_t places = convolution.batch * tiles * convolution.out_width();
    routine.depends_on(direct, down_, across_, reach_, count_, run_, has_chunks_, has_whole_tiles_, has_whole_outputs_);
    steps_ = routine.index(channels / run_);
    pitch_ = routine.index(pitch, 4);
    matrix_ = routine.index(weights_by_image ? channels * convolution.taps() * pitch : 0, 4);
    outputs_ = routine.index(convolution.outputs, 4);
    output_step_ = routine.index(blocks * lanes_, 4);
    by_height_ = routine.divisor(convolution.out_height());
    by_width_ = routine.divisor(convolution.out_width());
    by_tiles_ = routine.divisor(tiles);
    by_blocks_ = routine.divisor(blocks);
    by_group_ = routine.divisor(convolution.group_outputs());
    routine.group = lanes_;
    routine.row_axes = 1;
    if (direct.textures[1]) routine.input(1) = {Routine::Input::Access::texture, 3};
    if (direct.along_channels) {
      routine.grid = {blocks * lanes_, places};
      routine.column_axis = convolution.channel_axis;
      routine.writes_texels = !is_host_;
    } else if (is_host_) {
      routine.grid = {ceil_div(convolution.out_width(), lanes_) * lanes_, convolution.batch * tiles * blocks};
    } else {
      routine.grid = {places, blocks};
    }
    if (!is_host_) routine.block = {direct.pixel_threads, direct.channel_threads};
    if (direct.along_channels) std::swap(routine.block[0], routine.block[1]);
  }

  void operator()(Scope& scope) const {
    const Place place = locate(scope);
    const Values sums = direct_.fold == Fold::sum ? scaled_sums(scope, place) : fold(scope, place, 1);
    for (int j = 0; j < count_; ++j) {
      for (int i = 0; i < direct_.tile_rows; ++i) finish(scope, place, i, j, sums[i * count_ + j]);
    }
  }

 private:
  /// A lane's first result.
  struct Place {
    Value image;
    Value row;
    Value column;
    Value output;
  };

  /// Scaling each pixel would cost tiny ones their last bits, so that is done only where the plain sum overflows.
  Values scaled_sums(Scope& scope, const Place& place) const {
    const double scale = pooling_scale(std::int64_t{down_.size} * across_.size);
    Values sums = fold(scope, place, 1);
    Value all_fit;
    std::vector<ir::Variable> scaled;
    for (const Value sum : sums) {
      all_fit = both(all_fit, abs(sum) < HUGE_VAL);
      scaled.emplace_back(sum * scale);
    }
    scope.builder.branch(!all_fit, [&] {
      const Values small = fold(scope, place, scale);
      for (std::size_t i = 0; i < sums.size(); ++i)
        scaled[i].set(select(abs(sums[i]) < HUGE_VAL, scaled[i].get(), small[i]));
    });
    std::ranges::transform(scaled, sums.begin(), &ir::Variable::get);
    return sums;
  }

  /// The windows of a lane, with each pixel times `scale`.
  Values fold(Scope& scope, const Place& place, double scale) const {
    const Values initial(static_cast<std::size_t>(direct_.tile_rows) * count_,
                         scope.builder.typed(math::lane_type(dtype_), outside()));
    const std::vector<ir::Variable> totals(initial.begin(), has_chunks_ ? initial.end() : initial.begin());
    const int taps = down_.size * across_.size;
    const auto add_window = [&](Value channel, int first, int end, const Values& start) {
      const int unrolled_taps = scale == 1 ? direct_.unrolled_taps : 0;
      const bool ends_inside = has_chunks_ && chunk_terms % taps != 0;
      const Values opened = has_chunks_ && !ends_inside ? flushed(totals, (channel + first) * taps, start) : start;
      return repeat(scope, down_.size, taps <= unrolled_taps, opened, [&](Value row, const Values& above) {
        return repeat(scope, across_.size, across_.size <= unrolled_taps, above, [&](Value column, Values sums) {
          std::vector<Values> pixels(direct_.tile_rows);
          for (int i = 0; i < direct_.tile_rows; ++i) pixels[i] = read_pixels(scope, place, channel, i, row, column);
          for (int k = first; k < end; ++k) {
            const Value term = ((channel + k) * down_.size + row) * across_.size + column;
            sums = with_term(scope, place, term, pixels, k, scale, ends_inside ? flushed(totals, term, sums) : sums);
          }
          return sums;
        });
      });
    };
    const auto add_channels = [&](Value step, Values sums) {
      const int together = direct_.is_ordered ? 1 : run_;
      for (int k = 0; k < run_; k += together) sums = add_window(step * run_, k, k + together, sums);
      return sums;
    };
    Values sums = reach_ == Reach::own ? add_channels(scope.index(0), initial)
                                       : iterate(scope[steps_], initial, add_channels, direct_.unrolled_channels);
    for (std::size_t i = 0; i < totals.size(); ++i) sums[i] = totals[i].get() + sums[i];
    return sums;
  }

  /// If `term` starts a chunk, the sums go to their totals and start again.
  static Values flushed(const std::vector<ir::Variable>& totals, Value term, Values sums) {
    const std::vector<ir::Variable> chains(sums.begin(), sums.end());
    term.builder().branch((term & (chunk_terms - 1)) == 0, [&] {
      for (std::size_t i = 0; i < totals.size(); ++i) {
        totals[i].set(totals[i].get() + sums[i]);
        chains[i].set(0);
      }
    });
    std::ranges::transform(chains, sums.begin(), &ir::Variable::get);
    return sums;
  }

  int outputs_unit() const { return direct_.along_channels ? count_ * lanes_ : count_; }
  double outside() const { return direct_.fold == Fold::greatest ? -std::numeric_limits<double>::infinity() : 0; }

  static Values repeat(Scope& scope, int count, bool is_written, Values state,
                       const std::function<Values(Value, const Values&)>& step) {
    if (!is_written && count > 1) return iterate(scope.index(count), state, step);
    for (int i = 0; i < count; ++i) state = step(scope.index(i), state);
    return state;
  }

  Place locate(Scope& scope) const {
    const Value x = scope.builder.x();
    const Value y = scope.builder.y();
    if (!has_row_lanes_) {
      const auto [line, column] = scope.divide(direct_.along_channels ? y : x, by_width_);
      const auto [image, tile] = scope.divide(line, by_tiles_);
      return {image, tile * direct_.tile_rows, column, direct_.along_channels ? x : y * count_};
    }
    // What comes next should read the same rows, if anything does.
    const bool shares_rows = reach_ != Reach::own;
    const auto [rest, inner] = scope.divide(y, shares_rows ? by_blocks_ : by_tiles_);
    const auto [image, outer] = scope.divide(rest, shares_rows ? by_tiles_ : by_blocks_);
    return {image, (shares_rows ? outer : inner) * direct_.tile_rows, x, (shares_rows ? inner : outer) * count_};
  }

  Value output_of(Scope& scope, const Place& place, int j) const {
    return place.output + (direct_.along_channels ? scope[output_step_] * j : scope.index(j));
  }

  Value is_output(Scope& scope, Value output) const { return has_whole_outputs_ ? Value() : output < scope[outputs_]; }

  /// The pixels under one tap of the windows in row `i` of the tile, for `run_` channels.
  Values read_pixels(Scope& scope, const Place& place, Value channel, int i, Value tap_row, Value tap_column) const {
    const Value row =
        place.row * down_.stride + (tap_row * down_.dilation + (std::int64_t{i} * down_.stride - down_.before));
    const Value shift = tap_column * across_.dilation - across_.before;
    Value mask = down_.is_padded() || !has_whole_tiles_ ? images_.has_row(scope, row) : Value();
    if (reach_ != Reach::all) {
      channel =
          reach_ == Reach::own ? place.output : scope.divide(place.output, by_group_)[0] * scope[steps_] + channel;
      if (reach_ == Reach::group || !direct_.textures[0]) mask = both(mask, is_output(scope, place.output));
    }
    const auto read = [&](Value column) {
      const Value inside =
          both(mask, across_.is_padded() || has_row_lanes_ ? images_.has_column(scope, column) : Value());
      const Value index = images_.at(scope, place.image, channel, row, column);
      if (run_ == 1) return Values{images_.read(scope, index, inside, outside())};
      Values pixels;
      for (const Element& pixel : math::load_run(scope.input_type(0), scope.input(0),
                                                 inside.present() ? select(inside, index, 0) & -run_ : index, run_))
        pixels.push_back(inside.present() ? select(inside, pixel.real, 0) : pixel.real);
      return pixels;
    };
    if (!has_row_lanes_ || across_.stride == 1 || across_.stride > 4)
      return read(place.column * across_.stride + shift);
    // Whole vectors and a shuffle of each are far quicker than a gather.
    const Value lane = place.column & (lanes_ - 1);
    const Value first = place.column + (place.column >> log2_of(lanes_)) * (lanes_ * (across_.stride - 1)) + shift;
    const Value wanted = convert(lane, ir::signed_type(math::lane_type(dtype_))) * across_.stride;
    Value pixels = permute(read(first)[0], wanted);
    for (int part = 1; part < across_.stride; ++part)
      pixels = select(wanted >= part * lanes_, permute(read(first + part * lanes_)[0], wanted), pixels);
    return {pixels};
  }

  Values read_weights(Scope& scope, const Place& place, Value term) const {
    const Value start = place.image * scope[matrix_] + term * scope[pitch_];
    const int run = is_host_ || direct_.along_channels ? 1 : std::gcd(count_, 4);
    Values weights;
    for (int j = 0; j < count_; j += run) {
      const Value index = start + output_of(scope, place, j);
      for (const Element& weight : run == 1 ? std::vector{scope.read(1, index)}
                                            : math::load_run(scope.input_type(1), scope.input(1), index, run))
        weights.push_back(weight.real);
    }
    return weights;
  }

  /// Adds channel `k` of those that `pixels` has for each row of the tile.
  Values with_term(Scope& scope, const Place& place, Value term, const std::vector<Values>& pixels, int k, double scale,
                   Values sums) const {
    const Values weights = direct_.fold == Fold::weighted ? read_weights(scope, place, term) : Values();
    for (int at = 0; at < std::ssize(sums); ++at) {
      const Value pixel = scale == 1 ? pixels[at / count_][k] : pixels[at / count_][k] * scale;
      sums[at] = direct_.fold == Fold::weighted ? fma(pixel, weights[at % count_], sums[at])
                 : direct_.fold == Fold::sum    ? sums[at] + pixel
                                                : math::maximum(sums[at], pixel);
    }
    return sums;
  }

  void finish(Scope& scope, const Place& place, int i, int j, Value sum) const {
    const Value height = scope[by_height_.value];
    const Value width = scope[by_width_.value];
    const Value row = place.row + i;
    const Value output = output_of(scope, place, j);
    const Value live = both(both(is_output(scope, output), has_whole_tiles_ ? Value() : row < height),
                            has_row_lanes_ ? place.column < width : Value());
    // As in a tiled product, a sum that underflowed to -0 loses its sign.
    const Element result{dtype_, direct_.fold == Fold::weighted ? sum + 0 : sum};
    if (direct_.along_channels)
      return scope.finish((place.image * height + row) * width + place.column, output, result, live);
    scope.finish((place.image * scope[outputs_] + output) * height + row, place.column, result, live);
  }

  Direct direct_;
  Sweep down_;
  Sweep across_;
  DType dtype_;
  Reach reach_;
  int count_;
  int lanes_;
  int run_;
  bool is_host_;
  bool has_row_lanes_;
  bool has_chunks_;
  bool has_whole_tiles_;
  bool has_whole_outputs_;
  ImageReader images_;
  Word steps_;
  Word pitch_;
  Word matrix_;
  Word outputs_;
  Word output_step_;
  Divisor by_height_;
  Divisor by_width_;
  Divisor by_tiles_;
  Divisor by_blocks_;
  Divisor by_group_;
};

}  // namespace

std::array<std::int64_t, 2> padded_weights(const Machine& machine, const Convolution& convolution,
                                           const Direct& direct) {
  const int run = channels_at_once(machine, convolution, direct);
  const int unit = std::lcm(4, lane_outputs(convolution, direct) *
                                   (direct.along_channels ? lanes_of(machine, convolution.sum_type(), true) : 1));
  return {ceil_div(convolution.group_channels(), run) * run, ceil_div(convolution.outputs, unit) * unit};
}

Routine convolve_directly(const Machine& machine, const Convolution& convolution, const Direct& direct,
                          bool weights_by_image) {
  const auto [channels, columns] = padded_weights(machine, convolution, direct);
  const std::int64_t largest =
      std::max({element_count(convolution.input_shape()), element_count(convolution.output_shape()),
                (weights_by_image ? convolution.batch : 1) * channels * convolution.taps() * columns});
  // On the host only 64-bit indices fold into addresses.
  Routine routine(direct.fold == Fold::weighted ? "conv2d" : "pool2d", machine.is_host() ? INT64_MAX : 2 * largest);
  routine.outputs = {{convolution.sum_type(), convolution.output_shape()}};
  routine.work = static_cast<std::int64_t>(std::min(2 * convolution.multiplications(), 0x1p50));
  routine.body = DirectKernel(routine, machine, convolution, direct, weights_by_image);
  return routine;
}

}  // namespace isobit::kernels
