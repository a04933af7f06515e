#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace isobit {

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* variable);

/// When "cpu" compiles its kernels, from `ISOBIT_JIT`.
enum class JitPolicy : std::uint8_t {
  automatic,  ///< Once interpreting a kernel would cost more than compiling it.
  always,
  never,
};

JitPolicy jit_policy();

}  // namespace isobit
