// A stable radix sort on one thread, for items that fit the caches.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>

namespace isobit::backend::cpu {

/// An unsigned key, with its position if that is wanted.
template <class Key, class... Position>
struct SortItem {
  Key key;
};

template <class Key, class Position>
struct SortItem<Key, Position> {
  Key key;
  Position position;
};

template <class Item>
void insertion_sort(std::span<Item> items) {
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Item item = items[i];
    std::size_t place = i;
    for (; place > 0 && item.key < items[place - 1].key; --place) items[place] = items[place - 1];
    items[place] = item;
  }
}

/// Sorts by as many of the keys' leading bits as tell most of them apart, in two passes, and then each run that agrees
/// in those bits and is out of order. `spare` is as long as `items`.
template <class Item>
void radix_sort(std::span<Item> items, Item* spare) {
  using Key = decltype(Item::key);
  constexpr int most_bits = 10;
  if (items.size() <= 24) return insertion_sort(items);
  Key low = items[0].key;
  Key high = low;
  for (const Item& item : items) {
    low = std::min(low, item.key);
    high = std::max(high, item.key);
  }
  if (low == high) return;
  const auto width = static_cast<int>(std::bit_width(high - low));
  const int bits = std::min({most_bits, (width + 1) / 2, static_cast<int>(std::bit_width(items.size()) + 5) / 2});
  const int shift = std::max(0, width - 2 * bits);
  const Key mask = (Key{1} << bits) - 1;
  const auto lead = [=](const Item& item) { return (item.key - low) >> shift; };

  {
    std::array<std::size_t, 1 << most_bits> lower;
    std::array<std::size_t, 1 << most_bits> upper;
    std::fill_n(lower.begin(), mask + 1, 0);
    std::fill_n(upper.begin(), mask + 1, 0);
    for (const Item& item : items) {
      const Key both = lead(item);
      ++lower[both & mask];
      ++upper[both >> bits];
    }
    for (std::size_t digit = 0, lower_sum = 0, upper_sum = 0; digit <= mask; ++digit) {
      lower_sum += std::exchange(lower[digit], lower_sum);
      upper_sum += std::exchange(upper[digit], upper_sum);
    }
    for (const Item item : items) spare[lower[lead(item) & mask]++] = item;
    for (const Item item : std::span(spare, items.size())) items[upper[(item.key - low) >> (shift + bits)]++] = item;
  }

  for (std::size_t i = 1; shift > 0 && i < items.size(); ++i) {
    if (items[i - 1].key <= items[i].key) continue;
    std::size_t first = i - 1;
    while (first > 0 && lead(items[first - 1]) == lead(items[i])) --first;
    while (i + 1 < items.size() && lead(items[i + 1]) == lead(items[first])) ++i;
    radix_sort(items.subspan(first, i + 1 - first), spare);
  }
}

}  // namespace isobit::backend::cpu
