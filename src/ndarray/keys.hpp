// What a key picks. Its integers and slices only change strides; its index arrays and masks are left to choose.
#pragma once

#include "ndarray/memory.hpp"

namespace isobit::numpy {

[[noreturn]] void refuse_position(std::int64_t position, std::int64_t extent, std::size_t axis);

/// A position from the start of an axis, or an IndexError.
inline std::int64_t checked_position(std::int64_t position, std::int64_t extent, std::size_t axis) {
  if (position < -extent || position >= extent) refuse_position(position, extent, axis);
  return position < 0 ? position + extent : position;
}

struct Picked {
  /// An index array or a mask, and the axes of the view that it stands for.
  struct Chooser {
    std::optional<NdArray> array;
    std::size_t axis = 0;
    std::size_t axes = 1;
  };

  std::shared_ptr<Window> view;  ///< With the choosers' axes whole.
  std::vector<Chooser> choosers;
  bool leads = false;  ///< The choosers and the integers do not stand together, so the choosers' axes come first.
};

Picked pick(const Window& x, std::span<const Subscript> key);

}  // namespace isobit::numpy
