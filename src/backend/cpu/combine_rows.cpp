#include "backend/cpu/combine_rows.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "core/float_mode.hpp"
#include "kernels/order/segments.hpp"

namespace isobit::backend::cpu {
namespace {

/// Keys come in no order, so their places are fetched this many rows before they are needed.
constexpr std::int64_t rows_ahead = 24;

/// Each level keeps the sum of a place's open run, and hands that up when it is full. `Width` is 1 if it is known to
/// be.
template <class T, int Width>
void add_rows(const KeyedRows& rows, const std::int32_t* keys, const T* values, T* sums) {
  constexpr auto nothing = static_cast<T>(-0.0);
  const std::int64_t width = Width == 1 ? 1 : rows.width;
  const std::span open(sums, rows.places * width);
  std::ranges::fill(open, nothing);
  struct Level {
    std::vector<std::uint8_t> counts;
    std::vector<T> sums;
  };
  std::vector<Level> levels;
  const auto hand_up = [&](std::int64_t key) {
    T* lower = sums + key * width;
    for (std::size_t i = 0;; ++i) {
      if (i == levels.size())
        levels.push_back({std::vector<std::uint8_t>(rows.places), std::vector(open.size(), nothing)});
      T* const upper = levels[i].sums.data() + key * width;
      for (std::int64_t j = 0; j < width; ++j) upper[j] += std::exchange(lower[j], nothing);
      if (++levels[i].counts[key] % kernels::segment_run != 0) return;
      lower = upper;
    }
  };
  std::vector<std::uint8_t> lowest(std::is_integral_v<T> ? 0 : rows.places);
  std::uint8_t* const counts = lowest.data();
  for (std::int64_t row = 0, last = rows.count - 1; row <= last; ++row) {
    const std::int64_t key = keys[row];
    const std::int64_t later = keys[std::min(row + rows_ahead, last)];
    __builtin_prefetch(sums + later * width);
    for (std::int64_t j = 0; j < width; ++j) sums[key * width + j] += values[row * width + j];
    if (std::is_integral_v<T>) continue;
    __builtin_prefetch(counts + later);
    if (++counts[key] % kernels::segment_run == 0) hand_up(key);
  }
  for (const Level& level : levels) std::ranges::transform(level.sums, open, open.begin(), std::plus());
}

/// Compares signed words that ascend as the elements do, or descend for a minimum, with every NaN beyond the rest. A
/// branch would be mispredicted for as long as a place has few elements.
template <class Word>
void keep_extremes(const KeyedRows& rows, const std::int32_t* keys, const Word* values, Word* best) {
  constexpr Word magnitude = std::numeric_limits<Word>::max();
  const bool is_float = is_floating(rows.dtype);
  const auto infinity = static_cast<Word>(!is_float ? magnitude : sizeof(Word) == 4 ? 0x7F800000 : 0x7FFLL << 52);
  const Word turned = (rows.reduction == kernels::Reduction::min ? -1 : 0) ^ (rows.dtype == uint64 ? ~magnitude : 0);
  const auto in_order = [mask = is_float ? magnitude : 0](Word word) { return word ^ (word < 0 ? mask : 0); };
  const std::int64_t width = rows.width;
  const std::span all(best, rows.places * width);
  std::ranges::fill(all, ~infinity);
  for (const std::int32_t key : std::span(keys, rows.count)) {
    for (Word& held : all.subspan(key * width, width)) {
      const Word word = *values++;
      held = std::max(held, (word & magnitude) > infinity ? magnitude : in_order(word) ^ turned);
    }
  }
  for (Word& word : all) word = in_order(word ^ turned);
}

}  // namespace

void combine_rows(const KeyedRows& rows, const void* keys, const void* values, void* results) {
  const auto run = [&]<class T>(void (*work)(const KeyedRows&, const std::int32_t*, const T*, T*)) {
    work(rows, static_cast<const std::int32_t*>(keys), static_cast<const T*>(values), static_cast<T*>(results));
  };
  if (rows.reduction != kernels::Reduction::sum)
    return rows.dtype == float32 ? run(keep_extremes<std::int32_t>) : run(keep_extremes<std::int64_t>);
  const DefaultFloatMode mode;
  const auto add = [&]<class T>(T /*type*/) { run(rows.width == 1 ? add_rows<T, 1> : add_rows<T, 0>); };
  rows.dtype == float32 ? add(float{}) : rows.dtype == float64 ? add(double{}) : add(std::uint64_t{});
}

}  // namespace isobit::backend::cpu
