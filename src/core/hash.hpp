#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace isobit {

/// A 128-bit XXH3 hash.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const Hash&) const = default;
  /// 32 hexadecimal digits.
  std::string hex() const;
};

Hash hash_bytes(const void* data, std::size_t size);

inline Hash hash_text(std::string_view text) { return hash_bytes(text.data(), text.size()); }

/// A hash of the library's own source, which the build writes.
const char* source_hash();

}  // namespace isobit
