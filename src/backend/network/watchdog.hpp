// The limit on how long a rank waits for another. Where isobit itself waits, it throws. A wait inside MPI or in a GPU's
// stream cannot be broken off, so there a thread ends the process, and the launcher the job.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace isobit::backend {

using Seconds = std::chrono::duration<double>;

Seconds time_limit();
/// Throws a ValueError that names `origin` unless it is above 0.
void set_time_limit(const char* origin, double seconds);

/// Ends the process unless `is_done` holds within the limit. Another thread calls it.
void watch(std::string what, std::function<bool()> is_done);
/// The same until the result is destroyed.
[[nodiscard]] std::shared_ptr<void> watch_scope(std::string what);
/// Has that thread call `chore` ten times a second.
void set_chore(void (*chore)());
/// Returns once all that is watched is done.
void wait_for_watched();

}  // namespace isobit::backend
