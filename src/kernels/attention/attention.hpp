// Attention, with the keys in blocks from the first. Each block gives its greatest score, its weights' total and its
// weighted values by itself, and those are merged in turn. So a kernel may walk the blocks or share them out, and
// blocks that a query does not see change nothing. docs/numerics.md has the order.
#pragma once

#include "kernels/product/product.hpp"

namespace isobit::kernels {

inline constexpr int block_keys = 64;
inline constexpr int tensor_block_keys = 128;

struct Attention {
  /// The inputs, of which the last two may be missing. A line is a token; the mask's depth is the keys.
  enum Input : std::uint8_t { query, key, value, mask, offsets };

  DType dtype;  ///< Of the queries, keys and values as the kernel gets them.
  DType result;
  Shape batch;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t width;  ///< Of a query and a key.
  std::int64_t value_width;
  double scale;
  std::int64_t offset;  ///< A query sees no key after its own position plus this, and plus its entry of `offsets`.
  std::array<std::optional<Factor>, 5> inputs = {};
  std::int64_t largest_input = 0;

  std::int64_t rows() const { return element_count(batch) * queries; }
};

/// Whether one kernel should do it all.
bool suits_one_kernel(const Machine& machine, const Attention& attention);
Routine attend(const Machine& machine, const Attention& attention);

/// The same for 16-bit floats, on tensor cores. It may give the blocks apart. Its inputs' lines must lie in aligned
/// runs of 16 bytes, with zeros up to the next.
inline constexpr int widest_on_tensors = 128;
Routine attend_on_tensors(const Machine& machine, const Attention& attention);

/// Whether there are so few queries that a GPU should take each by itself. That gives the blocks apart.
bool suits_decoding(const Machine& machine, const Attention& attention);
Routine attend_when_decoding(const Machine& machine, const Attention& attention);

/// Gives the blocks apart: their weighted values, and their greatest scores and totals. In place of the queries it
/// takes their scores, with the keys as the depth.
Routine attend_by_blocks(const Machine& machine, const Attention& attention);

/// Takes `count` blocks. With `was_on_tensors`, an infinite result becomes NaN, as it does there.
Routine merge_blocks(const Machine& machine, const Attention& attention, std::int64_t count, bool was_on_tensors);

}  // namespace isobit::kernels
