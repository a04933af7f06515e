// Convolutions and their transposes over any number of axes, as compositions of `conv2d`.
#pragma once

#include <isobit/nn.hpp>

namespace isobit::nn {

/// How the window moves along one axis. A transposed convolution's padding is taken off its result, or added if
/// negative.
struct Stepping {
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// The channels are axis 1 of `x` and of the result, which may be views of arrays in `layout`.
struct Spatial {
  std::vector<Stepping> axes;
  std::int64_t groups = 1;
  Layout layout = Layout::nchw;
};

/// The weight's axes are outputs, channels of a group, and the window. Both trust their arguments, and neither rounds
/// the sums of 16-bit floats.
Array spatial_sums(const Spatial& spatial, const Array& x, const Array& weight);
/// The weight's axes are channels, outputs of a group, and the window.
Array transposed_sums(const Spatial& spatial, const Array& x, const Array& weight);

/// The public functions, for `rank` axes.
Array convolution(std::string_view function, int rank, const Array& x, const Array& weight, const ConvOptions& options);
Array transposed_convolution(std::string_view function, int rank, const Array& x, const Array& weight,
                             const ConvTransposeOptions& options);

}  // namespace isobit::nn
