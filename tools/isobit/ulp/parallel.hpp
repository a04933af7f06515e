#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tool::ulp {

using Progress = std::function<void(std::string_view)>;

/// Calls `work(i)` for every `i` below `count`, on all threads, and throws what any call threw. About once a second, it
/// reports `label` with the share that is done.
void in_parallel(std::int64_t count, const std::function<void(std::int64_t)>& work, std::string_view label,
                 const Progress& progress);

}  // namespace tool::ulp
