#pragma once

#include <cstddef>

namespace isobit::backend::cpu {

/// Memory aligned to 64 bytes, on huge pages if it is large; null if there is none.
void* allocate_host(std::size_t bytes);
void free_host(void* block, std::size_t bytes) noexcept;

/// `memcpy`, on all threads if it is long.
void copy_host(void* destination, const void* source, std::size_t bytes);

/// What a mapping of `bytes` takes. A page has 4, 16 or 64 KiB, as the system was built.
std::size_t whole_pages(std::size_t bytes);

}  // namespace isobit::backend::cpu
