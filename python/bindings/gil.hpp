// Letting go of the GIL and taking it. Python ends a thread that asks for it during shutdown by unwinding its stack,
// which aborts at the first destructor or noexcept function. Such a thread sleeps until the process ends instead.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace bindings {

template <class Take>
[[gnu::noinline]] void take_or_sleep(Take take) {
  struct Sleeper {
    ~Sleeper() {
      while (unwinding) pause();
    }
    bool unwinding = true;
  } sleeper;
  take();
  sleeper.unwinding = false;
}

class WithoutGil {
 public:
  WithoutGil() = default;
  ~WithoutGil() {
    take_or_sleep([this] { PyEval_RestoreThread(state_); });
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() {
    take_or_sleep([this] { state_ = PyGILState_Ensure(); });
  }
  ~WithGil() { PyGILState_Release(state_); }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_{};
};

}  // namespace bindings
