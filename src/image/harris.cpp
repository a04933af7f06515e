#include <cmath>

#include "core/float_mode.hpp"
#include "image/fast.hpp"
#include "image/layout.hpp"

namespace isobit::image {
namespace {

Array response_of(std::string_view function, const Array& x, const HarrisOptions& options) {
  check_grey(function, x);
  check_real(function, x.dtype());
  check_border(function, options.mode);
  static_cast<void>(ImageAxes(function, x, false));
  if (options.size < 1 || options.size > 4096 || !std::isfinite(options.k))
    fail<ValueError>("{}: the size is {} and k is {}; give 1 to 4096, and a finite number", function, options.size,
                     options.k);
  const DefaultFloatMode mode;
  const NumericsScope exact(Numerics::standard);
  const DType dtype = mixing_type(x);
  const FilterOptions filtering{.mode = options.mode, .channels_last = false, .dtype = dtype};
  const double white = is_integer(x.dtype()) ? static_cast<double>(iinfo(x.dtype()).max) : 1;
  const auto slope = [&](int axis) {
    return sobel(x, axis, filtering) * (0.25 / (white * static_cast<double>(options.size)));
  };
  const Array down = slope(0);
  const Array right = slope(1);
  const Array box = ones({options.size}, {dtype, x.device()});
  const auto total = [&](const Array& products) { return separable_filter(products, box, box, filtering); };
  const Array a = total(right * right);
  const Array b = total(down * down);
  return a * b - square(total(right * down)) - options.k * square(a + b);
}

}  // namespace

Array harris_response(const Array& x, const HarrisOptions& options) {
  return response_of("harris_response", x, options);
}

Corners harris(const Array& x, const HarrisOptions& options) {
  if (!(options.quality >= 0 && options.quality <= 1))
    fail<ValueError>("harris: the quality is {}; give 0 to 1", options.quality);
  const Array responses = response_of("harris", x, options);
  const Array scores = where(responses > 0, responses, 0);
  if (x.size() == 0) return corners_in(scores);
  const Array least = max(scores, {{-2, -1}, true}) * options.quality;
  return corners_in(where((scores > least) & (scores == dilate(scores, 3)), scores, 0));
}

}  // namespace isobit::image
