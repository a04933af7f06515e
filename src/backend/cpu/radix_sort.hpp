// A stable radix sort on one thread, for items that fit the caches.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>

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

template <class Item>
void radix_sort(std::span<Item> items, Item* spare);

/// Sorts by two digits of `Bits`, which lead the `width` bits of `key - low`, and then each run that agrees in those
/// and is out of order.
template <int Bits, class Item, class Key>
void sort_by_leading_digits(std::span<Item> items, Item* spare, Key low, int width) {
  constexpr int key_bits = 8 * sizeof(Key);
  // A product and a fixed shift are quicker than a shift by a variable.
  const auto lead = [low, scale = Key{1} << (key_bits - width)](const Item& item) {
    return (item.key - low) * scale >> (key_bits - 2 * Bits);
  };
  constexpr Key mask = (Key{1} << Bits) - 1;
  {
    std::array<std::size_t, mask + 1> lower{};
    std::array<std::size_t, mask + 1> upper{};
    for (const Item& item : items) {
      const Key both = lead(item);
      ++lower[both & mask];
      ++upper[both >> Bits];
    }
    std::exclusive_scan(lower.begin(), lower.end(), lower.begin(), std::size_t{0});
    std::exclusive_scan(upper.begin(), upper.end(), upper.begin(), std::size_t{0});
    for (const Item item : items) spare[lower[lead(item) & mask]++] = item;
    for (const Item item : std::span(spare, items.size())) items[upper[lead(item) >> Bits]++] = item;
  }
  for (std::size_t i = 1; width > 2 * Bits && i < items.size(); ++i) {
    if (items[i - 1].key <= items[i].key) continue;
    std::size_t first = i - 1;
    while (first > 0 && lead(items[first - 1]) == lead(items[i])) --first;
    while (i + 1 < items.size() && lead(items[i + 1]) == lead(items[first])) ++i;
    radix_sort(items.subspan(first, i + 1 - first), spare);
  }
}

/// Its first two passes take as many bits as tell most of the keys apart. `spare` is as long as `items`.
template <class Item>
void radix_sort(std::span<Item> items, Item* spare) {
  if (items.size() <= 24) return insertion_sort(items);
  auto low = items[0].key;
  auto high = low;
  for (const Item item : items) {
    low = item.key < low ? item.key : low;
    high = item.key > high ? item.key : high;
  }
  if (low == high) return;
  const auto width = static_cast<int>(std::bit_width(high - low));
  const int wanted = std::min(width, static_cast<int>(std::bit_width(items.size())) + 3);
  if (wanted <= 12) return sort_by_leading_digits<6>(items, spare, low, width);
  if (wanted <= 16) return sort_by_leading_digits<8>(items, spare, low, width);
  if (wanted <= 18) return sort_by_leading_digits<9>(items, spare, low, width);
  sort_by_leading_digits<10>(items, spare, low, width);
}

}  // namespace isobit::backend::cpu
