#include "image/layout.hpp"

namespace isobit::image {
namespace {

/// An image's channels as floats, in its own units.
class Channels {
 public:
  Channels(std::string_view function, const Array& x, const ColorOptions& options, bool allows_alpha = false)
      : dtype_(x.dtype()), axis_(normalize_axis(function, options.channel_axis, x.shape().size())) {
    if (is_complex(dtype_) || dtype_ == bool_)
      fail<TypeError>("{}: it takes real numbers, not {}", function, name(dtype_));
    if (x.shape(axis_) != 3 && !(allows_alpha && x.shape(axis_) == 4))
      fail<ValueError>("{}: axis {} of {} does not have 3 channels; slice it, or set channel_axis", function,
                       options.channel_axis, describe(x.shape()));
    // They keep their axis, so that the channels of a result share their work.
    const Array all = astype(x, mixing_type(x));
    std::vector<Index> part(axis_ + 1, slice());
    for (int i = 0; i < 3; ++i) {
      part.back() = slice(i, i + 1);
      values[i] = all.at(part);
    }
    if (is_integer(dtype_)) white = static_cast<double>(iinfo(dtype_).max);
    turn = is_integer(dtype_) ? white + 1 : 1;
  }

  Array pixel(const Array& value) const { return astype(is_integer(dtype_) ? round(value) : value, dtype_); }
  Array joined(const Array& a, const Array& b, const Array& c) const {
    return concat({pixel(a), pixel(b), pixel(c)}, {axis_});
  }
  Array alone(const Array& value) const { return squeeze(pixel(value), axis_); }
  bool is_whole() const { return is_integer(dtype_); }

  std::array<Array, 3> values;
  double white = 1;
  double turn = 1;

 private:
  NumericsScope exact_{Numerics::standard};  // For as long as the conversion is being built.
  DType dtype_;
  int axis_;
};

constexpr double red_share = 0.299;
constexpr double blue_share = 0.114;

/// Written from green, so that grey stays exactly as it is.
Array luma(const Channels& rgb) {
  const auto& [red, green, blue] = rgb.values;
  return fma(red - green, red_share, fma(blue - green, blue_share, green));
}

}  // namespace

Array rgb_to_gray(const Array& x, const ColorOptions& options) {
  const Channels rgb("rgb_to_gray", x, options, true);
  return rgb.alone(luma(rgb));
}

Array gray_to_rgb(const Array& x, const ColorOptions& options) {
  const int axis = normalize_axis("gray_to_rgb", options.channel_axis, x.shape().size() + 1);
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 3);
  return broadcast_to(expand_dims(x, axis), shape);
}

Array rgb_to_hsv(const Array& x, const ColorOptions& options) {
  const Channels rgb("rgb_to_hsv", x, options);
  const auto& [red, green, blue] = rgb.values;
  const Array value = maximum(maximum(red, green), blue);
  const Array chroma = value - minimum(minimum(red, green), blue);
  const Array sixths =
      where(red == value, green - blue, where(green == value, blue - red + 2 * chroma, red - green + 4 * chroma));
  Array hue = where(chroma == 0, 0, where(sixths < 0, sixths + 6 * chroma, sixths) * rgb.turn / (6 * chroma));
  if (rgb.is_whole()) hue = round(hue);
  return rgb.joined(where(hue >= rgb.turn, 0, hue), where(chroma == 0, 0, chroma * rgb.white / value), value);
}

Array hsv_to_rgb(const Array& x, const ColorOptions& options) {
  const Channels hsv("hsv_to_rgb", x, options);
  const Array turns = hsv.values[0] / hsv.turn;
  const Array sixths = (turns - floor(turns)) * 6;
  const Array& value = hsv.values[2];
  const Array chroma = value * hsv.values[1] / hsv.white;
  // A channel is full within a sixth of its own hue, and empty from two sixths away.
  const auto channel = [&](const Array& distance) { return value - chroma * clip(distance - 1, 0, 1); };
  return hsv.joined(channel(3 - abs(sixths - 3)), channel(abs(sixths - 2)), channel(abs(sixths - 4)));
}

Array rgb_to_ycbcr(const Array& x, const ColorOptions& options) {
  const Channels rgb("rgb_to_ycbcr", x, options);
  const Array y = luma(rgb);
  return rgb.joined(y, fma(rgb.values[2] - y, 0.5 / (1 - blue_share), rgb.turn / 2),
                    fma(rgb.values[0] - y, 0.5 / (1 - red_share), rgb.turn / 2));
}

Array ycbcr_to_rgb(const Array& x, const ColorOptions& options) {
  const Channels ycbcr("ycbcr_to_rgb", x, options);
  const Array& y = ycbcr.values[0];
  const Array blue = (ycbcr.values[1] - ycbcr.turn / 2) * (2 - 2 * blue_share);
  const Array red = (ycbcr.values[2] - ycbcr.turn / 2) * (2 - 2 * red_share);
  return ycbcr.joined(y + red, y - (red * red_share + blue * blue_share) / (1 - red_share - blue_share), y + blue);
}

}  // namespace isobit::image
