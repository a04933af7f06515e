#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include <isobit/error.hpp>

namespace isobit {

/// Throws an `E` with a formatted message: for what the user got wrong, or what the machine refused.
template <class E, class... Args>
[[noreturn, gnu::cold]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Throws an Error that owns up to a fault of the library.
[[noreturn, gnu::cold]] void internal_error(std::string_view what);

/// States an invariant of the library. It is checked in every build.
inline void expect(bool holds, const char* what) {
  if (!holds) internal_error(what);
}

/// Writes one line to standard error.
void warn(std::string_view message);

}  // namespace isobit
