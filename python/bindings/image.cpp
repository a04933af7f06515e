#include <nanobind/stl/filesystem.h>

#include "arguments.hpp"

namespace bindings {
namespace {

namespace image = ib::image;

image::Interpolation interpolation_of(std::string_view text) {
  return named<image::Interpolation>("interpolation", text, {"nearest", "bilinear", "bicubic"});
}

/// One number for all of a filter's axes, or one for each.
template <class T>
using Each = std::variant<T, std::vector<T>>;

template <class T>
std::vector<T> each_of(const Each<T>& given, const ib::Axes& axes) {
  const std::optional<std::vector<int>>& listed = axes.list();
  return given.index() == 0 ? std::vector<T>(listed ? listed->size() : 2, std::get<0>(given)) : std::get<1>(given);
}

image::FilterOptions with_origin(image::FilterOptions options, const Each<std::int64_t>& given) {
  options.origins = each_of(given, options.axes);
  if (options.axes.list()) return options;
  if (options.origins.size() != 2) throw ib::ValueError("origin has two values for an image; give axes for others");
  options.origin = {options.origins[0], options.origins[1]};
  options.origins.clear();
  return options;
}

/// Binds `function(x, own..., options)`, with the options as keywords.
template <class... Own, class Function, class... Names>
void bind_filter(nb::module_& module, const char* name, Function function, const char* meaning, const Names&... names) {
  module.def(
      name,
      [=](const Input& x, const Own&... own, std::string_view mode, double cval, const Each<std::int64_t>& origin,
          std::optional<bool> channels_last, DTypeOption dtype, const AxesOption& axes) {
        return function(x, own...,
                        with_origin({border_of(mode), cval, {}, channels_last, dtype, axes_of(axes)}, origin));
      },
      "x"_a, names..., nb::kw_only(), "mode"_a = "reflect", "cval"_a = 0.0, "origin"_a = 0,
      "channels_last"_a = nb::none(), "dtype"_a = nb::none(), "axes"_a = nb::none(), Unlocked(), meaning);
}

template <class Own, class Function>
void bind_warp(nb::module_& module, const char* name, Function function, const char* meaning, const nb::arg& own_name) {
  module.def(
      name,
      [=](const Input& x, const Own& own, std::string_view interpolation, std::string_view mode, double cval,
          std::optional<bool> channels_last, const std::optional<Both<std::int64_t>>& size) {
        return function(x, own,
                        {interpolation_of(interpolation), border_of(mode), cval, channels_last,
                         size ? std::optional(size_of(*size)) : std::nullopt});
      },
      "x"_a, own_name, nb::kw_only(), "interpolation"_a = "bilinear", "mode"_a = "constant", "cval"_a = 0.0,
      "channels_last"_a = nb::none(), "size"_a = nb::none(), Unlocked(), meaning);
}

void bind_filters(nb::module_& module) {
  bind_filter<Input>(module, "correlate", image::correlate, "The sum of each window weighted by a matrix.",
                     "weights"_a);
  bind_filter<Input>(module, "convolve", image::convolve, "`correlate` with the weights turned by half a circle.",
                     "weights"_a);
  bind_filter<Input, Input>(module, "separable_filter", image::separable_filter,
                            "`correlate` with the outer product of two vectors.", "vertical"_a, "horizontal"_a);
  bind_filter<int>(
      module, "sobel", image::sobel,
      "The derivative down the rows for axis 0 or -2, or along them for 1 or -1. Integers give a wider signed type.",
      "axis"_a);
  bind_filter<Both<std::int64_t>, double, double>(
      module, "bilateral_filter",
      [](const Input& x, const Both<std::int64_t>& size, double space, double range,
         const image::FilterOptions& options) {
        return image::bilateral_filter(x, size_of(size), space, range, options);
      },
      "The mean of each window, in which a pixel counts by how near and how alike it is.", "size"_a, "sigma_space"_a,
      "sigma_range"_a);
  using Footprint = std::variant<Input, ShapeLike>;
  const auto rank = [&](const char* name, decltype(&image::erode) function, const char* meaning) {
    const auto call = [=](const Input& x, const Footprint& given, const image::FilterOptions& options) {
      if (given.index() == 0) return function(x, image::Footprint(std::get<0>(given)), options);
      return function(x, image::Footprint(shape_of(std::get<1>(given))), options);
    };
    bind_filter<Footprint>(module, name, call, meaning, "footprint"_a);
  };
  rank("erode", image::erode, "The least pixel under a footprint, which is a size or a mask.");
  rank("dilate", image::dilate, "The greatest pixel under a footprint, which is a size or a mask.");
  rank("median_filter", image::median_filter, "The middle pixel under a footprint, or the mean of the two.");
  module.def(
      "gaussian_filter",
      [](const Input& x, const Each<double>& sigma, std::string_view mode, double cval, double truncate,
         std::optional<std::int64_t> radius, std::optional<bool> channels_last, DTypeOption dtype,
         const AxesOption& axes) {
        return image::gaussian_filter(x, each_of(sigma, axes_of(axes)),
                                      {border_of(mode), cval, truncate, radius, channels_last, dtype, axes_of(axes)});
      },
      "x"_a, "sigma"_a, nb::kw_only(), "mode"_a = "reflect", "cval"_a = 0.0, "truncate"_a = 4.0,
      "radius"_a = nb::none(), "channels_last"_a = nb::none(), "dtype"_a = nb::none(), "axes"_a = nb::none(),
      Unlocked(), "A blur with the standard deviation `sigma`, in pixels.");
}

void bind_geometry(nb::module_& module) {
  module.def(
      "resize",
      [](const Input& x, const Both<std::int64_t>& size, std::string_view interpolation,
         std::optional<bool> channels_last, bool antialias) {
        return image::resize(x, size_of(size), {interpolation_of(interpolation), channels_last, antialias});
      },
      "x"_a, "size"_a, nb::kw_only(), "interpolation"_a = "bilinear", "channels_last"_a = nb::none(),
      "antialias"_a = false, Unlocked(),
      "The image at a size of (rows, columns), with half-pixel centres. Only `antialias` smooths what shrinks.");
  bind_warp<image::Perspective>(
      module, "perspective_transform", image::perspective_transform,
      "Reads each pixel at a 3 by 3 matrix times its (row, column, 1), over the last of that.", "matrix"_a);
  bind_warp<image::Affine>(module, "affine_transform", image::affine_transform,
                           "Reads each pixel at a 2 by 3 matrix times its (row, column, 1).", "matrix"_a);
  bind_warp<double>(module, "rotate", image::rotate, "The image turned anticlockwise about its centre.", "degrees"_a);
  module.def(
      "map_coordinates",
      [](const Input& x, const Input& coordinates, std::string_view interpolation, std::string_view mode, double cval,
         std::optional<bool> channels_last) {
        return image::map_coordinates(x, coordinates,
                                      {interpolation_of(interpolation), border_of(mode), cval, channels_last});
      },
      "x"_a, "coordinates"_a, nb::kw_only(), "interpolation"_a = "bilinear", "mode"_a = "constant", "cval"_a = 0.0,
      "channels_last"_a = nb::none(), Unlocked(),
      "The image read at `coordinates`, whose first axis has the rows and the columns.");
  module.def(
      "rotated_size",
      [](const Both<std::int64_t>& size, double degrees) {
        const image::Size turned = image::rotated_size(size_of(size), degrees);
        return std::pair(turned.rows, turned.columns);
      },
      "size"_a, "degrees"_a, Unlocked(), "The size of the box round an image after `rotate`.");
}

void bind_colors(nb::module_& module) {
  const auto conversion = [&](const char* name, decltype(&image::rgb_to_gray) function, const char* meaning) {
    module.def(
        name, [=](const Input& x, int channel_axis) { return function(x, {channel_axis}); }, "x"_a, nb::kw_only(),
        "channel_axis"_a = -1, Unlocked(), meaning);
  };
  conversion("rgb_to_gray", image::rgb_to_gray, "BT.601 luma, without the channel axis.");
  conversion("gray_to_rgb", image::gray_to_rgb, "Three equal channels.");
  conversion("rgb_to_hsv", image::rgb_to_hsv,
             "Hue, saturation and value, from 0 to 1 or over an integer type's range.");
  conversion("hsv_to_rgb", image::hsv_to_rgb, "The reverse of `rgb_to_hsv`.");
  conversion("rgb_to_ycbcr", image::rgb_to_ycbcr, "JPEG's full-range BT.601.");
  conversion("ycbcr_to_rgb", image::ycbcr_to_rgb, "The reverse of `rgb_to_ycbcr`.");
}

void bind_analysis(nb::module_& module) {
  module.def(
      "_label",
      [](const Input& x, const std::optional<Input>& structure) {
        const image::Labels found = image::label(x, {array_of(structure)});
        return std::tuple(found.labels, found.count);
      },
      "x"_a, "structure"_a.none(), Unlocked());
  module.def(
      "canny",
      [](const Input& x, double low, double high, bool l2_gradient) {
        return image::canny(x, low, high, {l2_gradient});
      },
      "x"_a, "low"_a, "high"_a, nb::kw_only(), "l2_gradient"_a = false, Unlocked(),
      "uint8 edges: the ridges of Sobel's gradient above `low` that are connected to one above `high`.");
  module.def(
      "equalize_histogram",
      [](const Input& x, std::optional<bool> channels_last) { return image::equalize_histogram(x, {channels_last}); },
      "x"_a, nb::kw_only(), "channels_last"_a = nb::none(), Unlocked(),
      "Spreads the uint8 or uint16 values of each image over the type's range.");
  module.def(
      "moments",
      [](const Input& x, int order, bool central, DTypeOption dtype) {
        return image::moments(x, {order, central, dtype.value_or(ib::float64)});
      },
      "x"_a, nb::kw_only(), "order"_a = 3, "central"_a = false, "dtype"_a = nb::none(), Unlocked(),
      "A matrix whose element (p, q) is the sum of the pixels times `row**p * column**q`; by default in float64.");
  module.def(
      "match_template",
      [](const Input& x, const Input& pattern, std::string_view method, std::optional<bool> channels_last) {
        const auto named_method = named<image::TemplateMethod>(
            "method", method, {"sqdiff", "sqdiff_normed", "ccorr", "ccorr_normed", "ccoeff", "ccoeff_normed"});
        return image::match_template(x, pattern, {named_method, channels_last});
      },
      "x"_a, "template"_a, nb::kw_only(), "method"_a = "ccoeff_normed", "channels_last"_a = nb::none(), Unlocked(),
      "Compares the template with each window that lies inside the image, by one of OpenCV's methods.");
}

void bind_features(nb::module_& module) {
  module.def(
      "harris_response",
      [](const Input& x, std::int64_t size, double k, std::string_view mode) {
        return image::harris_response(x, {size, k, border_of(mode)});
      },
      "x"_a, nb::kw_only(), "size"_a = 3, "k"_a = 0.04, "mode"_a = "mirror", Unlocked(),
      "Harris's measure at each pixel.");
  module.def(
      "_harris",
      [](const Input& x, std::int64_t size, double k, std::string_view mode, double quality) {
        const image::Corners found = image::harris(x, {size, k, border_of(mode), quality});
        return std::tuple(found.points, found.responses);
      },
      "x"_a, "size"_a, "k"_a, "mode"_a, "quality"_a, Unlocked());
  module.def(
      "_find_homography",
      [](const Input& source, const Input& target, double threshold, std::int64_t iterations, double confidence,
         std::uint64_t seed) {
        const image::Homography found =
            image::find_homography(source, target, {threshold, iterations, confidence, seed});
        return std::tuple(found.matrix, found.inliers);
      },
      "source"_a, "target"_a, "threshold"_a, "iterations"_a, "confidence"_a, "seed"_a, Unlocked());
  module.def(
      "_fast",
      [](const Input& x, double threshold, bool suppress) {
        const image::Corners found = image::fast(x, {threshold, suppress});
        return std::tuple(found.points, found.responses);
      },
      Unlocked());
  module.def(
      "_orb",
      [](const Input& x, std::int64_t count, double scale, int levels, double threshold) {
        const image::Features found = image::orb(x, {count, scale, levels, threshold});
        return std::tuple(found.points, found.responses, found.angles, found.levels, found.descriptors);
      },
      Unlocked());
  module.def(
      "_match",
      [](const Input& a, const Input& b, bool cross_check, std::optional<std::int64_t> max_distance) {
        const image::Matches found = image::match(a, b, {cross_check, max_distance});
        return std::tuple(found.pairs, found.distances);
      },
      "a"_a, "b"_a, "cross_check"_a, "max_distance"_a.none(), Unlocked());
  module.def(
      "hamming_distances", [](const Input& a, const Input& b) { return image::hamming_distances(a, b); }, "a"_a, "b"_a,
      Unlocked(), "The differing bits between each row of one uint8 matrix and each row of another.");
}

}  // namespace

void bind_image(nb::module_& package) {
  nb::module_ module = package.def_submodule("_image");
  bind_filters(module);
  bind_geometry(module);
  bind_colors(module);
  bind_analysis(module);
  bind_features(module);
  module.def(
      "read",
      [](const std::filesystem::path& path, const DeviceOption& device, std::int64_t max_pixels) {
        return image::read(path, {chosen(device), max_pixels});
      },
      "path"_a, nb::kw_only(), "device"_a = nb::none(), "max_pixels"_a = image::ReadOptions().max_pixels, Unlocked(),
      "Reads a PNG or JPEG file, upright, as uint8 or uint16, with any channels last.");
  module.def(
      "write", [](const std::filesystem::path& path, const Input& x, int quality) { image::write(path, x, {quality}); },
      "path"_a, "x"_a, nb::kw_only(), "quality"_a = image::WriteOptions().quality, Unlocked(),
      "Writes a .png, .jpg or .jpeg file. A failure leaves the old one.");
  module.def(
      "_decode",
      [](const nb::bytes& data, const DeviceOption& device, std::int64_t max_pixels) {
        const std::string_view bytes(data.c_str(), data.size());
        const WithoutGil unlocked;
        return image::decode(bytes, {chosen(device), max_pixels});
      },
      "data"_a, "device"_a.none(), "max_pixels"_a);
  module.def(
      "encode",
      [](const Input& x, std::string_view format, int quality) {
        const auto kind = named<image::Format>("format", format, {"png", "jpeg"});
        const std::string bytes = [&] {
          const WithoutGil unlocked;
          return image::encode(x, kind, {quality});
        }();
        return nb::bytes(bytes.data(), bytes.size());
      },
      "x"_a, "format"_a, nb::kw_only(), "quality"_a = image::WriteOptions().quality,
      "The bytes of a file in the format 'png' or 'jpeg'.");
}

}  // namespace bindings
