#include "ops/segments.hpp"

#include <isobit/manipulation.hpp>
#include <isobit/scan.hpp>

#include "backend/cpu/combine_rows.hpp"
#include "kernels/order/segments.hpp"
#include "ops/base/common.hpp"

namespace isobit::ops {
namespace {

using kernels::Reduction;
using kernels::segment_run;
using kernels::segment_run_bits;
using kernels::SegmentFold;

/// The passes of one fold. Each has a term for a slice of its source, and gives a slice for a segment.
class SegmentPasses {
 public:
  SegmentPasses(Reduction reduction, DType dtype, const SegmentTerms& terms)
      : reduction_(reduction), dtype_(dtype), terms_{terms.values} {
    if (terms.picks) terms_.push_back(*terms.picks);
    if (terms.weights) terms_.push_back(*terms.weights);
  }

  /// Those of the groups of a level, from the totals of the level below, or with none from the terms.
  Arrays totals(const Array& groups, const Arrays& below) const {
    return pass({.gives_totals = true, .has_long_runs = true}, groups, where(groups < 0, groups, groups + segment_run),
                below, {});
  }

  /// Each of a level's totals, combined with those before it from its own of `starts`.
  Arrays running_totals(const Array& starts, const Array& stops, const Arrays& totals) const {
    return pass({.gives_totals = true, .is_running = true}, starts, stops, totals, {});
  }

  Array result(const Array& starts, const Array& stops, const std::vector<Arrays>& levels, bool is_running) const {
    const bool has_long_runs = terms_.back().shape(0) > 8 * starts.size();
    return pass({.is_running = is_running, .has_long_runs = has_long_runs}, starts, stops, {}, levels)[0];
  }

 private:
  struct Kind {
    bool gives_totals = false;
    bool is_running = false;
    bool has_long_runs = false;
  };

  Arrays pass(Kind kind, const Array& starts, const Array& stops, const Arrays& totals,
              const std::vector<Arrays>& levels) const {
    Shape shape = terms_[0].shape();
    shape[0] = starts.size();
    const std::int64_t width = terms_[0].size() / terms_[0].shape(0);
    const Arrays& source = totals.empty() ? terms_ : totals;
    const SegmentFold fold{
        .reduction = reduction_,
        .dtype = dtype_,
        .source = totals.empty() ? static_cast<SegmentFold::Source>(terms_.size() - 1) : SegmentFold::Source::totals,
        .segments = shape[0],
        .width = width,
        .elements = std::max(source[0].size(), source.back().shape(0) * width),
        .levels = static_cast<int>(levels.size()),
        .gives_totals = kind.gives_totals,
        .is_running = kind.is_running,
        .has_long_runs = kind.has_long_runs};
    Arrays inputs{starts, stops};
    inputs.insert(inputs.end(), source.begin(), source.end());
    for (const Arrays& level : levels) inputs.insert(inputs.end(), level.begin(), level.end());
    return call(kernels::fold_segments(machine_of(starts), fold, shape), inputs);
  }

  Reduction reduction_;
  DType dtype_;
  Arrays terms_;
};

/// The first position of each place of a level's totals.
Array places_of_level(std::int64_t length, int level, backend::Device& device) {
  const std::int64_t size = std::int64_t{1} << (level * segment_run_bits);
  return astype(positions({ceil_div(length, size)}, device), length + size > INT32_MAX ? int64 : int32) * size;
}

}  // namespace

Array slices_at(const Array& x, const Array& positions) {
  Shape shape = x.shape();
  shape[0] = positions.size();
  AxisMaps axes = identity_maps(shape.size());
  axes[0] = {.index = 0};
  return gather(x, {view(positions, shape, identity_maps(1))}, axes);
}

Arrays segment_groups(std::int64_t length, std::int64_t longest, const StartAt& start_at, backend::Device& device) {
  Arrays groups;
  for (int level = 1; longest > segment_run && longest >> (level * segment_run_bits) != 0; ++level) {
    const Array place = places_of_level(length, level, device);
    const Array start = astype(start_at(place), place.dtype());
    const Array last = place + ((start - 1) & ((std::int64_t{1} << (level * segment_run_bits)) - 1));
    const Array is_whole = (last < length) & (start <= place) & (start_at(minimum(last, length - 1)) == start);
    groups.push_back(barrier(where(is_whole, (last >> ((level - 1) * segment_run_bits)) - (segment_run - 1), -1)));
  }
  return groups;
}

Array fold_segments(Reduction reduction, DType dtype, const SegmentTerms& terms, const Segments& segments) {
  const SegmentPasses passes(reduction, dtype, terms);
  std::vector<Arrays> levels;
  for (const Array& groups : segments.groups)
    levels.push_back(passes.totals(groups, levels.empty() ? Arrays() : levels.back()));
  return passes.result(segments.starts, segments.stops, levels, false);
}

Array fold_sorted(std::string_view function, Reduction reduction, const SegmentTerms& terms, const Array& given,
                  std::int64_t count) {
  const std::int64_t length = given.size();
  const Array keys = astype(given, given.dtype() == int32 && count <= INT32_MAX ? int32 : int64);
  const Arrays found = call(kernels::bound_segments(length, count, length > INT32_MAX ? int64 : int32), {keys});
  const Array starts = guarded(found[0], found[2], [function, count](std::int64_t fault, std::int64_t) {
    if (fault == 0) fail<IndexError>("{}: a segment id is not from 0 to {}", function, count - 1);
    fail<ValueError>("{}: the segment ids do not ascend; leave out indices_are_sorted", function);
  });
  const auto start_at = [&](const Array& positions) {
    return slices_at(starts, minimum(maximum(slices_at(keys, positions), 0), count - 1));
  };
  return fold_segments(reduction, terms.values.dtype(), terms,
                       {starts, found[1], segment_groups(length, length, start_at, *node_of(keys).device)});
}

std::optional<Array> fold_on_host(Reduction reduction, const Array& values, const Array& keys, std::int64_t count) {
  const DType dtype = values.dtype();
  if (!machine_of(values).is_host() || reduction == Reduction::prod || is_complex(dtype) ||
      std::max(count, keys.size()) > INT32_MAX)
    return {};
  Shape shape = values.shape();
  shape[0] = count;
  const backend::cpu::KeyedRows rows{reduction, total_type(dtype), keys.size(), values.size() / keys.size(), count};
  kernels::Routine routine("segments", 0);
  routine.outputs = {{rows.dtype, {count, rows.stride()}}};
  routine.native = [rows](std::span<void* const> blocks) { combine_rows(rows, blocks[0], blocks[1], blocks[2]); };
  const Array table = call(std::move(routine), {astype(keys, int32), astype(values, rows.dtype)})[0];
  const Array totals = reshape(table.at(slice(), slice(0, rows.width)), shape);
  return reduction == Reduction::sum ? astype(totals, dtype) : saturated(totals, dtype);
}

Array scan_segments(Reduction reduction, const Array& x, const Array& restarts, std::int64_t longest,
                    bool is_exclusive) {
  backend::Device& device = *node_of(x).device;
  const Array turns = positions({x.size() + 1}, device);
  const Array starts = barrier(cumulative_max(where(restarts, turns.at(slice(0, -1)), 0)));
  const auto start_at = [&](const Array& positions) { return slices_at(starts, positions); };
  const SegmentPasses passes(reduction, x.dtype(), {x});
  std::vector<Arrays> levels;
  Arrays totals;
  for (const Array& groups : segment_groups(x.size(), longest, start_at, device)) {
    totals = passes.totals(groups, totals);
    const int level = static_cast<int>(levels.size()) + 1;
    const Array place = places_of_level(x.size(), level, device);
    const Array own = positions(place.shape(), device);
    const Array before = ((place - start_at(place)) >> (level * segment_run_bits)) & (segment_run - 1);
    levels.push_back(passes.running_totals(own - before, own + 1, totals));
  }
  return passes.result(starts, turns.at(is_exclusive ? slice(0, -1) : slice(1, none)), levels, true);
}

}  // namespace isobit::ops
