// Machine code, one file a kernel. The cache is only ever a shortcut: whatever goes wrong with it is a miss, not an
// error.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/hash.hpp"

namespace isobit::backend::disk_cache {

inline constexpr std::int64_t limit_bytes = std::int64_t{1} << 30;

/// The code stored under `key`, if its checksum holds.
std::optional<std::string> read(const Hash& key);

/// Publishes `code` by a rename, so that no reader sees a part of it.
void write(const Hash& key, std::string_view code);

/// Keeps other processes from compiling the kernel of `key` while it lives. That spares them the work, and PoCL 3.1
/// aborts when two compile one source at once: each replaces the file that the other is reading into its binary.
class Claim {
 public:
  /// Waits for another process's claim to end, but only for `patience`, as that process may be suspended.
  explicit Claim(const Hash& key, std::chrono::milliseconds patience = std::chrono::minutes(1));
  ~Claim();
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  std::string path_;
  int file_ = -1;
};

/// Removes the least recently used entries until at most `bytes` are left.
void shrink_to(std::int64_t bytes);

}  // namespace isobit::backend::disk_cache
