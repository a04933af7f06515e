#pragma once

#include "image/layout.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::image {

inline PadMode pad_mode(Border mode) {
  return std::array{PadMode::symmetric, PadMode::constant, PadMode::edge, PadMode::reflect,
                    PadMode::wrap}[static_cast<int>(mode)];
}

/// The pixels of a window's side that lie before its centre. It throws a ValueError if the origin lies outside.
int before_centre(std::string_view function, std::int64_t extent, std::int64_t origin, bool turned);

/// One call of a filter, with its arguments checked.
class Filter {
 public:
  /// With `turned`, the window's centre is placed as in a convolution.
  Filter(std::string_view function, const Array& x, const Size& size, const FilterOptions& options, DType working,
         bool turned = false);

  bool fits_tiles() const;
  /// The result of a routine that works in tiles, or in loops.
  Array tiled(kernels::Routine routine, std::vector<Array> more = {}) const;
  Array looped(kernels::Routine routine, std::vector<Array> more = {}) const;

  /// Makes a loop's routine, and lists its further inputs.
  using Pass = std::function<std::pair<kernels::Routine, std::vector<Array>>(const kernels::Filtering&, int axis)>;
  /// The result of one loop down the columns and another along the rows.
  Array in_two_loops(const Pass& pass) const;

  kernels::Filtering filtering;

 private:
  Array padded(std::int64_t width) const;

  ImageAxes layout_;
};

/// `options` for the same images with a leading axis, which must not make their columns look like channels.
template <class Options>
Options for_batch(Options options) {
  options.channels_last = options.channels_last.value_or(false);
  return options;
}

}  // namespace isobit::image
