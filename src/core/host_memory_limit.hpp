#pragma once

#include <cstddef>
#include <filesystem>

namespace isobit {

/// The machine's memory, or less if this process's control group or one above it has a limit, as a container does.
std::size_t host_memory_limit(const std::filesystem::path& root = "/");

}  // namespace isobit
