// Convolutions and pooling, over any number of axes.
#include <algorithm>

#include "nn/spatial.hpp"
#include "onnx/operators/common.hpp"

namespace isobit::onnx {
namespace {

/// How windows lie along one axis of an image.
struct Window {
  std::int64_t size;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t before;
  std::int64_t after;
  std::int64_t count = 0;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  void share(std::int64_t padding, bool is_upper) {
    before = is_upper ? padding >> 1 : padding - (padding >> 1);
    after = padding - before;
  }
};

using Windows = std::vector<Window>;

std::string_view auto_pad(const Call& c) { return c.word("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

/// As the attributes give them.
Windows declared_windows(const Call& c, const Shape& sizes) {
  const std::size_t rank = sizes.size();
  if (rank == 0 || c.shape(0).size() != rank + 2)
    fail<ValueError>("its input has the shape {}, but its window {} axes", describe(c.shape(0)), rank);
  const auto strides = c.get<Integers>("strides", Integers(rank, 1));
  const auto dilations = c.get<Integers>("dilations", Integers(rank, 1));
  const auto pads = auto_pad(c) == "NOTSET" ? c.get<Integers>("pads", Integers(2 * rank)) : Integers(2 * rank);
  require(strides.size() == rank && dilations.size() == rank && pads.size() == 2 * rank,
          "a stride, a dilation and two pads for each axis");
  require(c.get<Integers>("kernel_shape", sizes) == sizes, "a kernel_shape that is its weight's");
  Windows windows;
  for (std::size_t i = 0; i < rank; ++i)
    windows.push_back({in_range("window", sizes[i], 1), in_range("stride", strides.at(i), 1),
                       in_range("dilation", dilations.at(i), 1), in_range("padding", pads.at(i), 0),
                       in_range("padding", pads.at(i + rank), 0)});
  return windows;
}

/// With their automatic padding and their counts.
Windows windows_over(const Call& c, const Shape& sizes) {
  Windows windows = declared_windows(c, sizes);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    Window& it = windows[i];
    const std::int64_t length = c.shape(0)[2 + i];
    if (auto_pad(c).starts_with("SAME"))
      it.share(std::max<std::int64_t>((ceil_div(length, it.stride) - 1) * it.stride + it.span() - length, 0),
               auto_pad(c) == "SAME_UPPER");
    const bool rounds_up = c.flag("ceil_mode") && auto_pad(c) == "NOTSET";
    const std::int64_t room = length + it.before + it.after - it.span() + (rounds_up ? it.stride - 1 : 0);
    if (room < 0) fail<ValueError>("its window spans {} elements, but the axis has {}", it.span(), length);
    it.count = room / it.stride + 1;
    if (rounds_up && (it.count - 1) * it.stride >= length + it.before) --it.count;
  }
  return windows;
}

/// `x` with an axis of its image replaced by two: the windows, and the elements of each.
Array unfolded(const Array& x, int axis, const Window& it, const Scalar& fill) {
  Widths widths(x.ndim());
  widths[axis] = {it.before,
                  std::max<std::int64_t>((it.count - 1) * it.stride + it.span() - it.before - x.shape(axis), 0)};
  const Array places =
      positions(it.count, 0, 2, x.device()) * it.stride + positions(it.size, 1, 2, x.device()) * it.dilation;
  return take(resized(x, widths, {.constant_values = fill}), places, {axis});
}

/// `x` with all its windows, and the elements of each along a last axis.
Array unfolded(Array x, const Windows& windows, const Scalar& fill) {
  const int rank = x.ndim();
  for (int axis = 2; axis < rank; ++axis) x = moveaxis(unfolded(x, axis, windows[axis - 2], fill), axis + 1, -1);
  Shape shape(x.shape().begin(), x.shape().begin() + rank);
  shape.push_back(element_count(Extents(x.shape()).subspan(rank)));
  return reshape(x, shape);
}

template <class Options>
Options options_of(const std::optional<Array>& bias, const Windows& windows, std::int64_t groups) {
  std::array<Integers, 4> lists;
  for (const Window& it : windows) {
    lists[0].push_back(it.stride);
    lists[1].push_back(it.dilation);
    lists[2].push_back(it.before);
    lists[3].push_back(it.after);
  }
  lists[2].insert(lists[2].end(), lists[3].begin(), lists[3].end());
  return {.bias = bias, .stride = lists[0], .padding = lists[2], .dilation = lists[1], .groups = groups};
}

Array convolution(const Array& x, const Array& weight, const std::optional<Array>& bias, const Windows& windows,
                  std::int64_t groups) {
  return nn::convolution("conv", static_cast<int>(windows.size()), x, weight,
                         options_of<nn::ConvOptions>(bias, windows, groups));
}

Shape window_of(const Array& weight) {
  if (weight.ndim() < 3) fail<ValueError>("its weight has the shape {}, with no window", describe(weight.shape()));
  return {weight.shape().begin() + 2, weight.shape().end()};
}

Array transposed_convolution(const Call& c) {
  Windows windows = declared_windows(c, window_of(c[1]));
  const std::size_t rank = windows.size();
  auto extras = c.get<Integers>("output_padding", Integers(rank));
  const auto wanted = c.get<Integers>("output_shape", Integers());
  for (std::size_t i = 0; i < rank && (!wanted.empty() || auto_pad(c).starts_with("SAME")); ++i) {
    Window& it = windows[i];
    const std::int64_t extent = c.shape(0)[2 + i];
    const std::int64_t whole = (extent - 1) * it.stride + it.span() + in_range("output_padding", extras.at(i), 0);
    const std::int64_t length =
        wanted.empty() ? extent * it.stride : in_range("output_shape", wanted.at(wanted.size() - rank + i), 0);
    it.share(std::max<std::int64_t>(whole - length, 0), auto_pad(c) == "SAME_UPPER");
    extras[i] += std::max<std::int64_t>(length - whole, 0);
  }
  auto options = options_of<nn::ConvTransposeOptions>(c.optional(2), windows, c.count("group", 1));
  options.output_padding = extras;
  return nn::transposed_convolution("conv_transpose", static_cast<int>(rank), c[0], c[1], options);
}

Arrays causal_convolution(const Call& c) {
  const Array x = c[0];
  const Window it{in_range("window", c.shape(1).at(2), 1), 1, c.count("dilation", 1), 0, 0, x.shape(2)};
  const Array past = c.has(3) ? c[3] : zeros({x.shape(0), x.shape(1), it.span() - 1}, c.as(x.dtype()));
  const Array all = concat({past, x}, {2});
  const Array y = x.size() == 0 ? x : convolution(all, c[1], c.optional(2), {it}, x.shape(1));
  return {c.word("activation", {"none", "silu", "swish"}) == "none" ? y : nn::silu(y),
          at_axis(all, 2, slice(x.shape(2), none))};
}

/// The options of isobit's own pooling, if that can do the work.
std::optional<nn::Pool2dOptions> as_pool2d(const Call& c, const Windows& windows) {
  const auto is_plain = [](const Window& it) { return it.dilation == 1 && std::max(it.before, it.after) < it.size; };
  if (windows.size() != 2 || !is_floating(c.dtype(0)) || !std::ranges::all_of(windows, is_plain)) return none;
  return nn::Pool2dOptions{.stride = nn::Size(windows[0].stride, windows[1].stride),
                           .padding = {windows[0].before, windows[1].before, windows[0].after, windows[1].after},
                           .ceil_mode = c.flag("ceil_mode") && auto_pad(c) == "NOTSET",
                           .count_include_pad = c.flag("count_include_pad")};
}

Windows pooled_windows(const Call& c) { return windows_over(c, c.get<Integers>("kernel_shape")); }

Arrays max_pool(const Call& c) {
  const Array x = c[0];
  const Windows windows = pooled_windows(c);
  const std::optional<nn::Pool2dOptions> options = as_pool2d(c, windows);
  const Array all = unfolded(x, windows, lowest(x.dtype()));
  const Array y = options ? nn::max_pool2d(x, {windows[0].size, windows[1].size}, *options) : max(all, {-1});
  if (!c.wants(1)) return {y};
  // With the other storage order, each image's elements are numbered by columns.
  std::vector<int> order = axes_from(0, x.ndim());
  if (c.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Array numbers = unfolded(
      permute_dims(reshape(arange(x.size(), c.as(int64)), permute_dims(x, order).shape()), order), windows, -1);
  const Array is_best = (numbers >= 0) & ((all == expand_dims(y, -1)) | isnan(all));
  return {y, squeeze(take_along_axis(numbers, argmax(is_best, {-1, true})), -1)};
}

Array average_pool(const Call& c) {
  const Array x = c[0];
  const Windows windows = pooled_windows(c);
  if (const auto options = as_pool2d(c, windows))
    return nn::avg_pool2d(x, {windows[0].size, windows[1].size}, *options);
  Array counts = ones({}, c.as(x.dtype()));
  for (int axis = 2; axis < x.ndim(); ++axis) {
    Window it = windows[axis - 2];
    const std::int64_t padding = c.flag("count_include_pad") ? std::exchange(it.before, 0) + it.after : 0;
    counts =
        counts * along(sum(unfolded(ones({x.shape(axis) + padding}, c.as(x.dtype())), 0, it, 0), {1}), axis, x.ndim());
  }
  return sum(unfolded(x, windows, 0), {-1}) / counts;
}

Array max_unpool(const Call& c) {
  const Windows windows = declared_windows(c, c.get<Integers>("kernel_shape"));
  Shape shape = c.shape(0);
  for (std::size_t i = 0; i < windows.size(); ++i)
    shape[2 + i] = (shape[2 + i] - 1) * windows[i].stride + windows[i].size - windows[i].before - windows[i].after;
  const Array blank = zeros(c.has(2) ? c.integers(2) : shape, c.as(c.dtype(0)));
  return reshape(scatter(reshape(blank, {-1}), reshape(c[1], {-1}), reshape(c[0], {-1})), blank.shape());
}

ReduceOptions over_image(const Call& c) { return {axes_from(2, static_cast<int>(c.shape(0).size())), true}; }
double order_of(const Call& c) { return static_cast<double>(c.count("p", 2)); }

}  // namespace

Array convolved(const Call& call, const Array& x, const Array& weight, const std::optional<Array>& bias) {
  return convolution(x, weight, bias, windows_over(call, window_of(weight)), call.count("group", 1));
}

Operators window_operators() {
  constexpr Operator::Kind widening = Operator::widening;
  return {
      {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", average_pool,
       widening},
      {"CausalConvWithState", "activation dilation", causal_convolution, widening},
      {"Conv", "auto_pad dilations group kernel_shape pads strides",
       [](const Call& c) { return convolved(c, c[0], c[1], c.optional(2)); }},
      {"ConvTranspose", "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       transposed_convolution, widening},
      {"GlobalAveragePool", "",
       [](const Call& c) {
         return mean(c[0], {over_image(c).axis, true});
       }},
      {"GlobalLpPool", "p",
       [](const Call& c) {
         return linalg::vector_norm(c[0], {over_image(c).axis, true, order_of(c)});
       },
       widening},
      {"GlobalMaxPool", "", [](const Call& c) { return max(c[0], over_image(c)); }},
      {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides",
       [](const Call& c) {
         return linalg::vector_norm(unfolded(c[0], pooled_windows(c), 0), {-1, false, order_of(c)});
       },
       widening},
      {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", max_pool},
      {"MaxUnpool", "kernel_shape pads strides", max_unpool},
  };
}

}  // namespace isobit::onnx
