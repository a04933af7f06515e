#include "backend/cpu/background.hpp"

#include <atomic>
#include <deque>
#include <system_error>
#include <thread>
#include <utility>

#include "backend/exit.hpp"
#include "backend/fork.hpp"

namespace isobit::backend::cpu {
namespace {

struct Tasks {
  std::mutex mutex;
  std::deque<std::function<void()>> waiting;
  std::atomic<int> added = 0;  // For waiting on. A condition variable would not survive a fork.
  int thread_generation = -1;
};

// Made at load, since making it at first use would take the fork list's mutex under a queue's.
Tasks& tasks = *[] {
  auto* state = new Tasks;
  hold_across_fork(state->mutex, LockOrder::innermost);
  return state;
}();

[[noreturn]] void run_tasks() {
  for (;;) {
    std::unique_lock lock(tasks.mutex);
    const int seen = tasks.added;
    const std::deque<std::function<void()>> due = std::exchange(tasks.waiting, {});
    lock.unlock();
    for (const std::function<void()>& task : due) {
      const ExitHold hold;
      const BetweenForks between;
      if (!is_exiting()) task();
    }
    tasks.added.wait(seen);
  }
}

}  // namespace

bool run_in_background(std::function<void()> task) try {
  const std::lock_guard lock(tasks.mutex);
  if (tasks.thread_generation != fork_generation()) {
    std::thread(run_tasks).detach();
    tasks.thread_generation = fork_generation();
  }
  tasks.waiting.push_back(std::move(task));
  ++tasks.added;
  tasks.added.notify_one();
  return true;
} catch (const std::system_error&) {
  return false;
}

}  // namespace isobit::backend::cpu
