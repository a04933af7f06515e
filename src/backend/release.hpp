// Borrowed memory goes back to its owner through a callback, which may take a lock of its own, or call isobit. So it
// never runs under a queue's mutex, where the last reference to a buffer is often dropped.
#pragma once

#include <functional>

namespace isobit::backend {

class Device;

/// Calls `release` once the work that `device` has now is done: as soon as no ReleaseHold is open on this thread, or on
/// a thread of its own if the device's launches do not wait.
void release_when_idle(Device& device, std::function<void()> release);

/// Stands outside each hold of a queue's mutex under which buffers may be dropped.
class ReleaseHold {
 public:
  ReleaseHold();
  ~ReleaseHold();
  ReleaseHold(const ReleaseHold&) = delete;
  ReleaseHold& operator=(const ReleaseHold&) = delete;
};

}  // namespace isobit::backend
