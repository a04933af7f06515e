#include "nn/kept_weights.hpp"
#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// A scale or a zero point, so that it broadcasts against input 0: one for all, for each slice, or for each block.
Array spread_over(const Call& c, const Array& x) {
  if (x.size() == 1) return reshape(x, {});
  const int axis = c.axis(1);
  if (c.integer("block_size", 0) == 0) return along(x, axis, static_cast<int>(c.shape(0).size()));
  return take(x, floor_divide(arange(c.shape(0)[axis], c.as(int64)), c.count("block_size")), {axis});
}

/// `steps`, rounded and moved by the zero point, in its type.
Array saturated(const Array& steps, const Array& zero) {
  const IntegerInfo range = iinfo(zero.dtype());
  return astype(clip(round(at_least_float32(steps)) + zero, range.min, range.max), zero.dtype());
}

Array quantized(const Call& c) {
  const DType precision = c.type("precision", c.dtype(1));
  const Array zero = c.has(2) ? spread_over(c, c[2]) : zeros({}, c.as(c.type("output_dtype", uint8)));
  return saturated(astype(c[0], precision) / astype(spread_over(c, c[1]), precision), zero);
}

Array dequantized(const Call& c) {
  const Array steps = c.has(2) ? astype(c[0], int32) - spread_over(c, astype(c[2], int32)) : c[0];
  return astype(astype(steps, float32) * spread_over(c, c[1]), c.type("output_dtype", c.dtype(1)));
}

Arrays dynamically_quantized(const Call& c) {
  const Array x = c[0];
  const Array range = x.size() == 0 ? zeros({}, c.as(x.dtype())) : x;
  const Array low = minimum(min(range), 0);
  const Array width = maximum(max(range), 0) - low;
  const Array scale = where(width == 0, 1, width / 255);
  const Array zero = saturated(-low / scale, zeros({}, c.as(uint8)));
  return {saturated(x / scale, zero), scale, zero};
}

/// An input less its zero point, of which a vector lies along `axis`.
Array less_zero(const Call& c, std::size_t input, std::size_t zero, int axis) {
  Array x = astype(c[input], int32);
  if (!c.has(zero)) return x;
  const Array point = astype(c[zero], int32);
  return x - (point.size() == 1   ? reshape(point, {})
              : point.ndim() == 1 ? along(point, axis_in(axis, x.shape().size()), x.ndim())
                                  : point);
}

/// Input 0 times another, each less its zero point.
Array integer_product(const Call& c, std::size_t weights, std::size_t zero) {
  const auto is_byte = [&](std::size_t input) { return !c.has(input) || itemsize(c.dtype(input)) == 1; };
  const bool are_short = is_byte(0) && is_byte(2) && is_byte(weights) && is_byte(zero);
  return (are_short ? nn::times_short_weights : matmul)(less_zero(c, 0, 2, -2), less_zero(c, weights, zero, -1));
}

/// float64 holds these sums exactly.
Array integer_convolution(const Call& c, const Array& x, const Array& weight) {
  return astype(convolved(c, astype(x, float64), astype(weight, float64), none), int32);
}

Array requantized(const Call& c, const Array& sums, const Array& scale) {
  return saturated(astype(sums, float32) * (scale / c[6]), c[7]);
}

Array quantized_product(const Call& c) {
  const Array row_scales = c[1].ndim() == 1 && c[1].size() > 1 ? expand_dims(c[1], 1) : c[1];
  return requantized(c, integer_product(c, 3, 5), row_scales * c[4]);
}

Array quantized_convolution(const Call& c) {
  const Array sums = integer_convolution(c, less_zero(c, 0, 2, 1), less_zero(c, 3, 5, 0));
  return requantized(c, c.has(8) ? sums + along(c[8], 1, sums.ndim()) : sums, c[1] * along(c[4], 1, sums.ndim()));
}

}  // namespace

Operators quantized_operators() {
  constexpr std::string_view of_windows = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"ConvInteger", of_windows,
       [](const Call& c) { return integer_convolution(c, less_zero(c, 0, 2, 1), less_zero(c, 1, 3, 0)); }},
      {"DequantizeLinear", "axis block_size output_dtype", dequantized},
      {"DynamicQuantizeLinear", "", dynamically_quantized},
      {"MatMulInteger", "", [](const Call& c) { return integer_product(c, 1, 3); }},
      {"QLinearConv", of_windows, quantized_convolution, Operator::widening},
      {"QLinearMatMul", "", quantized_product, Operator::widening},
      {"QuantizeLinear", "axis block_size output_dtype precision saturate", quantized},
  };
}

}  // namespace isobit::onnx
