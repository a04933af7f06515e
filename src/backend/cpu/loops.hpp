// Loops that are compiled with the library, for operations so small that finding and launching a kernel would take
// longer than they do. They cover only what IEEE 754 or wrapping integers define, so they have the kernels' bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <isobit/dtype.hpp>

#include "core/float_mode.hpp"

namespace isobit::backend::cpu {

/// Elements that are `stride` bytes apart.
struct Run {
  std::byte* data = nullptr;
  std::int64_t stride = 0;
};

/// `out[i] = f(a[i], b[i])`. A function of one operand ignores `b`. `out` may be an operand, but not overlap one.
using Loop = void (*)(Run out, Run a, Run b, std::int64_t count);

/// Whether this processor can run them.
bool has_loops();

/// Loops run inside one of these. It is a DefaultFloatMode that costs nothing if the mode is the default already.
class LoopMode {
 public:
  LoopMode() {
    if (!is_default()) mode_.emplace();
  }

 private:
  static bool is_default();
  std::optional<DefaultFloatMode> mode_;
};

/// The loop of a row of the function table for operands of `dtype`, or null. "copy" has one for every type.
Loop find_loop(std::string_view function, DType dtype);

/// The loop that converts between two common types, or null.
Loop find_conversion(DType from, DType to);

/// One matrix product, with strides in elements. The result is packed.
struct SmallProduct {
  std::int64_t rows, columns, depth;
  std::int64_t left_row, left_depth, right_depth, right_column;
};

/// It follows the order of products, up to a depth of 2^20.
using ProductLoop = void (*)(const SmallProduct& product, const void* left, const void* right, void* result);

/// Null for a type that has none.
ProductLoop find_product_loop(DType dtype);

}  // namespace isobit::backend::cpu
