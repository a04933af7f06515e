// Machine code, one file a kernel. The cache is only ever a shortcut: whatever goes wrong with it is a miss, not an
// error.
#pragma once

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

/// Removes the least recently used entries until at most `bytes` are left.
void shrink_to(std::int64_t bytes);

}  // namespace isobit::backend::disk_cache
