// A convolution as the product of its weights with a matrix of windows, which is never stored.
#include "kernels/convolution/convolution.hpp"
#include "kernels/image/reader.hpp"

namespace isobit::kernels {
namespace {

class WindowProduct {
 public:
  WindowProduct(Routine& routine, const Convolution& convolution, bool channels_inner, int parts)
      : down_(convolution.down),
        across_(convolution.across),
        channels_last_(convolution.channels_last()),
        channels_inner_(channels_inner),
        is_pointwise_(convolution.is_pointwise()),
        has_parts_(parts > 1),
        images_(routine, 0, convolution.input_shape(), convolution.channel_axis, false),
        pixels_(routine.index(convolution.pixels(), 4)),
        outputs_(routine.index(convolution.outputs, 4)),
        group_outputs_(routine.index(convolution.group_outputs(), 4)),
        group_channels_(routine.index(convolution.group_channels(), 4)),
        by_channels_(routine.divisor(convolution.group_channels())),
        by_groups_(routine.divisor(convolution.groups)),
        by_width_(routine.divisor(convolution.out_width())),
        by_images_(routine.divisor(convolution.batch)),
        depth_(routine.index(convolution.depth(), 4)),
        part_depth_(routine.index(as_products(convolution, parts).depth, 4)) {
    routine.depends_on(down_, across_, channels_inner_, has_parts_);
  }

  ProductAccess operator()(Scope& scope, Value number) const {
    const std::array<Value, 2> place = scope.divide(number, by_groups_);
    const std::array<Value, 2> part =
        has_parts_ ? scope.divide(place[0], by_images_) : std::array{scope.index(0), place[0]};
    const Value first_output = place[1] * scope[group_outputs_];
    const auto in_part = [=, this, &scope](const auto& read_term) {
      return FactorReader{[=, this, &scope](Value line, Value k, Value mask) {
        const Value term = has_parts_ ? part[0] * scope[part_depth_] + k : k;
        return read_term(line, term, has_parts_ ? both(mask, term < scope[depth_]) : mask);
      }};
    };
    const FactorReader weights = in_part([=, this, &scope](Value output, Value k, Value mask) {
      return scope.read(1, k * scope[outputs_] + first_output + output, mask);
    });
    FactorReader windows = in_part([=, this, &scope](Value pixel, Value k, Value mask) {
      return read(scope, {part[1], place[1]}, pixel, k, mask);
    });
    if (!channels_last_) {
      return {weights, windows, [=, this, &scope](Value output, Value pixel, const Element& sum, Value mask) {
                scope.finish(place[0] * scope[outputs_] + first_output + output, pixel, sum, mask);
              }};
    }
    if (channels_inner_) {
      windows.read_run = [read_one = windows.read](Value pixel, Value k, int count) {
        std::vector<Element> run(count);
        for (int i = 0; i < count; ++i) run[i] = read_one(pixel, k + i, {});
        return run;
      };
    }
    return {windows, weights, [=, this, &scope](Value pixel, Value output, const Element& sum, Value mask) {
              scope.finish(place[0] * scope[pixels_] + pixel, first_output + output, sum, mask);
            }};
  }

 private:
  /// The channel and the tap of term `k`.
  std::array<Value, 2> split(Scope& scope, Value k) const {
    const int taps = down_.size * across_.size;
    if (taps == 1) return {k, scope.index(0)};
    if (!channels_inner_) return {k / taps, k - k / taps * taps};
    const auto [tap, channel] = scope.divide(k, by_channels_);
    return {channel, tap};
  }

  /// `place` is the image and the group.
  Element read(Scope& scope, const std::array<Value, 2>& place, Value pixel, Value k, Value mask) const {
    const auto [channel, tap] = split(scope, k);
    // Pointwise, an image might as well be one long row.
    const auto [top, left] = is_pointwise_ ? std::array{scope.index(0), pixel} : scope.divide(pixel, by_width_);
    const Value tap_row = tap / across_.size;
    const Value row = top * down_.stride - down_.before + tap_row * down_.dilation;
    const Value column = left * across_.stride - across_.before + (tap - tap_row * across_.size) * across_.dilation;
    if (down_.is_padded()) mask = both(mask, images_.has_row(scope, row));
    if (across_.is_padded()) mask = both(mask, images_.has_column(scope, column));
    return {scope.input_type(0),
            images_.read(scope, images_.at(scope, place[0], place[1] * scope[group_channels_] + channel, row, column),
                         mask)};
  }

  Sweep down_;
  Sweep across_;
  bool channels_last_;
  bool channels_inner_;
  bool is_pointwise_;
  bool has_parts_;
  ImageReader images_;
  Word pixels_;
  Word outputs_;
  Word group_outputs_;
  Word group_channels_;
  Divisor by_channels_;
  Divisor by_groups_;
  Divisor by_width_;
  Divisor by_images_;
  Word depth_;
  Word part_depth_;
};

}  // namespace

ProductSizes as_products(const Convolution& convolution, int parts) {
  ProductSizes sizes{convolution.sum_type(), parts * convolution.batch * convolution.groups,
                     convolution.group_outputs(), convolution.pixels(), ceil_div(convolution.depth(), parts)};
  if (convolution.channels_last()) std::swap(sizes.rows, sizes.columns);
  return sizes;
}

Routine convolve_as_product(const Machine& machine, const Convolution& convolution, const ProductTiles& tiles,
                            bool channels_inner, int parts) {
  const std::int64_t largest =
      std::max({element_count(convolution.input_shape()), parts * element_count(convolution.output_shape()),
                convolution.depth() * convolution.outputs});
  Routine routine("conv2d_product", machine.is_host() ? INT64_MAX : 2 * largest);
  routine.outputs = {{convolution.sum_type(), convolution.output_shape()}};
  if (parts > 1) routine.outputs[0].shape.insert(routine.outputs[0].shape.begin(), parts);
  routine.row_axes = convolution.channels_last() ? 1 : 2;
  tile_product(routine, machine, as_products(convolution, parts), tiles,
               WindowProduct(routine, convolution, channels_inner, parts));
  return routine;
}

}  // namespace isobit::kernels
