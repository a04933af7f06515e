// An image is an array's last two axes, rows then columns; with `channels_last`, the two before the last. All other
// axes count images that are treated apart. Integer results are rounded to nearest and saturate. Every function gives
// the same bits on every device.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <isobit/array.hpp>
#include <isobit/io.hpp>
#include <isobit/reduction.hpp>

#pragma GCC visibility push(default)
namespace isobit::image {

/// What lies outside `a b c`, under the names of SciPy's `ndimage`.
enum class Border : std::uint8_t {
  reflect,   ///< `b a | a b c | c b`
  constant,  ///< `k k | a b c | k k`
  nearest,   ///< `a a | a b c | c c`
  mirror,    ///< `c b | a b c | b a`
  wrap,      ///< `b c | a b c | a b`
};

/// Whether an array's last axis counts channels. If it is not given it does not, but an array of three or more axes
/// whose last has 2 to 4 elements is then a ValueError, since that is how `read` gives colours.
using ChannelsLast = std::optional<Flag>;

/// A number of rows and of columns.
struct Size {
  /// A square.
  constexpr Size(std::integral auto side) : Size(side, side) {}
  /// A rectangle.
  constexpr Size(std::integral auto height, std::integral auto width)
      : rows(static_cast<std::int64_t>(height)), columns(static_cast<std::int64_t>(width)) {}

  std::int64_t rows;     ///< The height.
  std::int64_t columns;  ///< The width.
};

/// The pixels of a window that count: all of a box, or those where a mask is nonzero.
class Footprint {
 public:
  /// A square, or a cube over as many axes as are filtered.
  Footprint(std::integral auto side) : sides_{static_cast<std::int64_t>(side)} {}
  /// A rectangle.
  Footprint(std::integral auto rows, std::integral auto columns)
      : sides_{static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns)} {}
  /// A box with a side for each axis that is filtered.
  explicit Footprint(Shape sides) : sides_(std::move(sides)) {}
  /// A mask on any device. A filter reads it at once.
  Footprint(Array mask) : mask_(std::move(mask)) {}

 private:
  friend struct detail::Access;
  Shape sides_;
  std::optional<Array> mask_;
};

/// The options of the filters.
struct FilterOptions {
  Border mode = Border::reflect;  ///< What lies outside the image.
  double cval = 0;                ///< The value for `Border::constant`.
  /// Moves the window's centre, which is otherwise at half its size, rounded down; rows first.
  std::array<std::int64_t, 2> origin = {};
  ChannelsLast channels_last = {};  ///< Whether the last axis counts channels.
  std::optional<DType> dtype = {};  ///< Of the result; by default the image's.
  /// The axes that a window spans, in place of the image's two. Its weights or its mask have one for each.
  Axes axes = {};
  std::vector<std::int64_t> origins = {};  ///< In place of `origin`, one for each of `axes`.
};

/// The sum of each window weighted by a matrix, or by its conjugate if that is complex.
Array correlate(const Array& x, const Array& weights, const FilterOptions& options = {});
/// `correlate` with the weights flipped along both axes, and not conjugated.
Array convolve(const Array& x, const Array& weights, const FilterOptions& options = {});
/// `correlate` with the outer product of two vectors, down the columns first and with no rounding in between.
Array separable_filter(const Array& x, const Array& vertical, const Array& horizontal,
                       const FilterOptions& options = {});
/// The derivative down the rows for axis 0 or -2, or along them for 1 or -1: only the image's own two axes count.
/// With `axes`, it is one of those, and the others are smoothed. Integers give a wider signed type.
Array sobel(const Array& x, int axis, const FilterOptions& options = {});

/// The options of `gaussian_filter`.
struct GaussianOptions {
  Border mode = Border::reflect;            ///< What lies outside the image.
  double cval = 0;                          ///< The value for `Border::constant`.
  double truncate = 4;                      ///< The window's radius, in standard deviations.
  std::optional<std::int64_t> radius = {};  ///< The same in pixels, in place of `truncate`.
  ChannelsLast channels_last = {};          ///< Whether the last axis counts channels.
  std::optional<DType> dtype = {};          ///< Of the result; by default the image's.
  Axes axes = {};                           ///< The axes to blur along, in place of the image's two.
};

/// A blur with the standard deviation `sigma`, in pixels.
Array gaussian_filter(const Array& x, double sigma, const GaussianOptions& options = {});
/// As above, with one deviation down the rows and one along them.
Array gaussian_filter(const Array& x, const std::array<double, 2>& sigma, const GaussianOptions& options = {});
/// As above, with one for each of `axes`.
Array gaussian_filter(const Array& x, std::span<const double> sigma, const GaussianOptions& options = {});

/// The least pixel of each window, as by `minimum`.
Array erode(const Array& x, const Footprint& footprint, const FilterOptions& options = {});
/// The greatest pixel of each window, as by `maximum`. The footprint is flipped, as the weights of `convolve` are.
Array dilate(const Array& x, const Footprint& footprint, const FilterOptions& options = {});
/// The middle pixel of each window in the order of `sort`, or the mean of the two.
Array median_filter(const Array& x, const Footprint& footprint, const FilterOptions& options = {});

/// The mean of each window, in which a pixel counts by Gaussians of its distance and its difference from the centre.
Array bilateral_filter(const Array& x, const Size& size, double sigma_space, double sigma_range,
                       const FilterOptions& options = {});

/// How an image is read between its pixels.
enum class Interpolation : std::uint8_t {
  nearest,   ///< The nearest pixel; of two, the later.
  bilinear,  ///< Between 2 by 2 pixels.
  bicubic,   ///< Keys's cubic with a = -0.75 over 4 by 4 pixels, as in OpenCV and PyTorch.
};

/// The options of `resize`.
struct ResizeOptions {
  Interpolation interpolation = Interpolation::bilinear;  ///< How the image is read between its pixels.
  ChannelsLast channels_last = {};                        ///< Whether the last axis counts channels.
  /// Whether the weights are widened by as much as the image shrinks, as in Pillow. A cubic then has a = -0.5.
  Flag antialias = false;
};

/// The image at another size. The two images' outer edges meet, and their pixels' centres lie half a pixel inside.
Array resize(const Array& x, const Size& size, const ResizeOptions& options = {});

/// The options of `affine_transform`, `perspective_transform` and `rotate`.
struct WarpOptions {
  Interpolation interpolation = Interpolation::bilinear;  ///< How the image is read between its pixels.
  Border mode = Border::constant;                         ///< What lies outside the image.
  double cval = 0;                                        ///< The value for `Border::constant`.
  ChannelsLast channels_last = {};                        ///< Whether the last axis counts channels.
  std::optional<Size> size = {};                          ///< Of the result; by default the image's.
};

/// Two rows of three: the result's pixel (row, column) is read at this matrix times (row, column, 1).
using Affine = std::array<std::array<double, 3>, 2>;

/// The image read through an affine map. Pixels' centres have whole coordinates.
Array affine_transform(const Array& x, const Affine& matrix, const WarpOptions& options = {});

/// A 3 by 3 matrix. If its product with (row, column, 1) is (r, c, w), it maps that pixel to (r / w, c / w).
using Perspective = std::array<std::array<double, 3>, 3>;

/// The image read where a perspective map takes each pixel of the result.
Array perspective_transform(const Array& x, const Perspective& matrix, const WarpOptions& options = {});
/// The image turned anticlockwise about its centre, which stays the centre of the result.
Array rotate(const Array& x, double degrees, const WarpOptions& options = {});
/// The size of the box round an image after `rotate`, rounded to nearest as in SciPy.
Size rotated_size(const Size& size, double degrees);

/// The options of `map_coordinates`.
struct MapCoordinatesOptions {
  Interpolation interpolation = Interpolation::bilinear;  ///< How the image is read between its pixels.
  Border mode = Border::constant;                         ///< What lies outside the image.
  double cval = 0;                                        ///< The value for `Border::constant`.
  ChannelsLast channels_last = {};                        ///< Whether the last axis counts channels.
};

/// The image read at `coordinates`, whose first axis has the rows and the columns. The others replace the image's two.
Array map_coordinates(const Array& x, const Array& coordinates, const MapCoordinatesOptions& options = {});

/// The options of the colour conversions. White is 1 in a float image, and the type's greatest value in an integer one.
struct ColorOptions {
  int channel_axis = -1;  ///< The axis of the three channels.
};

/// BT.601 luma, without the channel axis. A fourth channel is ignored.
Array rgb_to_gray(const Array& x, const ColorOptions& options = {});
/// Three equal channels.
Array gray_to_rgb(const Array& x, const ColorOptions& options = {});
/// Hue, saturation and value. A whole turn of hue is 1, or in an integer image the greatest value plus 1.
Array rgb_to_hsv(const Array& x, const ColorOptions& options = {});
/// The reverse of `rgb_to_hsv`.
Array hsv_to_rgb(const Array& x, const ColorOptions& options = {});
/// JPEG's full-range BT.601, in which grey has its Cb and Cr at mid-range: 0.5, or 128 for uint8.
Array rgb_to_ycbcr(const Array& x, const ColorOptions& options = {});
/// The reverse of `rgb_to_ycbcr`.
Array ycbcr_to_rgb(const Array& x, const ColorOptions& options = {});

/// The options of `equalize_histogram`.
struct EqualizeOptions {
  ChannelsLast channels_last = {};  ///< Whether the last axis counts channels, which are equalised apart.
};

/// Spreads the uint8 or uint16 values of each image over the type's range, by the share of pixels at or below each.
Array equalize_histogram(const Array& x, const EqualizeOptions& options = {});

/// The options of `label`.
struct LabelOptions {
  /// Which neighbours are connected: a symmetric mask with a side of 3 for each axis, which is read at once. By default
  /// those that differ along one axis.
  std::optional<Array> structure = {};
};

/// The result of `label`.
struct Labels {
  Array labels;  ///< int32: 0 for the background, and the regions from 1, in the row-major order of their first pixels.
  Array count;   ///< int32, with no axes.
};

/// Numbers the connected regions of nonzero elements. All of the array's axes count.
Labels label(const Array& x, const LabelOptions& options = {});

/// The options of `canny`.
struct CannyOptions {
  Flag l2_gradient = false;  ///< Whether a gradient's size is its length, and not the sum of its parts' magnitudes.
};

/// uint8 edges, 255 on 0: the ridges of Sobel's gradient above `low` that are connected to one above `high`.
Array canny(const Array& x, double low, double high, const CannyOptions& options = {});

/// The options of `moments`.
struct MomentsOptions {
  int order = 3;          ///< The highest power of each coordinate.
  Flag central = false;   ///< Whether coordinates count from each image's centre of mass.
  DType dtype = float64;  ///< Of the sums and the result; or float32.
};

/// For each grey image a matrix, whose element (p, q) is the sum of the pixels times `row^p * column^q`.
Array moments(const Array& x, const MomentsOptions& options = {});

/// How `match_template` compares a window with the template, under OpenCV's names.
enum class TemplateMethod : std::uint8_t {
  sqdiff,         ///< The sum of the squared differences.
  sqdiff_normed,  ///< That over the product of the two lengths, and at most 1.
  ccorr,          ///< The sum of the products.
  ccorr_normed,   ///< The cosine of their angle.
  ccoeff,         ///< The sum of the products, once each has lost its mean.
  ccoeff_normed,  ///< Their correlation coefficient.
};

/// The options of `match_template`.
struct TemplateOptions {
  TemplateMethod method = TemplateMethod::ccoeff_normed;  ///< What is computed.
  ChannelsLast channels_last = {};  ///< Whether the last axes of both count channels, which are summed over.
};

/// A float for each place at which `pattern` lies inside the image, by its top left corner.
Array match_template(const Array& x, const Array& pattern, const TemplateOptions& options = {});

/// The options of `fast`.
struct FastOptions {
  double threshold = 20;  ///< By more than how much the arc differs from the centre, in the image's own units.
  Flag suppress = true;   ///< Whether a corner must be stronger than all eight of its neighbours.
};

/// The result of `fast` and `harris`, in row-major order.
struct Corners {
  Array points;     ///< int64, a row a corner with its index along each axis of the array.
  Array responses;  ///< float32: the threshold at which it stops being a corner, or Harris's measure.
};

/// The pixels with nine neighbours in a row on their circle of 16 that are all brighter, or all darker.
Corners fast(const Array& x, const FastOptions& options = {});

/// The options of `harris` and `harris_response`.
struct HarrisOptions {
  std::int64_t size = 3;         ///< The side of the window that the gradients' products are summed over.
  double k = 0.04;               ///< The weight of the squared trace.
  Border mode = Border::mirror;  ///< What lies outside the image; a constant is 0.
  double quality = 0.01;         ///< For `harris`: the share of its image's greatest response that a corner exceeds.
};

/// Harris's measure at each pixel, as a float. White is 1 in a float image, and the greatest value in an integer one.
Array harris_response(const Array& x, const HarrisOptions& options = {});
/// The pixels at which `harris_response` is positive, and no less than at their eight neighbours.
Corners harris(const Array& x, const HarrisOptions& options = {});

/// The options of `orb`.
struct OrbOptions {
  std::int64_t count = 500;  ///< The most features of one image.
  double scale = 1.2;        ///< Between two levels of the pyramid.
  int levels = 8;            ///< Of the pyramid.
  double threshold = 20;     ///< That of `fast`.
};

/// The result of `orb`: image by image, level by level, and the strongest first.
struct Features {
  Array points;       ///< float32, a row a feature with its position along each axis of the array.
  Array responses;    ///< float32: Harris's measure.
  Array angles;       ///< float32 radians, from the columns' axis towards the rows'.
  Array levels;       ///< int32: where in the pyramid it was found.
  Array descriptors;  ///< uint8, 32 a feature. They match isobit's own only.
};

/// Corners at several scales, with 256-bit descriptors that do not depend on how the image is turned.
Features orb(const Array& x, const OrbOptions& options = {});

/// The int32 number of differing bits between each row of one uint8 matrix and each row of another.
Array hamming_distances(const Array& a, const Array& b);

/// The options of `match`.
struct MatchOptions {
  Flag cross_check = true;                        ///< Whether each must be the other's nearest.
  std::optional<std::int64_t> max_distance = {};  ///< The most differing bits.
};

/// The result of `match`, in the order of `a`.
struct Matches {
  Array pairs;      ///< int64, a row a match with its row in `a` and its row in `b`.
  Array distances;  ///< int32.
};

/// For each descriptor of `a`, the first nearest of `b`.
Matches match(const Array& a, const Array& b, const MatchOptions& options = {});

/// The options of `find_homography`.
struct HomographyOptions {
  double threshold = 3;            ///< The farthest that an inlier lands from its target.
  std::int64_t iterations = 2000;  ///< The most samples of four pairs.
  double confidence = 0.995;       ///< It stops once a sample of inliers has been drawn with this chance.
  std::uint64_t seed = 0;          ///< Of the samples.
};

/// The result of `find_homography`.
struct Homography {
  Perspective matrix;  ///< Its last element is 1, unless that is 0.
  Array inliers;       ///< A bool for each pair.
};

/// The map that takes the most of `source` to `target`, by RANSAC and then least squares. Both have a row a point, and
/// are read at once.
Homography find_homography(const Array& source, const Array& target, const HomographyOptions& options = {});

/// The options of `read` and `decode`.
struct ReadOptions {
  std::optional<Device> device = {};  ///< By default `default_device()`.
  std::int64_t max_pixels = 1 << 28;  ///< A larger image is refused before any of it is decoded.
};

/// Reads a PNG or JPEG file, upright, as uint8 or uint16: (rows, columns) if it is grey, else with 2 to 4 channels
/// last.
Array read(const std::string& path, const ReadOptions& options = {});
/// `read` of a file's bytes.
Array decode(std::string_view bytes, const ReadOptions& options = {});

/// The options of `write` and `encode`.
struct WriteOptions {
  int quality = 90;  ///< Of a JPEG, from 1 to 100.
};

/// Writes such an array as the path's ending says: .png, .jpg or .jpeg. A failure leaves the old file as it was.
void write(const std::string& path, const Array& x, const WriteOptions& options = {});

/// A kind of image file.
enum class Format : std::uint8_t {
  png,   ///< uint8 or uint16, with 1 to 4 channels.
  jpeg,  ///< uint8, with 1 or 3 channels.
};

/// The bytes that `write` would give a file.
std::string encode(const Array& x, Format format, const WriteOptions& options = {});

}  // namespace isobit::image
#pragma GCC visibility pop
