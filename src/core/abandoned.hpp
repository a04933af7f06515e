// A process that is killed leaves its temporary files behind. The next one that writes in the folder removes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace isobit {

/// Removes the regular files of `folder` whose names `is_temporary` accepts, unless a process has them open or holds a
/// lock on them. A lock is what shows a writer in another container or on another machine. Failures are ignored.
/// Returns how many entries the folder had.
std::int64_t remove_abandoned_files(const std::string& folder, bool (*is_temporary)(std::string_view name));

}  // namespace isobit
