#pragma once

#include <isobit/isobit.hpp>

#include "kernels/image/window.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::image {

inline constexpr std::int64_t most_window_pixels = 1 << 24;
/// The most channels that a kernel takes side by side.
inline constexpr std::int64_t most_interleaved = 4;

inline bool looks_coloured(const Array& x) { return x.ndim() >= 3 && x.shape(-1) >= 2 && x.shape(-1) <= 4; }

/// Throws a ValueError for a colour image.
void check_grey(std::string_view function, const Array& x);

/// An array as a kernel's images, and the way back.
class ImageAxes {
 public:
  ImageAxes(std::string_view function, const Array& x, ChannelsLast given);

  /// (images, rows, columns, channels). More than four channels count as images.
  const Array& pixels() const { return pixels_; }
  kernels::Images images() const;
  /// Whether the pixels are still to be computed, element by element.
  bool are_pending() const { return are_pending_; }

  /// The result of `routine` in the caller's layout, with `plane` in place of the rows and columns. Where the layout
  /// allows, what is computed from it is fused into the routine. The first input is the pixels, or stands for them.
  Array run(kernels::Routine routine, const std::vector<Array>& inputs, const Shape& plane) const;
  Array run(kernels::Routine routine, const std::vector<Array>& inputs) const {
    return run(std::move(routine), inputs, {pixels_.shape(1), pixels_.shape(2)});
  }
  /// The shape of that result.
  Shape shape_for(const Shape& plane) const;

 private:
  Array pixels_;
  bool are_pending_;
  Shape batch_;
  std::optional<std::int64_t> channels_;
};

/// The float type that the pixels of `x` are mixed in.
DType mixing_type(const Array& x);

/// What the nearest pixel of `dtype` to `value` is.
Scalar nearest_pixel(double value, DType dtype);

/// `values` for an image of `dtype`: floats are rounded to the nearest integer, and saturate.
Array as_pixels(const Array& values, DType dtype);

void check_real(std::string_view function, DType dtype);

/// Throws a ValueError unless `mode` is one of the five.
void check_border(std::string_view function, Border mode);

/// `function` of a real array, and of each part of a complex one, with the value for a constant border.
Array by_parts(const Array& x, double cval, const std::function<Array(const Array&, double)>& function);

}  // namespace isobit::image
