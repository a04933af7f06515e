#include "nn/rules.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include <isobit/isobit.hpp>

#include "nn/spatial.hpp"
#include "ops/base/primitives.hpp"

namespace isobit::nn {
namespace {

using kernels::Convolution;
using kernels::Sweep;

/// The rules work on views with the channels last.
Array as_nhwc(const Convolution& convolution, const Array& x) {
  return convolution.channels_last() ? x : permute_dims(x, {0, 2, 3, 1});
}
Array from_nhwc(const Convolution& convolution, const Array& x) {
  return convolution.channels_last() ? x : permute_dims(x, {0, 3, 1, 2});
}

/// `x` with its first pixel moved to `start`, in images of `size`. What falls outside is lost.
Array placed(const Array& x, const std::array<std::int64_t, 2>& start, const std::array<std::int64_t, 2>& size,
             double fill = 0) {
  std::vector<Index> kept{slice()};
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(4);
  for (int i = 0; i < 2; ++i) {
    const std::int64_t extent = x.shape(i + 1);
    const std::int64_t first = std::clamp<std::int64_t>(-start[i], 0, extent);
    const std::int64_t end = std::clamp(size[i] - start[i], first, extent);
    const std::int64_t before = std::clamp<std::int64_t>(start[i], 0, size[i]);
    kept.emplace_back(slice(first, end));
    widths[i + 1] = {before, size[i] - before - (end - first)};
  }
  return pad(x.at(kept), widths, {.constant_values = fill});
}

/// For each tap, the pixels under it in all windows.
Arrays taps_of(const Convolution& convolution, const Array& x, double fill) {
  const auto& [down, across] = std::tie(convolution.down, convolution.across);
  const Array whole =
      placed(x, {down.before, across.before},
             {convolution.height + down.before + down.after, convolution.width + across.before + across.after}, fill);
  const auto under = [](const Sweep& sweep, std::int64_t tap, std::int64_t places) {
    return slice(tap * sweep.dilation, tap * sweep.dilation + (places - 1) * sweep.stride + 1, sweep.stride);
  };
  Arrays taps(convolution.taps());
  for (std::int64_t tap = 0; tap < convolution.taps(); ++tap)
    taps[tap] = whole.at(slice(), under(down, tap / across.size, convolution.out_height()),
                         under(across, tap % across.size, convolution.out_width()));
  return taps;
}

Array vjp_of_images(const Convolution& forward, const Array& weights, const Array& g) {
  const auto stepping = [](const Sweep& sweep, std::int64_t extent) {
    const std::int64_t whole = (sweep.places(extent) - 1) * sweep.stride + sweep.span();
    return Stepping{sweep.stride, sweep.dilation, sweep.before, whole - sweep.before - extent};
  };
  const Spatial back{{stepping(forward.down, forward.height), stepping(forward.across, forward.width)},
                     forward.groups,
                     forward.channels_last() ? Layout::nhwc : Layout::nchw};
  if (!forward.channels_last()) return transposed_sums(back, g, weights);
  return moveaxis(transposed_sums(back, moveaxis(g, -1, 1), weights), 1, -1);
}

/// A product over the pixels of all images.
Array vjp_of_weights(const Convolution& convolution, const Array& x, const Array& g) {
  const std::int64_t groups = convolution.groups;
  Arrays taps = taps_of(convolution, astype(as_nhwc(convolution, x), g.dtype()), 0);
  for (Array& tap : taps) tap = reshape(tap, {tap.shape(0), tap.shape(1), tap.shape(2), groups, -1});
  const Array windows = reshape(stack(taps, {4}), {-1, groups, convolution.depth()});
  const Array cotangents = reshape(as_nhwc(convolution, g), {-1, groups, convolution.group_outputs()});
  const Array sums = matmul(permute_dims(cotangents, {1, 2, 0}), permute_dims(windows, {1, 0, 2}));
  return permute_dims(reshape(sums, {convolution.outputs, convolution.down.size, convolution.across.size, -1}),
                      {0, 3, 1, 2});
}

}  // namespace

Array vjp_of_convolution(const Convolution& convolution, const ops::Vjp& p) {
  return p.input == 0 ? vjp_of_images(convolution, p[1], astype(p.g, convolution.dtype))
                      : vjp_of_weights(convolution, p[0], astype(p.g, convolution.sum_type()));
}

// A batch of images is more images, and a batch of weights is more groups.
Array batch_convolution(const Convolution& convolution, const ops::Batched& batch) {
  Convolution all = convolution;
  if (!batch.has_axis[1]) {
    all.batch *= batch.size;
    return sums_of(all, reshape(batch[0], all.input_shape()), batch.inputs[1]);
  }
  for (std::int64_t* count : {&all.channels, &all.outputs, &all.groups}) *count *= batch.size;
  Shape weights = batch.inputs[1].shape();
  weights.erase(weights.begin());
  weights[0] = all.outputs;
  Shape apart = convolution.output_shape();
  apart.insert(apart.begin() + all.channel_axis, batch.size);
  const Array sums =
      sums_of(all, reshape(moveaxis(batch[0], 0, all.channel_axis), all.input_shape()), reshape(batch[1], weights));
  return moveaxis(reshape(sums, apart), all.channel_axis, 0);
}

// Each pixel looks up the few windows that it lies in, so nothing is scattered.
Array vjp_of_pooling(const Convolution& pooling, kernels::Fold fold, const ops::Vjp& p) {
  const auto& [down, across] = std::tie(pooling.down, pooling.across);
  // Each window stands for a stride's worth of rows and of columns, which get axes of their own.
  const auto spaced = [&](const Array& x) {
    return as_nhwc(pooling, x).at(slice(), slice(), newaxis, slice(), newaxis);
  };
  const Array g = spaced(p.g);
  std::optional<Array> winners;
  if (fold == kernels::Fold::greatest) {
    // Of equal pixels the first wins, and never the padding, though a pixel may be as low.
    const Arrays taps = taps_of(pooling, as_nhwc(pooling, p.x()), -std::numeric_limits<double>::infinity());
    const Array image = ones({1, pooling.height, pooling.width, 1}, {bool_, g.device()});
    const Arrays are_real = pooling.is_padded() ? taps_of(pooling, image, 0) : Arrays();
    const Array greatest = as_nhwc(pooling, p.y);
    Array first = full_like(greatest, pooling.taps() - 1, {pooling.taps() <= 256 ? uint8 : int32});
    for (std::int64_t tap = pooling.taps() - 1; tap-- > 0;) {
      const Array wins = (taps[tap] == greatest) | isnan(taps[tap]);
      first = where(are_real.empty() ? wins : wins & are_real[tap], tap, first);
    }
    winners = spaced(ops::barrier(from_nhwc(pooling, first)));
  }
  Arrays shares;
  for (int top = 0; top < down.size; top += down.stride) {
    for (int left = 0; left < across.size; left += across.stride) {
      const Array row = arange(top, top + down.stride, {int32, g.device()}).at(slice(), newaxis, newaxis, newaxis);
      const Array column = arange(left, left + across.stride, {int32, g.device()}).at(slice(), newaxis);
      Array takes = (row < down.size) & (column < across.size);
      if (winners) takes = takes & (*winners == row * across.size + column);
      shares.push_back(placed(
          reshape(where(takes, g, 0), {pooling.batch, -1, pooling.out_width() * across.stride, pooling.channels}),
          {top - down.before, left - across.before}, {pooling.height, pooling.width}));
    }
  }
  return from_nhwc(pooling, std::accumulate(shares.begin() + 1, shares.end(), shares[0]));
}

}  // namespace isobit::nn
