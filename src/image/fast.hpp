#pragma once

#include <isobit/image.hpp>

namespace isobit::image {

/// For each FAST corner the threshold at which it stops being one, and 0 elsewhere.
Array corner_scores(std::string_view function, const Array& x, const FastOptions& options);

/// The pixels whose scores are not 0.
Corners corners_in(const Array& scores);

}  // namespace isobit::image
