#include "backend/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <map>
#include <thread>
#include <vector>

namespace isobit::backend {
namespace {

struct Held {
  std::mutex mutex;
  std::multimap<LockOrder, std::mutex*> mutexes;
  std::vector<void (*)()> preparations;
  std::atomic<int> generation = 0;
  std::atomic<bool> is_loading = false;
};

Held& held();

/// The handlers may be registered several times. Only the first to run before a fork, and the last after it, act.
thread_local int open_fork_handlers = 0;
thread_local bool fork_excludes_loading = false;

bool start_loading(int most_milliseconds) {
  for (int waited = 0; held().is_loading.exchange(true); ++waited) {
    if (waited == most_milliseconds) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

void lock_all() {
  if (open_fork_handlers++ > 0) return;
  // Before version 2.36, glibc lets no handler be registered during a fork, so the load may be waiting for this thread.
  fork_excludes_loading = start_loading(2000);
  held().mutex.lock();
  for (const auto& [order, mutex] : held().mutexes) mutex->lock();
  for (const auto prepare : held().preparations) prepare();
}

void unlock_all() {
  if (--open_fork_handlers > 0) return;
  for (const auto& [order, mutex] : held().mutexes) mutex->unlock();
  held().mutex.unlock();
  if (fork_excludes_loading) held().is_loading = false;
}

void register_fork_handlers() {
  pthread_atfork(lock_all, unlock_all, [] {
    if (open_fork_handlers == 1) {
      ++held().generation;
      held().is_loading = false;
    }
    unlock_all();
  });
}

Held& held() {
  static Held* const state = [] {
    register_fork_handlers();
    return new Held;
  }();
  return *state;
}

}  // namespace

void hold_across_fork(std::mutex& mutex, LockOrder order) {
  const std::lock_guard lock(held().mutex);
  held().mutexes.emplace(order, &mutex);
}

int fork_generation() { return held().generation.load(std::memory_order_relaxed); }

BetweenForks::BetweenForks() {
  while (!start_loading(1000)) {
  }
}

BetweenForks::~BetweenForks() { held().is_loading = false; }

void prepare_forks_with(void (*prepare)()) {
  // The handlers that run before a fork do so newest first.
  register_fork_handlers();
  const std::lock_guard lock(held().mutex);
  held().preparations.push_back(prepare);
}

}  // namespace isobit::backend
