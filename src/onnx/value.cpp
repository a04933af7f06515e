#include "onnx/value.hpp"

#include <array>

#include <isobit/creation.hpp>

#include "core/check.hpp"
#include "core/shape.hpp"
#include "core/types.hpp"

namespace isobit::onnx {

Device host_device() { return {"interp"}; }

Array Value::on(const Device& device) const {
  // A number becomes an argument of the kernel that reads it.
  if (on_host && on_host->size() == 1) return full(on_host->shape(), scalar_of(*on_host), {on_host->dtype(), device});
  return on_device ? *on_device : on_host->to(device);
}

Value constant_value(const void* data, const Shape& shape, DType dtype, const Device& device) {
  Value value;
  if (element_count(shape) <= most_host_elements)
    value.on_host = from_host(data, shape, dtype, {.device = host_device()});
  // Small integers are mostly shapes, which the device never sees.
  if (!value.on_host || (is_floating(dtype) && element_count(shape) > 1))
    value.on_device = from_host(data, shape, dtype, {.device = device});
  return value;
}

Scalar scalar_of(const Array& x) {
  if (x.size() != 1) fail<ValueError>("one number is needed, not the shape {}", describe(x.shape()));
  ElementBits bits{};
  x.to_host(bits.data(), x.nbytes());
  return {bits.data(), x.dtype()};
}

std::optional<DType> type_of(std::int64_t number) {
  constexpr std::array<std::optional<DType>, 17> types{
      std::nullopt, float32, uint8,   int8,   uint16, int16,     int32,      int64,   std::nullopt,
      bool_,        float16, float64, uint32, uint64, complex64, complex128, bfloat16};
  return number >= 0 && number < std::ssize(types) ? types[number] : std::nullopt;
}

std::string lacking_type(std::int64_t number) {
  constexpr std::array names{"float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
                             "uint4",        "int4",           "float4e2m1", "float8e8m0",
                             "uint2",        "int2",           "float6e2m3", "float6e3m2"};
  constexpr std::int64_t string = 8;
  constexpr std::int64_t first = 17;
  if (number >= first && number < first + std::ssize(names)) return fmt::format("the type {}", names[number - first]);
  return number == string ? "the type string" : fmt::format("the type number {}", number);
}

}  // namespace isobit::onnx
