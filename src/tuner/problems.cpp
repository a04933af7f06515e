// The references are made of slices and float64 products on the CPU, so they share no kernel with what is on trial.
#include <isobit/isobit.hpp>

#include "core/types.hpp"
#include "tuner/workload.hpp"

namespace isobit::tune {
namespace {

class Inputs {
 public:
  Inputs(DType dtype, const Device& device) : dtype_(dtype), device_(device) {}

  /// Stored. Floats lie between -1 and 1.
  Array draw(const Shape& shape) {
    const auto uniform = [&] { return generator_.uniform(shape, {-1, 1, float32, device_}); };
    Array x = is_complex(dtype_)    ? complex(uniform(), uniform())
              : is_floating(dtype_) ? uniform()
                                    : abs(uniform()) * 100;
    x = astype(x, dtype_);
    eval(x);
    return x;
  }

 private:
  DType dtype_;
  Device device_;
  Generator generator_{7};
};

Array exactly(const Array& x) {
  return astype(x.to("cpu"), is_complex(x.dtype()) ? complex128 : is_floating(x.dtype()) ? float64 : int64);
}

/// With the error of `depth` terms below 1, each rounded to `unit`, and of rounding to its type before and after a
/// bias.
std::array<Array, 2> with_bound(const Array& exact, DType dtype, std::int64_t depth, double unit) {
  if (!is_floating(dtype)) return {astype(exact, dtype), zeros({}, {float64, "cpu"})};
  return {exact, (abs(exact) + 1) * (2 * finfo(dtype).eps) + unit * static_cast<double>(depth + 16)};
}

/// Winograd's transforms lose up to about a digit more than a plain sum.
double summing_unit(DType dtype) { return 16 * finfo(real_type(dtype) == float64 ? float64 : float32).eps; }

Array reference_convolution(const Array& images, const Array& weights, const nn::Conv2dOptions& options) {
  const nn::Padding& padding = options.padding;
  const Array x = pad(options.layout == nn::Layout::nhwc ? permute_dims(images, {0, 3, 1, 2}) : images,
                      {{0, 0}, {0, 0}, {padding.top, padding.bottom}, {padding.left, padding.right}});
  const std::int64_t height = x.shape(2) - (weights.shape(2) - 1) * options.dilation.rows;
  const std::int64_t width = x.shape(3) - (weights.shape(3) - 1) * options.dilation.columns;
  Array sums = zeros({}, {float64, "cpu"});
  for (std::int64_t tap = 0; tap < weights.shape(2) * weights.shape(3); ++tap) {
    const std::int64_t row = tap / weights.shape(3);
    const std::int64_t column = tap % weights.shape(3);
    const std::int64_t top = row * options.dilation.rows;
    const std::int64_t left = column * options.dilation.columns;
    const Array pixels = x.at(ellipsis, slice(top, top + height, options.stride.rows),
                              slice(left, left + width, options.stride.columns));
    const Array products =
        matmul(copy(reshape(weights.at(ellipsis, row, column), {options.groups, -1, weights.shape(1)})),
               copy(reshape(pixels, {x.shape(0), options.groups, weights.shape(1), -1})));
    sums = sums + reshape(products, {x.shape(0), -1, pixels.shape(2), pixels.shape(3)});
    eval(sums);
  }
  if (options.bias) sums = sums + reshape(exactly(*options.bias), {-1, 1, 1});
  return options.layout == nn::Layout::nhwc ? permute_dims(sums, {0, 2, 3, 1}) : sums;
}

/// It has a bias, as nearly all do, and which an algorithm that cannot fuse must pay for.
Problem convolution(const Workload& w, Inputs inputs) {
  const Array x = inputs.draw(w.image_shape());
  const Array weights = inputs.draw({w("oc"), w("c") / w("groups"), w("kh"), w("kw")});
  nn::Conv2dOptions options = w.options();
  options.bias = inputs.draw({w("oc")});
  const auto reference = [=] {
    return with_bound(reference_convolution(exactly(x), exactly(weights), options), x.dtype(),
                      weights.size() / weights.shape(0), summing_unit(x.dtype()));
  };
  return {[=] { return nn::conv2d(x, weights, options); }, reference};
}

Problem product(const Workload& w, Inputs inputs) {
  const auto factor = [&](std::int64_t rows, std::int64_t columns, bool is_transposed) {
    return is_transposed ? matrix_transpose(inputs.draw({w("batch"), columns, rows}))
                         : inputs.draw({w("batch"), rows, columns});
  };
  const Array a = factor(w("m"), w("k"), w("transpose_a") != 0);
  const Array b = factor(w("k"), w("n"), w("transpose_b") != 0);
  // Under `fast`, a library may round float32 to 11 bits.
  const double unit = current_numerics() == Numerics::fast ? 0x1p-11 : summing_unit(a.dtype());
  return {[=] { return matmul(a, b); },
          [=] { return with_bound(matmul(exactly(a), exactly(b)), a.dtype(), a.shape(-1), unit); }};
}

/// A filter gives the same bits on every device and with any tiles, so its reference is the CPU's usual call.
Problem filter(const Workload& w, Inputs inputs) {
  const Array x = inputs.draw({w("n"), w("h"), w("w"), w("c")});
  const Array weights = inputs.draw({w("kh"), w("kw")});
  const auto run = [kind = w.kind()](const Array& images, const Array& taps) {
    const image::FilterOptions options{.channels_last = true};
    const image::Footprint footprint(taps.shape(0), taps.shape(1));
    if (kind == "correlate") return image::correlate(images, taps, options);
    if (kind == "separable_filter") return image::separable_filter(images, taps.at(slice(), 0), taps.at(0), options);
    return (kind == "erode"    ? image::erode
            : kind == "dilate" ? image::dilate
                               : image::median_filter)(images, footprint, options);
  };
  const double unit =
      current_numerics() == Numerics::fast ? summing_unit(x.dtype()) * static_cast<double>(weights.size()) : 0;
  return {[=] { return run(x, weights); },
          [=] {
            return std::array{run(x.to("cpu"), weights.to("cpu")), full({}, unit, {float64, "cpu"})};
          }};
}

}  // namespace

Problem make_problem(const Workload& workload, const Device& device) {
  return (workload.kind() == "conv2d"   ? convolution
          : workload.kind() == "matmul" ? product
                                        : filter)(workload, {workload.dtype(), device});
}

}  // namespace isobit::tune
