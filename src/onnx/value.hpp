// Models compute their shapes with the same operators as their results. So small values that do not depend on the
// inputs' elements stay on the host, where reading them costs no wait and a capture does not see them.
#pragma once

#include <optional>
#include <vector>

#include <isobit/tree.hpp>

namespace isobit::onnx {

/// The most elements of a value on the host.
inline constexpr std::int64_t most_host_elements = 256;

/// The interpreter, which has the bits of every device.
Device host_device();

/// A tensor, in one place or in both. An optional input that is left out has neither.
struct Value {
  std::optional<Array> on_device = {};
  std::optional<Array> on_host = {};

  explicit operator bool() const { return on_device || on_host; }
  /// For its type, its shape or its elements.
  const Array& any() const { return on_host ? *on_host : *on_device; }
  /// To compute with, on the device of the run.
  Array on(const Device& device) const;
};

using Values = std::vector<Value>;

/// A constant of a model, from row-major bytes.
Value constant_value(const void* data, const Shape& shape, DType dtype, const Device& device);

/// The only element of `x`.
Scalar scalar_of(const Array& x);

/// The type of that number in ONNX's TensorProto.DataType; nothing if isobit lacks it.
std::optional<DType> type_of(std::int64_t number);
/// How a message calls a type that isobit lacks.
std::string lacking_type(std::int64_t number);

}  // namespace isobit::onnx
