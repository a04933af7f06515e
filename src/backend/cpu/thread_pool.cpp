#include "backend/cpu/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <isobit/control.hpp>

#include "backend/cpu/target.hpp"
#include "backend/fork.hpp"
#include "core/float_mode.hpp"

namespace isobit::backend::cpu {
namespace {

/// Waking a thread costs more than a small kernel, so a waiter spins for about as long before it sleeps.
void wait_while(const std::atomic<int>& flag, int value) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (flag.load(std::memory_order_acquire) == value && std::chrono::steady_clock::now() < deadline) spin_pause();
  flag.wait(value, std::memory_order_acquire);
}

class Workers {
 public:
  explicit Workers(int threads) : shares_(static_cast<std::size_t>(threads)) {
    // The application's signal handlers belong on its own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      for (std::size_t self = 1; self < shares_.size(); ++self) threads_.emplace_back([this, self] { serve(self); });
    } catch (const std::system_error&) {
      // The threads that did start take the others' shares.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~Workers() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  int size() const { return static_cast<int>(shares_.size()); }
  int generation() const { return generation_; }

  void run(std::int64_t count, const std::function<void(std::int64_t)>& task) {
    for (int i = 0; i < size(); ++i) {
      shares_[i].next = count * i / size();
      shares_[i].end = count * (i + 1) / size();
    }
    failed_ = false;
    task_ = &task;
    announce();
    work(0, task);
    // A worker that wakes after this finds no task, so a sleeping one is never waited for.
    task_ = nullptr;
    for (int busy = busy_; busy != 0; busy = busy_) wait_while(busy_, busy);
    if (failed_) std::rethrow_exception(failure_);
  }

 private:
  /// Each thread starts on its own range, which is then in its cache from the kernel before, and helps out after.
  struct alignas(64) Share {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  void announce() {
    ++round_;
    round_.notify_all();
  }

  void serve(std::size_t self) {
    const DefaultFloatMode mode;
    for (int seen = 0; !stopping_;) {
      wait_while(round_, seen);
      seen = round_;
      ++busy_;
      if (const auto* task = task_.load()) work(self, *task);
      if (--busy_ == 0) busy_.notify_one();
    }
  }

  void work(std::size_t self, const std::function<void(std::int64_t)>& task) {
    try {
      for (std::size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(self + i) % shares_.size()];
        for (std::int64_t next = share.next++; next < share.end; next = share.next++) task(next);
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  const int generation_ = fork_generation();
  std::vector<Share> shares_;
  std::atomic<const std::function<void(std::int64_t)>*> task_ = nullptr;
  std::atomic<int> round_ = 0;
  std::atomic<int> busy_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

struct Shared {
  std::mutex mutex;
  Workers* workers = nullptr;
};

// Made at load, since making it at first use would take the fork list's mutex under a queue's.
Shared& shared = *[] {
  auto* state = new Shared;
  hold_across_fork(state->mutex, LockOrder::threads);
  return state;
}();

}  // namespace

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  const DefaultFloatMode mode;
  if (count == 1) return task(0);
  const std::lock_guard lock(shared.mutex);
  // A child has none of its parent's threads, so it can only abandon them.
  if (shared.workers != nullptr && shared.workers->generation() != fork_generation()) shared.workers = nullptr;
  if (const int threads = thread_count(); shared.workers == nullptr || shared.workers->size() != threads) {
    delete std::exchange(shared.workers, nullptr);
    shared.workers = new Workers(threads);
  }
  shared.workers->run(count, task);
}

}  // namespace isobit::backend::cpu
