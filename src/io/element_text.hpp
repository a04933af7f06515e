// Elements as NumPy writes them. Nothing here looks at the locale.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <isobit/dtype.hpp>

namespace isobit::io {

/// The only element of an array with no axes, with every digit that its type needs.
std::string scalar_text(const Scalar& element);

/// One or more elements of one type, all in one notation and padded to line up.
std::vector<std::string> aligned_texts(std::span<const Scalar> elements);

}  // namespace isobit::io
