// Fourier transforms and their windows.
#include <numbers>

#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// ONNX has the parts of a complex number along a last axis, or there a real number alone.
Array joined_parts(const Array& x) {
  return x.shape(-1) == 1 ? squeeze(x, -1) : complex(x.at(ellipsis, 0), x.at(ellipsis, 1));
}

Array split_parts(const Array& z) {
  return is_complex(z.dtype()) ? stack({real(z), imag(z)}, {-1}) : expand_dims(z, -1);
}

Array fourier(const Call& c) {
  const std::int64_t axis = c.step.opset < 20 ? c.integer("axis", 1) : c.has(2) ? c.integer(2) : -2;
  const fft::FftOptions options{c.has(1) ? std::optional(c.integer(1)) : none, axis_in(axis, c.shape(0).size())};
  const Array x = joined_parts(c[0]);
  if (c.flag("inverse")) return split_parts(c.flag("onesided") ? fft::irfft(x, options) : fft::ifft(x, options));
  return split_parts(c.flag("onesided") ? fft::rfft(x, options) : fft::fft(x, options));
}

Array short_time_fourier(const Call& c) {
  // Some exporters leave out the last axis of a real signal.
  const Array x = c.shape(0).size() == 2 ? c[0] : joined_parts(c[0]);
  const std::int64_t step = in_range("frame_step", c.integer(1), 1);
  const std::int64_t length = in_range("frame_length",
                                       c.has(3)   ? c.integer(3)
                                       : c.has(2) ? c.shape(2).at(0)
                                                  : x.shape(1),
                                       1);
  if (length > x.shape(1)) fail<ValueError>("its frames have {} samples, but the signal {}", length, x.shape(1));
  const Array places =
      positions((x.shape(1) - length) / step + 1, 0, 2, c.device()) * step + positions(length, 1, 2, c.device());
  const Array frames = c.has(2) ? take(x, places, {1}) * c[2] : take(x, places, {1});
  return split_parts(c.flag("onesided", true) ? fft::rfft(frames) : fft::fft(frames));
}

Array cosine_window(const Call& c, double level, double first, double second) {
  const std::int64_t size = in_range("size", c.integer(0), 0);
  const DType dtype = c.type("output_datatype", float32);
  const auto period = static_cast<double>(c.flag("periodic", true) ? size : size - 1);
  const Array angles = arange(size, c.as(dtype == float64 ? float64 : float32)) * (2 * std::numbers::pi / period);
  return astype(level - first * cos(angles) + second * cos(2 * angles), dtype);
}

/// Before opset 29 it has the coefficients that cancel its first side lobe.
Array hamming_window(const Call& c) {
  if (c.step.opset < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(c, c.number("alpha", 0.54F), c.number("beta", 0.46F), 0);
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", "output_datatype periodic", [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
      {"DFT", "axis inverse onesided", fourier, Operator::widening},
      {"HammingWindow", "alpha beta output_datatype periodic", hamming_window},
      {"HannWindow", "output_datatype periodic", [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }},
      {"STFT", "onesided", short_time_fourier, Operator::widening},
  };
}

}  // namespace isobit::onnx
