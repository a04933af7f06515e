#include "piglit/buffers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

namespace tool::piglit {
namespace {

static_assert(std::endian::native == std::endian::little, "a number is copied from the first bytes of its Bits");

/// Where the `i`th listed number lies, past the padding of any 3-vectors.
std::size_t offset(const Type& type, std::size_t i) {
  return (i / type.lanes * type.stride() + i % type.lanes) * itemsize(type.dtype);
}

}  // namespace

Bytes initial_bytes(const Argument& argument) {
  const Data& data = argument.in ? *argument.in : *argument.out;
  Bytes bytes(data.bytes());
  if (data.form == Data::Form::random) {
    std::ranges::generate(bytes, std::mt19937());
    return bytes;
  }
  for (std::size_t i = 0; i < data.count * data.type.lanes; ++i) {
    const Bits bits = argument.in ? data.number(i) : unlike(data.number(i), data.type.dtype);
    std::memcpy(&bytes[offset(data.type, i)], &bits, itemsize(data.type.dtype));
  }
  return bytes;
}

std::optional<std::string> check(const Bytes& result, const Data& expected) {
  const Type& type = expected.type;
  const std::size_t numbers = expected.count * type.lanes;
  std::string first;
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < numbers; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, &result[offset(type, i)], itemsize(type.dtype));
    if (is_near(bits, expected.number(i), type.dtype, expected.tolerance) || wrong++ != 0) continue;
    first = fmt::format("value {}: {}", i, describe_miss(bits, expected.number(i), type.dtype, expected.tolerance));
  }
  if (wrong == 0) return {};
  return fmt::format("{}; {} of {} values differ", first, wrong, numbers);
}

}  // namespace tool::piglit
