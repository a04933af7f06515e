// Filters over any axes of an array, made of those of images.
#pragma once

#include "image/filter.hpp"

namespace isobit::image {

/// One call of a filter that was given `axes`.
class Volume {
 public:
  /// The window has these sides, or if there is one, that side along each axis.
  Volume(std::string_view function, const Array& x, const FilterOptions& options, const Shape& sides);

  int rank() const { return static_cast<int>(axes_.size()); }
  /// Where an axis of the array is among the filter's; -1 if it is not.
  int place_of(int axis) const;
  /// The window's side along one of those, and 1 for -1.
  std::int64_t side(int place) const { return place < 0 ? 1 : sides_[place]; }

  /// Filters images whose rows and columns are those of the filter's axes. One of the two may be -1, for none.
  using Pass = std::function<Array(const Array& images, int down, int across, const FilterOptions&)>;
  /// The result of a pass for each axis, or for two at once. All but the last give `working`.
  Array axis_by_axis(DType working, DType result, const Pass& pass) const;

  /// Filters images by one plane of the window, which is numbered in row-major order; nothing if that is empty.
  using PlaneFilter =
      std::function<std::optional<Array>(const Array& images, std::int64_t plane, const FilterOptions&)>;
  /// The planes' results in `working`, each combined with those before it. `turned` is as in a Filter.
  Array plane_by_plane(DType working, DType result, bool turned, const PlaneFilter& filter,
                       const std::function<Array(const Array&, const Array&)>& combine) const;

  /// A filter of images that has no use for the order of its window's pixels. The window's planes are interleaved.
  Array interleaved(std::optional<Array> mask, decltype(&median_filter) filter) const;

  /// A filter that has a meaning for two axes only.
  Array as_images(const std::function<Array(const Array&, const FilterOptions&)>& filter) const;

 private:
  /// The array with the filter's axes last, and at least two of them; and the reverse.
  Array gathered() const;
  Array restored(const Array& x) const;
  /// The options for the last two axes of that.
  FilterOptions for_images(DType result) const;
  /// `x` with the border along so many of the first of its last `sides.size()` axes.
  Array bordered(const Array& x, const Shape& sides, const Shape& origins, std::size_t count, bool turned) const;

  std::string_view function_;
  Array x_;
  FilterOptions options_;
  std::vector<int> axes_;
  Shape sides_;
  Shape origins_;
};

}  // namespace isobit::image
