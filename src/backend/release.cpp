#include "backend/release.hpp"

#include <condition_variable>
#include <deque>
#include <thread>
#include <vector>

#include <isobit/error.hpp>

#include "backend/device.hpp"
#include "backend/fork.hpp"

namespace isobit::backend {
namespace {

thread_local int open_holds = 0;
/// Made when first needed, and gone with the last hold, so that an array can be dropped while a thread exits.
thread_local std::vector<std::function<void()>>* held_releases = nullptr;

/// Waits for devices, so that the thread that enqueues need not.
class Releaser {
 public:
  Releaser() {
    std::thread([this] { run(); }).detach();
  }

  void add(Device& device, std::function<void()> release) {
    const std::lock_guard lock(mutex_);
    waiting_.emplace_back(&device, std::move(release));
    added_.notify_one();
  }

  const int generation = fork_generation();

 private:
  [[noreturn]] void run() {
    for (;;) {
      std::unique_lock lock(mutex_);
      added_.wait(lock, [&] { return !waiting_.empty(); });
      const auto batch = std::exchange(waiting_, {});
      lock.unlock();
      const Device* idle = nullptr;
      for (const auto& [device, release] : batch) {
        try {
          if (std::exchange(idle, device) != device) device->synchronize_in_background();
        } catch (const Error&) {
          // A device that has failed reads nothing more, and tells whoever uses it next.
        }
        release();
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::pair<Device*, std::function<void()>>> waiting_;
};

}  // namespace

void release_when_idle(Device& device, std::function<void()> release) {
  if (!device.is_synchronous()) {
    static auto* const releaser = new Releaser;
    // The child of a fork has neither the thread nor the memory.
    if (releaser->generation == fork_generation()) releaser->add(device, std::move(release));
  } else {
    const ReleaseHold hold;
    if (held_releases == nullptr) held_releases = new std::vector<std::function<void()>>;
    held_releases->push_back(std::move(release));
  }
}

ReleaseHold::ReleaseHold() { ++open_holds; }

ReleaseHold::~ReleaseHold() {
  // One release can lead to the next, without end, so the hold stays open and they take turns.
  while (open_holds == 1 && held_releases != nullptr) {
    const std::unique_ptr<std::vector<std::function<void()>>> due(std::exchange(held_releases, nullptr));
    for (const std::function<void()>& release : *due) release();
  }
  --open_holds;
}

}  // namespace isobit::backend
