#include "ops/base/elements.hpp"

#include <cstring>

#include "core/float_mode.hpp"
#include "graph/costs.hpp"
#include "graph/run/flush.hpp"
#include "ops/base/function_table.hpp"
#include "ops/rules/tape.hpp"

namespace isobit::ops {
namespace {

using graph::Node;

/// A transform must see each operation, and the interpreter stays a reference that takes no such short cut.
bool allows_short_cuts(const Node& node) {
  return node.device->traits().machine.is_host() && node.watchers.follower.load(std::memory_order_relaxed) == nullptr;
}

/// Null unless `positions` name one element of `node` that is in memory, and known to be right.
std::byte* address_of(const Node& node, std::span<const std::int64_t> positions) {
  if (!node.is_evaluated() || positions.size() != node.shape.size() || !allows_short_cuts(node)) return nullptr;
  const graph::Storage& storage = node.storage;
  std::int64_t offset = storage.offset;
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    const std::int64_t position = positions[axis] < 0 ? positions[axis] + node.shape[axis] : positions[axis];
    if (position < 0 || position >= node.shape[axis]) return nullptr;
    offset += position * storage.strides[axis];
  }
  // A captured function must read another program's memory again at each call.
  if (!storage.faults.empty() || (storage.buffer->is_foreign() && !graph::Trace::innermost().empty())) return nullptr;
  return static_cast<std::byte*>(storage.buffer->block()) + offset * static_cast<std::int64_t>(itemsize(node.dtype));
}

/// Calls `copy` with each part of an element's bits, its place in the element, and its size.
template <class Copy>
void for_each_part(DType dtype, Copy copy) {
  const std::size_t size = itemsize(real_type(dtype));
  copy(0, 0, size);
  if (is_complex(dtype)) copy(1, size, size);
}

Array scalar(const ElementBits& bits, DType dtype, backend::Device& device) {
  return Access::array(graph::make_node(graph::op::Scalar{bits}, dtype, {}, device));
}

template <class T>
std::optional<ElementBits> computed(const Row& row, std::uint64_t first, std::uint64_t second) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const auto from = [](std::uint64_t bits) {
    T value{};
    std::memcpy(&value, &bits, sizeof value);
    return value;
  };
  const auto bits_of = [](auto value) {
    const volatile auto kept = value;
    const auto plain = kept;
    ElementBits bits{};
    std::memcpy(bits.data(), &plain, sizeof plain);
    return bits;
  };
  // Being volatile, the operands and the result keep the arithmetic inside this scope.
  const DefaultFloatMode mode;
  const volatile T a = from(first);
  const volatile T b = from(second);
  switch (&row - function_table.data()) {
    case row_number("add"): return bits_of(static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b)));
    case row_number("subtract"): return bits_of(static_cast<T>(static_cast<Wrapping>(a) - static_cast<Wrapping>(b)));
    case row_number("multiply"): return bits_of(static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b)));
    case row_number("divide"): return std::is_integral_v<T> ? std::nullopt : std::optional(bits_of(a / b));
    // NaNs and the signs of zeros are left to the kernels.
    case row_number("minimum"):
      return a < b ? bits_of(a) : b < a || std::is_integral_v<T> ? std::optional(bits_of(b)) : std::nullopt;
    case row_number("maximum"):
      return a > b ? bits_of(a) : b > a || std::is_integral_v<T> ? std::optional(bits_of(b)) : std::nullopt;
    case row_number("equal"): return bits_of(a == b);
    case row_number("not_equal"): return bits_of(a != b);
    case row_number("less"): return bits_of(a < b);
    case row_number("less_equal"): return bits_of(a <= b);
    case row_number("greater"): return bits_of(a > b);
    case row_number("greater_equal"): return bits_of(a >= b);
    default: return {};
  }
}

}  // namespace

std::optional<Array> folded(const Row& row, std::span<const graph::NodeRef> inputs) {
  const auto is_known = [](const graph::NodeRef& input) { return input->is_argument() && allows_short_cuts(*input); };
  if (inputs.size() != 2 || !is_known(inputs[0]) || !is_known(inputs[1])) return {};
  const std::uint64_t a = inputs[0]->as<graph::op::Scalar>().bits[0];
  const std::uint64_t b = inputs[1]->as<graph::op::Scalar>().bits[0];
  const DType dtype = inputs[0]->dtype;
  const auto bits = [&]() -> std::optional<ElementBits> {
    switch (dtype) {
      case float64: return computed<double>(row, a, b);
      case float32: return computed<float>(row, a, b);
      case int64: return computed<std::int64_t>(row, a, b);
      case int32: return computed<std::int32_t>(row, a, b);
      case int16: return computed<std::int16_t>(row, a, b);
      case int8: return computed<std::int8_t>(row, a, b);
      case uint64: return computed<std::uint64_t>(row, a, b);
      case uint32: return computed<std::uint32_t>(row, a, b);
      case uint16: return computed<std::uint16_t>(row, a, b);
      case uint8: return computed<std::uint8_t>(row, a, b);
      default: return {};
    }
  }();
  if (!bits) return {};
  return scalar(*bits, result_of(row.typing, dtype), *inputs[0]->device);
}

bool claim_for_writing(Array& x) {
  Node& node = node_of(x);
  if (node.references() != 1 || node.storage.buffer.use_count() != 1 || node.storage.buffer->is_shared()) return false;
  // A watch may keep the old value. If nothing else knows the node, it can stand for the new one.
  OuterArrays::note_change(x, &node, OuterArrays::Change::assigned);
  if (node.references() != 1) return false;
  if (node.kind() != graph::Kind::buffer) node.op = graph::op::Buffer();
  node.forms.clear();
  return true;
}

void end_element_writes(const Array& x) {
  const Node* node = &node_of(x);
  if (!allows_short_cuts(*node) || node->trace != 0 || node->is_expansion() || graph::FlushHold::is_open()) return;
  {
    const std::lock_guard lock(node->device->queue_mutex());
    for (int count = 0; count < graph::costs::most_fused_pieces; ++count, node = node->inputs[0].get()) {
      if (node->is_evaluated() || !node->has_base() || node->inputs[1]->size != 1) return;
    }
  }
  eval(x);
}

}  // namespace isobit::ops

namespace isobit {

std::optional<Array> detail::element_at(const Array& x, std::span<const std::int64_t> positions) {
  const graph::Node& node = node_of(x);
  const std::byte* const address = ops::address_of(node, positions);
  if (address == nullptr) return {};
  ElementBits bits{};
  ops::for_each_part(node.dtype, [&](int part, std::size_t place, std::size_t size) {
    std::memcpy(&bits[part], address + place, size);
  });
  if (node.dtype == bool_) bits[0] = bits[0] != 0 ? 1 : 0;
  return ops::scalar(bits, node.dtype, *node.device);
}

bool detail::set_element(Array& x, std::span<const std::int64_t> positions, const Operand& value) {
  graph::Node& node = node_of(x);
  std::byte* const address = ops::address_of(node, positions);
  if (address == nullptr || !is_packed(node.shape, node.storage)) return false;
  const graph::Node* const given = Access::array(value) != nullptr ? &node_of(*Access::array(value)) : nullptr;
  if (given != nullptr && (!given->is_argument() || given->dtype != node.dtype || given->device != node.device ||
                           !ops::allows_short_cuts(*given)))
    return false;
  const ElementBits bits =
      given != nullptr ? given->as<graph::op::Scalar>().bits : convert("set", Access::scalar(value), node.dtype);
  if (!ops::claim_for_writing(x)) return false;
  ops::for_each_part(node.dtype, [&](int part, std::size_t place, std::size_t size) {
    std::memcpy(address + place, &bits[part], size);
  });
  return true;
}

std::optional<std::int64_t> detail::known_position(const Index& index) {
  if (const auto* position = std::get_if<std::int64_t>(&Access::value(index))) return *position;
  const auto* array = std::get_if<Array>(&Access::value(index));
  if (array == nullptr) return {};
  const graph::Node& node = node_of(*array);
  if (!node.is_argument() || !is_integer(node.dtype) || !ops::allows_short_cuts(node)) return {};
  const __int128_t position = to_integer("at", Scalar(node.as<graph::op::Scalar>().bits.data(), node.dtype));
  return static_cast<std::int64_t>(std::min<__int128_t>(position, INT64_MAX));
}

bool detail::is_known_number(const Operand& value) {
  return Access::array(value) == nullptr || node_of(*Access::array(value)).is_argument();
}

}  // namespace isobit
