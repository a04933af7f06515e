#include "nn/windows.hpp"

#include "core/check.hpp"
#include "ops/base/access.hpp"
#include "ops/base/common.hpp"

namespace isobit::nn {
namespace {

/// Coordinates are compared in 32 bits, and those of a tile reach some strides past the image.
constexpr std::int64_t longest_side = 1 << 30;
constexpr std::int64_t longest_step = 1 << 15;

}  // namespace

int checked_step(std::string_view function, std::string_view what, std::int64_t value, int least) {
  if (value < least || value > longest_step)
    fail<ValueError>("{}: {} is {}, but must be from {} to {}", function, what, value, least, longest_step);
  return static_cast<int>(value);
}

std::pair<std::int64_t, std::int64_t> same_padding(std::int64_t extent, std::int64_t span, std::int64_t stride) {
  const std::int64_t total = std::max<std::int64_t>((ceil_div(extent, stride) - 1) * stride + span - extent, 0);
  return {total / 2, total - total / 2};
}

int channel_axis_of(std::string_view function, const Array& x, Layout layout) {
  if (layout != Layout::nchw && layout != Layout::nhwc)
    fail<ValueError>("{}: the layout must be nchw or nhwc", function);
  if (x.ndim() != 4) {
    fail<ValueError>("{}: the images' shape is {}, but must be (images, {})", function, describe(x.shape()),
                     layout == Layout::nchw ? "channels, height, width" : "height, width, channels");
  }
  return layout == Layout::nchw ? 1 : 3;
}

Convolution windows_over(std::string_view function, const Array& x, Layout layout, const Size& size, const Size& stride,
                         const Size& dilation, const Padding& padding, bool rounds_up) {
  const int axis = channel_axis_of(function, x, layout);
  const int rows = axis == 1 ? 2 : 1;
  ops::check_floats(function, x);
  const auto checked = [&](std::string_view what, std::int64_t value, int least) {
    return checked_step(function, what, value, least);
  };
  const auto sweep = [&](std::int64_t Size::*side, std::int64_t extent, std::int64_t before, std::int64_t after) {
    kernels::Sweep along{checked("a side of the window", size.*side, 1), checked("the stride", stride.*side, 1),
                         checked("the dilation", dilation.*side, 1)};
    if (extent > longest_side)
      fail<ValueError>("{}: a side of the images is {}, but may be at most {}", function, extent, longest_side);
    if (Access::is_same(padding)) std::tie(before, after) = same_padding(extent, along.span(), along.stride);
    along.before = checked("the padding", before, 0);
    along.after = checked("the padding", after, 0);
    if (along.span() > extent + before + after + (rounds_up ? along.stride - 1 : 0)) {
      fail<ValueError>("{}: the window spans {} {}, but the images {} have {} with their padding", function,
                       along.span(), side == &Size::rows ? "rows" : "columns", describe(x.shape()),
                       extent + before + after);
    }
    return along;
  };
  return {x.dtype(),
          axis,
          x.shape(0),
          x.shape(axis),
          x.shape(rows),
          x.shape(rows + 1),
          x.shape(axis),
          x.shape(axis),
          sweep(&Size::rows, x.shape(rows), padding.top, padding.bottom),
          sweep(&Size::columns, x.shape(rows + 1), padding.left, padding.right)};
}

}  // namespace isobit::nn
