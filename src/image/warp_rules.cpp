#include "image/warp_rules.hpp"

#include "ops/rules/operation.hpp"

namespace isobit::image {
namespace {

/// The two outputs of `Resampling::lists_taps` for (2, points) of coordinates.
struct TapsAt {
  static constexpr std::string_view name = "map_coordinates";
  kernels::Resampling job;

  Arrays lower(const Array& coordinates) const {
    kernels::Resampling own = job;
    own.width = coordinates.shape(1);
    return ops::call(kernels::sample_at(own), unstack(coordinates));
  }
  Arrays batch(const ops::Batched& b) const {
    Arrays all = ops::perform(*this, reshape(moveaxis(b[0], 0, 1), {2, -1}));
    for (Array& it : all) it = moveaxis(reshape(it, {it.shape(0), b.size, -1}), 1, 0);
    return all;
  }
};

/// (taps, points) along one axis, for points that lie `t` past a pixel.
Array weights_at(const Array& t, Interpolation interpolation) {
  const Array u = 1 - t;
  if (interpolation == Interpolation::bilinear) return stack({u, t});
  const auto inner = [](const Array& distance) { return fma(fma(distance, 1.25, -2.25), distance * distance, 1); };
  const Array outer = t * u * -0.75;
  return stack({outer * u, inner(t), inner(u), outer * t});
}

}  // namespace

Array vjp_of_warp(const ops::Vjp& p, const WarpOptions& options, const RoutineFor& routine_for) {
  const Array& x = p[0];
  if (p.g.size() == 0 || (p.input == 1 && options.interpolation == Interpolation::nearest)) return zeros_like(p.x());
  const NumericsScope exact(Numerics::standard);
  const bool has_channels = options.channels_last.value_or(false);
  const bool has_coordinates = p.inputs.size() == 2;
  const std::int64_t channels = has_channels ? x.shape(-1) : 1;
  const kernels::Images source{1, x.shape(has_channels ? -3 : -2), x.shape(has_channels ? -2 : -1), 1};
  const Size size =
      has_coordinates ? Size(1, p[1].size() / 2) : options.size.value_or(Size(source.height, source.width));
  const DType real = x.dtype() == complex128 ? float64 : mixing_type(x);
  const DType working = is_complex(x.dtype()) ? x.dtype() : real;
  const kernels::Resampling job{ops::machine_of(x), source, size.rows, size.columns, options.interpolation, real, real,
                                options.mode,       0.0,    true};
  const Arrays taps = has_coordinates ? ops::perform(TapsAt{job}, reshape(stop_gradient(p[1]), {2, -1}))
                                      : ops::call(routine_for(job), {}, *node_of(x).device);

  // A row for each pixel, with all the images' channels side by side.
  const auto as_rows = [&](const Array& images, std::int64_t pixels) {
    return reshape(moveaxis(reshape(astype(images, working), {-1, pixels, channels}), 1, 0), {pixels, -1});
  };
  const auto mixed = [&](const Arrays& inputs) {
    const Array pixels =
        take(pad(as_rows(inputs[0], source.size()), {{0, 1}, {0, 0}}, {.constant_values = options.cval}), taps[0], {0});
    if (options.interpolation == Interpolation::nearest) return pixels.at(0);
    Array fractions = taps[1];
    if (has_coordinates) {
      // This adds 0, and a slope of 1.
      const Array places = reshape(inputs[1], {2, -1});
      fractions = fractions + astype(where(isfinite(places), places - stop_gradient(places), 0), real);
    }
    const Array weights = expand_dims(weights_at(fractions.at(0), options.interpolation), 1) *
                          weights_at(fractions.at(1), options.interpolation);
    return sum(pixels * reshape(weights, {pixels.shape(0), -1, 1}), {.axis = 0});
  };
  const auto of_input = [&](const Array& varied) {
    Arrays inputs = p.inputs;
    inputs[p.input] = varied;
    return mixed(inputs);
  };
  return ops::vjp_through(of_input, p.x(), as_rows(p.g, size.rows * size.columns));
}

}  // namespace isobit::image
