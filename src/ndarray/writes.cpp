// Making arrays, and moving elements between them.
#include "ndarray/writes.hpp"

#include <cstring>

#include <isobit/manipulation.hpp>

#include "ndarray/immediate.hpp"
#include "ndarray/lazy.hpp"
#include "ndarray/promotion.hpp"

namespace isobit::numpy {
namespace {

/// The first byte of a window's elements, and the one after the last.
std::pair<std::int64_t, std::int64_t> bounds_of(const Window& x) {
  std::pair bounds{x.offset, x.offset + x.item_bytes()};
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
    (x.strides[axis] < 0 ? bounds.first : bounds.second) += x.strides[axis] * (x.shape[axis] - 1);
  return bounds;
}

bool is_same_view(const Window& a, const Window& b) {
  return a.memory == b.memory && a.offset == b.offset && a.dtype == b.dtype && a.shape == b.shape &&
         a.strides == b.strides;
}

bool is_immediate(std::int64_t size, const backend::Device& device) {
  return size <= most_immediate_elements && allows_immediate(device);
}

/// For other memory than that of `x`. A view would keep all of the old memory alive, and from being written.
Array detached_value(const Window& x, DType dtype, backend::Device& device) {
  return aside([&, value = value_of(x, device), is_whole = x.is_whole()] {
    return value.dtype() != dtype ? converted(value, dtype) : is_whole ? value : copy(value);
  });
}

}  // namespace

void check_writable(const Window& x) {
  if (!x.is_writable) fail<ValueError>("assignment destination is read-only; write to a copy");
}

bool overlaps_in_part(const Window& out, const Window& x) {
  if (out.memory != x.memory || is_same_view(out, x)) return false;
  const auto [first, last] = bounds_of(out);
  const auto [begin, end] = bounds_of(x);
  return first < end && begin < last;
}

NdArray fitted(const NdArray& x, Extents shape) {
  Extents own = x.shape();
  while (own.size() > shape.size() && own[0] == 1) own = own.subspan(1);
  if (own.size() > shape.size() ||
      !std::equal(own.rbegin(), own.rend(), shape.rbegin(), [](auto from, auto to) { return from == to || from == 1; }))
    fail<ValueError>("could not broadcast input array from shape {} into shape {}", describe(x.shape()),
                     describe(shape));
  return own.size() == x.shape().size() ? x : reshape(x, own);
}

void assign(const Window& out, const Argument& value) {
  check_writable(out);
  backend::Device& device = out.device();
  if (value.array == nullptr) {
    const Scalar number = element_of(value, out.dtype);
    if (meet_on_host(out.size, device, {}, &out))
      return copy_elements(out.dtype, out.shape, span_of(out), span_of(number));
    return write_value(out, ops::constant("array", {out.shape.begin(), out.shape.end()}, number, out.dtype, device));
  }
  // This is how `x[i] += y` ends.
  if (is_same_view(out, value.array->window())) return;
  const NdArray source = fitted(*value.array, out.shape);
  const Window& in = source.window();
  if (meet_on_host(out.size, device, {&in}, &out)) {
    Staging staging;
    return convert_elements(out.shape, span_of(out),
                            overlaps_in_part(out, in) ? staging.packed(span_of(in), in.dtype, in.shape) : span_of(in));
  }
  const Shape shape(out.shape.begin(), out.shape.end());
  const Array given = out.is_whole() ? detached_value(in, out.dtype, device) : value_of(in, device);
  write_value(out, aside([&] { return broadcast_to(converted(given, out.dtype), shape); }));
}

NdArray from_host(const void* data, Dims shape, DType dtype, const std::optional<Device>& device) {
  check_shape("array", shape);
  backend::Device& place = ops::device_or_default(device);
  const std::int64_t size = element_count(shape);
  if (!is_immediate(size, place))
    return NdArray(aside([&] {
      return isobit::from_host(data, {shape.begin(), shape.end()}, dtype, {.device = device});
    }));
  NdArray x = allocate(dtype, shape, place);
  if (size != 0) std::memcpy(x.window().data(), data, x.window().memory->bytes());
  x.window().memory->normalise_bools();
  return x;
}

NdArray full(Dims shape, const Argument& value, DType dtype, const std::optional<Device>& device) {
  check_shape("full", shape);
  if (value.array != nullptr) fail<TypeError>("full: it takes a number, not an array");
  backend::Device& place = ops::device_or_default(device);
  const Scalar number = element_of(value, dtype);
  if (!is_immediate(element_count(shape), place))
    return NdArray(ops::constant("full", {shape.begin(), shape.end()}, number, dtype, place));
  NdArray x = allocate(dtype, shape, place);
  copy_elements(dtype, shape, span_of(x.window()), span_of(number));
  return x;
}

NdArray astype(const NdArray& x, DType dtype) {
  const Window& in = x.window();
  if (!meet_on_host(in.size, in.device(), {&in})) return lazy_result(detached_value(in, dtype, in.device()), {&in});
  NdArray result = allocate(dtype, in.shape, in.device());
  convert_elements(in.shape, span_of(result.window()), span_of(in));
  return result;
}

NdArray reinterpret(const NdArray& x, DType dtype) {
  const std::int64_t bytes = x.size() * x.window().item_bytes();
  if (bytes % element_bytes(dtype) != 0)
    fail<ValueError>("view: {} bytes are no whole number of {}", bytes, name(dtype));
  const NdArray copy = full(std::array{bytes / element_bytes(dtype)}, false, dtype, x.device());
  copy.window().memory->origin = x;
  refresh(copy);
  return strided(copy, copy.shape(), copy.strides(), 0, false);
}

void refresh(const NdArray& x) {
  Memory& memory = *x.window().memory;
  if (!memory.origin) return;
  refresh(*memory.origin);
  const std::uint64_t version = memory.origin->version();
  if (version == memory.origin_version) return;
  std::vector<std::byte> bytes(memory.bytes());
  memory.origin->to_host(bytes.data());
  memory.replace(isobit::from_host(bytes.data(), {memory.size()}, memory.dtype(), {.device = x.device()}));
  memory.origin_version = version;
}

NdArray concatenate(std::span<const NdArray> arrays, int axis) {
  if (arrays.empty()) fail<ValueError>("concatenate: it needs at least one array");
  Strides shape(arrays[0].shape());
  if (shape.empty()) fail<ValueError>("concatenate: an array of no axes cannot be joined; use stack");
  axis = normalize_axis("concatenate", axis, shape.size());
  shape[axis] = 0;
  DType dtype = arrays[0].dtype();
  std::vector<const Window*> pieces;
  for (const NdArray& x : arrays) {
    Strides own(x.shape());
    if (own.size() == shape.size()) own[axis] = shape[axis] += own[axis];
    if (own != shape)
      fail<ValueError>("concatenate: {} and {} differ in an axis other than {}", describe(arrays[0].shape()),
                       describe(x.shape()), axis);
    dtype = promoted(dtype, x.dtype());
    pieces.push_back(&x.window());
  }
  check_shape("concatenate", shape);
  backend::Device& device = common_device("concatenate", pieces);
  // Many small pieces would each be a buffer, and need a kernel for their number.
  if (meet_on_host(element_count(shape) / std::ssize(pieces), device, pieces)) {
    NdArray result = allocate(dtype, shape, device);
    Span place = span_of(result.window());
    for (const Window* piece : pieces) {
      convert_elements(piece->shape, place, span_of(*piece));
      place.data += piece->shape[axis] * place.strides[axis];
    }
    return result;
  }
  std::vector<Array> values;
  values.reserve(pieces.size());
  for (const Window* piece : pieces) values.push_back(value_of(*piece, device));
  return lazy_result(aside([&] {
                       for (Array& value : values) value = converted(value, dtype);
                       return concat(values, {axis});
                     }),
                     pieces);
}

Scalar NdArray::item() const {
  const Window& x = *window_;
  if (x.size != 1) fail<ValueError>("item: the array has shape {}, not one element", describe(x.shape));
  alignas(16) std::array<std::byte, 16> bytes{};
  if (x.memory->data() != nullptr && allows_immediate(x.device())) return {x.data(), x.dtype};
  to_host(bytes.data());
  return {bytes.data(), x.dtype};
}

void NdArray::to_host(void* destination) const {
  const Window& x = *window_;
  if (x.size == 0) return;
  Memory& memory = *x.memory;
  if (allows_immediate(x.device()) && (x.size <= most_immediate_elements || !memory.has_value())) {
    // This waits for the device in any case.
    memory.debt += Memory::wait_cost;
    if (meet_on_host(0, x.device(), {&x}))
      return copy_elements(x.dtype, x.shape, packed_span(static_cast<std::byte*>(destination), x.dtype, x.shape),
                           span_of(x));
  }
  run_aside([&, value = value_of(x)] { value.to_host(destination, value.nbytes()); });
}

}  // namespace isobit::numpy
