// Labels, and Canny's edges, which are the regions of weak ridges that touch a strong one.
#include "kernels/image/regions.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/float_mode.hpp"
#include "image/filter.hpp"
#include "kernels/image/filters.hpp"
#include "ops/base/apply.hpp"
#include "ops/rules/operation.hpp"

namespace isobit::image {
namespace {

using kernels::word_bits;

constexpr ops::Row set_bits("set_bits", [](const kernels::FunctionCall& call) {
  return math::Element{int32, convert(count_ones(call.operands[0].real), ir::Type::i32)};
});

/// Bytes or bools, whose rows are whole words long, as a vector of words for each of their lowest bits.
Arrays packed_bits(const Array& x, int planes) {
  return ops::call(kernels::pack_bits(ops::machine_of(x), x.size() / word_bits, planes), {x});
}

/// The bits before each word, and then all of them.
Array bits_before(const Array& words) {
  return cumulative_sum(ops::apply_exactly(set_bits, int32, words.shape(), {ref_of(words)}),
                        {.dtype = int32, .include_initial = true});
}

/// Each bit is the one before it, or the one after.
Array earlier_bits(const Array& words) { return (words << 1) | (roll(words, 1) >> 31); }
Array later_bits(const Array& words) { return (words >> 1) | (roll(words, -1) << 31); }

/// The steps from a pixel to the neighbours that come before it.
using Connections = std::vector<std::vector<int>>;

/// An array as a stream of bits. An axis along which pixels are connected gets a slice of zeros at its end, so that no
/// neighbour lies across it. The first axis needs none, unless the stream is rolled.
class Regions {
 public:
  Regions(std::string_view function, const Shape& shape, const Connections& connections, bool is_rolled)
      : shape_(shape), padded_(shape), widths_(shape.size()) {
    const std::size_t last = shape.size() - 1;
    for (std::size_t axis = is_rolled ? 0 : 1; axis < last; ++axis) {
      if (std::ranges::any_of(connections, [&](const auto& steps) { return steps[axis] != 0; }))
        padded_[axis] += widths_[axis].second = 1;
    }
    bitmap_ = {element_count(Extents(padded_).first(last)), shape[last], false};
    if (bitmap_.words() > 62'000'000)
      fail<ValueError>("{}: the shape {} is too large; with its rows rounded up to 32, it may have 1.98e9 elements",
                       function, describe(shape));
    widths_[last].second = bitmap_.row_words() * word_bits - shape[last];
    for (std::vector<int> steps : connections) {
      std::int64_t rows = 0;
      for (std::size_t axis = 0; axis < last; ++axis) rows = rows * padded_[axis] - steps[axis];
      const int step = std::exchange(steps[last], 0);
      bitmap_.has_runs |= rows == 0;
      if (rows == 0) continue;
      const bool is_implied = step != 0 && std::ranges::count(connections, steps) != 0;
      neighbours_.push_back({static_cast<std::int32_t>(rows * bitmap_.row_words()), step, is_implied ? 1 : 0});
    }
  }

  const kernels::Bitmap& bitmap() const { return bitmap_; }
  Arrays words_of(const Array& x, int planes) const { return packed_bits(pad(x, widths_), planes); }

  /// The first three inputs of the routines.
  Arrays runs_of(const Array& bits) const {
    const Array starts = bitmap_.has_runs ? bits & ~earlier_bits(bits) : bits;
    return {bits, starts, bits_before(starts)};
  }

  Array forest_of(Arrays runs, const std::optional<Array>& seeds) const {
    const Device device = runs[0].device();
    runs.push_back(neighbours_.empty()
                       ? zeros({1}, {int32, device})
                       : from_host(neighbours_.data(), {std::ssize(neighbours_), 3}, int32, {.device = device}));
    if (seeds) runs.push_back(*seeds);
    return ops::call(join_runs(ops::machine_of(runs[0]), bitmap_, std::ssize(neighbours_), seeds.has_value()), runs)[0];
  }

  Array painted(Arrays runs, const Array& values, const std::optional<Array>& marks) const {
    runs.push_back(values);
    if (marks) runs.push_back(*marks);
    std::vector<Index> part;
    for (const std::int64_t extent : shape_) part.emplace_back(slice(0, extent));
    return reshape(ops::call(paint_runs(ops::machine_of(values), bitmap_, marks.has_value()), runs)[0], padded_)
        .at(part);
  }

 private:
  Shape shape_;
  Shape padded_;
  std::vector<std::pair<std::int64_t, std::int64_t>> widths_;
  kernels::Bitmap bitmap_{};
  std::vector<kernels::Neighbour> neighbours_;
};

Connections connections_of(const Array& x, const std::optional<Array>& structure) {
  const std::size_t rank = x.shape().size();
  Connections connections;
  if (!structure) {
    for (std::size_t axis = 0; axis < rank; ++axis) connections.emplace_back(rank)[axis] = -1;
    return connections;
  }
  if (structure->shape() != Shape(rank, 3))
    fail<ValueError>("label: the structure must have a side of 3 for each axis of {}, not the shape {}",
                     describe(x.shape()), describe(structure->shape()));
  const std::vector<bool> mask = structure->to_vector<bool>();
  if (!std::equal(mask.begin(), mask.end(), mask.rbegin()))
    fail<ValueError>("label: the structure must be symmetric about its centre");
  for (std::size_t i = 0; i < mask.size() / 2; ++i) {
    if (!mask[i]) continue;
    std::vector<int>& steps = connections.emplace_back(rank);
    for (std::size_t axis = rank, rest = i; axis-- > 0; rest /= 3) steps[axis] = static_cast<int>(rest % 3) - 1;
  }
  return connections;
}

struct Labelling {
  static constexpr std::string_view name = "label";
  Connections connections;

  Arrays lower(const Array& x) const {
    if (x.size() <= 1) return {astype(x, int32), sum(x, {.dtype = int32})};
    const Regions regions(name, x.shape(), connections, false);
    const Arrays runs = regions.runs_of(regions.words_of(x, 1)[0]);
    const Array forest = regions.forest_of(runs, {});
    const Array roots = packed_bits(forest == 0, 1)[0];
    const Array earlier = bits_before(roots);
    const Array numbers =
        ops::call(resolve_runs(ops::machine_of(x), regions.bitmap(), true), {forest, runs[2], roots, earlier})[1];
    // Entry 0 and those past the last run look like roots too.
    const Array unused = forest.size() - runs[2].at(-1);
    return {regions.painted(runs, numbers, {}), earlier.at(-1) - unused};
  }

  /// One more axis connects nothing, and each image's numbers go on from those of the one before.
  Arrays batch(const ops::Batched& b) const {
    Labelling all{connections};
    for (std::vector<int>& steps : all.connections) steps.insert(steps.begin(), 0);
    const Array x = expand_dims(b[0], b[0].ndim() == 1 ? Axes(1) : Axes(std::vector<int>()));
    const Array lines = reshape(ops::perform(all, x)[0], {b.size, element_count(Extents(x.shape()).subspan(1))});
    if (lines.size() == 0) return {reshape(lines, b[0].shape()), zeros({b.size}, {int32, x.device()})};
    const Array last = cumulative_max(max(lines, {1, true}), {0});
    const Array before = pad(last, {{1, 0}, {0, 0}}).at(slice(0, -1));
    return {reshape(maximum(lines - before, 0), b[0].shape()), reshape(last - before, {b.size})};
  }
};

struct Canny {
  static constexpr std::string_view name = "canny";
  double low;
  double high;
  bool is_squared;

  /// The greatest size in a key that is not above a threshold.
  std::int64_t size_within(double threshold, bool is_whole) const {
    const double size = is_squared ? threshold * threshold : threshold;
    if (is_whole) return static_cast<std::int64_t>(std::min(size, is_squared ? 4e6 : 4e3));
    const auto nearest = static_cast<float>(std::abs(size));
    return std::bit_cast<std::int32_t>(nearest) - (nearest > size ? 1 : 0);
  }

  Array lower(const Array& x) const {
    const DefaultFloatMode mode;
    const bool is_whole = itemsize(x.dtype()) == 1;
    const DType key = !is_whole ? int64 : is_squared ? int32 : int16;
    const Filter slopes(name, x, 3, {.mode = Border::nearest, .channels_last = false, .dtype = key}, float32);
    if (x.size() == 0) return zeros(x.shape(), {uint8, x.device()});
    const Array keys = slopes.tiled(gradient_keys(slopes.filtering, is_squared, is_whole));
    const Filter ridges(name, keys, 3, {.mode = Border::constant, .channels_last = false, .dtype = uint8}, key);
    const Array levels =
        reshape(ridges.tiled(ridge_levels(ridges.filtering, size_within(low, is_whole), size_within(high, is_whole))),
                {-1, x.shape(-2), x.shape(-1)});

    const Regions regions(name, levels.shape(), {{0, -1, -1}, {0, -1, 0}, {0, -1, 1}, {0, 0, -1}}, true);
    const Arrays planes = regions.words_of(levels, 2);
    const Array& weak = planes[0];
    const Array& strong = planes[1];
    const Array beside = strong | earlier_bits(strong) | later_bits(strong);
    const std::int64_t row = regions.bitmap().row_words();
    const Arrays runs = regions.runs_of(weak);
    const Array forest = regions.forest_of(runs, weak & (beside | roll(beside, row) | roll(beside, -row)));
    const Array kept = ops::call(resolve_runs(ops::machine_of(x), regions.bitmap(), false), {forest, runs[2]})[1];
    return reshape(regions.painted(runs, kept, strong), x.shape());
  }
  Array batch(const ops::Batched& b) const { return ops::perform(*this, b[0]); }
};

}  // namespace

Labels label(const Array& x, const LabelOptions& options) {
  const Arrays results = ops::perform(Labelling{connections_of(x, options.structure)}, astype(x, bool_));
  return {results[0], results[1]};
}

Array canny(const Array& x, double low, double high, const CannyOptions& options) {
  check_grey("canny", x);
  if (!(low >= 0 && high >= low))
    fail<ValueError>("canny: the thresholds are {} and {}; give 0 <= low <= high", low, high);
  return ops::perform(Canny{low, high, options.l2_gradient}, x);
}

}  // namespace isobit::image
