#include "backend/network/watchdog.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <list>
#include <mutex>
#include <thread>

#include "core/check.hpp"
#include "core/settings.hpp"

namespace isobit::backend {
namespace {

std::atomic<double> chosen_time_limit = 0;

class Watchdog {
 public:
  Watchdog() {
    std::thread([this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      for (;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
        look();
        if (void (*const work)() = chore; work != nullptr) work();
      }
    }).detach();
  }

  std::atomic<void (*)()> chore = nullptr;

  void add(std::string what, std::function<bool()> is_done) {
    const Seconds limit = time_limit();
    const std::lock_guard lock(mutex_);
    watched_.push_back({std::move(what), std::move(is_done), std::chrono::steady_clock::now(), limit});
  }

  /// Returns whether anything is left.
  bool look() {
    const std::lock_guard lock(mutex_);
    watched_.remove_if([](const Watched& it) { return it.is_done(); });
    for (const Watched& it : watched_) {
      if (std::chrono::steady_clock::now() - it.start < it.limit) continue;
      std::fputs(
          fmt::format("isobit: {} has waited {} s, so this rank ends; if no other has failed, raise ISOBIT_TIMEOUT\n",
                      it.what, it.limit.count())
              .c_str(),
          stderr);
      _exit(1);
    }
    return !watched_.empty();
  }

 private:
  struct Watched {
    std::string what;
    std::function<bool()> is_done;
    std::chrono::steady_clock::time_point start;
    Seconds limit;
  };

  std::mutex mutex_;
  std::list<Watched> watched_;
};

Watchdog& watchdog() {
  static auto* const only = new Watchdog;
  return *only;
}

}  // namespace

Seconds time_limit() {
  if (chosen_time_limit == 0) {
    const std::string text = environment("ISOBIT_TIMEOUT").value_or("1800");
    double seconds = 0;
    const char* const end = text.data() + text.size();
    if (std::from_chars(text.data(), end, seconds).ptr != end)
      fail<ValueError>("ISOBIT_TIMEOUT: \"{}\" is not a number of seconds", text);
    set_time_limit("ISOBIT_TIMEOUT", seconds);
  }
  return Seconds(chosen_time_limit.load());
}

void set_time_limit(const char* origin, double seconds) {
  if (!(seconds > 0))
    fail<ValueError>("{}: the limit is {} seconds, but must be above 0; inf lifts it", origin, seconds);
  chosen_time_limit = seconds;
}

void watch(std::string what, std::function<bool()> is_done) { watchdog().add(std::move(what), std::move(is_done)); }

std::shared_ptr<void> watch_scope(std::string what) {
  const auto scope = std::make_shared<char>();
  watch(std::move(what), [weak = std::weak_ptr(scope)] { return weak.expired(); });
  return scope;
}

void set_chore(void (*chore)()) { watchdog().chore = chore; }

void wait_for_watched() {
  while (watchdog().look()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace isobit::backend
