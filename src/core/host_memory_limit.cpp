#include "core/host_memory_limit.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace isobit {

std::size_t host_memory_limit(const std::filesystem::path& root) {
  auto limit = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "0::/path" in version 2 of control groups, and "4:memory:/path" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path mount = root / (is_unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (auto group = std::filesystem::path(line.substr(line.find(":/") + 1)).relative_path();;
         group = group.parent_path()) {
      std::ifstream file(mount / group / (is_unified ? "memory.max" : "memory.limit_in_bytes"));
      if (std::size_t bytes = 0; file >> bytes) limit = std::min(limit, bytes);
      if (group.empty()) break;
    }
  }
  return limit;
}

}  // namespace isobit
