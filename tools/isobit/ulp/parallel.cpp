#include "ulp/parallel.hpp"

#include <fmt/core.h>
#include <mpfr.h>

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <vector>

#include <isobit/control.hpp>

namespace tool::ulp {

void in_parallel(std::int64_t count, const std::function<void(std::int64_t)>& work, std::string_view label,
                 const Progress& progress) {
  std::atomic<std::int64_t> next = 0;
  const auto take_turns = [&] {
    // A thread ends when no work is left or its own has failed, and either way the others need take no more.
    const std::shared_ptr<void> at_end(nullptr, [&](void*) {
      next = count;
      mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    });
    for (std::int64_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> threads(isobit::thread_count());
  for (std::future<void>& thread : threads) thread = std::async(std::launch::async, take_turns);
  for (std::future<void>& thread : threads) {
    while (thread.wait_for(std::chrono::seconds(1)) != std::future_status::ready)
      progress(fmt::format("{}: {}%", label, 100 * std::min(next.load(), count) / count));
    thread.get();
  }
}

}  // namespace tool::ulp
