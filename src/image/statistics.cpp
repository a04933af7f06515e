// What is computed from all the pixels of an image.
#include "image/filter.hpp"
#include "ops/histogram.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::image {
namespace {

/// The powers from 0 to `order` of a vector, as rows.
Array powers_of(const Array& x, int order) {
  std::vector<Array> powers{ones_like(x)};
  for (int i = 0; i < order; ++i) powers.push_back(powers.back() * x);
  return stack(powers, {-2});
}

struct Equalization {
  static constexpr std::string_view name = "equalize_histogram";
  EqualizeOptions options;

  Array lower(const Array& x) const {
    const kernels::Images images = ImageAxes(name, x, options.channels_last).images();
    if (x.size() == 0) return x;
    const NumericsScope exact(Numerics::standard);
    const std::int64_t levels = x.dtype() == uint8 ? 1 << 8 : 1 << 16;
    const std::int64_t pixels = images.height * images.width;
    const std::int64_t channels = options.channels_last.value_or(false) ? x.shape(-1) : 1;
    const std::int64_t planes = x.size() / pixels;
    if (planes * levels > 1 << 28)
      fail<ValueError>("{}: {} images of {} are too many for one call; give at most {}", name, planes,
                       isobit::name(x.dtype()), (1 << 28) / levels);
    // Each plane has its own part of one histogram, and of one table.
    const Array firsts = reshape(arange(0, planes * levels, levels, {int32, x.device()}), {-1, 1, channels});
    const Array values = reshape(x, {-1, pixels, channels});
    const Array places = astype(values, int32) + firsts;
    const Array counts = reshape(ops::count_numbers(places, planes * levels), {planes, levels});
    const Array totals = cumulative_sum(counts, {1});
    const Array darkest = min(where(totals == 0, pixels, totals), {1, true});
    const Array scale = static_cast<double>(levels - 1) / astype(pixels - darkest, float32);
    const Array table = where(darkest == pixels, astype(arange(levels, {int32, x.device()}), x.dtype()),
                              as_pixels(astype(totals - darkest, float32) * scale, x.dtype()));
    return reshape(ops::gather(ops::barrier(reshape(table, {-1})), {places}, {{.index = 0}}), x.shape());
  }
  Array batch(const ops::Batched& b) const { return equalize_histogram(b[0], for_batch(options)); }
};

}  // namespace

Array equalize_histogram(const Array& x, const EqualizeOptions& options) {
  if (x.dtype() != uint8 && x.dtype() != uint16)
    fail<TypeError>("equalize_histogram: it takes uint8 or uint16, not {}; scale it and convert with astype",
                    name(x.dtype()));
  return ops::perform(Equalization{options}, x);
}

Array moments(const Array& x, const MomentsOptions& options) {
  check_grey("moments", x);
  check_real("moments", x.dtype());
  const kernels::Images images = ImageAxes("moments", x, false).images();
  if (options.dtype != float32 && options.dtype != float64)
    fail<TypeError>("moments: the dtype is float32 or float64, not {}", name(options.dtype));
  if (options.order < 0 || options.order > 32)
    fail<ValueError>("moments: the order is {}; give 0 to 32", options.order);
  ops::check_supported("moments", x, options.dtype);
  const NumericsScope exact(Numerics::standard);
  const Array pixels = astype(x, options.dtype);
  Array rows = arange(images.height, {options.dtype, x.device()});
  Array columns = arange(images.width, {options.dtype, x.device()});
  const auto sums = [&](int order) {
    return matmul(matmul(powers_of(rows, order), pixels), matrix_transpose(powers_of(columns, order)));
  };
  if (options.central) {
    const Array first = sums(1);
    const Array mass = first.at(ellipsis, 0, 0, newaxis);
    // An image with no mass has its centre at the origin.
    const auto centre = [&](const Array& moment) { return where(mass == 0, 0, moment / where(mass == 0, 1, mass)); };
    rows = rows - centre(first.at(ellipsis, 1, 0, newaxis));
    columns = columns - centre(first.at(ellipsis, 0, 1, newaxis));
  }
  return sums(options.order);
}

}  // namespace isobit::image
