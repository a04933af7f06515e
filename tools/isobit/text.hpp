// Values as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tool {

/// These have about three digits, and a unit.
std::string duration(double seconds);
std::string memory(std::int64_t bytes);

/// Text that stays text between the tags of a page.
std::string escaped(std::string_view text);

}  // namespace tool
