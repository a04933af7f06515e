// Discrete Fourier transforms of any length. They work in float64 for 32- and 64-bit integers, and in float32 for
// narrower types.
#pragma once

#include <cstdint>
#include <optional>

#include <isobit/array.hpp>
#include <isobit/device.hpp>

#pragma GCC visibility push(default)

namespace isobit::fft {

/// Which direction divides by the number of points.
enum class Norm : std::uint8_t {
  backward,  ///< The inverse transform.
  ortho,     ///< Both, by its square root.
  forward,   ///< The forward transform.
};

/// The options of a transform along one axis.
struct FftOptions {
  std::optional<std::int64_t> n = {};  ///< The number of points. The input is cut, or padded with zeros, to suit it.
  int axis = -1;                       ///< The axis to transform.
  Norm norm = Norm::backward;          ///< The scaling.
};

/// The options of a transform along several axes.
struct FftnOptions {
  std::optional<Shape> s = {};  ///< The points along each of `axes`; -1 for as many as the input has.
  Axes axes = {};               ///< By default all, or as many last ones as `s` has.
  Norm norm = Norm::backward;   ///< The scaling.
};

/// The whole spectrum of a real or complex signal.
Array fft(const Array& x, const FftOptions& options = {});
/// The inverse of `fft`.
Array ifft(const Array& x, const FftOptions& options = {});
/// `fft` along several axes.
Array fftn(const Array& x, const FftnOptions& options = {});
/// The inverse of `fftn`.
Array ifftn(const Array& x, const FftnOptions& options = {});

/// The first `n / 2 + 1` frequencies of a real signal.
Array rfft(const Array& x, const FftOptions& options = {});
/// The inverse of `rfft`. By default `n` is even.
Array irfft(const Array& x, const FftOptions& options = {});
/// `rfft` along the last of the axes, and `fft` along the others.
Array rfftn(const Array& x, const FftnOptions& options = {});
/// The inverse of `rfftn`.
Array irfftn(const Array& x, const FftnOptions& options = {});

/// The real spectrum of a Hermitian signal, of which `x` is the first half.
Array hfft(const Array& x, const FftOptions& options = {});
/// The inverse of `hfft`.
Array ihfft(const Array& x, const FftOptions& options = {});

/// The options of `fftfreq` and `rfftfreq`.
struct FrequencyOptions {
  double d = 1;                       ///< The spacing of the samples.
  std::optional<DType> dtype = {};    ///< A real floating type; by default float32.
  std::optional<Device> device = {};  ///< By default `default_device()`.
};

/// The frequency of each element of an `fft` of `n` points.
Array fftfreq(std::int64_t n, const FrequencyOptions& options = {});
/// The same for `rfft`.
Array rfftfreq(std::int64_t n, const FrequencyOptions& options = {});

/// The options of `fftshift` and `ifftshift`.
struct ShiftOptions {
  Axes axes = {};  ///< By default all.
};

/// `x` rolled so that the frequency 0 is in the middle.
Array fftshift(const Array& x, const ShiftOptions& options = {});
/// The inverse of `fftshift`.
Array ifftshift(const Array& x, const ShiftOptions& options = {});

}  // namespace isobit::fft

#pragma GCC visibility pop
