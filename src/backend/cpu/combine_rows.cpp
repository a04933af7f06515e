#include "backend/cpu/combine_rows.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/float_mode.hpp"
#include "kernels/order/segments.hpp"

namespace isobit::backend::cpu {
namespace {

/// Keys come in no order, so their places are fetched this many rows before they are needed.
constexpr std::int64_t rows_ahead = 24;

/// The sums of each place's open run, and after them its length. `Width` is 1 if it is known to be.
template <class T, int Width>
class Runs {
 public:
  Runs(const KeyedRows& rows, T* sums) : rows_(rows), sums_(sums) {
    std::fill_n(sums, rows.places * stride(), static_cast<T>(-0.0));
  }

  T* at(std::int64_t key) const { return sums_ + key * stride(); }

  void add(std::int64_t key, const T* values) {
    T* const own = at(key);
    for (std::int64_t j = 0; j < width(); ++j) own[j] += values[j];
    if constexpr (std::is_floating_point_v<T>) {
      if (++own[width()] >= kernels::segment_run) hand_up(key);
    }
  }

  /// Adds the higher levels' open runs, the lowest first.
  void finish() {
    for (const Runs* level = above_.get(); level != nullptr; level = level->above_.get())
      std::ranges::transform(level->own_, std::span(sums_, level->own_.size()), sums_, std::plus());
  }

 private:
  std::int64_t width() const { return Width == 1 ? 1 : rows_.width; }
  std::int64_t stride() const { return width() + (std::is_floating_point_v<T> ? 1 : 0); }

  [[gnu::noinline]] void hand_up(std::int64_t key) {
    if (!above_) {
      std::vector<T> memory(rows_.places * stride());
      above_ = std::make_unique<Runs>(rows_, memory.data());
      above_->own_ = std::move(memory);
    }
    above_->add(key, at(key));
    std::fill_n(at(key), stride(), static_cast<T>(-0.0));
  }

  KeyedRows rows_;
  T* sums_;
  std::vector<T> own_;  // The lowest level is the result itself.
  std::unique_ptr<Runs> above_;
};

template <class T, int Width>
void add_rows(const KeyedRows& rows, const std::int32_t* keys, const T* values, T* sums) {
  Runs<T, Width> runs(rows, sums);
  for (std::int64_t row = 0, last = rows.count - 1; row <= last; ++row) {
    __builtin_prefetch(runs.at(keys[std::min(row + rows_ahead, last)]));
    runs.add(keys[row], values + row * (Width == 1 ? 1 : rows.width));
  }
  runs.finish();
}

/// Compares signed words that ascend as the elements do, or descend for a minimum, with every NaN beyond the rest. A
/// branch would be mispredicted for as long as a place has few elements.
template <class Word, int Width>
void keep_extremes(const KeyedRows& rows, const std::int32_t* keys, const Word* values, Word* best) {
  constexpr Word magnitude = std::numeric_limits<Word>::max();
  const bool is_float = is_floating(rows.dtype);
  const auto infinity = static_cast<Word>(!is_float ? magnitude : sizeof(Word) == 4 ? 0x7F800000 : 0x7FFLL << 52);
  const Word turned = (rows.reduction == kernels::Reduction::min ? -1 : 0) ^ (rows.dtype == uint64 ? ~magnitude : 0);
  const auto in_order = [mask = is_float ? magnitude : 0](Word word) { return word ^ (word < 0 ? mask : 0); };
  const std::int64_t width = Width == 1 ? 1 : rows.width;
  const std::span all(best, rows.places * width);
  std::ranges::fill(all, ~infinity);
  for (std::int64_t row = 0, last = rows.count - 1; row <= last; ++row) {
    __builtin_prefetch(best + keys[std::min(row + rows_ahead, last)] * width);
    for (Word& held : all.subspan(keys[row] * width, width)) {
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
  const auto keep = [&]<class T>(T /*type*/) { run(rows.width == 1 ? keep_extremes<T, 1> : keep_extremes<T, 0>); };
  if (rows.reduction != kernels::Reduction::sum)
    return rows.dtype == float32 ? keep(std::int32_t{}) : keep(std::int64_t{});
  const DefaultFloatMode mode;
  const auto add = [&]<class T>(T /*type*/) { run(rows.width == 1 ? add_rows<T, 1> : add_rows<T, 0>); };
  rows.dtype == float32 ? add(float{}) : rows.dtype == float64 ? add(double{}) : add(std::uint64_t{});
}

}  // namespace isobit::backend::cpu
