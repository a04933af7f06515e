// `x[key]` and `x[key] = value`. Integers and slices only change strides. Index arrays and masks become a list of
// offsets on the host, or else the graph's gathers and scatters.
#include <bit>
#include <cstring>

#include <isobit/manipulation.hpp>

#include "ndarray/immediate.hpp"
#include "ndarray/lazy.hpp"
#include "ndarray/promotion.hpp"
#include "ndarray/writes.hpp"
#include "ops/base/selection.hpp"

namespace isobit::numpy {
namespace {

/// Where the device is the host, so many elements are picked at once. The result's shape or a wrong index would have to
/// be waited for anyway, and every length would be a new script.
constexpr std::int64_t most_picked_on_host = 1 << 23;

[[noreturn, gnu::noinline]] void refuse_position(std::int64_t position, std::int64_t extent, std::size_t axis) {
  fail<IndexError>("index {} is out of bounds for axis {} with size {}", position, axis, extent);
}

std::int64_t checked_position(std::int64_t position, std::int64_t extent, std::size_t axis) {
  if (position < -extent || position >= extent) refuse_position(position, extent, axis);
  return position < 0 ? position + extent : position;
}

std::int64_t offset_of(const Window& x, Dims positions) {
  if (positions.size() != x.shape.size())
    fail<IndexError>("{} indices do not name one element of an array of shape {}", positions.size(), describe(x.shape));
  std::int64_t offset = x.offset;
  for (std::size_t axis = 0; axis < positions.size(); ++axis)
    offset += checked_position(positions[axis], x.shape[axis], axis) * x.strides[axis];
  return offset;
}

/// What a key picks.
struct Picked {
  /// An index array or a mask, and the axes of the view that it stands for.
  struct Chooser {
    std::optional<NdArray> array;
    std::size_t axis = 0;
    std::size_t axes = 1;
  };

  std::shared_ptr<Window> view;  ///< With the choosers' axes whole.
  std::vector<Chooser> choosers;
  bool leads = false;  ///< The choosers and the integers do not stand together, so the choosers' axes come first.
};

std::size_t axes_taken(const Subscript& entry) {
  if (const auto* array = std::get_if<NdArray>(&entry)) return array->dtype() == bool_ ? array->shape().size() : 1;
  return std::holds_alternative<std::int64_t>(entry) || std::holds_alternative<Slice>(entry) ? 1 : 0;
}

Picked pick(const Window& x, std::span<const Subscript> key) {
  std::size_t taken = 0;
  for (const Subscript& entry : key) taken += axes_taken(entry);
  if (taken > x.shape.size())
    fail<IndexError>("too many indices for array: array is {}-dimensional, but {} were indexed", x.shape.size(), taken);
  Picked picked{new_view(x), {}};
  Window& view = *picked.view;
  std::size_t axis = 0;
  const auto add = [&](std::int64_t extent, std::int64_t stride) {
    view.shape.push_back(extent);
    view.strides.push_back(stride);
    view.size *= extent;
  };
  const auto keep = [&](std::size_t count) {
    for (; count > 0; --count, ++axis) add(x.shape[axis], x.strides[axis]);
  };
  int runs = 0;
  bool in_run = false;
  bool has_ellipsis = false;
  for (const Subscript& entry : key) {
    const bool chooses = std::holds_alternative<std::int64_t>(entry) || std::holds_alternative<NdArray>(entry);
    runs += chooses && !in_run ? 1 : 0;
    in_run = chooses;
    if (const auto* position = std::get_if<std::int64_t>(&entry)) {
      view.offset += checked_position(*position, x.shape[axis], axis) * x.strides[axis];
      ++axis;
    } else if (const auto* slice = std::get_if<Slice>(&entry)) {
      const auto [start, count] = ops::resolve("index", *slice, x.shape[axis]);
      view.offset += start * x.strides[axis];
      add(count, x.strides[axis++] * (count > 1 ? slice->step : 1));
    } else if (std::holds_alternative<NewAxis>(entry)) {
      add(1, 0);
    } else if (std::holds_alternative<Ellipsis>(entry)) {
      if (std::exchange(has_ellipsis, true)) fail<IndexError>("an index can only have a single ellipsis ('...')");
      keep(x.shape.size() - taken);
    } else if (const auto& array = std::get<NdArray>(entry); axes_taken(entry) == 0) {
      picked.choosers.push_back({reshape(array, std::array<std::int64_t, 1>{1}), view.shape.size()});
      add(1, 0);
    } else {
      if (is_floating(array.dtype())) fail<IndexError>("arrays used as indices must be of integer (or boolean) type");
      const Extents rest = Extents(x.shape).subspan(axis, axes_taken(entry));
      if (array.dtype() == bool_ && !std::ranges::equal(array.shape(), rest))
        fail<IndexError>("boolean index of shape {} did not match the array's {} from axis {}", describe(array.shape()),
                         describe(x.shape), axis);
      picked.choosers.push_back({array, view.shape.size(), rest.size()});
      keep(rest.size());
    }
  }
  keep(x.shape.size() - axis);
  if (view.shape.size() > max_rank) fail<IndexError>("the result would have more than {} axes", max_rank);
  picked.leads = runs > 1;
  return picked;
}

/// Appends the offset of each true element of a packed mask.
void list_true(const std::byte*& mask, Extents shape, Extents strides, std::int64_t base, std::int64_t*& offsets) {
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

/// The view, the choosers and the value, if there is one.
std::vector<const Window*> operands_of(const Picked& picked, const NdArray* value = nullptr) {
  std::vector<const Window*> operands{picked.view.get(), value != nullptr ? &value->window() : nullptr};
  for (const Picked::Chooser& chooser : picked.choosers) operands.push_back(&chooser.array->window());
  return operands;
}

/// The elements that decide where it runs.
std::int64_t work_of(const Picked& picked) {
  const Window& view = *picked.view;
  double work = static_cast<double>(view.size);
  std::int64_t most = 0;
  for (const auto& [array, axis, axes] : picked.choosers) {
    work /= static_cast<double>(std::max<std::int64_t>(1, element_count(Extents(view.shape).subspan(axis, axes))));
    most = std::max(most, array->size());
  }
  const auto elements = static_cast<std::int64_t>(std::min(work * static_cast<double>(most), 1e18));
  return view.device().traits().machine.is_host() && elements <= most_picked_on_host ? 0 : elements;
}

/// The key for the graph, which picks from `lazy_source`.
std::vector<Index> lazy_key(const Picked& picked) {
  std::vector<Index> key(picked.leads ? 1 : 0, 0);
  std::size_t axis = 0;
  for (const Picked::Chooser& chooser : picked.choosers) {
    for (; axis < chooser.axis; ++axis) key.emplace_back(slice());
    key.emplace_back(value_of(chooser.array->window(), picked.view->device()));
    axis += chooser.axes;
  }
  return key;
}

/// If an integer of the key has kept the choosers' axes from standing in their place, one on a new axis does so again.
Array lazy_source(const Picked& picked, const Array& view) { return picked.leads ? expand_dims(view, 0) : view; }

}  // namespace

NdArray at(const NdArray& x, std::span<const Subscript> key) {
  Picked picked = pick(x.window(), key);
  if (picked.choosers.empty()) return NdArray(std::move(picked.view));
  const std::vector<const Window*> operands = operands_of(picked);
  if (meet_on_host(work_of(picked), picked.view->device(), operands)) {
    const Offsets offsets(picked);
    NdArray result = allocate(x.dtype(), offsets.shape, picked.view->device());
    offsets.copy<false>(span_of(result.window()));
    return result;
  }
  return lazy_result(aside([&, view = value_of(*picked.view), indices = lazy_key(picked)] {
                       return ops::checked_at(lazy_source(picked, view), indices);
                     }),
                     operands);
}

void set(const NdArray& x, std::span<const Subscript> key, const Argument& value) {
  const Picked picked = pick(x.window(), key);
  const Window& view = *picked.view;
  if (picked.choosers.empty()) return assign(view, value);
  check_writable(view);
  const Scalar number = value.array == nullptr ? element_of(value, view.dtype) : Scalar(false);
  // One number under a mask of all the elements is a `where`, which fuses.
  const NdArray& chooser = *picked.choosers[0].array;
  const bool fuses = value.array == nullptr && chooser.dtype() == bool_ &&
                     std::ranges::equal(chooser.shape(), view.shape) && view.size > most_immediate_elements;
  if (!fuses && meet_on_host(work_of(picked), picked.view->device(), operands_of(picked, value.array), &view)) {
    const Offsets offsets(picked);
    if (value.array == nullptr) return offsets.copy<true>(span_of(number));
    const NdArray source = fitted(*value.array, offsets.shape);
    const Window& in = source.window();
    Staging staging;
    const bool serves = in.dtype == view.dtype && in.memory != view.memory && in.is_packed() &&
                        std::ranges::equal(in.shape, offsets.shape);
    return offsets.copy<true>(serves ? span_of(in) : staging.packed(span_of(in), view.dtype, offsets.shape));
  }
  const Array given = value.array != nullptr ? value_of(value.array->window(), view.device())
                                             : ops::constant("array", {}, number, view.dtype, view.device());
  change_value(view, [&, indices = lazy_key(picked)](const Array& old) {
    Array changed = lazy_source(picked, old);
    changed.set(indices, converted(given, view.dtype));
    return ops::reshaped(changed, old.shape());
  });
}

Scalar element(const NdArray& x, Dims positions) {
  const Window& in = x.window();
  const std::int64_t offset = offset_of(in, positions);
  if (in.memory->data() != nullptr && allows_immediate(in.device())) return {in.memory->data() + offset, in.dtype};
  std::shared_ptr<Window> one = new_view(in);
  one->offset = offset;
  return NdArray(std::move(one)).item();
}

void set_element(const NdArray& x, Dims positions, const Argument& value) {
  const Window& out = x.window();
  const std::int64_t offset = offset_of(out, positions);
  if (value.array == nullptr && out.is_writable && allows_immediate(out.device())) {
    const Scalar number = element_of(value, out.dtype);
    if (out.memory->begin_write())
      return void(std::memcpy(out.memory->data() + offset, number.data(), out.item_bytes()));
  }
  const std::shared_ptr<Window> one = new_view(out);
  one->offset = offset;
  assign(*one, value);
}

}  // namespace isobit::numpy
