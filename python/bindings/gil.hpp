// Letting go of the GIL and taking it. Python ends a thread that asks for it during shutdown by unwinding its stack,
// which aborts at the first destructor or noexcept function. Such a thread sleeps until the process ends instead.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <utility>

#include "numerics.hpp"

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

/// This thread's state, while it is inside a WithoutGil.
inline thread_local PyThreadState* resting_state = nullptr;

/// For a call into the library.
class WithoutGil {
 public:
  WithoutGil() = default;
  ~WithoutGil() {
    resting_state = outer_;
    take_or_sleep([this] { PyEval_RestoreThread(state_); });
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  ContextNumerics numerics_;
  PyThreadState* state_ = PyEval_SaveThread();
  PyThreadState* outer_ = std::exchange(resting_state, state_);
};

class WithGil {
 public:
  WithGil() {
    // Once Python has ended, PyGILState_Ensure crashes and PyGILState_Check always says yes. A daemon thread may get
    // here after that, so it goes by its own state.
    if (resting_state != nullptr && (PyGILState_Check() == 0 || Py_IsInitialized() == 0)) {
      resumed_ = std::exchange(resting_state, nullptr);
      take_or_sleep([this] { PyEval_RestoreThread(resumed_); });
    } else {
      take_or_sleep([this] { state_ = PyGILState_Ensure(); });
    }
  }
  ~WithGil() {
    if (resumed_ != nullptr) {
      resting_state = PyEval_SaveThread();
    } else {
      PyGILState_Release(state_);
    }
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyThreadState* resumed_ = nullptr;
  PyGILState_STATE state_{};
};

}  // namespace bindings
