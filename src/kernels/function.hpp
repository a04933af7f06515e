#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <isobit/control.hpp>

#include "math/element.hpp"

namespace isobit::kernels {

inline constexpr std::size_t max_operands = 4;

/// One use of a Function inside a kernel.
struct FunctionCall {
  std::array<math::Element, max_operands> operands;
  DType result = float32;
  Numerics numerics = Numerics::standard;
};

/// An element-wise function, as the kernel generator knows it.
struct Function {
  constexpr Function(std::string_view function_name, math::Element (*builder)(const FunctionCall&),
                     std::string_view c_name = {})
      : name(function_name), build(builder), builtin(c_name) {
    for (const char letter : name) id = (id ^ static_cast<std::uint8_t>(letter)) * 16777619U;
  }

  std::string_view name;
  /// Writes the function's instructions. The result is rounded to its own type.
  math::Element (*build)(const FunctionCall&);
  /// What CUDA and OpenCL call their own version for real floats, if they have one.
  std::string_view builtin;
  /// A hash of the name, which stands for the function in kernel keys.
  std::uint32_t id = 2166136261U;
};

}  // namespace isobit::kernels
