// A long row crosses main memory twice. Each thread deals its part into buckets that a sample has made about equally
// large, and appends each full block of a bucket to a stream of its own, so nothing is counted beforehand. Then each
// bucket is collected and sorted within the caches.
#include "backend/cpu/sort_rows.hpp"

#include <cstring>
#include <memory>
#include <vector>

#include <isobit/control.hpp>

#include "backend/cpu/radix_sort.hpp"
#include "backend/cpu/thread_pool.hpp"
#include "core/check.hpp"
#include "core/shape.hpp"
#include "core/types.hpp"
#include "math/order.hpp"

namespace isobit::backend::cpu {
namespace {

constexpr std::size_t bucket_length = 1 << 15;

/// The keys of `kernels::SortKey`, for elements that are read as `Word`.
template <class Word>
class Coding {
 public:
  explicit Coding(const SortRequest& request)
      : nans_(static_cast<Word>(math::fraction_mask(request.dtype))),
        magnitude_(is_floating(request.dtype) ? sign - 1 : 0),
        greatest_(request.dtype == bool_ ? 1 : ~Word{0}),
        flip_((kind(request.dtype) >= DTypeKind::signed_integer ? sign : 0) ^ (request.descending ? ~Word{0} : 0)) {}

  Word key(Word word) const {
    if constexpr (sizeof(Word) == 1) word = std::min(word, greatest_);
    return (unfolded(word) ^ flip_) - nans_;
  }

  /// The same for both zeros, and for all NaNs.
  Word tied_key(Word word) const {
    if (magnitude_ == 0) return key(word);
    return key((word & magnitude_) > magnitude_ - nans_ ? magnitude_ : word == sign ? 0 : word);
  }

  Word word(Word key) const { return unfolded(static_cast<Word>(key + nans_) ^ flip_); }

 private:
  static constexpr Word sign = Word{1} << (8 * sizeof(Word) - 1);
  Word unfolded(Word word) const { return word ^ ((0 - (word >> (8 * sizeof(Word) - 1))) & magnitude_); }

  Word nans_;
  Word magnitude_;
  Word greatest_;
  Word flip_;
};

/// Turns elements into items and sorted items into results, a run at a time. Positions count from the first row.
template <class Item>
struct Ends {
  std::function<void(std::size_t first, std::span<Item>)> read;
  std::function<void(std::size_t first, std::span<const Item>)> write;
};

/// Which bucket a key belongs to. Buckets ascend with the keys.
template <class Key>
class Buckets {
 public:
  explicit Buckets(std::vector<Key> sample, std::size_t count) : of_cell_(cells) {
    std::sort(sample.begin(), sample.end());
    // A few outliers, such as zeros or NaNs, must not make the cells coarse.
    low_ = sample[sample.size() / count / 2];
    high_ = sample[sample.size() - 1 - sample.size() / count / 2];
    shift_ = static_cast<int>(std::bit_width((high_ - low_) / cells));
    for (std::size_t cell = 0, below = 0; cell < cells; ++cell) {
      of_cell_[cell] = static_cast<std::uint16_t>(std::min(below * count / sample.size(), count - 1));
      while (below < sample.size() && cell_of(sample[below], low_, high_, shift_) == cell) ++below;
    }
  }

  /// A copy of what a loop needs, which its stores cannot alias.
  auto cell_finder() const {
    return [low = low_, high = high_, shift = shift_](Key key) { return cell_of(key, low, high, shift); };
  }

  const std::uint16_t* of_cells() const { return of_cell_.data(); }

 private:
  static constexpr std::size_t cells = 1 << 16;
  static std::size_t cell_of(Key key, Key low, Key high, int shift) {
    return (std::min(std::max(key, low), high) - low) >> shift;
  }

  std::vector<std::uint16_t> of_cell_;
  Key low_;
  Key high_;
  int shift_;
};

/// One thread's part of a row, dealt into buckets.
template <class Item>
class Dealt {
 public:
  /// `stream` has room for the part.
  void deal(const Ends<Item>& ends, const Buckets<decltype(Item::key)>& buckets, std::size_t count, std::size_t first,
            std::span<Item> stream) {
    open_.resize(count * stride);
    full_.resize(count);
    filled_.resize(count);
    Item* const open = open_.data();
    std::uint16_t* const filled = filled_.data();
    Item* next = stream.data();
    const auto cell_of = buckets.cell_finder();
    const std::uint16_t* const bucket_of = buckets.of_cells();
    std::array<std::uint32_t, 512> cells;
    std::array<Item, 512> run;
    for (std::size_t done = 0; done < stream.size(); done += run.size()) {
      const std::span<Item> items(run.data(), std::min(run.size(), stream.size() - done));
      ends.read(first + done, items);
      // Apart from the dealing, this is vectorised.
      for (std::size_t i = 0; i < items.size(); ++i) cells[i] = static_cast<std::uint32_t>(cell_of(items[i].key));
      for (std::size_t i = 0; i < items.size(); ++i) {
        const std::size_t bucket = bucket_of[cells[i]];
        const std::size_t place = filled[bucket];
        open[bucket * stride + place] = items[i];
        filled[bucket] = (place + 1) % block;
        if (place + 1 < block) [[likely]]
          continue;
        full_[bucket].push_back(next);
        next = std::copy_n(open + bucket * stride, block, next);
      }
    }
  }

  std::size_t size(std::size_t bucket) const { return full_[bucket].size() * block + filled_[bucket]; }

  Item* collect(std::size_t bucket, Item* to) const {
    const std::vector<const Item*>& blocks = full_[bucket];
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      for (std::size_t at = 0; at < block && i + 3 < blocks.size(); at += 64 / sizeof(Item))
        __builtin_prefetch(blocks[i + 3] + at);
      to = std::copy_n(blocks[i], block, to);
    }
    return std::copy_n(open_.data() + bucket * stride, filled_[bucket], to);
  }

 private:
  static constexpr std::size_t block = 512 / sizeof(Item);
  static constexpr std::size_t stride = block + 64 / sizeof(Item);  // So that the blocks start in different cache sets.

  std::vector<Item> open_;
  std::vector<std::uint16_t> filled_;
  std::vector<std::vector<const Item*>> full_;
};

/// Room for some items and as many spare ones, which only grows.
template <class Item>
class Workspace {
 public:
  std::span<Item> take(std::size_t count) {
    if (count > capacity_) items_ = std::make_unique_for_overwrite<Item[]>(2 * (capacity_ = count));
    return {items_.get(), count};
  }

 private:
  std::unique_ptr<Item[]> items_;
  std::size_t capacity_ = 0;
};

/// Runs `task(i, workspace)` for each i below `count`, in a few batches a thread.
template <class Item, class Task>
void in_batches(std::size_t count, std::size_t items, Task task) {
  const std::size_t batches =
      std::clamp<std::size_t>(items >> 12, 1, std::min<std::size_t>(count, 8UL * thread_count()));
  parallel_for(static_cast<std::int64_t>(batches), [&](std::size_t batch) {
    Workspace<Item> workspace;
    for (std::size_t i = count * batch / batches; i < count * (batch + 1) / batches; ++i) task(i, workspace);
  });
}

template <class Item>
void sort_long_row(const Ends<Item>& ends, std::size_t first, std::span<Item> scratch) {
  const std::size_t length = scratch.size();
  const std::size_t count = std::clamp<std::size_t>(length / bucket_length, 16, 1024);
  std::vector<decltype(Item::key)> sample(32 * count);
  for (std::size_t i = 0; i < sample.size(); ++i) {
    Item item{};
    ends.read(first + static_cast<std::size_t>(__uint128_t{i * 0x9E3779B97F4A7C15U} * length >> 64), {&item, 1});
    sample[i] = item.key;
  }
  const Buckets buckets(std::move(sample), count);

  std::vector<Dealt<Item>> parts(std::min<std::size_t>(thread_count(), length / bucket_length));
  parallel_for(std::ssize(parts), [&](std::size_t part) {
    const std::size_t start = length * part / parts.size();
    parts[part].deal(ends, buckets, count, first + start,
                     scratch.subspan(start, length * (part + 1) / parts.size() - start));
  });
  std::vector<std::size_t> starts{first};
  for (std::size_t bucket = 0; bucket < count; ++bucket) {
    starts.push_back(starts.back());
    for (const Dealt<Item>& part : parts) starts.back() += part.size(bucket);
  }
  in_batches<Item>(count, length, [&](std::size_t bucket, Workspace<Item>& workspace) {
    const std::span<Item> items = workspace.take(starts[bucket + 1] - starts[bucket]);
    Item* end = items.data();
    for (const Dealt<Item>& part : parts) end = part.collect(bucket, end);
    radix_sort(items, end);
    ends.write(starts[bucket], items);
  });
}

template <class Item>
void sort_items(const Ends<Item>& ends, std::size_t rows, std::size_t length, Pool& pool) {
  if (length >= 4 * bucket_length) {
    const BufferRef scratch = pool.allocate(length * sizeof(Item));
    for (std::size_t row = 0; row < rows; ++row)
      sort_long_row(ends, row * length, {static_cast<Item*>(scratch->block()), length});
    return;
  }
  in_batches<Item>(rows, rows * length, [&](std::size_t row, Workspace<Item>& workspace) {
    const std::span<Item> items = workspace.take(length);
    ends.read(row * length, items);
    radix_sort(items, items.data() + length);
    ends.write(row * length, items);
  });
}

template <class Word, class Key, class... Position>
void sort_as(const SortRequest& request, const void* source, void* destination, Pool& pool) {
  using Item = SortItem<Key, Position...>;
  const auto length = static_cast<std::size_t>(request.length);
  const auto read = [&](std::size_t first, std::span<Item> items) {
    const Coding<Word> coding(request);
    const Word* words = static_cast<const Word*>(source) + first;
    for (std::size_t i = 0, position = first % length; i < items.size(); ++i)
      items[i] = {sizeof...(Position) == 0 ? coding.key(words[i]) : coding.tied_key(words[i]),
                  static_cast<Position>(position + i)...};
  };
  const auto write = [&](std::size_t first, std::span<const Item> items) {
    const Coding<Word> coding(request);
    for (std::size_t i = 0; i < items.size(); ++i) {
      if constexpr (sizeof...(Position) == 0) {
        static_cast<Word*>(destination)[first + i] = coding.word(static_cast<Word>(items[i].key));
      } else {
        static_cast<std::uint64_t*>(destination)[first + i] = items[i].position;
      }
    }
  };
  sort_items<Item>({read, write}, static_cast<std::size_t>(request.rows), length, pool);
}

template <class Word>
auto sorter_for(const SortRequest& request) {
  using Key = std::common_type_t<Word, std::uint32_t>;
  return !request.positions             ? sort_as<Word, Key>
         : request.length <= UINT32_MAX ? sort_as<Word, Key, Key>
                                        : sort_as<Word, std::uint64_t, std::uint64_t>;
}

}  // namespace

void sort_rows(const SortRequest& request, const void* source, void* destination, Pool& pool) try {
  const std::size_t bytes = itemsize(request.dtype);
  (bytes == 1   ? sorter_for<std::uint8_t>(request)
   : bytes == 2 ? sorter_for<std::uint16_t>(request)
   : bytes == 4 ? sorter_for<std::uint32_t>(request)
                : sorter_for<std::uint64_t>(request))(request, source, destination, pool);
} catch (const std::bad_alloc&) {
  fail<MemoryError>("sort: out of host memory for rows of {} elements", request.length);
}

}  // namespace isobit::backend::cpu
