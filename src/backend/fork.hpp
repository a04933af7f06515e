#pragma once

#include <cstdint>
#include <mutex>

namespace isobit::backend {

/// A thread that holds several of the library's mutexes takes them in this order.
enum class LockOrder : std::uint8_t { queue, threads, innermost };

/// Makes `fork` wait for `mutex`, which lives until exit, so that the child finds it free and what it guards whole.
void hold_across_fork(std::mutex& mutex, LockOrder order);

/// How many forks lie between the first process and this one. Threads and GPU contexts do not survive a change.
int fork_generation();

/// Stands around the loading of a library, which a child could not finish. Forks and other such loads wait for it.
class BetweenForks {
 public:
  BetweenForks();
  ~BetweenForks();
  BetweenForks(const BetweenForks&) = delete;
  BetweenForks& operator=(const BetweenForks&) = delete;
};

/// For a library that has just registered fork handlers, which must not run during a call of it. From now on `fork`
/// first takes the mutexes, then calls `prepare`, and only then those handlers.
void prepare_forks_with(void (*prepare)());

}  // namespace isobit::backend
