#include "image/layout.hpp"

#include <algorithm>
#include <cmath>

#include "core/float_mode.hpp"

namespace isobit::image {

ImageAxes::ImageAxes(std::string_view function, const Array& x, ChannelsLast given)
    : are_pending_(node_of(x).kind() == graph::Kind::apply && !node_of(x).is_evaluated()) {
  if (!given && looks_coloured(x))
    fail<ValueError>("{}: the last axis of {} may be channels or columns; say which with channels_last", function,
                     describe(x.shape()));
  const bool channels_last = given.value_or(false);
  const int own = channels_last ? 3 : 2;
  if (x.ndim() < own)
    fail<ValueError>("{}: an image has rows, columns{}, and the shape {} has too few axes", function,
                     channels_last ? " and channels" : " and maybe more", describe(x.shape()));
  batch_.assign(x.shape().begin(), x.shape().end() - own);
  if (channels_last) channels_ = x.shape(-1);
  const std::int64_t channels = channels_.value_or(1);
  const std::int64_t count = element_count(batch_);
  pixels_ = reshape(x, {count, x.shape(-own), x.shape(1 - own), channels});
  if (channels > most_interleaved)
    pixels_ = reshape(moveaxis(pixels_, 3, 1), {count * channels, x.shape(-3), x.shape(-2), 1});
}

kernels::Images ImageAxes::images() const {
  return {pixels_.shape(0), pixels_.shape(1), pixels_.shape(2), static_cast<int>(pixels_.shape(3))};
}

Shape ImageAxes::shape_for(const Shape& plane) const {
  Shape shape = batch_;
  shape.insert(shape.end(), plane.begin(), plane.end());
  if (channels_) shape.push_back(*channels_);
  return shape;
}

Array ImageAxes::run(kernels::Routine routine, const std::vector<Array>& inputs, const Shape& plane) const {
  const Shape shape = shape_for(plane);
  if (element_count(shape) == 0) return zeros(shape, {routine.outputs[0].dtype, pixels_.device()});
  if (channels_.value_or(1) > most_interleaved) {
    routine.outputs[0].shape = {element_count(batch_), shape.back(), element_count(plane)};
    return reshape(matrix_transpose(ops::call(std::move(routine), inputs)[0]), shape);
  }
  routine.outputs[0].shape = shape;
  routine.row_axes = static_cast<int>(shape.size());
  return ops::call(std::move(routine), inputs)[0];
}

DType mixing_type(const Array& x) {
  const bool is_wide = x.dtype() == float64 || (is_integer(x.dtype()) && itemsize(x.dtype()) >= 4);
  return is_wide ? float64 : float32;
}

Scalar nearest_pixel(double value, DType dtype) {
  if (is_floating(dtype)) return value;
  if (dtype == bool_) return value != 0;
  const DefaultFloatMode mode;
  const IntegerInfo range = iinfo(dtype);
  if (value >= static_cast<double>(range.max)) return range.max;
  if (value <= static_cast<double>(range.min)) return range.min;
  return value > 0 ? Scalar(static_cast<std::uint64_t>(std::rint(value))) : Scalar(value < 0 ? std::llrint(value) : 0);
}

Array as_pixels(const Array& values, DType dtype) {
  if (!is_floating(values.dtype()) || is_floating(dtype)) return astype(values, dtype);
  return dtype == bool_ ? values > 0.5 : astype(round(values), dtype);
}

void check_real(std::string_view function, DType dtype) {
  if (is_complex(dtype)) fail<TypeError>("{}: it takes real values, not {}; use abs or real", function, name(dtype));
}

void check_grey(std::string_view function, const Array& x) {
  if (looks_coloured(x))
    fail<ValueError>("{}: it takes grey images, and {} has channels; use rgb_to_gray", function, describe(x.shape()));
}

void check_border(std::string_view function, Border mode) {
  if (mode > Border::wrap) fail<ValueError>("{}: the mode is none of Border's", function);
}

Array by_parts(const Array& x, double cval, const std::function<Array(const Array&, double)>& function) {
  return is_complex(x.dtype()) ? complex(function(real(x), cval), function(imag(x), 0)) : function(x, cval);
}

}  // namespace isobit::image
