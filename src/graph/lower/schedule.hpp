// Chooses how a kernel's work is laid over the lanes. No choice here changes a bit of any result.
#pragma once

#include <span>

#include "backend/device.hpp"
#include "graph/lower/index_space.hpp"

namespace isobit::graph {

/// What the choice depends on.
struct KernelProfile {
  struct Read {
    int form;
    int element_bytes;  ///< 0 for a read that a tile cannot share.
  };

  SmallVector<Read, 8> reads;
  int instructions = 0;
  int epilogue = 0;  ///< Those of them that follow a reduction, and so run once for each result.
  int reductions = 0;
  bool has_channels = false;  ///< The last axis is very short, and vectors can move what lies along the one before.
};

struct LaneLayout {
  kernels::Schedule schedule;
  kernels::Extent extent;
  std::size_t fast_axes = 1;
  int tiled = -1;  ///< The axis that a tile's rows run along.
};

/// `space` has been collapsed.
LaneLayout choose_layout(const IndexSpace& space, const KernelProfile& profile, const backend::Traits& traits);

/// For a team that holds each row of `length`, of so many `elements` in all.
LaneLayout layout_of_rows(std::int64_t elements, std::int64_t length, const backend::Traits& traits);

}  // namespace isobit::graph
