#include "backend/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <map>

namespace isobit::backend {
namespace {

struct Held {
  std::mutex mutex;
  std::multimap<LockOrder, std::mutex*> mutexes;
  std::atomic<int> generation = 0;
};

Held& held();

void lock_all() {
  held().mutex.lock();
  for (const auto& [order, mutex] : held().mutexes) mutex->lock();
}

void unlock_all() {
  for (const auto& [order, mutex] : held().mutexes) mutex->unlock();
  held().mutex.unlock();
}

Held& held() {
  static Held* const state = [] {
    pthread_atfork(lock_all, unlock_all, [] {
      ++held().generation;
      unlock_all();
    });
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

}  // namespace isobit::backend
