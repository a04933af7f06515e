#include <sys/mman.h>

#include <algorithm>
#include <barrier>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <thread>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <isobit/control.hpp>

#include "floors/probes.hpp"

namespace tool {
namespace {

constexpr std::size_t line_bytes = 64;
constexpr std::size_t page_bytes = 4096;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Writes `bytes`, a whole number of pages, at `to`. A fill ignores `from`.
using Method = void (*)(char* to, const char* from, std::size_t bytes);

void library_copy(char* to, const char* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
void library_fill(char* to, const char* /*from*/, std::size_t bytes) { std::memset(to, 1, bytes); }

// Where a core streams slowly, it is quicker to ask for each line early and store to it as usual.
template <Method Write>
void prefetching(char* to, const char* from, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += line_bytes) {
    __builtin_prefetch(to + std::min(i + page_bytes / 4, bytes));
    Write(to + i, from + i, line_bytes);
  }
}

#ifdef __x86_64__
// A streaming store spares the read that an ordinary one makes of the line it overwrites.
[[gnu::target("avx")]] void streaming_copy(char* to, const char* from, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += 2 * sizeof(__m256i)) {
    const auto* source = reinterpret_cast<const __m256i*>(from + i);
    auto* line = reinterpret_cast<__m256i*>(to + i);
    _mm256_stream_si256(line, _mm256_load_si256(source));
    _mm256_stream_si256(line + 1, _mm256_load_si256(source + 1));
  }
  _mm_sfence();
}

[[gnu::target("avx")]] void streaming_fill(char* to, const char* /*from*/, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += 2 * sizeof(__m256i)) {
    auto* line = reinterpret_cast<__m256i*>(to + i);
    _mm256_stream_si256(line, _mm256_set1_epi8(1));
    _mm256_stream_si256(line + 1, _mm256_set1_epi8(1));
  }
  _mm_sfence();
}
#endif

using Buffer = std::unique_ptr<char, decltype([](char* memory) { std::free(memory); })>;

Buffer allocate() {
  Buffer buffer(static_cast<char*>(std::aligned_alloc(huge_page_bytes, probe_bytes)));
  if (!buffer) throw std::bad_alloc();
  madvise(buffer.get(), probe_bytes, MADV_HUGEPAGE);
  return buffer;
}

/// Threads that share a buffer out among them. They wait between runs, so no run pays for starting them.
class Team {
 public:
  Team() : size_(isobit::thread_count()), barrier_(size_) {
    for (int member = 1; member < size_; ++member) {
      helpers_.emplace_back([this, member] {
        while (work(member)) continue;
      });
    }
  }
  ~Team() { run(nullptr, nullptr, nullptr); }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  void run(Method method, char* to, const char* from) {
    method_ = method;
    to_ = to;
    from_ = from;
    work(0);
  }

 private:
  bool work(int member) {
    barrier_.arrive_and_wait();
    if (method_ == nullptr) return false;
    const auto start = [&](int index) { return probe_bytes / page_bytes * index / size_ * page_bytes; };
    method_(to_ + start(member), from_ + start(member), start(member + 1) - start(member));
    barrier_.arrive_and_wait();
    return true;
  }

  int size_;
  Method method_ = nullptr;
  char* to_ = nullptr;
  const char* from_ = nullptr;
  std::barrier<> barrier_;
  std::vector<std::jthread> helpers_;
};

double seconds_of(Team& team, Method method, const Buffer& to, const Buffer& from) {
  return typical_seconds([&] { team.run(method, to.get(), from.get()); });
}

}  // namespace

double host_copy_seconds() {
  const Buffer from = allocate();
  const Buffer to = allocate();
  Team team;
  // Pages that were never written all read as one shared page of zeros.
  team.run(library_fill, from.get(), from.get());
  double seconds =
      std::min(seconds_of(team, library_copy, to, from), seconds_of(team, prefetching<library_copy>, to, from));
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) seconds = std::min(seconds, seconds_of(team, streaming_copy, to, from));
#endif
  return seconds;
}

double host_fill_seconds() {
  const Buffer to = allocate();
  Team team;
  double seconds =
      std::min(seconds_of(team, library_fill, to, to), seconds_of(team, prefetching<library_fill>, to, to));
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx")) seconds = std::min(seconds, seconds_of(team, streaming_fill, to, to));
#endif
  return seconds;
}

}  // namespace tool
