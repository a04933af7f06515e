#include "ndarray/lazy.hpp"

#include <algorithm>

#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

#include "ndarray/immediate.hpp"
#include "ops/base/common.hpp"
#include "ops/base/selection.hpp"

namespace isobit::numpy {
namespace {

/// A window in elements, apart from its memory.
struct Layout {
  explicit Layout(const Window& x)
      : shape(x.shape.begin(), x.shape.end()), strides(x.strides), is_part(x.dtype != x.memory->dtype()) {
    const auto unit = static_cast<std::int64_t>(itemsize(x.memory->dtype()));
    offset = x.offset / unit;
    is_imaginary = x.offset % unit != 0;
    for (std::int64_t& stride : strides) stride /= unit;
  }

  /// With neighbouring axes that it walks as one made one.
  Layout merged() const {
    Layout fewer = *this;
    fewer.shape.clear();
    fewer.strides.clear();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      if (!fewer.shape.empty() && fewer.strides.back() == strides[axis] * shape[axis]) {
        fewer.shape.back() *= shape[axis];
        fewer.strides.back() = strides[axis];
      } else {
        fewer.shape.push_back(shape[axis]);
        fewer.strides.push_back(strides[axis]);
      }
    }
    return fewer;
  }

  Shape shape;
  Strides strides;
  std::int64_t offset = 0;
  bool is_part;
  bool is_imaginary = false;
};

/// A layout as coordinates in the memory under the shape `base`.
struct Placement {
  Shape base;
  ops::Selection selection;
  bool is_patch = true;  ///< Each of its axes walks one of the base's.
};

std::optional<Placement> placed_in(const Shape& base, const Layout& x) {
  Placement placement{base, {x.shape, ops::AxisMaps(base.size()), {}}};
  ops::AxisMaps& maps = placement.selection.axes;
  const Strides units = packed_strides(base);
  for (std::size_t i = 0; i < base.size(); ++i) maps[i].start = x.offset / units[i] % base[i];
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] == 1) continue;
    int walked = 0;
    std::int64_t rest = x.strides[axis];
    for (std::size_t i = 0; i < base.size() && rest != 0; rest %= units[i++]) {
      const std::int64_t step = rest / units[i];
      if (step == 0) continue;
      const std::int64_t end = maps[i].start + step * (x.shape[axis] - 1);
      if (maps[i].axis != ops::AxisMap::fixed || end < 0 || end >= base[i]) return {};
      maps[i].axis = static_cast<int>(axis);
      maps[i].step = step;
      ++walked;
    }
    placement.is_patch &= walked == 1;
  }
  return placement;
}

/// The shape of `size` elements whose strides are those of `x`, as far as they divide each other.
Shape shape_by_strides(std::int64_t size, const Layout& x) {
  Strides steps;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] != 1 && x.strides[axis] != 0) steps.push_back(std::abs(x.strides[axis]));
  }
  std::ranges::sort(steps, std::greater());
  Shape shape;
  for (const std::int64_t step : steps) {
    if (step < size && size % step == 0) shape.push_back(std::exchange(size, step) / step);
  }
  if (size != 1) shape.push_back(size);
  return shape;
}

std::optional<Placement> placed(const Array& memory, const Layout& x) {
  if (auto placement = placed_in(memory.shape(), x)) return placement;
  if (auto placement = placed_in(shape_by_strides(memory.size(), x), x)) return placement;
  const Layout fewer = x.merged();
  if (auto placement = placed_in(memory.shape(), fewer)) return placement;
  if (auto placement = placed_in(shape_by_strides(memory.size(), fewer), fewer)) return placement;
  return placed_in({memory.size()}, fewer);
}

/// Each element's place in the memory, for strides that no view expresses, such as those of sliding windows.
Array places_of(const Array& memory, const Layout& x) {
  const DType dtype = memory.size() <= INT32_MAX ? int32 : int64;
  Array places = isobit::full(x.shape, x.offset, {dtype, memory.device()});
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] != 1)
      places +=
          isobit::astype(ops::positions_along(places, static_cast<int>(axis), x.shape[axis]), dtype) * x.strides[axis];
  }
  return places;
}

bool covers(const Array& memory, const Layout& x) {
  return element_count(x.shape) == memory.size() && graph::is_packed(x.shape, x.strides);
}

/// With both parts of complex numbers.
Array read_whole(const Array& memory, const Layout& x) {
  if (covers(memory, x)) return ops::reshaped(memory, x.shape);
  const std::optional<Placement> placement = placed(memory, x);
  if (!placement) return ops::gather(ops::reshaped(memory, {memory.size()}), {places_of(memory, x)}, {{.index = 0}});
  const ops::Selection& selection = placement->selection;
  return ops::reshaped(ops::view(ops::reshaped(memory, placement->base), selection.shape, selection.axes), x.shape);
}

Array read(const Array& memory, const Layout& x) {
  const Array seen = read_whole(memory, x);
  return !x.is_part ? seen : x.is_imaginary ? isobit::imag(seen) : isobit::real(seen);
}

Array written(const Array& memory, const Layout& x, Array value) {
  if (x.is_part) {
    const Array old = read_whole(memory, x);
    value = x.is_imaginary ? complex(isobit::real(old), value) : complex(value, isobit::imag(old));
  }
  if (covers(memory, x)) return value;
  const std::optional<Placement> placement = placed(memory, x);
  if (placement && placement->is_patch) {
    const ops::Selection& selection = placement->selection;
    return ops::with_slice(ops::reshaped(memory, placement->base), selection, ops::reshaped(value, selection.shape));
  }
  const Array flat = ops::reshaped(memory, {memory.size()});
  return ops::reshaped(ops::with_written(flat, places_of(memory, x), value), memory.shape());
}

bool is_small_part(const Window& x) { return x.size <= x.memory->size() / 8; }

}  // namespace

Array value_of(const Window& x, backend::Device& device) {
  const Device place = Access::device(device);
  Memory& memory = *x.memory;
  if (x.size == 0) return empty({x.shape.begin(), x.shape.end()}, {x.dtype, place});
  // A copy of a few elements neither keeps the rest from being written, nor sends them to the device.
  if (memory.data() != nullptr && is_small_part(x) && (x.size <= most_immediate_elements || !memory.has_value()) &&
      allows_immediate(device)) {
    Staging staging;
    return isobit::from_host(staging.packed(span_of(x), x.dtype, x.shape).data, {x.shape.begin(), x.shape.end()},
                             x.dtype, {.device = place});
  }
  if (&device == &x.device() && x.is_whole() && std::ranges::equal(memory.value().shape(), x.shape))
    return memory.value();
  return aside([&, all = memory.value(), layout = Layout(x)] { return read(all, layout).to(place); });
}

void write_value(const Window& x, const Array& value) {
  if (x.size == 0) return;
  Memory& memory = *x.memory;
  if (x.is_whole()) return memory.replace(value);
  // Launches cost a CPU little, and statements that run one at a time need few kernels and no copies.
  const bool is_prompt = x.device().traits().machine.is_host() && allows_immediate(x.device());
  if (is_prompt && is_small_part(x)) {
    memory.release_readers(value);
    const NdArray source(value);
    meet_on_host(0, x.device(), {&source.window()}, &x);
    return copy_elements(x.dtype, x.shape, span_of(x), span_of(source.window()));
  }
  memory.update([&, layout = Layout(x)](const Array& old) { return written(old, layout, value); });
  if (is_prompt) memory.fetch();
}

void change_value(const Window& x, const std::function<Array(const Array&)>& change) {
  if (x.size == 0) return void(aside([&, none = value_of(x)] { return change(none); }));
  x.memory->update(
      [&, layout = Layout(x)](const Array& old) { return written(old, layout, change(read(old, layout))); });
}

Array converted(const Array& x, DType dtype) {
  return isobit::astype(is_complex(x.dtype()) && !is_complex(dtype) && dtype != bool_ ? isobit::real(x) : x, dtype);
}

}  // namespace isobit::numpy
