// The Array handle, evaluation, and moving values to and from the host.
#include <algorithm>
#include <cstring>

#include <isobit/creation.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/manipulation.hpp>

#include "graph/run/evaluate.hpp"
#include "ops/base/primitives.hpp"
#include "ops/rules/operation.hpp"

namespace isobit {
namespace {

constexpr std::uint64_t handle_count = graph::Node::one_handle + 1;

/// Calls `action` with the arrays of each device in turn.
template <class Action>
void for_each_device(const std::vector<Array>& arrays, Action action) {
  SmallVector<graph::NodeRef, 4> nodes;
  for (const Array& array : arrays) nodes.push_back(ref_of(array));
  for (graph::NodeRef* first = nodes.begin(); first != nodes.end();) {
    const auto is_here = [device = (*first)->device](const graph::NodeRef& node) { return node->device == device; };
    graph::NodeRef* end =
        std::all_of(first, nodes.end(), is_here) ? nodes.end() : std::stable_partition(first, nodes.end(), is_here);
    action(std::span<const graph::NodeRef>(first, end));
    first = end;
  }
}

/// Whether `wanted` is real, and has every value of the real type `own`.
bool is_read_exactly(DType own, DType wanted) {
  return !is_complex(own) &&
         (own == wanted || (wanted == float64 && is_floating(own)) || (wanted == int64 && is_signed_integer(own)));
}

struct Transfer {
  static constexpr std::string_view name = "to";
  Device device;

  Array lower(const Array& x) const {
    const auto staging = std::make_unique_for_overwrite<std::byte[]>(x.nbytes());
    x.to_host(staging.get(), x.nbytes());
    return from_host(staging.get(), x.shape(), x.dtype(), {.device = device});
  }
  static Array vjp(const ops::Vjp& p) { return p.g.to(p.x().device()); }
  Array batch(const ops::Batched& b) const { return b[0].to(device); }
};

}  // namespace

Array::Array(const Array& other) noexcept : node_(other.node_) {
  ops::OuterArrays::note_made(*this);
  if (node_ != nullptr) node_of(other).counts.fetch_add(handle_count, std::memory_order_relaxed);
}

Array::Array(Array&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {
  ops::OuterArrays::note_change(other, static_cast<graph::Node*>(node_), ops::OuterArrays::Change::moved_from);
  ops::OuterArrays::note_made(*this);
}

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
Array& Array::operator=(const Array& other) & noexcept { return *this = Array(other); }

Array& Array::operator=(Array&& other) & noexcept {
  Array taken(std::move(other));
  ops::OuterArrays::note_change(*this, static_cast<graph::Node*>(node_), ops::OuterArrays::Change::assigned);
  std::swap(node_, taken.node_);
  return *this;
}

Array::~Array() {
  ops::OuterArrays::note_change(*this, static_cast<graph::Node*>(node_), ops::OuterArrays::Change::destroyed);
  if (node_ != nullptr) graph::drop(static_cast<graph::Node*>(node_), handle_count);
}

void detail::raise_faults(const Arrays& arrays) {
  eval(arrays);
  for (const Array& x : arrays) graph::raise_faults(node_of(x).storage.faults);
}

bool detail::is_same(const Array& a, const Array& b) { return &node_of(a) == &node_of(b); }

bool detail::is_traced(const Array& x) { return Access::trace_of(x) != 0; }

const Shape& Array::shape() const& { return node_of(*this).shape; }
std::int64_t Array::shape(int axis) const& { return shape()[normalize_axis("shape", axis, shape().size())]; }
int Array::ndim() const { return static_cast<int>(shape().size()); }
std::int64_t Array::size() const { return node_of(*this).size; }
std::size_t Array::nbytes() const { return node_of(*this).bytes(); }
DType Array::dtype() const { return node_of(*this).dtype; }
Device Array::device() const { return Access::device(*node_of(*this).device); }

void Array::to_host(void* destination, std::size_t bytes) const {
  if (bytes != nbytes())
    fail<ValueError>("to_host: {}{} takes {} bytes, not {}", name(dtype()), describe(shape()), nbytes(), bytes);
  if (bytes == 0) return;
  if (destination == nullptr) fail<ValueError>("to_host: the destination is null");
  const Array packed = ops::packed(*this);
  const graph::Node& node = node_of(packed);
  node.device->check_usable();
  graph::raise_faults(node.storage.faults);
  node.device->download(*node.storage.buffer, node.storage.offset * itemsize(dtype()), destination, bytes);
}

void Array::read(void* destination, DType dtype, std::int64_t count) const {
  if (count != size())
    fail<ValueError>("item: the array has shape {}, not one element; use to_vector", describe(shape()));
  if (is_complex(this->dtype()) && !is_complex(dtype) && dtype != bool_)
    fail<TypeError>("reading {} as {} would drop the imaginary part; use real or abs", name(this->dtype()),
                    name(dtype));
  if (const graph::Node& node = node_of(*this); node.is_argument() && is_read_exactly(node.dtype, dtype)) {
    const ElementBits bits = convert("item", Scalar(node.as<graph::op::Scalar>().bits.data(), node.dtype), dtype);
    std::memcpy(destination, bits.data(), itemsize(dtype));
    return;
  }
  eval(*this);
  // A device without float64 can still be read as doubles, and one element is not worth a kernel.
  const Array source = count == 1 && dtype != this->dtype() ? to("interp")
                       : device().supports(dtype)           ? *this
                                                            : to("cpu");
  astype(source, dtype).to_host(destination, static_cast<std::size_t>(count) * itemsize(dtype));
}

Array Array::to(const Device& device) const try {
  if (device == this->device()) return *this;
  return ops::perform(Transfer{device}, *this);
} catch (const std::bad_alloc&) {
  fail<MemoryError>("to: out of host memory for {} bytes", nbytes());
}

Array from_host(const void* data, const Shape& shape, DType dtype, const CreateOptions& options) {
  backend::Device& device = ops::device_or_default(options.device);
  if (options.dtype && !Access::device(device).supports(dtype)) {
    return from_host(data, shape, dtype, {options.dtype, "cpu"}).to(Access::device(device));
  }
  const Array x = ops::uninitialized("from_host", shape, dtype, device);
  if (x.size() != 0) {
    if (data == nullptr) fail<ValueError>("from_host: the data is null");
    device.upload(*node_of(x).storage.buffer, data, x.nbytes());
  }
  return astype(x, options.dtype.value_or(dtype));
}

void eval(const std::vector<Array>& arrays) {
  for_each_device(arrays, [](std::span<const graph::NodeRef> nodes) { graph::evaluate(nodes); });
}

void synchronize(const std::vector<Array>& arrays) {
  eval(arrays);
  for_each_device(arrays,
                  [](std::span<const graph::NodeRef> nodes) { Access::device(*nodes[0]->device).synchronize(); });
}

std::string explain(const std::vector<Array>& arrays, const ExplainOptions& options) {
  std::string text;
  for_each_device(arrays,
                  [&](std::span<const graph::NodeRef> nodes) { text += graph::explain(nodes, options.source); });
  return text;
}

}  // namespace isobit
