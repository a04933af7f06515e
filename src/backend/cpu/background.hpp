#pragma once

#include <functional>

namespace isobit::backend::cpu {

/// Has a thread of isobit's own run `task`, after those that it was given before. A fork waits for the task that is
/// running, and the child has none of the others. Returns false if the thread cannot be started.
bool run_in_background(std::function<void()> task);

}  // namespace isobit::backend::cpu
