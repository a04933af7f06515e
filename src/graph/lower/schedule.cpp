#include "graph/lower/schedule.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "graph/costs.hpp"
#include "kernels/fused/rows.hpp"

namespace isobit::graph {
namespace {

std::int64_t product(const IndexSpace& space, const IndexSpace::Digits& digits) {
  std::int64_t count = 1;
  for (const int digit : digits) count *= space.extent(digit);
  return count;
}

/// An operand that is contiguous along another axis than the result is read in tiles.
void choose_tile(const IndexSpace& space, const KernelProfile& profile, const backend::Traits& traits,
                 LaneLayout& layout) {
  const IndexSpace::Digits& axes = space.result_digits();
  for (const auto& [form, element_bytes] : profile.reads) {
    if (element_bytes == 0 || std::abs(space[form][axes.back()]) <= 1 || !space.is_affine(form)) continue;
    const int rows = std::min(traits.tile_bytes / element_bytes, traits.tile_bytes / 4);
    for (const int axis : axes) {
      if (space[form][axis] != 1 || space.extent(axis) < rows || rows * profile.instructions > costs::tile_instructions)
        continue;
      layout.tiled = axis;
      layout.schedule.tile = static_cast<std::uint8_t>(rows);
      layout.schedule.ragged_tile = space.extent(axis) % rows != 0;
      layout.schedule.has_parts = true;
      layout.extent = {.parts = ceil_div(space.extent(axis), rows), .length = space.extent(axis)};
      return;
    }
  }
}

/// A lane takes a pixel with all its channels, so nothing is divided by their number.
void choose_channels(const IndexSpace& space, const KernelProfile& profile, LaneLayout& layout) {
  const IndexSpace::Digits& axes = space.result_digits();
  const std::int64_t channels = space.extent(axes.back());
  if (space.extent(axes[axes.size() - 2]) < costs::shortest_row || product(space, axes) < costs::many_results ||
      channels * profile.instructions > costs::tile_instructions)
    return;
  layout.tiled = axes.back();
  layout.fast_axes = 2;
  layout.schedule.tile = static_cast<std::uint8_t>(channels);
  layout.extent.length = channels;
}

void choose_short_rows(const IndexSpace& space, LaneLayout& layout) {
  const std::int64_t length = space.extent(space.result_digits().back());
  if (length < costs::shortest_walked_row || length > costs::shortest_row ||
      product(space, space.result_digits()) < costs::many_results)
    return;
  layout.fast_axes = 1;
  layout.schedule.widest = static_cast<std::uint8_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
}

/// How many more of the operands are contiguous along the reduced elements than along the results.
int votes_for_rows(const IndexSpace& space, const KernelProfile& profile) {
  int votes = 0;
  for (const KernelProfile::Read& read : profile.reads) {
    const std::int64_t along = std::abs(space[read.form][space.reduced_digits().back()]);
    const std::int64_t across = std::abs(space[read.form][space.result_digits().back()]);
    if (along != 0 && across != 0) votes += (along < across ? 1 : 0) - (across < along ? 1 : 0);
  }
  return votes;
}

void choose_reduction(const IndexSpace& space, const KernelProfile& profile, const backend::Traits& traits,
                      LaneLayout& layout) {
  const std::int64_t results = product(space, space.result_digits());
  const std::int64_t length = product(space, space.reduced_digits());
  const std::int64_t chunks = ceil_div(length, kernels::chunk_length);
  kernels::Schedule& schedule = layout.schedule;
  // With few threads, a GPU waits for each load in turn unless the loop is unrolled.
  const bool is_idle = traits.machine.has_warps() && results * chunks * kernels::row_length <= traits.lanes_to_fill / 2;
  schedule.light = profile.instructions - profile.epilogue <= (is_idle ? 4 : 1) * costs::light_instructions;
  schedule.on_host = traits.machine.is_host();
  schedule.has_rows = length > kernels::row_length;
  schedule.span = kernels::row_length;
  schedule.is_sparse =
      is_idle && schedule.has_rows && 8 * results * chunks * kernels::row_length <= traits.lanes_to_fill;

  if (length > costs::longest_solo &&
      (results < 16 || (is_idle && !schedule.has_rows) ||
       votes_for_rows(space, profile) >= (results < costs::many_results || schedule.has_rows ? 0 : 1))) {
    // A whole row of each of several reductions is more than a CPU has registers for. That is still the quicker way
    // through main memory, as it reads in order.
    const bool takes_rows = schedule.light && (profile.reductions == 1 || results * length > costs::cached_elements);
    const int wide = takes_rows                                               ? kernels::row_length
                     : profile.instructions <= costs::very_heavy_instructions ? traits.heavy_team
                                                                              : 32;
    schedule.team = static_cast<std::uint8_t>(schedule.has_rows ? wide : 32);
    layout.fast_axes = 0;
    // A few chunks are not worth a second launch, unless they are what gives the device enough to do.
    const bool is_busy = results * kernels::row_length >= 2 * traits.lanes_to_fill;
    if (chunks <= costs::most_walked_chunks && traits.machine.kind != kernels::Machine::Kind::threads &&
        (is_busy || (schedule.light && results * length <= costs::small_reduction)))
      schedule.chunks = static_cast<std::uint8_t>(std::bit_ceil(static_cast<std::uint64_t>(chunks)));
  } else if (!schedule.has_rows) {
    schedule.span = length <= 4 ? 4 : length <= 16 ? 16 : length <= 32 ? 32 : kernels::row_length;
    if (length <= costs::longest_solo && results >= costs::many_results &&
        length * profile.instructions <= costs::tile_instructions)
      schedule.tile = static_cast<std::uint8_t>(length);
  } else if (length >= 1024 && (traits.reads_in_streams || 32 * results * chunks < traits.lanes_to_fill)) {
    schedule.columns = kernels::row_length;
  } else if (length >= 256 && results * chunks < traits.lanes_to_fill) {
    schedule.columns = 32;
  }
  layout.extent = {results, schedule.chunks > 1 ? 1 : chunks * schedule.columns, length};
  schedule.has_parts = layout.extent.parts > 1;
}

}  // namespace

LaneLayout choose_layout(const IndexSpace& space, const KernelProfile& profile, const backend::Traits& traits) {
  LaneLayout layout;
  layout.schedule.builtins = traits.has_builtins;
  const IndexSpace::Digits& axes = space.result_digits();
  const bool long_rows = !axes.empty() && space.extent(axes.back()) >= costs::shortest_row;
  if (!long_rows) layout.fast_axes = axes.size();
  if (profile.reductions != 0) {
    choose_reduction(space, profile, traits, layout);
  } else if (long_rows && axes.size() > 1) {
    choose_tile(space, profile, traits, layout);
  } else if (traits.walks_short_rows && profile.has_channels) {
    choose_channels(space, profile, layout);
  }
  if (traits.walks_short_rows && profile.reductions == 0 && layout.tiled < 0 && axes.size() > 1)
    choose_short_rows(space, layout);
  return layout;
}

LaneLayout layout_of_rows(std::int64_t elements, std::int64_t length, const backend::Traits& traits) {
  LaneLayout layout{.schedule = kernels::holding(length), .extent = {elements / length, 1, length}, .fast_axes = 0};
  // With few rows, each is better shared by a block than left to one warp.
  layout.schedule.is_sparse =
      length > kernels::row_length && elements / length <= 4 * std::int64_t{traits.machine.processors};
  if (!traits.holds_rows) {
    const bool has_rows = length > kernels::row_length;
    layout.schedule = {.span = kernels::row_length,
                       .has_rows = has_rows,
                       .team = static_cast<std::uint8_t>(has_rows ? traits.heavy_team : 32),
                       .chunks = static_cast<std::uint8_t>(ceil_div(length, kernels::chunk_length)),
                       .light = true,
                       .rereads = true,
                       .on_host = true};
  }
  layout.schedule.builtins = traits.has_builtins;
  return layout;
}

}  // namespace isobit::graph
