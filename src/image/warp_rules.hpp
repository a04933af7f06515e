// The gradients of the warps. The warp's own kernel says which pixels it reads, and gathers and sums that mix those
// bring their gradients, of every order.
#pragma once

#include "image/layout.hpp"
#include "kernels/image/resample.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::image {

using RoutineFor = std::function<kernels::Routine(const kernels::Resampling&)>;

/// The warp's first input is the images. If it has a second, that is the coordinates of `map_coordinates`.
Array vjp_of_warp(const ops::Vjp& p, const WarpOptions& options, const RoutineFor& routine_for);

}  // namespace isobit::image
