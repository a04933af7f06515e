// Convolutions and filters of signals, with the meanings of SciPy's `signal`.
#pragma once

#include <cstdint>

#include <isobit/array.hpp>
#include <isobit/numerical.hpp>

#pragma GCC visibility push(default)

namespace isobit::signal {

/// How a convolution is computed.
enum class Method : std::uint8_t {
  automatic,  ///< Whichever of the others should be quicker. Only the shapes and the types count, not the device.
  direct,     ///< As sums of products.
  fft,        ///< As a product of spectra. A NaN or an infinity then spoils results that it is no term of.
};

/// The options of `convolve` and `correlate`.
struct ConvolveOptions {
  Overlap mode = Overlap::full;       ///< Here `same` gives the size of the first array, even if that is the smaller.
  Method method = Method::automatic;  ///< Integers are exact by every method, and wrap.
  Axes axes = {};                     ///< Those to slide along; by default all. The others broadcast.
};

/// The sums of `a[k - j] * b[j]`, for two arrays with equally many axes.
Array convolve(const Array& a, const Array& b, const ConvolveOptions& options = {});
/// `convolve` with `b` reversed and conjugated.
Array correlate(const Array& a, const Array& b, const ConvolveOptions& options = {});

/// The options of `lfilter` and `sosfilt`.
struct FilterOptions {
  int axis = -1;  ///< The axis of time.
};

/// The result of a filter that was given a state.
struct FilterResult {
  Array y;   ///< The filtered signal.
  Array zf;  ///< The state after it, which is the `zi` for the samples that follow.
};

/// The `y` for which the convolutions of `a` with `y` and of `b` with `x` are equal. `a` and `b` are vectors.
Array lfilter(const Array& b, const Array& a, const Array& x, const FilterOptions& options = {});
/// The same from the state `zi`, of the transposed direct form II. It broadcasts to the shape of `x`, but along the
/// axis has one element less than the longer of `a` and `b`.
FilterResult lfilter(const Array& b, const Array& a, const Array& x, const Array& zi,
                     const FilterOptions& options = {});

/// `lfilter` by each row of `sos` in turn, which holds three elements of `b` and then three of `a`.
Array sosfilt(const Array& sos, const Array& x, const FilterOptions& options = {});
/// The same from the state `zi`, which has a first axis for the rows of `sos`, and then a `zi` of `lfilter`.
FilterResult sosfilt(const Array& sos, const Array& x, const Array& zi, const FilterOptions& options = {});

/// The median of the window around each element, with zeros outside the array. The window has an odd size for each
/// axis, or one for all. NaN counts as the greatest value.
Array medfilt(const Array& x, const Shape& kernel_size = {3});

}  // namespace isobit::signal

#pragma GCC visibility pop
