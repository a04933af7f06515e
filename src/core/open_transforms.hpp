#pragma once

#include <atomic>

namespace isobit {

/// The tapes and traces that are open, on any thread. While there are none, nobody needs to look at a thread's own.
inline constinit std::atomic<int> open_transforms = 0;

inline bool may_be_transforming() { return open_transforms.load(std::memory_order_relaxed) != 0; }

}  // namespace isobit
