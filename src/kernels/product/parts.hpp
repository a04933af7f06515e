// What the kernels of the product share.
#pragma once

#include <optional>

#include "kernels/plane.hpp"
#include "kernels/product/tiled.hpp"

namespace isobit::kernels {

/// Of a GPU thread that multiplies without the matrix instruction.
inline constexpr int thread_lanes = 4;

/// The sums of a tile, as the plain values that a loop carries.
class Sums {
 public:
  /// With `swapped`, the kernel's rows are the columns of the product.
  explicit Sums(DType dtype, bool swapped = false)
      : dtype_(is_half(dtype)         ? float32
               : !is_integer(dtype)   ? dtype
               : itemsize(dtype) == 8 ? int64
                                      : int32),
        swapped_(swapped) {}

  DType dtype() const { return dtype_; }
  int bytes() const { return static_cast<int>(itemsize(dtype_)); }
  int parts() const { return is_complex(dtype_) ? 2 : 1; }
  Values zeros(ir::Builder& builder, int count) const {
    return Values(static_cast<std::size_t>(count) * parts(), builder.bits(math::lane_type(dtype_), 0));
  }
  Element at(const Values& sums, int i) const {
    const std::size_t first = static_cast<std::size_t>(i) * parts();
    return {dtype_, sums[first], parts() == 2 ? sums[first + 1] : Value()};
  }
  /// Casts `element` to the type of the sums.
  void append(Values& sums, const Element& element) const {
    const Element own = math::cast(element, dtype_);
    sums.push_back(own.real);
    if (parts() == 2) sums.push_back(own.imag);
  }

  /// `sums` plus the product of each of `rows` with each of `columns`, row by row.
  Values added(const Values& sums, const std::vector<Element>& rows, const std::vector<Element>& columns) const {
    Values next;
    int i = 0;
    for (const Element& row : rows) {
      for (const Element& column : columns) {
        append(next, math::multiply_add(math::cast(swapped_ ? column : row, dtype_),
                                        math::cast(swapped_ ? row : column, dtype_), at(sums, i++)));
      }
    }
    return next;
  }

  static Values plus(Values totals, const Values& sums) {
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = totals[i] + sums[i];
    return totals;
  }

 private:
  DType dtype_;
  bool swapped_;
};

/// A product as a kernel sees it.
struct ProductTask {
  ProductSizes sizes;
  ProductTiles tiles;
  Sums sums;
  OpenProduct open;

  int chunk() const;
  /// The depth of a stored part.
  std::int64_t part_depth() const {
    return sizes.is_update ? std::int64_t{1} << 29 : std::int64_t{chunk()} * (tiles.splits != 0 ? 1 : total_fan);
  }
  /// Whether a part can have several chunks.
  bool has_totals() const { return !sizes.is_update && tiles.splits == 0 && sizes.depth > chunk(); }
};

/// The share of one team: a rectangle of one product's results, over a stretch of the depth.
struct Block {
  ProductAccess access;
  Value top;
  Value left;
  Value first;  ///< Of the depth.
  Value end;
  Value rows;  ///< Of the whole product.
  Value columns;
  /// Takes the total of the part that `depth` lies in.
  std::function<void(Value row, Value column, Value depth, const Element& total, Value mask)> finish;
  /// Appends what a result's chain starts from. An update's is the negated result, so that its terms can be added.
  std::function<void(Values& sums, Value row, Value column, Value mask)> start;
  /// The same for an update that takes in its result after the chain, and else empty.
  std::function<void(Values& sums, Value row, Value column, Value mask)> last_term;

  /// `chains` with their last terms. `each_result` calls a function with the number, row, column and mask of each.
  template <class Each>
  Values closed(const Values& chains, const Each& each_result) const {
    if (!last_term) return chains;
    Values terms;
    each_result([&](int, Value row, Value column, Value mask) { last_term(terms, row, column, mask); });
    return Sums::plus(terms, chains);
  }

  /// How many steps of `length`, a power of two, cover the stretch.
  Value steps(int length) const { return (end - first + (length - 1)) >> log2_of(length); }
};

/// Deals the blocks out, so that those which run at once share their factors.
class Blocks {
 public:
  /// The kernel knows which sizes are multiples of `alignment`. `stretch` is a part by default.
  Blocks(Routine& routine, const ProductTask& task, std::int64_t height, std::int64_t width, int alignment,
         std::int64_t stretch = 0);

  std::int64_t count() const { return count_; }
  Block open(Scope& scope, Value number) const;

 private:
  OpenProduct open_;
  int part_bits_;
  bool has_parts_;
  bool is_update_;
  bool subtracts_total_;
  bool is_upper_;
  Sums sums_;
  std::int64_t count_ = 0;
  std::array<Word, 3> sizes_;
  std::array<Word, 3> steps_;
  Word part_rows_;
  Divisor by_band_;
  Divisor by_across_;
  Divisor by_bands_;
  Divisor by_stretches_;
};

/// Runs a GPU's `slice(number, sums, carried)` for each slice of the block, and returns the total of each sum, which
/// begins as `start`. `slice` updates its last two arguments. The totals wait in local memory if `is_local`.
Values sum_slices(ir::Builder& builder, const ProductTask& task, const Block& block, const Values& start, bool is_local,
                  const Values& carried, const std::function<void(Value, Values&, Values&)>& slice);

/// One factor's way from memory through a team's registers, a slice at a time.
class Conveyor {
 public:
  /// It takes `lines` from `first`, of which those below `extent` exist.
  Conveyor(ir::Builder& builder, Sums sums, FactorReader factor, bool along_depth, int lines, int slice, Value first,
           Value extent);

  /// Appends the slice that starts at `depth` to `registers`, with zeros from `end` on.
  void fetch(Value depth, Value end, Values& registers) const;
  /// Asks for the same slice ahead of time, if the factor is stored.
  void prefetch(Value depth, Value end) const;
  /// Stores what `fetch` appended, from `next` on.
  void deliver(const Values& registers, int& next, const Plane& plane,
               const std::function<Value(Value line, Value k)>& at) const;

 private:
  struct Spot {
    Value line;
    Value k;
    Value live;
  };

  Sums sums_;
  FactorReader factor_;
  Value first_;
  Value extent_;
  std::vector<Spot> spots_;
};

/// `sizes`, transposed if that kernel would rather have them so.
ProductSizes as_seen(ProductSizes sizes, ProductTiles::Kernel kernel);

/// Where a thread stands in a block that is so many threads across. A warp is 4 x 8 threads. Local memory serves half a
/// warp at once if neighbours read the same, so those share their columns, and the next but one their rows.
struct TilePlace {
  TilePlace(ir::Builder& builder, int across);

  Value row;     ///< Among the threads.
  Value column;  ///< Among their lanes.
};

/// A GPU's tiles, with what they were measured to do on an H200.
struct Candidate {
  ProductTiles tiles;
  int height;
  int width;
  int warps;
  double rate;     ///< Multiplications in a cycle of a processor that has blocks enough.
  double latency;  ///< The least cycles of a slice.
};

/// The one that should be quickest, with its chunks apart if that helps.
ProductTiles quickest(const Machine& machine, const ProductSizes& sizes, std::span<const Candidate> candidates);

ProductTiles usual_host_tiles(const Machine& machine, const ProductSizes& sizes);
ProductTiles usual_gpu_tiles(const Machine& machine, const ProductSizes& sizes);
/// Nothing if the rows are too many.
std::optional<ProductTiles> usual_thin_host_tiles(const ProductSizes& sizes);
ProductTiles usual_thin_gpu_tiles(const Machine& machine, const ProductSizes& sizes);
bool fits_gpu(const Machine& machine, const Sums& sums, const ProductTiles& tiles);

void multiply_directly(Routine& routine, const Machine& machine, const ProductTask& task);
void multiply_tiles_on_host(Routine& routine, const Machine& machine, const ProductTask& task);
void multiply_tiles_on_gpu(Routine& routine, const Machine& machine, const ProductTask& task);
void multiply_thin_on_host(Routine& routine, const Machine& machine, const ProductTask& task);
void multiply_thin_on_gpu(Routine& routine, const Machine& machine, const ProductTask& task);
void multiply_staged(Routine& routine, const ProductTask& task);
void multiply_on_tensors(Routine& routine, const ProductTask& task);

}  // namespace isobit::kernels
