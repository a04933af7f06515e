// The checks and the sizes that convolutions and poolings share.
#pragma once

#include <isobit/nn.hpp>

#include "kernels/convolution/convolution.hpp"

namespace isobit::nn {

using kernels::Convolution;

/// `value`, or a ValueError if it is below `least` or too large for a kernel.
int checked_step(std::string_view function, std::string_view what, std::int64_t value, int least);

/// The least padding before and after that gives a result for every stride's worth of elements.
std::pair<std::int64_t, std::int64_t> same_padding(std::int64_t extent, std::int64_t span, std::int64_t stride);

/// Throws unless `x` is a batch of images, and returns the axis of its channels.
int channel_axis_of(std::string_view function, const Array& x, Layout layout);

/// A depthwise convolution of `x` with such a window, which fits it, or with `rounds_up` overhangs by less than a
/// stride.
Convolution windows_over(std::string_view function, const Array& x, Layout layout, const Size& size, const Size& stride,
                         const Size& dilation, const Padding& padding, bool rounds_up = false);

}  // namespace isobit::nn
