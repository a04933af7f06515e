#pragma once

#include "image/layout.hpp"

namespace isobit::image {

/// `resize` with `antialias`.
Array resize_smoothly(const Array& x, const Size& size, const ResizeOptions& options);

}  // namespace isobit::image
