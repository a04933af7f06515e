#pragma once

#include <isobit/image.hpp>

#include "kernels/routine.hpp"

namespace isobit::kernels {

using image::Border;

/// Packed images, with their channels side by side.
struct Images {
  std::int64_t count;
  std::int64_t height;
  std::int64_t width;
  int channels;

  std::int64_t row_length() const { return width * channels; }
  std::int64_t size() const { return count * height * row_length(); }
};

/// One axis of an image, and what lies beyond its ends.
class BorderedAxis {
 public:
  BorderedAxis(Routine& routine, std::int64_t size, Border mode);

  struct Place {
    Value index;
    Value inside;  ///< Absent unless the border is constant. The index is good only where it holds.
  };

  /// Where the pixel at any position comes from.
  Place find(const Scope& scope, Value position) const;

  Word extent;

 private:
  Border mode_;
  Divisor period_;
};

/// Whether `0 <= position < extent`.
Value is_within(Value position, Value extent);

/// The first x of the group of lanes, which has a fixed size.
Value group_start(ir::Builder& builder, int group);

/// `element` for an image of `dtype`: a float is rounded to the nearest integer, and saturates.
Element as_pixel(const Element& element, DType dtype);

}  // namespace isobit::kernels
