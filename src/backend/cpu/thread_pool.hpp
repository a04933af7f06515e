#pragma once

#include <cstdint>
#include <functional>

namespace isobit::backend::cpu {

/// Runs `task(0)` to `task(count - 1)` on `thread_count()` threads, the caller's among them, all in the default
/// floating-point mode. An exception from any task is thrown here. A forked child starts threads of its own.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace isobit::backend::cpu
