#include <algorithm>

#include "kernels/product/parts.hpp"

namespace isobit::kernels {
namespace {

using Kernel = ProductTiles::Kernel;

/// Whether the kernel multiplies the transposes. Lanes run along the columns, so most kernels want those to be many.
/// The matrix instruction wants the rows to be.
bool swaps(const ProductSizes& sizes, Kernel kernel) {
  if (sizes.is_update) return false;
  if (kernel == Kernel::tensor) return sizes.rows < std::min<std::int64_t>(sizes.columns, 64);
  return kernel == Kernel::thin ? sizes.rows > sizes.columns : sizes.columns < 8 && sizes.rows > 8 * sizes.columns;
}

}  // namespace

ProductSizes as_seen(ProductSizes sizes, Kernel kernel) {
  if (!swaps(sizes, kernel)) return sizes;
  std::swap(sizes.rows, sizes.columns);
  std::swap(sizes.along_depth[0], sizes.along_depth[1]);
  return sizes;
}

ProductTiles quickest(const Machine& machine, const ProductSizes& sizes, std::span<const Candidate> candidates) {
  const auto cycles = [&](const Candidate& it) {
    const std::int64_t parts = part_count(sizes, it.tiles);
    const std::int64_t slices = ceil_div(ceil_div(sizes.depth, parts), it.tiles.slice);
    const std::int64_t blocks = ceil_div(
        parts * sizes.batch * ceil_div(sizes.rows, it.height) * ceil_div(sizes.columns, it.width), machine.processors);
    // With few warps, a processor waits between their instructions. A block's start and end cost about two slices.
    const double active = static_cast<double>(std::min<std::int64_t>(blocks, it.tiles.residents) * it.warps);
    const double rate = it.rate * (it.tiles.kernel == Kernel::tensor ? 1 : std::min(0.3 + 0.075 * active, 1.0));
    const double slice = std::max(static_cast<double>(blocks * it.height * it.width * it.tiles.slice) / rate,
                                  static_cast<double>(ceil_div(blocks, it.tiles.residents)) * it.latency);
    const double stored =
        static_cast<double>(parts * sizes.batch * sizes.rows * sizes.columns * Sums(sizes.dtype).bytes());
    return static_cast<double>(slices + 2) * slice + (parts == 1 ? 0 : 4000 + stored / 8 / machine.processors);
  };
  std::vector<Candidate> all(candidates.begin(), candidates.end());
  for (Candidate apart : candidates) {
    apart.tiles.splits = 1;
    // The parts must not take far more memory than a device needs to be busy.
    const std::int64_t parts = part_count(sizes, apart.tiles);
    if (parts > 1 && sizes.batch * sizes.rows * sizes.columns <=
                         std::int64_t{apart.tiles.kernel == Kernel::staged ? 8192 : 4096} * machine.processors)
      all.push_back(apart);
  }
  return std::ranges::min(all, {}, cycles).tiles;
}

ProductTiles usual_tiles(const Machine& machine, const ProductSizes& sizes) {
  return (machine.is_host() ? usual_host_tiles : usual_gpu_tiles)(machine, as_seen(sizes, Kernel::tiled));
}

ProductTiles usual_product(const Machine& machine, const ProductSizes& sizes) {
  const auto [few, many] = std::minmax(sizes.rows, sizes.columns);
  if (sizes.is_update) return sizes.columns <= 2 ? ProductTiles{.kernel = Kernel::direct} : usual_tiles(machine, sizes);
  if (machine.is_host()) {
    if (many == 1) return {.kernel = Kernel::direct, .splits = sizes.batch < 16 && sizes.depth > 2048 ? 1 : 0};
    return usual_thin_host_tiles(as_seen(sizes, Kernel::thin)).value_or(usual_tiles(machine, sizes));
  }
  // In a small block each thread would stand in for so many others that the kernel took minutes to compile.
  if (machine.team_threads() < ir::block_threads / 4) return {.kernel = Kernel::direct};
  if (sizes.depth < 64 && (few * many < 256 || few <= 2)) return {.kernel = Kernel::direct};
  return few <= 8 && sizes.depth >= 64 ? usual_thin_gpu_tiles(machine, as_seen(sizes, Kernel::thin))
                                       : usual_tiles(machine, sizes);
}

bool fits(const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles) {
  return machine.is_host() || fits_gpu(machine, Sums(sizes.dtype), tiles);
}

std::int64_t part_count(const ProductSizes& sizes, const ProductTiles& tiles) {
  return ceil_div(sizes.depth, ProductTask{sizes, tiles, Sums(sizes.dtype), {}}.part_depth());
}

void tile_product(Routine& routine, const Machine& machine, const ProductSizes& sizes, const ProductTiles& tiles,
                  const OpenProduct& open) {
  const bool swapped = swaps(sizes, tiles.kernel);
  const OpenProduct open_swapped = [open](Scope& scope, Value number) {
    const ProductAccess access = open(scope, number);
    ProductAccess turned{access.columns, access.rows,
                         [own = access.place](Value across, Value down) { return own(down, across); }};
    if (access.target)
      turned.target = [own = access.target](Value part, Value across, Value down) { return own(part, down, across); };
    return turned;
  };
  const ProductTask task{as_seen(sizes, tiles.kernel), tiles, Sums(sizes.dtype, swapped),
                         swapped ? open_swapped : open};
  routine.depends_on(swapped, tiles, sizes.along_depth, task.has_totals());
  const double work =
      static_cast<double>(sizes.batch * sizes.rows * sizes.columns) * static_cast<double>(sizes.depth + 8);
  routine.work = static_cast<std::int64_t>(std::min(work, 0x1p50));
  if (const std::int64_t parts = part_count(sizes, tiles); parts > 1) {
    routine.outputs[0].dtype = task.sums.dtype();
    routine.outputs[0].shape.insert(routine.outputs[0].shape.begin(), parts);
  }
  if (tiles.kernel == Kernel::tensor) return multiply_on_tensors(routine, task);
  if (tiles.kernel == Kernel::staged) return multiply_staged(routine, task);
  if (tiles.kernel == Kernel::direct || (!machine.is_host() && machine.team_threads() < ir::block_threads / 4))
    return multiply_directly(routine, machine, task);
  if (tiles.kernel == Kernel::thin)
    return (machine.is_host() ? multiply_thin_on_host : multiply_thin_on_gpu)(routine, machine, task);
  (machine.is_host() ? multiply_tiles_on_host : multiply_tiles_on_gpu)(routine, machine, task);
}

}  // namespace isobit::kernels
