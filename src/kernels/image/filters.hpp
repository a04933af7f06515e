// The filters' formulas. A tile and a loop take a window's pixels in the same order, so they give the same bits.
#pragma once

#include "kernels/image/window.hpp"

namespace isobit::kernels {

/// Which pixels of a window count, in row-major order; empty if all do.
using Mask = std::vector<std::uint8_t>;

/// The second input has the weights, in the working type.
Routine correlate_tiles(const Filtering& filtering);
Routine correlate_loop(const Filtering& filtering);
/// The second input has the weights down a column, and the third those along a row.
Routine separable_tiles(const Filtering& filtering);

Routine bilateral_tiles(const Filtering& filtering, double sigma_space, double sigma_range);
Routine bilateral_loop(const Filtering& filtering, double sigma_space, double sigma_range);

/// The least pixel, or the greatest. A loop takes a mask as its second input.
Routine extreme_tiles(const Filtering& filtering, const Mask& mask, bool greatest);
Routine extreme_loop(const Filtering& filtering, bool has_mask, bool greatest);

Routine median_tiles(const Filtering& filtering, const Mask& mask);
/// `count` pixels of the window count.
Routine median_loop(const Filtering& filtering, bool has_mask, std::int64_t count);

/// For each FAST corner the threshold at which it stops being one, and 0 elsewhere. The window is 7 by 7.
Routine corner_scores(const Filtering& filtering, const Scalar& least_difference);

/// The size of each pixel's gradient, or its square, times 4, plus which of four ways it points. A size that is not
/// whole is given as the bits of a float32. The window is 3 by 3.
Routine gradient_keys(const Filtering& filtering, bool is_squared, bool is_whole);
/// From those: 1 on a ridge whose size is above `low`, 2 if it is above `high` too, and 0 elsewhere.
Routine ridge_levels(const Filtering& filtering, std::int64_t low, std::int64_t high);

}  // namespace isobit::kernels
