#pragma once

#include <isobit/image.hpp>

namespace isobit::image {

/// For each FAST corner the threshold at which it stops being one, and 0 elsewhere.
Array corner_scores(std::string_view function, const Array& x, const FastOptions& options);

}  // namespace isobit::image
