#include "text.hpp"

#include <fmt/core.h>

#include <array>
#include <span>

namespace tool {
namespace {

/// `value` to about three digits, in the largest of `units` that it fills. Each is `step` times the one before.
std::string scaled(double value, double step, std::span<const std::string_view> units) {
  std::size_t unit = 0;
  for (; value >= step && unit + 1 < units.size(); ++unit) value /= step;
  return fmt::format("{:.{}f} {}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2, units[unit]);
}

}  // namespace

std::string duration(double seconds) {
  return scaled(1e6 * seconds, 1000, std::array<std::string_view, 3>{"us", "ms", "s"});
}

std::string memory(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  return scaled(static_cast<double>(bytes) / 1024, 1024, std::array<std::string_view, 3>{"KiB", "MiB", "GiB"});
}

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) html += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  return html;
}

}  // namespace tool
