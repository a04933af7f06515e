#include "backend/cpu/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include <isobit/control.hpp>

#include "backend/cpu/thread_pool.hpp"

namespace isobit::backend::cpu {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
// Arrays that all start on a huge page would meet in the same cache sets, so each starts a little further in.
constexpr std::size_t stagger = 4096 + 320;
constexpr std::size_t stagger_steps = 32;

std::size_t round_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::size_t mapped_bytes(std::size_t bytes) { return whole_pages(bytes + stagger * stagger_steps); }

}  // namespace

std::size_t whole_pages(std::size_t bytes) { return round_up(bytes, sysconf(_SC_PAGESIZE)); }

void* allocate_host(std::size_t bytes) {
  if (bytes < huge_page) return std::aligned_alloc(64, round_up(std::max<std::size_t>(bytes, 1), 64));
  const std::size_t size = mapped_bytes(bytes);
  if (size < bytes) return nullptr;
  void* mapping = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::size_t lead = (0 - reinterpret_cast<std::uintptr_t>(mapping)) % huge_page;
  char* start = static_cast<char*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(start + size, huge_page - lead);
  madvise(start, size, MADV_HUGEPAGE);
  static std::atomic<std::size_t> count = 0;
  return start + count++ % stagger_steps * stagger;
}

void free_host(void* block, std::size_t bytes) noexcept {
  if (bytes < huge_page) return std::free(block);
  munmap(static_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % huge_page, mapped_bytes(bytes));
}

void copy_host(void* destination, const void* source, std::size_t bytes) {
  // Few, long pieces let memcpy choose streaming stores.
  const std::size_t pieces = std::clamp<std::size_t>(bytes >> 20, 1, thread_count());
  const std::size_t piece = round_up(bytes / pieces + 1, 64);
  parallel_for(static_cast<std::int64_t>(pieces), [&](std::int64_t i) {
    const std::size_t first = i * piece;
    std::memcpy(static_cast<char*>(destination) + first, static_cast<const char*>(source) + first,
                std::min(piece, bytes - first));
  });
}

}  // namespace isobit::backend::cpu
