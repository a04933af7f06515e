// OpenCL's numbers: their types, how they are written, and whether one is near enough to another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <isobit/dtype.hpp>

namespace tool::piglit {

/// A number as the device stores it, in the low bytes.
using Bits = std::uint64_t;

/// A scalar or vector type.
struct Type {
  isobit::DType dtype = isobit::uint8;
  std::size_t lanes = 1;

  /// The lanes that one takes in memory.
  std::size_t stride() const { return lanes == 3 ? 4 : lanes; }
  std::size_t bytes() const { return stride() * itemsize(dtype); }
};

struct Tolerance {
  long double amount = 0;
  bool in_ulp = false;
};

bool is_float(isobit::DType dtype);

/// The type that OpenCL C calls `word`, such as "ushort4".
std::optional<Type> parse_type(std::string_view word);

/// Nothing if `word` is not a number of that type. An integer keeps its low bits, as Piglit's own files need.
std::optional<Bits> parse_number(std::string_view word, isobit::DType dtype);

double to_double(Bits bits, isobit::DType dtype);

/// A number that is as far from `expected` as can be, for a buffer to hold until the kernel writes it.
Bits unlike(Bits expected, isobit::DType dtype);

/// NaN is near only to NaN, and an infinity only to itself. The sign of a zero does not count.
bool is_near(Bits result, Bits expected, isobit::DType dtype, const Tolerance& tolerance);

/// How `result` misses `expected`, in words.
std::string describe_miss(Bits result, Bits expected, isobit::DType dtype, const Tolerance& tolerance);

}  // namespace tool::piglit
