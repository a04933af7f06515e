#include "nn/kept_weights.hpp"

#include <isobit/isobit.hpp>

#include "graph/forms.hpp"
#include "kernels/convolution/convolution.hpp"
#include "kernels/plane.hpp"
#include "nn/prepared.hpp"
#include "ops/base/common.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::nn {
namespace {

/// The product as a convolution of single pixels.
kernels::Convolution of_pixels(const Array& x, const Array& weights) {
  return {x.dtype(), 3, 1, weights.shape(0), 1, x.size() / weights.shape(0), weights.shape(1)};
}

bool suits_panels(const Array& x, const Array& weights) {
  return ops::machine_of(x).is_host() && x.device() == weights.device() && !ops::Tape::is_recording() &&
         node_of(weights).trace == 0 && x.dtype() == weights.dtype() && weights.ndim() == 2 && x.ndim() >= 2 &&
         x.shape(-1) == weights.shape(0) && std::min(weights.shape(0), weights.shape(1)) >= 64 &&
         x.size() >= 16 * x.shape(-1) && of_pixels(x, weights).is_shallow();
}

/// `terms` gives the factors as the kernel takes them, from ones whose depth is the last axis.
Array by_panels(const Array& x, const Array& weights, Array (*terms)(const Array&)) {
  const int lanes = ops::machine_of(x).vector_bytes / 4;
  const kernels::PanelTiles tiles{(lanes == 16 ? 4 : 2) * lanes, 6, kernels::chunk_terms};
  const Array panels = prepared(weights, "kept panels", [&] {
    const Array lines = pad(terms(transpose(weights)), {{0, -weights.shape(1) & (tiles.width - 1)}, {0, 0}});
    return copy(matrix_transpose(reshape(lines, {-1, tiles.width, lines.shape(1)})));
  });
  kernels::Convolution convolution = of_pixels(x, weights);
  convolution.channels = panels.shape(1);
  kernels::Routine routine = convolve_panels(convolution, tiles, false);
  routine.outputs[0].shape = x.shape();
  routine.outputs[0].shape.back() = weights.shape(1);
  return ops::call(std::move(routine), {terms(x), panels})[0];
}

Array in_pairs(const Array& x) {
  return (x.at(ellipsis, slice(0, none, 2)) & 0xFFFF) | (x.at(ellipsis, slice(1, none, 2)) << 16);
}

}  // namespace

Array times_weights(const Array& x, const Array& weights) {
  if (x.dtype() != float32 || !suits_panels(x, weights) || !graph::whole_source(node_of(weights)).first->is_evaluated())
    return matmul(x, weights);
  return by_panels(x, weights, [](const Array& it) { return it; });
}

Array times_short_weights(const Array& x, const Array& weights) {
  return suits_panels(x, weights) && x.shape(-1) % 2 == 0 ? by_panels(x, weights, in_pairs) : matmul(x, weights);
}

}  // namespace isobit::nn
