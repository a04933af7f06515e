#include <algorithm>

#include "kernels/signal/medians.hpp"
#include "ops/rules/operation.hpp"
#include "signal/convolution.hpp"

namespace isobit::signal {
namespace {

/// The most samples of a sorting network, and of one that the host prefers to a running median.
constexpr std::int64_t largest_network = 125;
constexpr std::int64_t largest_network_along_lines = 49;

Array medians_by_network(const Array& x, const Shape& window) {
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim() - window.size());
  for (const std::int64_t size : window) widths.emplace_back(size / 2, size / 2);
  return ops::call(kernels::network_median(x.dtype(), x.shape(), window), {pad(x, widths)})[0];
}

Array medians_of_planes(const Array& x, Shape window) {
  if (window.size() == 2)
    return image::median_filter(x, {window[0], window[1]}, {.mode = image::Border::constant, .channels_last = false});
  // The window's planes take turns as rows, which leaves it with one axis fewer.
  const int axis = x.ndim() - static_cast<int>(window.size());
  const std::int64_t planes = window[0];
  const Array padded = with_zeros(x, axis, planes / 2, planes / 2);
  Arrays shifted;
  for (std::int64_t i = 0; i < planes; ++i) shifted.push_back(ops::along(padded, axis, slice(i, i + x.shape(axis))));
  Shape woven = x.shape();
  woven[axis + 1] *= planes;
  window.erase(window.begin());
  window[0] *= planes;
  const Array all = medians_of_planes(ops::reshaped(stack(shifted, {axis + 2}), woven), window);
  return ops::along(all, axis + 1, slice(planes / 2, none, planes));
}

/// Of a window along the last axes. Every way gives the same result.
Array medians(const Array& x, const Shape& window) {
  const std::int64_t count = element_count(window);
  const std::int64_t length = x.shape(-1);
  if (window.size() == 1 && count > largest_network_along_lines && ops::machine_of(x).is_host())
    return ops::call(kernels::running_median(x.dtype(), x.size() / length, length, count), {x})[0];
  // The networks of images share work between neighbours, but only for small windows.
  if (count <= largest_network && (window.size() != 2 || count > 49)) return medians_by_network(x, window);
  return window.size() == 1 ? medians_of_planes(reshape(x, {-1, length}), {1, count}) : medians_of_planes(x, window);
}

struct Median {
  static constexpr std::string_view name = "medfilt";
  Shape window;

  Array lower(const Array& x) const {
    std::vector<int> axes;
    std::vector<int> last;
    Shape sizes;
    std::int64_t most_inside = 1;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (window[axis] == 1) continue;
      axes.push_back(axis);
      last.insert(last.begin(), -static_cast<int>(axes.size()));
      sizes.push_back(window[axis]);
      most_inside *= std::min(window[axis], x.shape(axis));
    }
    if (axes.empty() || x.size() == 0) return x;
    // If most of every window lies outside, nothing need be sorted.
    if (2 * most_inside < element_count(window)) return zeros(x.shape(), {x.dtype(), x.device()});
    const Array moved = moveaxis(x.dtype() == bool_ ? astype(x, uint8) : x, axes, last);
    const Array result = medians(moved, sizes);
    return astype(moveaxis(ops::reshaped(result, moved.shape()), last, axes), x.dtype());
  }

  Array batch(const ops::Batched& b) const {
    Median each = *this;
    each.window.insert(each.window.begin(), 1);
    return ops::perform(each, b[0]);
  }
};

}  // namespace

Array medfilt(const Array& x, const Shape& kernel_size) {
  ops::check_ordered("medfilt", x.dtype());
  const Shape window = kernel_size.size() == 1 ? Shape(x.ndim(), kernel_size[0]) : kernel_size;
  if (std::ssize(window) != x.ndim() ||
      std::ranges::any_of(kernel_size, [](std::int64_t size) { return size < 1 || size % 2 == 0; }))
    fail<ValueError>("medfilt: kernel_size is {}; give one odd, positive size, or one for each axis of {}",
                     describe(kernel_size), describe(x.shape()));
  double elements = 1;
  for (const std::int64_t size : window) elements *= static_cast<double>(size);
  if (elements > 1 << 24) fail<ValueError>("medfilt: a window of {} has more than 2^24 elements", describe(window));
  return ops::perform(Median{window}, x);
}

}  // namespace isobit::signal
