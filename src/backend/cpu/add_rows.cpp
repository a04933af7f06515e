// A place's terms are added in groups of 32, the groups' sums in groups of 32, and so on. Each level keeps the sum of
// its open group, and hands that up when it is full.
#include "backend/cpu/add_rows.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "core/float_mode.hpp"

namespace isobit::backend::cpu {
namespace {

template <class T>
void add_rows_of(const RowsToAdd& rows, const std::int32_t* positions, const T* values, T* sums) {
  constexpr auto nothing = static_cast<T>(-0.0);
  const std::int64_t width = rows.width;
  const std::span open(sums, rows.places * width);
  std::ranges::fill(open, nothing);
  std::vector<std::uint32_t> counts(rows.places);
  std::vector<std::vector<T>> levels;
  for (std::int64_t row = 0; row < rows.count; ++row, values += width) {
    const std::int64_t first = positions[row] * width;
    T* lower = sums + first;
    for (std::int64_t j = 0; j < width; ++j) lower[j] += values[j];
    std::size_t level = 0;
    for (std::uint32_t count = ++counts[positions[row]]; count % 32 == 0; count /= 32, ++level) {
      if (level == levels.size()) levels.emplace_back(open.size(), nothing);
      T* const upper = levels[level].data() + first;
      for (std::int64_t j = 0; j < width; ++j) upper[j] += std::exchange(lower[j], nothing);
      lower = upper;
    }
  }
  for (const std::vector<T>& level : levels) std::ranges::transform(level, open, open.begin(), std::plus());
}

}  // namespace

void add_rows(const RowsToAdd& rows, const void* positions, const void* values, void* sums) {
  const auto run = [&]<class T>(T /*type*/) {
    add_rows_of(rows, static_cast<const std::int32_t*>(positions), static_cast<const T*>(values),
                static_cast<T*>(sums));
  };
  const DefaultFloatMode mode;
  rows.dtype == float32 ? run(float{}) : rows.dtype == float64 ? run(double{}) : run(std::uint64_t{});
}

}  // namespace isobit::backend::cpu
