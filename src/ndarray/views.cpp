// The handle, and the views that only change strides.
#include <algorithm>

#include "graph/strides.hpp"
#include "ndarray/lazy.hpp"

namespace isobit::numpy {
namespace {

NdArray with_axes(const Window& x, Extents shape, Strides strides) {
  std::shared_ptr<Window> view = new_view(x);
  view->shape = Strides(shape);
  view->strides = std::move(strides);
  view->size = element_count(shape);
  return NdArray(std::move(view));
}

NdArray part_of(const Window& x, int part) {
  auto view = std::make_shared<Window>(x);
  view->dtype = real_type(x.dtype);
  view->offset += part * view->item_bytes();
  return NdArray(std::move(view));
}

}  // namespace

Array NdArray::value() const { return value_of(*window_); }
void NdArray::add_pending(std::vector<Array>& arrays) const {
  if (window_->memory->has_value()) arrays.push_back(window_->memory->value());
}
Dims NdArray::shape() const { return window_->shape; }
Dims NdArray::strides() const { return window_->strides; }
std::int64_t NdArray::offset() const { return window_->offset; }
std::int64_t NdArray::size() const { return window_->size; }
DType NdArray::dtype() const { return window_->dtype; }
Device NdArray::device() const { return Access::device(window_->device()); }
bool NdArray::is_writable() const { return window_->is_writable; }
const void* NdArray::memory() const { return window_->memory.get(); }
std::uint64_t NdArray::version() const { return window_->memory->version(); }

NdArray reshape(const NdArray& x, Dims shape) {
  const Window& in = x.window();
  Strides sizes(shape);
  std::int64_t* const unknown = std::ranges::find(sizes, -1);
  if (unknown != sizes.end()) *unknown = 1;
  check_shape("reshape", sizes);
  const std::int64_t known = element_count(sizes);
  if (unknown != sizes.end() && known != 0) *unknown = in.size / known;
  if (element_count(sizes) != in.size || (unknown != sizes.end() && known == 0))
    fail<ValueError>("cannot reshape array of size {} into shape {}", in.size, describe(shape));
  if (in.is_packed()) {
    Strides strides = packed_strides(sizes);
    for (std::int64_t& stride : strides) stride *= in.item_bytes();
    return with_axes(in, sizes, std::move(strides));
  }
  if (std::optional<Strides> strides = graph::reshaped_strides(in.shape, in.strides, sizes))
    return with_axes(in, sizes, *std::move(strides));
  return reshape(astype(x, in.dtype), sizes);
}

NdArray transpose(const NdArray& x, Dims axes) {
  const Window& in = x.window();
  if (axes.size() != in.shape.size())
    fail<ValueError>("transpose: the axes {} do not match an array of shape {}", describe(axes), describe(in.shape));
  Strides shape;
  Strides strides;
  AxisSet seen = 0;
  for (const std::int64_t given : axes) {
    const int axis = normalize_axis(
        "transpose", static_cast<int>(std::clamp<std::int64_t>(given, INT32_MIN, INT32_MAX)), axes.size());
    if (contains(seen, axis)) fail<ValueError>("transpose: axis {} is listed twice", axis);
    seen |= AxisSet{1} << axis;
    shape.push_back(in.shape[axis]);
    strides.push_back(in.strides[axis]);
  }
  return with_axes(in, shape, std::move(strides));
}

NdArray transpose(const NdArray& x) {
  auto view = std::make_shared<Window>(x.window());
  std::ranges::reverse(view->shape);
  std::ranges::reverse(view->strides);
  return NdArray(std::move(view));
}

NdArray strided(const NdArray& x, Dims shape, Dims strides, std::int64_t offset, bool is_writable) {
  const Window& in = x.window();
  check_shape("as_strided", shape);
  if (shape.size() != strides.size())
    fail<ValueError>("as_strided: the shape {} and the strides {} differ in length", describe(shape),
                     describe(strides));
  std::shared_ptr<Window> view = new_view(in);
  view->shape = Strides(shape);
  view->strides = Strides(strides);
  view->size = element_count(shape);
  view->is_writable = is_writable;
  if (view->size == 0) return NdArray(std::move(view));
  const auto unit = static_cast<std::int64_t>(itemsize(in.memory->dtype()));
  __int128_t first = __int128_t{in.offset} + offset;
  __int128_t last = first;
  bool is_aligned = offset % unit == 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? first : last) += __int128_t{strides[axis]} * (shape[axis] - 1);
    is_aligned &= shape[axis] == 1 || strides[axis] % unit == 0;
  }
  if (first < 0 || last >= in.memory->bytes() || !is_aligned)
    fail<ValueError>("as_strided: the shape {} with the strides {} leaves the array's elements", describe(shape),
                     describe(strides));
  view->offset += offset;
  return NdArray(std::move(view));
}

NdArray real(const NdArray& x) { return part_of(x.window(), 0); }

NdArray imag(const NdArray& x) {
  if (is_complex(x.dtype())) return part_of(x.window(), 1);
  const NdArray zeros = full(x.shape(), 0, x.dtype(), x.device());
  return strided(zeros, zeros.shape(), zeros.strides(), 0, false);
}

}  // namespace isobit::numpy
