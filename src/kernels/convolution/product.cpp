// A convolution as the product of its weights with a matrix of windows, which is never stored.
#include "kernels/convolution/convolution.hpp"
#include "kernels/image/reader.hpp"

namespace isobit::kernels {
namespace {

Shape images_shape(Convolution convolution, int channel_axis) {
  convolution.channel_axis = channel_axis;
  return convolution.input_shape();
}

class WindowProduct {
 public:
  WindowProduct(Routine& routine, const Convolution& convolution, int channel_axis)
      : down_(convolution.down),
        across_(convolution.across),
        channels_last_(convolution.channels_last()),
        is_pointwise_(convolution.is_pointwise()),
        images_(routine, 0, images_shape(convolution, channel_axis), channel_axis, false),
        pixels_(routine.index(convolution.pixels(), 4)),
        outputs_(routine.index(convolution.outputs, 4)),
        group_outputs_(routine.index(convolution.group_outputs(), 4)),
        group_channels_(routine.index(convolution.group_channels(), 4)),
        by_groups_(routine.divisor(convolution.groups)),
        by_width_(routine.divisor(convolution.out_width())) {
    routine.depends_on(down_, across_, channels_last_);
  }

  ProductAccess operator()(Scope& scope, Value number) const {
    const std::array<Value, 2> place = scope.divide(number, by_groups_);
    const Value first_output = place[1] * scope[group_outputs_];
    const FactorReader weights{[=, this, &scope](Value output, Value k, Value mask) {
      return scope.read(1, k * scope[outputs_] + first_output + output, mask);
    }};
    FactorReader windows{
        [=, this, &scope](Value pixel, Value k, Value mask) { return read(scope, place, pixel, k, mask); }};
    if (!channels_last_) {
      return {weights, windows, [=, this, &scope](Value output, Value pixel) {
                return std::array{place[0] * scope[outputs_] + first_output + output, pixel};
              }};
    }
    if (down_.size * across_.size == 1) {
      windows.read_run = [read_one = windows.read](Value pixel, Value k, int count) {
        std::vector<Element> run(count);
        for (int i = 0; i < count; ++i) run[i] = read_one(pixel, k + i, {});
        return run;
      };
    }
    return {windows, weights, [=, this, &scope](Value pixel, Value output) {
              return std::array{place[0] * scope[pixels_] + pixel, first_output + output};
            }};
  }

 private:
  /// A term's number is not negative, and without a sign it divides in fewer steps.
  static std::array<Value, 2> split(Value k, int divisor) {
    if (divisor == 1) return {k, like(k, 0)};
    const Value quotient = convert(convert(k, ir::unsigned_type(k.type())) / divisor, k.type());
    return {quotient, k - quotient * divisor};
  }

  /// `place` is the image and the group.
  Element read(Scope& scope, const std::array<Value, 2>& place, Value pixel, Value k, Value mask) const {
    const auto [channel, tap] = split(k, down_.size * across_.size);
    // Pointwise, an image might as well be one long row.
    const auto [top, left] = is_pointwise_ ? std::array{scope.index(0), pixel} : scope.divide(pixel, by_width_);
    const auto [tap_row, tap_column] = split(tap, across_.size);
    const Value row = top * down_.stride - down_.before + tap_row * down_.dilation;
    const Value column = left * across_.stride - across_.before + tap_column * across_.dilation;
    if (down_.is_padded()) mask = both(mask, images_.has_row(scope, row));
    if (across_.is_padded()) mask = both(mask, images_.has_column(scope, column));
    return {scope.input_type(0),
            images_.read(scope, images_.at(scope, place[0], place[1] * scope[group_channels_] + channel, row, column),
                         mask)};
  }

  Sweep down_;
  Sweep across_;
  bool channels_last_;
  bool is_pointwise_;
  ImageReader images_;
  Word pixels_;
  Word outputs_;
  Word group_outputs_;
  Word group_channels_;
  Divisor by_groups_;
  Divisor by_width_;
};

}  // namespace

ProductSizes as_products(const Convolution& convolution) {
  ProductSizes sizes{convolution.sum_type(), convolution.batch * convolution.groups, convolution.group_outputs(),
                     convolution.pixels(), convolution.depth()};
  if (convolution.channels_last()) std::swap(sizes.rows, sizes.columns);
  sizes.along_depth[0] = convolution.channels_last() && convolution.taps() == 1;
  return sizes;
}

int product_channel_axis(const Machine& machine, const Convolution& convolution) {
  return machine.is_host() || convolution.taps() == 1 || convolution.channels < 8 ? convolution.channel_axis : 1;
}

Routine convolve_as_product(const Machine& machine, const Convolution& convolution, const ProductTiles& tiles) {
  const ProductSizes sizes = as_products(convolution);
  const std::int64_t largest = std::max({element_count(convolution.input_shape()),
                                         part_count(sizes, tiles) * element_count(convolution.output_shape()),
                                         convolution.depth() * convolution.outputs});
  Routine routine("conv2d_product", machine.is_host() ? INT64_MAX : 2 * largest);
  routine.outputs = {{convolution.sum_type(), convolution.output_shape()}};
  routine.row_axes = convolution.channels_last() ? 1 : 2;
  tile_product(routine, machine, sizes, tiles,
               WindowProduct(routine, convolution, product_channel_axis(machine, convolution)));
  return routine;
}

}  // namespace isobit::kernels
