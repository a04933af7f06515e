#include "core/room.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "core/check.hpp"
#include "core/host_memory_limit.hpp"

namespace isobit {

bool has_room(std::size_t bytes, int threads) {
  std::vector<pthread_t> started;
  started.reserve(static_cast<std::size_t>(threads));
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return false;
  // These threads allocate nothing, unlike a std::thread, for which malloc would reserve 64 MiB of addresses.
  const auto wait_at = [](void* gate) -> void* {
    const std::lock_guard passed(*static_cast<std::mutex*>(gate));
    return nullptr;
  };
  std::mutex gate;
  std::unique_lock closed(gate);
  for (pthread_t thread{}; std::ssize(started) < threads && pthread_create(&thread, nullptr, wait_at, &gate) == 0;)
    started.push_back(thread);
  closed.unlock();
  for (const pthread_t thread : started) pthread_join(thread, nullptr);
  munmap(mapping, bytes);
  return std::ssize(started) >= threads;
}

void check_host_can_hold(std::string_view function, std::int64_t count, std::string_view objects,
                         std::size_t bytes_each, std::string_view remedy) {
  static const std::size_t host_bytes = host_memory_limit();
  if (std::cmp_greater(count, host_bytes / bytes_each)) {
    fail<MemoryError>("{}: {} {} take at least {} bytes each, and the host has {} in all; {}", function, count, objects,
                      bytes_each, host_bytes, remedy);
  }
}

}  // namespace isobit
