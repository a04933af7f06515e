// Exit handlers run newest first, and LLVM registers new ones in the middle of a compile, so no handler of ours can be
// sure to come first. But `exit` destroys its own thread's thread-local objects before it runs any handler. So the
// thread that loads isobit, and each that takes a hold, gets such an object. A handler serves any other thread.
#include "backend/exit.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include <isobit/control.hpp>

#include "backend/device.hpp"
#include "backend/registry.hpp"

namespace isobit::backend {
namespace {

constexpr std::chrono::seconds patience_with_exit(2);

std::atomic<int> threads_with_holds = 0;
/// 0 until the process exits. Then it is odd while `settle` waits, and even between its calls.
std::atomic<int> exit_phase = 0;
/// Whether a library may have been called since the last `settle`.
std::atomic<bool> is_unsettled = true;

thread_local int own_exit_holds = 0;
/// The phase in which this thread may take holds.
thread_local int admitted_in = 0;

void settle() {
  if (!is_unsettled.exchange(false)) return;
  ++exit_phase;
  // A signal handler may call `exit` on a thread that has a hold.
  const int own = own_exit_holds > 0 ? 1 : 0;
  while (threads_with_holds > own) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (own == 0) {
    for (Device* device : opened_devices()) device->finish_for_exit();
  }
  admitted_in = ++exit_phase;
}

struct ExitWatch {
  ExitWatch() = default;
  ExitWatch(const ExitWatch&) = delete;
  ExitWatch& operator=(const ExitWatch&) = delete;

  ~ExitWatch() {
    // The main thread gets here only through `exit`. Any other may just be ending, so it leaves a handler, which is
    // now the newest.
    if (gettid() == getpid()) {
      settle();
    } else {
      std::atexit(settle);
    }
  }
};

[[maybe_unused]] const bool is_exit_watched = [] {
  expect_exit();
  return pthread_atfork(nullptr, nullptr, [] { threads_with_holds = own_exit_holds > 0 ? 1 : 0; }) == 0;
}();

}  // namespace

ExitHold::ExitHold() {
  if (own_exit_holds++ > 0) return;
  expect_exit();
  ++threads_with_holds;
  for (int phase = exit_phase; phase != admitted_in; phase = exit_phase) {
    --threads_with_holds;
    std::this_thread::sleep_for(patience_with_exit);
    if (phase % 2 == 0) admitted_in = phase;
    ++threads_with_holds;
  }
  // A handler that is registered during `exit` runs as soon as the present one returns.
  if (admitted_in != 0 && !is_unsettled.exchange(true)) std::atexit(settle);
}

ExitHold::~ExitHold() {
  if (--own_exit_holds == 0) --threads_with_holds;
}

LoadingHold::~LoadingHold() { std::atexit(settle); }

bool is_exiting() { return exit_phase.load(std::memory_order_relaxed) != 0; }

}  // namespace isobit::backend

void isobit::expect_exit() { thread_local const backend::ExitWatch watch; }
