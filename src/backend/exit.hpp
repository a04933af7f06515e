// `exit` destroys the globals of LLVM, the drivers and OpenBLAS while other threads still run. So before it does,
// isobit waits for its calls of those libraries to return, and keeps other threads from starting new ones.
#pragma once

namespace isobit::backend {

/// Stands around a call of a vendor's library, and makes `exit` wait for it. Holds may nest.
///
/// Once another thread has begun to exit, the constructor sleeps, and as a rule the process ends meanwhile. It returns
/// after two seconds more, because a static object's destructor may be joining this thread.
class ExitHold {
 public:
  ExitHold();
  ~ExitHold();
  ExitHold(const ExitHold&) = delete;
  ExitHold& operator=(const ExitHold&) = delete;
};

/// The hold for loading a library or compiling, either of which may give `exit` new globals to destroy.
class LoadingHold : ExitHold {
 public:
  LoadingHold() = default;
  ~LoadingHold();
};

/// Whether a thread has begun to exit, so that a library's globals may be gone.
bool is_exiting();

}  // namespace isobit::backend
