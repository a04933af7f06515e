// The ways to run a convolution, and which of them an untuned call takes.
#pragma once

#include "backend/device.hpp"
#include "kernels/convolution/convolution.hpp"
#include "tune/space.hpp"

namespace isobit::nn {

std::string workload_of(const kernels::Convolution& convolution);
tune::Space space_of(const kernels::Convolution& convolution, backend::Device& device);

/// A direct or Winograd choice on textures, with its knobs brought within the device's limits; else a ValueError.
tune::Choice nearest_fit(const kernels::Convolution& convolution, backend::Device& device, const tune::Choice& wanted);

/// What the knobs of a choice mean. Textures are left to the caller.
kernels::Direct direct_tiles(const kernels::Convolution& convolution, const tune::Choice& choice);
kernels::PanelTiles panel_tiles(const kernels::Convolution& convolution, const kernels::Machine& machine,
                                const tune::Choice& choice);

/// The tiles of a pooling.
kernels::Direct usual_direct_tiles(const kernels::Convolution& convolution, const kernels::Machine& machine,
                                   bool along_channels);

}  // namespace isobit::nn
