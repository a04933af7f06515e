// `x[key]` and `x[key] = value`. Index arrays and masks become a list of offsets on the host, or else the graph's
// gathers and scatters.
#include <cstring>

#include <isobit/manipulation.hpp>

#include "ndarray/lazy.hpp"
#include "ndarray/offsets.hpp"
#include "ndarray/promotion.hpp"
#include "ndarray/writes.hpp"
#include "ops/base/selection.hpp"

namespace isobit::numpy {
namespace {

/// Where the device is the host, so many elements are picked at once. The result's shape or a wrong index would have to
/// be waited for anyway, and every length would be a new script.
constexpr std::int64_t most_picked_on_host = 1 << 23;

std::int64_t offset_of(const Window& x, Dims positions) {
  if (positions.size() != x.shape.size())
    fail<IndexError>("{} indices do not name one element of an array of shape {}", positions.size(), describe(x.shape));
  std::int64_t offset = x.offset;
  for (std::size_t axis = 0; axis < positions.size(); ++axis)
    offset += checked_position(positions[axis], x.shape[axis], axis) * x.strides[axis];
  return offset;
}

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
