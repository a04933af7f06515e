// Asks the system beforehand, for code that cannot survive running out: LLVM aborts, and OpenBLAS tries for ever.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace isobit {

/// Whether the process's limits let it map `bytes` more and start `threads` more, at the same time.
bool has_room(std::size_t bytes, int threads = 0);

/// Throws a MemoryError if `count` objects of `bytes_each` are more than the host's memory. Making them one by one
/// would take minutes to find that out, and the system might kill the process first.
void check_host_can_hold(std::string_view function, std::int64_t count, std::string_view objects,
                         std::size_t bytes_each, std::string_view remedy);

}  // namespace isobit
