#include <algorithm>
#include <cmath>

#include <isobit/isobit.hpp>

#include "bench/case.hpp"

namespace tool {
namespace {

ib::Array settled(const ib::Array& x) {
  ib::synchronize(x);
  return x;
}

/// Overlapping rectangles and discs, some of them striped, under a little noise. It is the same on every machine.
ib::Array scene(std::int64_t rows, std::int64_t columns) {
  std::vector<float> pixels(rows * columns, 128);
  std::uint64_t state = Inputs::seed;
  const auto below = [&](std::int64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::int64_t>((state >> 32) * bound >> 32);
  };
  for (std::int64_t shape = 0; shape < rows * columns / 1500; ++shape) {
    const std::array centre{below(rows), below(columns)};
    const std::array radius{4 + below(40), 4 + below(40)};
    const std::int64_t grey = 20 + below(180);
    for (std::int64_t row = std::max<std::int64_t>(0, centre[0] - radius[0]);
         row < std::min(rows, centre[0] + radius[0]); ++row) {
      const double height = static_cast<double>(row - centre[0]) / static_cast<double>(radius[0]);
      const auto reach = static_cast<std::int64_t>(static_cast<double>(radius[1]) *
                                                   (shape % 2 == 0 ? 1 : std::sqrt(1 - height * height)));
      for (std::int64_t column = std::max<std::int64_t>(0, centre[1] - reach);
           column < std::min(columns, centre[1] + reach); ++column)
        pixels[row * columns + column] = static_cast<float>(grey + (shape % 5 == 0 ? (row + column) % 8 * 5 : 0));
    }
  }
  for (float& pixel : pixels) pixel += static_cast<float>(below(9));
  return ib::from_host(pixels.data(), {rows, columns}, ib::float32);
}

}  // namespace

ib::Array Inputs::uniform(const ib::Shape& shape, double low, double high) {
  if (is_whole(dtype_)) return settled(generator_.integers(1, 12, shape, {.dtype = dtype_}));
  return settled(generator_.uniform(shape, {.low = low, .high = high, .dtype = dtype_}));
}

ib::Array Inputs::scattered(const ib::Shape& shape) {
  if (!is_whole(dtype_)) return uniform(shape);
  const ib::IntegerInfo range = ib::iinfo(dtype_);
  return settled(generator_.integers(range.min, range.max, shape, {.dtype = dtype_, .endpoint = true}));
}

ib::Array Inputs::image() const {
  return settled(image_path_.empty() ? scene(sizes_.image_rows, sizes_.image_columns) : read_grey(image_path_));
}

ib::Array read_grey(const std::string& path, const std::optional<ib::Device>& device) {
  const ib::Array stored = ib::image::read(path, {device});
  const ib::Array x = ib::astype(stored, ib::float32) / (stored.dtype() == ib::uint16 ? 257 : 1);
  return x.ndim() == 2 ? x : x.shape(2) == 2 ? ib::copy(x.at(ib::ellipsis, 0)) : ib::image::rgb_to_gray(x);
}

}  // namespace tool
