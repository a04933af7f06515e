// Index arrays and masks on the host.
#pragma once

#include <cstring>

#include "ndarray/immediate.hpp"
#include "ndarray/keys.hpp"

namespace isobit::numpy {

/// Appends the offset of each true element of a packed mask.
inline void list_true(const std::byte*& mask, Extents shape, Extents strides, std::int64_t base,
                      std::int64_t*& offsets) {
  if (shape.size() > 1) {
    for (std::int64_t i = 0; i < shape[0]; ++i)
      list_true(mask, shape.subspan(1), strides.subspan(1), base + i * strides[0], offsets);
    return;
  }
  const std::int64_t count = shape[0];
  const std::int64_t stride = strides[0];
  std::int64_t* next = offsets;
  for (std::int64_t i = 0; i < count; i += 32) {
    if (std::array<std::uint64_t, 4> words{}; i + 32 <= count) {
      std::memcpy(words.data(), mask + i, sizeof words);
      if ((words[0] | words[1] | words[2] | words[3]) == 0) continue;
    }
    for (std::int64_t k = i; k < std::min(i + 32, count); ++k) {
      *next = base + k * stride;
      next += mask[k] != std::byte{0} ? 1 : 0;
    }
  }
  offsets = next;
  mask += count;
}

/// The choosers of a key on the host, as the offset of each block of the other axes.
class Offsets {
 public:
  explicit Offsets(const Picked& picked) : staging_(picked.choosers.size()) {
    const Window& view = *picked.view;
    std::vector<Span> lists;
    AxisSet chosen = 0;
    for (const Picked::Chooser& chooser : picked.choosers) {
      const Span& list = lists.emplace_back(list_of(chooser, view, staging_[lists.size()]));
      try {
        block_ = broadcast("index", block_, Shape(list.shape.begin(), list.shape.end()));
      } catch (const ValueError& error) {
        throw IndexError(error.what());
      }
      chosen |= ((AxisSet{1} << chooser.axes) - 1) << chooser.axis;
    }
    all_ = lists.size() == 1 ? lists[0] : total_.packed(lists[0], int64, block_);
    for (std::size_t i = 1; i < lists.size(); ++i)
      run_loop(backend::cpu::find_loop("add", int64), block_, all_, all_, lists[i]);
    rest_ = {view.data(), view.dtype};
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      if (contains(chosen, axis)) continue;
      rest_.shape.push_back(view.shape[axis]);
      rest_.strides.push_back(view.strides[axis]);
    }
    first_ = picked.leads ? 0 : picked.choosers[0].axis;
    shape.assign(rest_.shape.begin(), rest_.shape.end());
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(first_), block_.begin(), block_.end());
    check_shape("index", shape);
  }

  /// Copies between the picked elements and `other`, which is packed in `shape`, or else one number.
  template <bool Writes>
  void copy(const Span& other) const {
    const std::span offsets(reinterpret_cast<const std::int64_t*>(all_.data), element_count(block_));
    if (element_count(shape) == 0) return;
    const bool is_number = other.shape.empty();
    const auto size = static_cast<std::int64_t>(itemsize(other.dtype));
    const Extents rest = rest_.shape;
    const std::int64_t step = is_number ? 0 : size * element_count(rest.subspan(first_));
    if (element_count(rest) == 1) return copy_single<Writes>(offsets, other.data, step, size);
    Span theirs = is_number ? other : packed_span(other.data, other.dtype, rest);
    for (std::size_t axis = 0; !is_number && axis < first_; ++axis) theirs.strides[axis] *= std::ssize(offsets);
    Span ours = rest_;
    for (const std::int64_t offset : offsets) {
      ours.data = rest_.data + offset;
      copy_elements(other.dtype, rest, Writes ? ours : theirs, Writes ? theirs : ours);
      theirs.data += step;
    }
  }

  Shape shape;  ///< Of the result.

 private:
  template <bool Writes, std::int64_t Size = 16>
  void copy_single(std::span<const std::int64_t> offsets, std::byte* other, std::int64_t step,
                   std::int64_t size) const {
    if constexpr (Size > 1) {
      if (size != Size) return copy_single<Writes, Size / 2>(offsets, other, step, size);
    }
    for (std::byte* const base = rest_.data; const std::int64_t offset : offsets) {
      std::memcpy(Writes ? base + offset : other, Writes ? other : base + offset, Size);
      other += step;
    }
  }

  static Span list_of(const Picked::Chooser& chooser, const Window& view, Staging& staging) {
    const Window& index = chooser.array->window();
    if (index.dtype == bool_) {
      Staging packing;
      const std::byte* mask =
          index.is_packed() ? index.data() : packing.packed(span_of(index), bool_, index.shape).data;
      std::byte* const room = staging.empty(int64, std::array{index.size + 1}).data;
      auto* end = reinterpret_cast<std::int64_t*>(room);
      list_true(mask, index.shape, Extents(view.strides).subspan(chooser.axis), 0, end);
      return packed_span(room, int64, std::array{end - reinterpret_cast<std::int64_t*>(room)});
    }
    Span list = staging.packed(span_of(index), int64, index.shape);
    const std::int64_t extent = view.shape[chooser.axis];
    const std::int64_t stride = view.strides[chooser.axis];
    for (std::int64_t& entry : std::span(reinterpret_cast<std::int64_t*>(list.data), index.size))
      entry = checked_position(entry, extent, chooser.axis) * stride;
    return list;
  }

  std::vector<Staging> staging_;
  Staging total_;
  Shape block_;
  Span all_;
  Span rest_;
  std::size_t first_ = 0;
};

}  // namespace isobit::numpy
