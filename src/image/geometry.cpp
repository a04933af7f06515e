#include <cmath>
#include <numbers>
#include <variant>

#include <isobit/product.hpp>
#include "core/float_mode.hpp"
#include "image/antialias.hpp"
#include "image/filter.hpp"
#include "image/layout.hpp"
#include "image/warp_rules.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::image {
namespace {

/// The images of `x` read at each of `plane` by a routine, which may take `more` inputs.
Array resampled(std::string_view function, const Array& x, const WarpOptions& options,
                const std::optional<Shape>& plane, const RoutineFor& routine,
                const std::function<Arrays(const kernels::Resampling&)>& more = {}) {
  check_border(function, options.mode);
  if (options.size) check_shape(function, Shape{options.size->rows, options.size->columns});
  if (options.interpolation > Interpolation::bicubic)
    fail<ValueError>("{}: the interpolation is none of Interpolation's", function);
  if (x.dtype() == bool_) {
    const WarpOptions numeric{options.interpolation, options.mode, options.cval != 0 ? 1.0 : 0.0, options.channels_last,
                              options.size};
    return resampled(function, astype(x, uint8), numeric, plane, routine, more) != 0;
  }
  return by_parts(x, options.cval, [&](const Array& part, double cval) {
    const ImageAxes layout(function, part, options.channels_last);
    const kernels::Images source = layout.images();
    const Size size = plane ? Size(1, element_count(*plane)) : options.size.value_or(Size(source.height, source.width));
    const Shape shape{source.count, size.rows, size.columns, source.channels};
    check_shape(function, shape);
    const Shape own = plane.value_or(Shape{size.rows, size.columns});
    if (element_count(shape) == 0) return zeros(layout.shape_for(own), {part.dtype(), x.device()});
    if (part.size() == 0) fail<ValueError>("{}: the shape {} has no pixel to read", function, describe(x.shape()));

    const DType working = options.interpolation == Interpolation::nearest ? float32 : mixing_type(part);
    ops::check_supported(function, x, working);
    kernels::Resampling job{ops::machine_of(x),    source,       size.rows, size.columns,
                            options.interpolation, part.dtype(), working,   options.mode};
    job.fill = nearest_pixel(cval, job.read_type());
    job.is_finite = is_integer(job.dtype) && std::abs(cval) < 1e30;
    job.is_pending = layout.are_pending();
    std::vector<Array> inputs = more ? more(job) : Arrays();
    inputs.insert(inputs.begin(), layout.pixels());
    return layout.run(routine(job), inputs, own);
  });
}

using MatrixFor = std::function<std::variant<Affine, Perspective>(const kernels::Resampling&)>;

struct Warp {
  std::string_view name;
  WarpOptions options;
  RoutineFor routine;

  Array lower(const Array& x) const { return resampled(name, x, options, {}, routine); }
  Array vjp(const ops::Vjp& p) const { return vjp_of_warp(p, options, routine); }
  Array batch(const ops::Batched& b) const { return ops::perform(Warp{name, for_batch(options), routine}, b[0]); }
};

Array warped(std::string_view function, const Array& x, const WarpOptions& options, const MatrixFor& matrix_for) {
  const auto routine = [=, device = x.device()](const kernels::Resampling& job) {
    // Past this, float32 has no bits left for a coordinate's fraction.
    const bool is_long = std::max(job.height, job.width) > 1 << 22;
    if (is_long && !device.supports(float64))
      fail<TypeError>(R"({}: a side past 2^22 needs float64, which device "{}" lacks)", function, device.name());
    const DType precision = is_long || job.read_type() == float64 ? float64 : float32;
    return std::visit([&](const auto& matrix) { return warp(job, matrix, precision); }, matrix_for(job));
  };
  return ops::perform(Warp{function, options, routine}, x);
}

/// Its inputs are the images, and the coordinates as float32 or float64.
struct MapCoordinates {
  static constexpr std::string_view name = "map_coordinates";
  WarpOptions options;

  Array lower(const Array& x, const Array& places) const {
    return resampled(name, x, options, Shape(places.shape().begin() + 1, places.shape().end()), kernels::sample_at,
                     [&](const kernels::Resampling&) { return unstack(places); });
  }
  Array vjp(const ops::Vjp& p) const { return vjp_of_warp(p, options, kernels::sample_at); }
  Array batch(const ops::Batched& b) const {
    const MapCoordinates each{for_batch(options)};
    if (!b.has_axis[1]) return ops::perform(each, b[0], b.inputs[1]);
    if (b.has_axis[0] && b.size > 0) {
      Arrays results(b.size);
      for (std::int64_t i = 0; i < b.size; ++i) results[i] = ops::perform(each, b[0].at(i), b[1].at(i));
      return stack(results);
    }
    // An empty batch has no image of its own to read.
    const Extents shape = b.inputs[0].shape();
    const Array x =
        b.has_axis[0] ? zeros(Shape(shape.begin() + 1, shape.end()), {b[0].dtype(), b[0].device()}) : b.inputs[0];
    return moveaxis(ops::perform(each, x, moveaxis(b[1], 0, 1)), x.ndim() - (*each.options.channels_last ? 3 : 2), 0);
  }
};

/// A resize is a matrix for each axis, which is what it makes of an identity.
Array vjp_of_resize(const ops::Vjp& p, const ResizeOptions& options) {
  const int rows = options.channels_last.value_or(false) ? -3 : -2;
  Array g = p.g;
  for (const int axis : {rows, rows + 1}) {
    const std::int64_t extent = p.x().shape(axis);
    const Array identity =
        eye(extent, {.dtype = real_type(g.dtype()) == float64 ? float64 : float32, .device = g.device()});
    g = moveaxis(matmul(moveaxis(g, axis, -1), resize(identity, {g.shape(axis), extent}, {options.interpolation})), -1,
                 axis);
  }
  return g;
}

/// By the library's own functions, which give the same bits on every machine, and exactly at right angles.
std::array<double, 2> cosine_and_sine(std::string_view function, double degrees) {
  if (!std::isfinite(degrees)) fail<ValueError>("{}: the angle is {}", function, degrees);
  const NumericsScope exact(Numerics::standard);
  int quarters = 0;
  const Array angle =
      full({}, std::remquo(std::fmod(degrees, 360), 90, &quarters) * (std::numbers::pi / 180), {float64, "interp"});
  std::array<double, 2> turn{cos(angle).item<double>(), sin(angle).item<double>()};
  for (int i = 0; i < (quarters & 3); ++i) turn = {-turn[1], turn[0]};
  return turn;
}

struct Resize {
  static constexpr std::string_view name = "resize";
  Size size;
  ResizeOptions options;

  Array lower(const Array& x) const {
    const auto columns = [&](const kernels::Resampling& job) {
      std::optional<kernels::Routine> routine = resize_columns(job);
      return routine ? ops::call(std::move(*routine), {}, *node_of(x).device) : Arrays();
    };
    return resampled(name, x, {options.interpolation, Border::nearest, 0, options.channels_last, size}, {},
                     kernels::resize, columns);
  }
  Array vjp(const ops::Vjp& p) const { return vjp_of_resize(p, options); }
  Array batch(const ops::Batched& b) const { return resize(b[0], size, for_batch(options)); }
};

}  // namespace

Array resize(const Array& x, const Size& size, const ResizeOptions& options) {
  if (std::max(size.rows, size.columns) > INT32_MAX) fail<ValueError>("resize: a side is at most 2^31 - 1");
  if (options.antialias) return resize_smoothly(x, size, options);
  return ops::perform(Resize{size, options}, x);
}

Array affine_transform(const Array& x, const Affine& matrix, const WarpOptions& options) {
  for (const auto& row : matrix) {
    for (const double entry : row) {
      if (!(std::abs(entry) < 1e15))
        fail<ValueError>("affine_transform: the matrix holds {}; its entries must be below 1e15", entry);
    }
  }
  return warped("affine_transform", x, options, [matrix](const kernels::Resampling&) { return matrix; });
}

Array perspective_transform(const Array& x, const Perspective& matrix, const WarpOptions& options) {
  const DefaultFloatMode mode;
  double largest = 0;
  for (const auto& row : matrix) {
    for (const double entry : row) {
      if (!std::isfinite(entry)) fail<ValueError>("perspective_transform: the matrix holds {}", entry);
      largest = std::max(largest, std::abs(entry));
    }
  }
  if (matrix[2] == std::array<double, 3>{}) fail<ValueError>("perspective_transform: the matrix's last row is all 0");
  // Its scale means nothing, and must not leave the range of float32.
  Perspective scaled = matrix;
  for (auto& row : scaled) {
    for (double& entry : row) entry = std::ldexp(entry, -std::ilogb(largest));
  }
  return warped("perspective_transform", x, options, [scaled](const kernels::Resampling&) { return scaled; });
}

Array rotate(const Array& x, double degrees, const WarpOptions& options) {
  const DefaultFloatMode mode;
  const std::array<double, 2> turn = cosine_and_sine("rotate", degrees);
  return warped("rotate", x, options, [turn](const kernels::Resampling& job) {
    const auto middle = [](std::int64_t extent) { return static_cast<double>(extent - 1) / 2; };
    const auto [cosine, sine] = turn;
    return Affine{
        {{cosine, sine, middle(job.source.height) - (cosine * middle(job.height) + sine * middle(job.width))},
         {-sine, cosine, middle(job.source.width) - (cosine * middle(job.width) - sine * middle(job.height))}}};
  });
}

Size rotated_size(const Size& size, double degrees) {
  check_shape("rotated_size", Shape{size.rows, size.columns});
  const DefaultFloatMode mode;
  const std::array<double, 2> turn = cosine_and_sine("rotated_size", degrees);
  const auto span = [&](std::int64_t along, std::int64_t across) {
    return std::llround(std::abs(turn[0]) * static_cast<double>(along) +
                        std::abs(turn[1]) * static_cast<double>(across));
  };
  return {span(size.rows, size.columns), span(size.columns, size.rows)};
}

Array map_coordinates(const Array& x, const Array& coordinates, const MapCoordinatesOptions& options) {
  constexpr std::string_view function = "map_coordinates";
  ops::check_same_device(function, node_of(x), node_of(coordinates));
  check_real(function, coordinates.dtype());
  if (coordinates.ndim() == 0 || coordinates.shape(0) != 2)
    fail<ValueError>("{}: the coordinates' first axis has the rows and the columns, not the shape {}", function,
                     describe(coordinates.shape()));
  return ops::perform(MapCoordinates{{options.interpolation, options.mode, options.cval, options.channels_last}}, x,
                      astype(coordinates, coordinates.dtype() == float64 ? float64 : float32));
}

}  // namespace isobit::image
