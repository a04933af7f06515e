// The bytes that go to a kernel, and the check of those that come back.
#pragma once

#include "piglit/program.hpp"

namespace tool::piglit {

using Bytes = std::vector<unsigned char>;

/// What the kernel starts with. A buffer that is only an output starts wrong everywhere, so no element passes
/// unwritten.
Bytes initial_bytes(const Argument& argument);

/// The first number of `result` that misses `expected`, and how many do, in words; nothing if none does.
std::optional<std::string> check(const Bytes& result, const Data& expected);

}  // namespace tool::piglit
